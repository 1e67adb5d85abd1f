"""The arrays of a topic model's chain, and the moves of single tokens."""

import math
from typing import Any, Self

import attrs
import numpy as np
from scipy import sparse

from randmeasure._compiled import Compilable
from randmeasure._types import Floats, Ints, Values

TOP, GROUP, PRIOR, REST = range(4)  # γ, α, η, and the top weight of all the topics that have no token
ONE = np.uint64(1)  # unsigned indices spare compiled code the check for negative ones


@attrs.frozen(eq=False)
class Topics(Compilable):
    """Each token's topic, and each word's list of the topics that hold it.

    There is a slot for every token, so that the topics never run out of room. Nothing has an entry for each pair of
    a word and a topic.
    """

    words: Values  # by token, document after document
    edges: Ints  # of the documents' tokens
    labels: Values
    starts: Values  # of each word's list, which has room for all its tokens
    ends: Values
    entries: Values  # (tokens, 2): a topic, and how many of the word's tokens it holds
    sizes: Floats
    weights: Floats  # β; 0 for an empty slot
    used: Ints  # the slots from this one on are empty
    numbers: Floats
    rng: np.random.Generator

    @classmethod
    def of(cls, counts: Any, labels: Ints, rng: np.random.Generator) -> Self:
        """For a CSR matrix of counts. The weights and the numbers are left at 0."""
        words, n = np.repeat(counts.indices, counts.data).astype(np.uint32), len(labels)
        edges = np.append(0, np.cumsum(counts.data))[counts.indptr]
        starts = np.append(0, np.cumsum(np.bincount(words, minlength=counts.shape[1])))[:-1].astype(np.uint64)
        lists, (sizes, weights) = (starts, starts.copy(), np.zeros((n, 2), np.uint32)), np.zeros((2, n + 1))
        return cls(words, edges, labels.astype(np.uint32), *lists, sizes, weights, np.zeros(1, int), np.zeros(4), rng)

    def tally(self) -> None:
        """Fill the lists and the sizes from the labels."""
        for token in range(len(self.labels)):
            self.add(self.words[token], self.labels[token])
            self.sizes[self.labels[token]] += 1
            self.used[0] = max(self.used[0], self.labels[token] + 1)

    def add(self, word: Any, topic: Any) -> None:
        """Count one more of the word in the topic."""
        place, entries = self.starts[word], self.entries
        while place < self.ends[word] and entries[place, 0] != topic:
            place += ONE
        if place == self.ends[word]:
            entries[place, 0], entries[place, 1], self.ends[word] = topic, 0, place + ONE
        entries[place, 1] += 1

    def remove(self, word: Any, topic: Any) -> None:
        """Count one fewer."""
        place = self.starts[word]
        while self.entries[place, 0] != topic:
            place += ONE
        self.remove_at(word, place)

    def remove_at(self, word: Any, place: Any) -> None:
        """The same, for a known place in the word's list."""
        entries, last = self.entries, self.ends[word] - ONE
        entries[place, 1] -= 1
        if entries[place, 1] == 0:
            entries[place, 0], entries[place, 1], self.ends[word] = entries[last, 0], entries[last, 1], last

    def empty_slot(self) -> int:
        """The first one, which is then counted as used."""
        slot = 0
        while self.sizes[slot] > 0:
            slot += 1
        self.used[0] = max(self.used[0], slot + 1)
        return slot

    def close_gaps(self) -> None:
        """Move the topics to the first slots, in order."""
        is_live = self.sizes[: self.used[0]] > 0
        slots, count = (np.cumsum(is_live) - 1).astype(np.uint32), is_live.sum()
        self.labels[:], self.entries[:, 0] = slots[self.labels], slots.take(self.entries[:, 0], mode="clip")
        for values in (self.sizes[: len(slots)], self.weights[: len(slots)]):
            values[:count], values[count:] = values[is_live], 0.0
        self.used[0] = count

    def log_word_terms(self) -> float:
        """Σ log Γ(η + n_kw) / Γ(η), over the words and the topics that hold them."""
        prior, total, product = self.numbers[PRIOR], 0.0, 1.0
        most = 16 if 1e-10 < prior < 1e10 else 0  # so many factors cost less than lgamma, and stay in range
        for word in range(len(self.starts)):
            for place in range(self.starts[word], self.ends[word]):
                count = self.entries[place, 1]
                if count > most:
                    total += math.lgamma(prior + count) - math.lgamma(prior)
                for earlier in range(count if count <= most else 0):
                    product *= prior + earlier
                if not 1e-50 < product < 1e50:
                    total, product = total + math.log(product), 1.0
        return total + math.log(product)


def tallies(rows: Values, columns: Values, shape: tuple[int, int]) -> Any:
    """How often each pair occurs, as a CSR array."""
    return sparse.csr_array((np.ones(len(rows), dtype=np.int64), (rows, columns)), shape=shape)


