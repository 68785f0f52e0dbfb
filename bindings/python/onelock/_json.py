"""Values as JSON, and back to the type that an annotation names. Nothing is ever unpickled."""

import base64
import dataclasses
import enum
import json
import sys
import types
import typing
from collections import Counter, OrderedDict, abc
from collections.abc import Callable
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from pathlib import PurePath
from typing import Any
from uuid import UUID

# A subclass comes before its base.
_AS_TEXT: dict[type, tuple[Callable[[Any], Any], Callable[[Any, Any], Any]]] = {
    datetime: (datetime.isoformat, lambda kind, text: kind.fromisoformat(text)),
    date: (date.isoformat, lambda kind, text: kind.fromisoformat(text)),
    time: (time.isoformat, lambda kind, text: kind.fromisoformat(text)),
    timedelta: (timedelta.total_seconds, lambda kind, seconds: kind(seconds=seconds)),
    Decimal: (str, lambda kind, text: kind(str(text))),
    UUID: (str, lambda kind, text: kind(text)),
    PurePath: (str, lambda kind, text: kind(text)),
    bytes: (
        lambda data: base64.b64encode(data).decode(),
        lambda kind, text: base64.b64decode(text, validate=True),
    ),
    enum.Enum: (lambda member: member.value, lambda kind, value: kind(value)),
}


def dump(data: Any) -> bytes:
    # A lone surrogate becomes its JSON escape.
    return json.dumps(data, ensure_ascii=False, allow_nan=False, separators=(",", ":")).encode(
        errors="backslashreplace"
    )


def _is_model(kind: type) -> bool:
    pydantic = sys.modules.get("pydantic")
    return pydantic is not None and issubclass(kind, pydantic.BaseModel)


def to_data(value: Any) -> Any:
    """What `dump` can write."""
    for kind, (write, _) in _AS_TEXT.items():
        if isinstance(value, kind):
            return write(value)
    if isinstance(value, abc.Mapping):
        return {to_data(key): to_data(item) for key, item in value.items()}
    if isinstance(value, list | tuple | set | frozenset):
        return [to_data(item) for item in value]
    if dataclasses.is_dataclass(value):
        return {field.name: to_data(getattr(value, field.name)) for field in dataclasses.fields(value)}
    if _is_model(type(value)):
        return value.model_dump(mode="json", by_alias=True, round_trip=True)
    return value


def from_data(data: Any, hint: Any) -> Any:
    """Data that has no other meaning for the hint stays as it is. Data that contradicts it raises."""
    hint = getattr(hint, "__value__", getattr(hint, "__supertype__", hint))  # `type X = ...`, and NewType
    kind, arguments = typing.get_origin(hint) or hint, typing.get_args(hint)
    if data is None:
        return None
    if kind is typing.Annotated:
        return from_data(data, arguments[0])
    if kind in (typing.Union, types.UnionType):
        return _from_union(data, arguments)
    if not isinstance(kind, type):
        return data
    for base, (_, read) in _AS_TEXT.items():
        if issubclass(kind, base):
            return read(kind, data)
    if _is_model(kind):
        return hint.model_validate_json(dump(data))
    if dataclasses.is_dataclass(kind):
        return _from_fields(
            data, kind, dict(zip(getattr(kind, "__parameters__", ()), arguments, strict=False))
        )
    if isinstance(data, list):
        return _from_list(data, kind, arguments)
    if isinstance(data, dict) and typing.is_typeddict(kind):
        hints = typing.get_type_hints(kind)
        return {key: from_data(item, hints.get(key)) for key, item in data.items()}
    if isinstance(data, dict) and issubclass(kind, abc.Mapping):
        key_hint, item_hint, *_ = *arguments, None, None
        items = {_from_key(key, key_hint): from_data(item, item_hint) for key, item in data.items()}
        return kind(items) if kind in (Counter, OrderedDict) else items
    return data


def _from_key(key: str, hint: Any) -> Any:
    hint = getattr(hint, "__supertype__", hint)
    is_number = isinstance(hint, type) and issubclass(hint, int | float)
    return from_data(json.loads(key) if is_number else key, hint)


def _from_union(data: Any, options: tuple[Any, ...]) -> Any:
    """The first option that the data fits exactly, starting with its own type; else any that can read it."""
    readable = []
    for option in sorted(options, key=lambda option: type(data) not in (option, typing.get_origin(option))):
        try:
            value = from_data(data, option)
        except (TypeError, ValueError, ArithmeticError, LookupError, AttributeError):
            continue
        kind = typing.get_origin(option) or option
        if option is not Any and isinstance(kind, type) and not typing.is_typeddict(kind):
            if isinstance(value, kind) and json.loads(dump(to_data(value))) == data:
                return value
        if option is not types.NoneType:
            readable.append(value)
    if not readable:
        raise ValueError(f"it is none of {options}")
    return readable[0]


def _from_fields(data: Any, kind: Any, type_arguments: dict[Any, Any]) -> Any:
    try:
        hints = typing.get_type_hints(kind)
    except NameError:  # A local class, with postponed annotations.
        hints = {field.name: field.type for field in dataclasses.fields(kind)}
    fields = [field for field in dataclasses.fields(kind) if field.name in data.keys()]
    values = {
        field.name: from_data(data[field.name], type_arguments.get(hints[field.name], hints[field.name]))
        for field in fields
    }
    made = kind(**{field.name: values[field.name] for field in fields if field.init})
    for field in fields:
        if not field.init:
            object.__setattr__(made, field.name, values[field.name])
    return made


def _from_list(data: list[Any], kind: Any, arguments: tuple[Any, ...]) -> Any:
    if issubclass(kind, tuple) and hasattr(kind, "_fields"):
        hints = typing.get_type_hints(kind)
        return kind(
            *(from_data(item, hints.get(name)) for name, item in zip(kind._fields, data, strict=True))
        )
    if kind is tuple and arguments and Ellipsis not in arguments and len(arguments) == len(data):
        return tuple(map(from_data, data, arguments))
    items = [from_data(item, arguments[0] if arguments else None) for item in data]
    if kind in (tuple, set, frozenset):
        return kind(items)
    return set(items) if kind in (abc.Set, abc.MutableSet) else items
