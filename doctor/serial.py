"""Frozen dataclasses to JSON values and back. Reading checks every type, and skips unknown keys."""

from collections.abc import Callable
from dataclasses import MISSING, fields, is_dataclass, replace
from functools import cache
from types import NoneType, UnionType
from typing import Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

T = TypeVar("T")


class ShapeError(ValueError):
    def __init__(self, problem: str) -> None:
        self.problem = problem
        self.where: list[str] = []

    def __str__(self) -> str:
        return f"{'.'.join(reversed(self.where)) or 'the value'} {self.problem}"


def saved_fields(kind: Any) -> list[Any]:
    return [field for field in fields(kind) if field.metadata.get("saved", True)]


def to_json(value: Any) -> Any:
    if is_dataclass(value):
        return {field.name: to_json(getattr(value, field.name)) for field in saved_fields(value)}
    if isinstance(value, dict):
        return {key: to_json(item) for key, item in value.items()}
    return [to_json(item) for item in value] if isinstance(value, tuple | list) else value


def map_text(value: T, change: Callable[[str], str]) -> T:
    """A copy in which every saved string, but no key, has been through `change`."""
    held: Any = value
    if isinstance(held, str):
        held = change(held)
    elif isinstance(held, dict):
        held = {key: map_text(item, change) for key, item in held.items()}
    elif isinstance(held, tuple):
        held = tuple(map_text(item, change) for item in held)
    elif is_dataclass(held) and not isinstance(held, type):
        names = (field.name for field in saved_fields(held))
        held = replace(held, **{name: map_text(getattr(held, name), change) for name in names})
    result: T = held
    return result


def from_json(kind: type[T], value: object) -> T:
    result: T = _reader(kind)(value)  # type: ignore[arg-type]
    return result


def _expect(value: Any, kind: type) -> Any:
    if type(value) is not kind:
        raise ShapeError(f"is {value!r:.40}, not {_NAMES[kind]}")
    return value


_NAMES = {
    str: "text",
    int: "a whole number",
    bool: "true or false",
    list: "a list",
    dict: "an object",
}


def _at(key: str, read: Callable[[Any], Any], value: object) -> Any:
    try:
        return read(value)
    except ShapeError as error:
        error.where.append(key)
        raise


@cache
def _reader(kind: Any) -> Callable[[Any], Any]:
    origin, arguments = get_origin(kind), get_args(kind)
    if origin in (UnionType, Union):
        (present,) = (_reader(argument) for argument in arguments if argument is not NoneType)
        return lambda value: None if value is None else present(value)
    if origin is Literal:
        return lambda value: _one_of(value, arguments)
    if origin is tuple:
        item = _reader(arguments[0])
        return lambda value: tuple(map(item, _expect(value, list)))
    if origin is dict:
        item = _reader(arguments[1])
        return lambda value: {key: _at(key, item, v) for key, v in _expect(value, dict).items()}
    return _dataclass_reader(kind) if is_dataclass(kind) else lambda value: _expect(value, kind)


def _one_of(value: object, allowed: tuple[str, ...]) -> object:
    if value not in allowed:
        raise ShapeError(f"is {value!r:.40}, not one of {', '.join(allowed)}")
    return value


def _dataclass_reader(kind: Any) -> Callable[[Any], Any]:
    hints, known = get_type_hints(kind), saved_fields(kind)
    readers = {field.name: _reader(hints[field.name]) for field in known}
    required = {f.name for f in known if f.default is MISSING and f.default_factory is MISSING}

    def read(value: Any) -> Any:
        if lacking := required - _expect(value, dict).keys():
            raise ShapeError(f"lacks {min(lacking)!r}")
        return kind(**{k: _at(k, readers[k], item) for k, item in value.items() if k in readers})

    return read