@attrs.frozen(eq=False)
class TokenScan(Compilable):
    """Gibbs draws of each token's topic, given the top weights β.

    Topic k has the weight (n_kw + η) r_k, with the rate r_k = (n_dk + α β_k) / (n_k + V η). The part with n_kw runs
    over the word's short list. The part with η needs only the rates' total, unless the draw falls there.
    """

    topics: Topics
    counts: Floats  # n_dk, of the document at hand
    rates: Floats
    totals: Floats  # running, over a word's list
    tables: Floats  # by topic

    @classmethod
    def of(cls, topics: Topics) -> Self:
        """With its working arrays."""
        return cls(topics, *np.zeros((4, len(topics.sizes))))

    def _rate(self, topic: Any, change: float) -> float:
        topics = self.topics
        shared = topics.numbers[GROUP] * topics.weights[topic]
        spread = len(topics.starts) * topics.numbers[PRIOR]
        return float((self.counts[topic] + change + shared) / (topics.sizes[topic] + change + spread))

    def run(self, first: int, last: int) -> None:
        """Update the tokens of these documents."""
        topics = self.topics
        for topic in range(topics.used[0]):
            self.rates[topic] = self._rate(topic, 0.0)
        for document in range(first, last):
            span = slice(topics.edges[document], topics.edges[document + 1])
            words, labels, total = topics.words[span], topics.labels[span], 0.0
            for topic in labels:
                self.counts[topic] += 1
                self.rates[topic] = self._rate(topic, 0.0)
            for topic in range(topics.used[0] if len(labels) else 0):
                total += self.rates[topic]
            for token in range(len(labels)):
                labels[token], total = self._move(words[token], labels[token], total)
            for topic in labels:
                self.counts[topic] = 0
                self.rates[topic] = self._rate(topic, 0.0)

    def _move(self, word: Any, own: Any, total: float) -> tuple[Any, float]:
        """The token's next topic, and the rates' total after that."""
        topics, rates, totals = self.topics, self.rates, self.totals
        entries, numbers, start, end = topics.entries, topics.numbers, topics.starts[word], topics.ends[word]
        if topics.sizes[own] == 1:
            numbers[REST], topics.weights[own] = numbers[REST] + topics.weights[own], 0.0
        kept, without, rates[own] = rates[own], self._rate(own, -1.0), 0.0
        listed, own_place, place = 0.0, start, start
        while place < end:
            topic = entries[place, 0]
            own_place = place if topic == own else own_place
            listed += entries[place, 1] * rates[topic]
            totals[place - start] = listed
            place += ONE
        stays, others = (entries[own_place, 1] - 1.0 + numbers[PRIOR]) * without, max(total - kept, 0.0)
        new = numbers[GROUP] * numbers[REST] / len(topics.starts)
        remaining = topics.rng.random() * (stays + listed + numbers[PRIOR] * others + new) - stays
        if remaining < 0:
            rates[own] = kept
            return own, total

        topics.sizes[own] -= 1
        self.counts[own] -= 1
        if remaining < listed:
            place = start
            while totals[place - start] <= remaining:
                place += ONE
            chosen = entries[place, 0]
            entries[place, 1] += 1
            topics.remove_at(word, own_place)
        else:
            chosen = np.uint32(self._unlisted(remaining - listed - new))
            topics.remove_at(word, own_place)
            topics.add(word, chosen)
        topics.sizes[chosen] += 1
        self.counts[chosen] += 1
        rates[own] = without
        before, rates[chosen] = rates[chosen], self._rate(chosen, 0.0)
        return chosen, others + without + (rates[chosen] - before)

    def _unlisted(self, remaining: float) -> int:
        """A new topic if `remaining` is negative, and otherwise the one at which η times the rates' sum passes it."""
        topics, rates, numbers = self.topics, self.rates, self.topics.numbers
        if remaining >= 0:
            remaining /= numbers[PRIOR]
            topic, used = 0, topics.used[0]
            while topic + 4 < used:  # four at a step, as each subtraction waits for the last
                four = (rates[topic] + rates[topic + 1]) + (rates[topic + 2] + rates[topic + 3])
                if four > remaining:
                    break
                topic, remaining = topic + 4, remaining - four
            for place in range(topic, used):
                remaining -= rates[place]
                if remaining < 0:
                    return place
        slot, log_left = topics.empty_slot(), -topics.rng.standard_exponential() / numbers[TOP]
        topics.weights[slot], numbers[REST] = -math.expm1(log_left) * numbers[REST], math.exp(log_left) * numbers[REST]
        rates[slot] = 0.0
        return slot

    def draw_tables(self) -> None:
        """Seat each document's tokens of each topic in a restaurant of concentration α β_k, and count the tables."""
        topics, counts = self.topics, self.counts
        for topic in range(topics.used[0]):
            self.tables[topic] = 0.0
        for document in range(len(topics.edges) - 1):
            labels = topics.labels[topics.edges[document] : topics.edges[document + 1]]
            for topic in labels:
                shared = topics.numbers[GROUP] * topics.weights[topic]
                self.tables[topic] += topics.rng.random() * (counts[topic] + shared) <= shared
                counts[topic] += 1
            for topic in labels:
                counts[topic] = 0
