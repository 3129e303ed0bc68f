"""Content hashes that are the same in every process.

Hashing a pickle would not do: its bytes depend on the order of sets, on which equal objects happen to be
shared, on a DataFrame's block layout and on which cached properties have been read.
"""

import copyreg
import hashlib
import sys
from collections.abc import Iterable, Iterator
from functools import cached_property
from types import CodeType, FunctionType, MappingProxyType, ModuleType
from typing import Any

import numpy as np

_ATOMS = frozenset({type(None), type(...), bool, int, float, complex, str, bytes})


def fingerprints(values: Iterable[Any]) -> list[str]:
    """A SHA-256 digest for each value. A table or model that many values share is read once."""
    seen: dict[int, tuple[Any, str]] = {}  # holds each object, so that its id is not used again

    def token(value: Any) -> str:
        if type(value) in _ATOMS:
            return repr(value)
        if id(value) not in seen:
            seen[id(value)] = value, f"cycle to {getattr(value, '__qualname__', type(value))}"
            tokens = [token(part) for part in _parts(value)]
            if isinstance(value, set | frozenset):
                tokens.sort()
            text = repr((type(value).__module__, type(value).__qualname__, tokens))
            seen[id(value)] = value, hashlib.sha256(text.encode()).hexdigest()
        return seen[id(value)][1]

    return [token([value]) for value in values]


def _parts(value: Any) -> Iterable[Any]:
    """What a value is made of."""
    if type(value) in (list, tuple) or isinstance(value, set | frozenset):
        return value
    if type(value) in (dict, MappingProxyType):
        return value.items()  # in order: the order of parameters can change a fit
    if type(value) is np.ndarray:
        content = value.tolist() if value.dtype.hasobject else hashlib.sha256(value.tobytes()).digest()
        return str(value.dtype), value.shape, content
    if pandas := sys.modules.get("pandas"):  # if it is not loaded, this is no pandas object
        if isinstance(value, pandas.DataFrame):
            return value.columns, value.index, value.attrs, *(column.array for _, column in value.items())
        if isinstance(value, pandas.Series):
            return value.name, value.index, value.attrs, value.array
        if isinstance(value, pandas.Index):
            return list(value.names), value.dtype, value.to_numpy()
        if isinstance(value, pandas.CategoricalDtype):
            return value.categories, value.ordered
        if isinstance(value, pandas.api.extensions.ExtensionDtype):
            return (repr(value),)
        if isinstance(value, pandas.api.extensions.ExtensionArray):
            return value.dtype, np.asarray(value)
    if isinstance(value, ModuleType):
        return (value.__name__,)
    if isinstance(value, CodeType):
        return value.co_code, value.co_consts, value.co_names
    if isinstance(value, type | FunctionType):
        return value.__module__, value.__qualname__, *_definition(value)
    if callable(value) and hasattr(value, "__wrapped__") and not hasattr(value, "__self__"):
        return (value.__wrapped__,)  # a Numba function pickles with a random identifier
    return _pickled_parts(value)


def _definition(value: type | FunctionType) -> Iterator[Any]:
    """The code behind a name. Scripts and notebooks have no version, so more of theirs is read."""
    in_script = value.__module__ == "__main__"
    if isinstance(value, FunctionType):
        yield from (value.__code__, value.__defaults__, value.__kwdefaults__)
        yield from (cell.cell_contents for cell in value.__closure__ or ())
        if in_script:
            yield {name: value.__globals__[name] for name in _names(value.__code__) if name in value.__globals__}
    elif in_script:
        yield value.__bases__
        yield from (member.__code__ for member in vars(value).values() if isinstance(member, FunctionType))


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


def _pickled_parts(value: Any) -> Iterable[Any]:
    """What pickle would save of any other object, dataclasses included, less its cached properties."""
    reducer = copyreg.dispatch_table.get(type(value))
    try:
        reduced = reducer(value) if reducer else value.__reduce_ex__(4)
    except TypeError as error:
        raise ValueError(f"a task with a checkpoint must be picklable: {error}") from error
    if isinstance(reduced, str):
        return getattr(value, "__module__", None), reduced
    parts = [list(part) if isinstance(part, Iterator) else part for part in reduced]
    if len(parts) > 2 and isinstance(parts[2], dict):
        parts[2] = {
            name: attribute
            for name, attribute in parts[2].items()
            if not isinstance(getattr(type(value), str(name), None), cached_property)
        } or None
    return parts
