"""Keys that are filled from a function's arguments."""

import gc
import inspect
import re
import string
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from ._errors import Invalid
from ._values import to_bytes
from ._work import generator_error


class Fixed(str):
    """A decorator's key that is the same for every call. Braces in it are ordinary characters."""


def _names_in(template: str) -> Iterator[str]:
    for _, field, specification, _ in string.Formatter().parse(template):
        if field is not None:
            yield re.split(r"[.\[]", field)[0]
            yield from _names_in(specification or "")


KeySource = str | Callable[..., Any]

_ADDRESS = re.compile(r"0x[0-9a-f]{6,}(?=[>;,])")
_SIMPLE = frozenset((str, int, float, bool, bytes, type(None)))
_SEARCH_LIMIT = 10000


def _contents(value: object) -> list[object]:
    """The value, and the data that it refers to."""
    found, seen = [value], {id(value)}
    for each in found:
        if not callable(each) and not inspect.ismodule(each) and len(found) < _SEARCH_LIMIT:
            children = [*each, *each.values()] if isinstance(each, dict) else gc.get_referents(each)
            found += {id(child): child for child in children if id(child) not in seen}.values()
            seen.update(map(id, children))
    return found


def _check_same_everywhere(name: str, value: object, text: str) -> None:
    """Processes that wrote the same value as different text would not exclude each other."""
    kind = type(value).__name__
    addresses = _ADDRESS.findall(text)
    contents = _contents(value) if addresses or "{" in text else []
    strings = [repr(each) for each in contents if isinstance(each, str | bytes)]
    if any(not any(address in each for each in strings) for address in addresses):
        has = "is only its address" if text == object.__repr__(value) else "has an address"
        raise Invalid(f"{{{name}}} is a {kind}, whose text {has}: name an attribute, as in {{{name}.id}}")
    for each in contents:
        if isinstance(each, set | frozenset) and len(each) > 1 and repr(each) in text:
            raise Invalid(
                f"{{{name}}} is a {kind}, whose text has a set in no fixed order: give a sorted list, "
                "or make the key with a function"
            )


class _Formatter(string.Formatter):
    def __init__(self, needs_every_part: bool) -> None:
        self._needs_every_part = needs_every_part
        self._fields: list[tuple[str, object]] = []

    def get_field(self, field_name: str, args: Any, kwargs: Mapping[str, Any]) -> Any:
        value, name = super().get_field(field_name, args, kwargs)
        self._fields.append((field_name, value))
        return value, name

    def format_field(self, value: Any, format_spec: str) -> Any:
        # Fields in the specification were pushed, and have been popped, after this one.
        name, original = self._fields.pop()
        if self._needs_every_part and original is None:
            raise _missing_part(f"{{{name}}} is None")
        text = format(value, format_spec)
        if self._needs_every_part and isinstance(original, str | bytes) and not original.strip():
            raise _missing_part(f"{{{name}}} is empty")
        if self._needs_every_part and hasattr(original, "get_secret_value"):
            raise _missing_part(f"{{{name}}} is a secret, whose text leaves out its value")
        if type(original) not in _SIMPLE:
            _check_same_everywhere(name, original, text)
        return text


def _missing_part(what: str) -> Invalid:
    return Invalid(f"{what}, so this call would get the result of every other call that lacks it")


class Parameters:
    """A decorated function's signature."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function_name = getattr(function, "__qualname__", repr(function))
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise generator_error(self.function_name)
        self._signature = inspect.signature(function)
        self.names = list(self._signature.parameters)

    def bind(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Mapping[str, Any]:
        try:
            bound = self._signature.bind(*args, **kwargs)
        except TypeError as error:
            raise TypeError(f"{self.function_name}(): {error}") from None
        bound.apply_defaults()
        return bound.arguments


class Template:
    def __init__(self, text: str, parameters: Parameters, *, for_once: bool = False) -> None:
        self._text = text
        self._for_once = for_once
        if isinstance(text, Fixed):
            return
        try:
            names = list(_names_in(text))
        except ValueError as error:
            raise Invalid(f"the template {text!r} is malformed: {error}") from None
        function = f"{parameters.function_name}({', '.join(parameters.names)})"
        for name in names:
            if name not in parameters.names:
                raise Invalid(f"{{{name}}} in the template {text!r} names no argument of {function}")
        # With a constant key, every call would get the first call's result.
        if for_once and not names and set(parameters.names) - {"self", "cls"}:
            raise Invalid(
                f"the template {text!r} names no argument of {function}: "
                f"if all calls are to share it, write onelock.Fixed({text!r})"
            )

    def fill(self, arguments: Mapping[str, Any]) -> str:
        if isinstance(self._text, Fixed):
            return self._text
        return _Formatter(self._for_once).vformat(self._text, (), arguments)


def _check_keys(made: Any, arguments: Mapping[str, Any], for_once: bool) -> list[bytes]:
    """Takes what a key function returned."""
    several = not for_once and isinstance(made, list | tuple | set | frozenset)
    keys = [to_bytes(key, "key function's result") for key in (made if several else [made])]
    for key in keys:
        if for_once and re.search(rb"\bNone\b", key) and any(each is None for each in arguments.values()):
            raise _missing_part(f"an argument is None, and the key is {key!r}")
        if re.search(rb" at 0x[0-9a-f]{6,}>", key):
            raise Invalid(f"the key {key!r} has an address, which differs between processes")
    return keys


def keys_from(
    sources: tuple[KeySource, ...], parameters: Parameters, *, for_once: bool
) -> Callable[[tuple[Any, ...], dict[str, Any]], tuple[bytes, ...]]:
    """Returns the function that gives a call's keys."""
    makers = [
        Template(each, parameters, for_once=for_once) if isinstance(each, str) else each for each in sources
    ]

    def keys_of(args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[bytes, ...]:
        arguments = parameters.bind(args, kwargs)
        keys = []
        for maker in makers:
            if isinstance(maker, Template):
                keys.append(to_bytes(maker.fill(arguments), "key"))
            else:
                keys += _check_keys(maker(*args, **kwargs), arguments, for_once)
        return tuple(keys)

    return keys_of


def _is_key_source(source: object) -> bool:
    if isinstance(source, str):
        return source != ""
    return callable(source) and not inspect.iscoroutinefunction(source)


def check_key_sources(
    decorator: str, positional: tuple[object, ...], function: object
) -> tuple[KeySource, ...]:
    """A positional function must be a lambda, because `@store.locked` with no key also passes a function."""
    sources: tuple[Any, ...] = (*positional, function) if function is not None else positional
    forgot_key = any(callable(each) and getattr(each, "__name__", "") != "<lambda>" for each in positional)
    if not sources or forgot_key or not all(map(_is_key_source, sources)):
        raise TypeError(
            f'{decorator} takes a key\'s template, as in @store.{decorator}("user:{{user_id}}"), '
            "or a function of the arguments as key_function="
        )
    return sources
