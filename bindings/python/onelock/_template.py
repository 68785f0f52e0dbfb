"""Keys that are filled from a function's arguments."""

import inspect
import re
import string
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from ._errors import Invalid
from ._values import to_bytes


class Fixed(str):
    """A decorator's key that is the same for every call. Braces in it are ordinary characters."""


def _names_in(template: str) -> Iterator[str]:
    for _, field, specification, _ in string.Formatter().parse(template):
        if field is not None:
            yield re.split(r"[.\[]", field)[0]
            yield from _names_in(specification or "")


class _Formatter(string.Formatter):
    def get_field(self, field_name: str, args: Any, kwargs: Mapping[str, Any]) -> Any:
        value, name = super().get_field(field_name, args, kwargs)
        # Such text differs between processes, which would then not exclude each other.
        kind: Any = type(value)
        if (
            kind.__repr__ is object.__repr__
            and kind.__str__ is object.__str__
            and kind.__format__ is object.__format__
        ):
            raise Invalid(
                f"{{{field_name}}} is a {kind.__name__}, whose text is only its address: "
                f"name an attribute, as in {{{field_name}.id}}"
            )
        return value, name


class Parameters:
    """A decorated function's signature."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function_name = getattr(function, "__qualname__", repr(function))
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise TypeError(
                f"{self.function_name} is a generator, and would run after the release: lock inside it"
            )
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
    def __init__(self, text: str, parameters: Parameters, *, must_vary: bool = False) -> None:
        self._text = text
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
        if must_vary and not names and set(parameters.names) - {"self", "cls"}:
            raise Invalid(
                f"the template {text!r} names no argument of {function}: "
                f"if all calls are to share it, write onelock.Fixed({text!r})"
            )

    def fill(self, arguments: Mapping[str, Any]) -> str:
        return (
            self._text if isinstance(self._text, Fixed) else _Formatter().vformat(self._text, (), arguments)
        )

    def key(self, arguments: Mapping[str, Any]) -> bytes:
        return to_bytes(self.fill(arguments), "key")


def check_templates(decorator: str, *templates: object) -> None:
    if not templates or not all(isinstance(template, str) and template for template in templates):
        raise TypeError(f'{decorator} takes a key\'s template, as in @store.{decorator}("user:{{user_id}}")')
