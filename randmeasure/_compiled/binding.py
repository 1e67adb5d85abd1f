"""Compiling the methods of an object, and calling them from Python."""

import functools
import inspect
import logging
import struct
import sys
import warnings
from collections.abc import Callable
from types import FunctionType
from typing import Any, cast

import numba
import numpy as np
from numba import extending
from numba.core import errors, event
from numba.core.typing import templates

from randmeasure._compile import Function, entry_point, inlined_method
from randmeasure._compiled.layout import ObjectType, flatten, numba_type, parts


@templates.infer_getattr
class _Attributes(templates.AttributeTemplate):  # type: ignore[misc]
    key = ObjectType

    def generic_resolve(self, kind: ObjectType, name: str) -> Any:
        method = inspect.getattr_static(kind.owner, name, None)
        if inspect.isfunction(method):
            return numba.types.BoundFunction(_method_template(method), kind)
        return kind.fields.get(name)


def _copy(function: Any) -> Any:
    return FunctionType(function.__code__, function.__globals__, None, function.__defaults__, function.__closure__)


@functools.cache
def _method_template(method: Any) -> Any:
    """Teach Numba that calling the bound `method` is calling its compiled form with the object first."""
    dispatcher = inlined_method(_copy(method))
    function = numba.types.Dispatcher(dispatcher)

    class Template(templates.AbstractTemplate):  # type: ignore[misc]
        key = dispatcher

        def generic(self, arguments: Any, keywords: Any) -> Any:
            return function.get_call_type(self.context, (self.this, *arguments), keywords).as_method()

    @extending.lower_builtin(dispatcher, numba.types.VarArg(numba.types.Any))  # type: ignore[untyped-decorator]
    def call(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        implementation = context.get_function(function, signature)
        context.add_linking_libs(implementation.libs)
        return implementation(builder, arguments)

    return Template


def _is_built_in(owner: type) -> bool:
    module = owner.__module__
    return module.startswith("randmeasure.") and getattr(sys.modules[module], owner.__name__, None) is owner


def _users_classes(kind: Any) -> list[type]:
    nested = [owner for part in parts(kind) for owner in _users_classes(part)]
    return [kind.owner, *nested] if isinstance(kind, ObjectType) and not _is_built_in(kind.owner) else nested


@functools.cache
def _announce(message: str) -> None:
    logging.getLogger("randmeasure").warning(message)


class _Announcer(event.Listener):  # type: ignore[misc]
    """Speaks when Numba starts to compile, which it does not on finding the code on disk."""

    def __init__(self, on_disk: bool) -> None:
        self.scope = "once for this installation" if on_disk else "once in each program, as a class of yours is in it"

    def on_start(self, _: Any) -> None:
        _announce(f"randmeasure is compiling this model, {self.scope}. It takes a few seconds.")

    def on_end(self, _: Any) -> None:
        pass


@functools.cache
def _dispatcher(function: Any, on_disk: bool) -> Any:
    return entry_point(_copy(function), on_disk)


@functools.cache
def _compile(function: Any, description: Any) -> Any:
    """The compiled function, or None with a warning if Numba rejects a user's method."""
    kind = numba_type(description)
    # A user's class must stay out of the disk cache, whose index other programs have to unpickle.
    users_classes = _users_classes(kind)
    signature = (kind, *[numba.int64] * (function.__code__.co_argcount - 1))
    try:
        with event.install_listener("numba:compile", _Announcer(not users_classes)):
            return _dispatcher(function, not users_classes).compile(signature)
    except (errors.NumbaError, errors.UnsupportedBytecodeError) as error:
        if not users_classes:
            raise
        _warn_of_interpreting(tuple(dict.fromkeys(users_classes)), _reason(error))
        return None


@functools.cache
def _warn_of_interpreting(owners: tuple[type, ...], reason: str) -> None:
    names = ", ".join(owner.__name__ for owner in owners)
    message = f"{names} runs interpreted, which is far slower, as Numba cannot compile it: {reason}"
    warnings.warn_explicit(message, RuntimeWarning, owners[0].__module__, lineno=0)


def _reason(error: Exception) -> str:
    """The innermost complaint in Numba's nested report."""
    innermost = str(error).split("(step: ")[-1].splitlines()
    return next((line.strip() for line in innermost[1:] if line.strip()), innermost[0])


def interpreted(function: Function) -> Function:
    """Run `function` as Python, passing inf and NaN on without a warning as compiled code does."""
    return np.errstate(all="ignore")(function)


def bind(method: Function) -> Function:
    """A compiled form of a method of a `Compilable`, whose arguments are integers and whose result is a number.

    It goes on seeing the object's arrays as they change. If Numba rejects a user's method it is interpreted, with a
    warning. With ``NUMBA_DISABLE_JIT=1`` it always is, which lets a debugger step through it.
    """
    words: list[float] = []
    kept: list[Any] = []
    description = flatten(method.__self__, words, kept)  # type: ignore[attr-defined]
    compiled = None if numba.config.DISABLE_JIT else _compile(method.__func__, description)  # type: ignore[attr-defined]
    if compiled is None:
        return interpreted(method)
    packed = struct.pack("".join(["d" if type(word) is float else "q" for word in words]), *words)
    row = np.frombuffer(packed, dtype=np.int64).copy()
    call: Callable[..., Any] = functools.partial(compiled, row.ctypes.data)
    vars(call)["kept"] = row, kept  # the addresses are good for as long as the call exists
    return cast(Function, call)
