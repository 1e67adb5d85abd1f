"""All that a compiled sampler sees of the prior: the weights with which one item joins each block."""

import math
from collections.abc import Callable
from typing import Any, Self

import attrs
import numpy as np

from randmeasure._compiled import Callback, Compilable
from randmeasure._types import Floats, Ints


class CorrectionError(Exception):
    """The Python side of a correction raised. Compiled code cannot carry that exception, so it waits in a list."""


@attrs.frozen(eq=False)
class Seating(Compilable):
    """The weights of a Gibbs-type prior: size − discount to join a block, and one that depends on their number.

    Any other prior is a nearby Gibbs-type one times a correction. A move is made as if under the first, and is then
    accepted by the correction's ratio. That is exact, and asks Python only about moves that would be made.
    """

    discount: Floats  # one number, in an array so that it can change
    log_join: Floats  # by the block's size
    log_new: Floats  # by the number of other blocks
    is_corrected: bool
    correct: Any  # fills `answer` from `question`
    question: Ints
    answer: Floats
    failures: list[BaseException]

    @classmethod
    def allocate(cls, n: int, capacity: int, log_correction: Callable[..., float] | None) -> Self:
        """Room for the weights of `n` items. `log_correction` takes the four sizes that `accepts` does."""
        question, answer, failures = np.zeros(4, dtype=np.int64), np.zeros(1), []

        def correct() -> None:
            try:
                answer[0] = log_correction(*question.tolist()) if log_correction else 0.0
            except BaseException as error:
                failures.append(error)

        tables = np.full(1, np.nan), np.zeros(n + 1), np.zeros(capacity + 1)
        return cls(*tables, log_correction is not None, Callback(correct), question, answer, failures)

    def tabulate(self, discount: float, log_new: Floats | float) -> None:
        """Set the weights, in place. `log_new` starts at one other block."""
        if discount != self.discount[0]:
            self.discount[0] = discount
            self.log_join[1:] = np.log(np.arange(1, len(self.log_join)) - discount)
        self.log_new[1:] = log_new

    def log_block(self, size: int) -> float:
        """The log of the product of the weights with which a block grew to this size."""
        return math.lgamma(size - self.discount[0]) - math.lgamma(1 - self.discount[0])

    def accepts(self, first: int, second: int, new_first: int, new_second: int, rng: np.random.Generator) -> bool:
        """Whether two blocks of the current partition may take new sizes. A size of 0 is no block."""
        if not self.is_corrected:
            return True
        question = self.question
        question[0], question[1], question[2], question[3] = first, second, new_first, new_second
        self.answer[0] = math.nan
        self.correct()
        if math.isnan(self.answer[0]):
            raise CorrectionError
        return bool(self.answer[0] >= 0 or rng.random() < math.exp(self.answer[0]))
