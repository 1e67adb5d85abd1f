"""The one place that configures Numba.

Functions are compiled by `compiled` and `inlined`. Objects are compiled by subclassing `Compilable`: compiled
code sees their attrs fields as a struct and calls their plain Python methods directly, so an algorithm that
is written once is specialized to each combination of parts. `specialize` is the way in from Python.
"""

import contextlib
import functools
import hashlib
import inspect
import types
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import attrs
import numba
import numpy as np
from numba import extending
from numba.core import cgutils, errors, imputils
from numba.core.typing import templates

Function = TypeVar("Function", bound=Callable[..., Any])
Class = TypeVar("Class", bound=type)

# Fused multiply-add is the only liberty taken: the other fastmath flags assume away NaN and infinity.
_INLINE = {"error_model": "numpy", "forceinline": True, "fastmath": {"contract"}}
_built_in_classes: set[type] = set()


@functools.cache
def _source_digest() -> str:
    """Digest of every file that imports this module, and so of everything that a kernel can call."""
    sources = (path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py")))
    return hashlib.sha256(b"".join(text for text in sources if b"_compile" in text)).hexdigest()[:12]


def _keyed_by_source(function: Function) -> Function:
    # Numba names its cache files by __qualname__, and would not notice an edit to a callee in another file.
    function.__qualname__ += f"_{_source_digest()}"
    return function


def compiled(function: Function) -> Function:
    """Compile on first call and cache on disk. Division by zero gives inf or NaN, as in NumPy."""
    return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy")(_keyed_by_source(function)))


def inlined(function: Function) -> Function:
    """Compile a scalar function into its callers, so that their loops can still be vectorized."""
    return cast(Function, numba.njit(**_INLINE)(function))


class Compilable:
    """Base of the attrs classes whose instances can be passed to compiled code, methods included."""

    __slots__ = ()


def built_in(cls: Class) -> Class:
    """Mark a `Compilable` class as the library's own. Subclasses do not inherit the mark.

    Code specialized to such classes alone is cached on disk. Their compiled methods run without reference
    counting, which would cost more than their arithmetic, and so cannot allocate arrays.
    """
    _built_in_classes.add(cls)
    return cls


class _ObjectType(numba.types.Type):  # type: ignore[misc]
    """Numba's type for a `Compilable` instance: its class and the types of its fields."""

    def __init__(self, owner: type, fields: dict[str, Any]) -> None:
        self.owner, self.fields = owner, fields
        super().__init__(owner.__name__)

    @property
    def key(self) -> Any:
        return self.owner, tuple(self.fields.items())

    @property
    def mangling_args(self) -> Any:
        return self.name, tuple(self.fields.values())


def _users_classes(kind: Any) -> list[type]:
    """The classes within a Numba type that are not built in."""
    if not isinstance(kind, _ObjectType):
        return []
    nested = [owner for field in kind.fields.values() for owner in _users_classes(field)]
    return nested if kind.owner in _built_in_classes else [kind.owner, *nested]


@extending.typeof_impl.register(Compilable)  # type: ignore[untyped-decorator]
def _type_of_object(instance: Any, context: Any) -> _ObjectType:
    owner, fields = type(instance), {}
    for field in attrs.fields(owner) if attrs.has(owner) else ():
        value = getattr(instance, field.name)
        # A field that Numba cannot hold is left out, and matters only if a compiled method reads it.
        if isinstance(value, Compilable | int | float | np.generic | np.ndarray | tuple | None):
            with contextlib.suppress(ValueError, errors.NumbaError):
                fields[field.name] = numba.typeof(value)
    return _ObjectType(owner, fields)


@extending.register_model(_ObjectType)
class _ObjectModel(extending.models.StructModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: _ObjectType) -> None:
        super().__init__(manager, kind, list(kind.fields.items()))


@extending.unbox(_ObjectType)  # type: ignore[untyped-decorator]
def _unbox_object(kind: _ObjectType, instance: Any, c: Any) -> Any:
    struct = cgutils.create_struct_proxy(kind)(c.context, c.builder)
    for index, (name, field_kind) in enumerate(kind.fields.items()):
        value = c.pyapi.object_getattr_string(instance, name)
        struct[index] = c.unbox(field_kind, value).value
        c.pyapi.decref(value)
    return extending.NativeValue(struct._getvalue(), is_error=c.pyapi.c_api_error())


@templates.infer_getattr
class _Attributes(templates.AttributeTemplate):  # type: ignore[misc]
    key = _ObjectType

    def generic_resolve(self, kind: _ObjectType, name: str) -> Any:
        method = inspect.getattr_static(kind.owner, name, None)
        if inspect.isfunction(method):
            return numba.types.BoundFunction(_method_template(method, kind.owner in _built_in_classes), kind)
        return kind.fields.get(name)


@extending.lower_getattr_generic(_ObjectType)  # type: ignore[untyped-decorator]
def _read_field(context: Any, builder: Any, kind: _ObjectType, value: Any, name: str) -> Any:
    struct = cgutils.create_struct_proxy(kind)(context, builder, value=value)
    return imputils.impl_ret_borrowed(context, builder, kind.fields[name], struct[[*kind.fields].index(name)])


@functools.cache
def _method_template(method: Any, is_built_in: bool) -> Any:
    """Teach Numba that calling the bound `method` is calling its compiled form with the object first."""
    options = {**_INLINE, "_nrt": not is_built_in, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    dispatcher = numba.njit(**options)(method)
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


@functools.cache
def _dispatcher(function: Any, on_disk: bool) -> Any:
    copy = types.FunctionType(function.__code__, function.__globals__)  # keying renames the function
    return compiled(copy) if on_disk else numba.njit(nogil=True, error_model="numpy")(copy)


def interpreted(function: Function) -> Function:
    """Run `function` as Python, passing inf and NaN on without a warning as compiled code does."""
    return np.errstate(all="ignore")(function)


@functools.cache
def _specialize(function: Function, signature: tuple[Any, ...]) -> Function:
    # A user's class must stay out of the disk cache, whose index other programs have to unpickle.
    users_classes = [owner for kind in signature for owner in _users_classes(kind)]
    dispatcher = _dispatcher(function, not users_classes)
    try:
        return cast(Function, dispatcher.compile(signature))
    except (errors.NumbaError, errors.UnsupportedBytecodeError) as error:
        if not users_classes:
            raise
        names = ", ".join(owner.__name__ for owner in users_classes)
        message = f"{names} runs interpreted, which is far slower, as Numba cannot compile it: {_reason(error)}"
        warnings.warn_explicit(message, RuntimeWarning, users_classes[0].__module__, lineno=0)
        return interpreted(function)


def _reason(error: Exception) -> str:
    """The innermost complaint in Numba's nested report."""
    innermost = str(error).split("(step: ")[-1].splitlines()
    return next((line.strip() for line in innermost[1:] if line.strip()), innermost[0])


def specialize(function: Function, *arguments: Any) -> Function:
    """`function` compiled for arguments like these, or interpreted with a warning if a user's method fails.

    With ``NUMBA_DISABLE_JIT=1`` it is always interpreted, which lets a debugger step through it.
    """
    if numba.config.DISABLE_JIT:
        return interpreted(function)
    return cast(Function, _specialize(function, tuple(map(numba.typeof, arguments))))
