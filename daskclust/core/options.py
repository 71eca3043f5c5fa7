"""Typed options. Each is declared once and serves the API, the command line and the reference."""

import inspect
import math
import operator
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cache
from numbers import Integral, Real
from typing import Any, Self, cast, dataclass_transform

from daskclust.core.errors import InputError

_KIND_NAMES = {int: "an integer", float: "a number", bool: "true or false"}


@dataclass(frozen=True)
class Option:
    """A value of `kind` within bounds, or one of `choices`. A default of None allows None."""

    kind: type  # int, float, bool, or str if only `choices` are allowed
    default: Any
    help: str
    choices: tuple[str, ...] = ()
    at_least: float | None = None
    above: float | None = None
    at_most: float | None = None
    below: float | None = None
    accepts_matrix: bool = False  # from Python, also a 2-D array, stored as nested lists
    template: str = ""  # a further choice "prefix:NAME", where NAME is a number above 0
    name: str = ""  # in an `Options` class, the name of the field

    def to_field(self, **changes: Any) -> Any:
        """Return a field of an `Options` class, optionally with another default, range or help."""
        option = replace(self, **changes)
        return field(default=option.default, metadata={"option": option})

    def describe_values(self) -> str:
        forms = [repr(choice) for choice in (*self.choices, self.template) if choice]
        if self.kind is not str:
            bounds = " and ".join(f"{text} {bound:,}" for text, _, bound in self._list_bounds())
            forms.insert(0, _KIND_NAMES[self.kind] + (f" ({bounds})" if bounds else ""))
        return " or ".join(forms)

    def validate(self, value: Any) -> Any:
        """Return `value` as a JSON type, or raise InputError."""
        if value is None and self.default is None:
            return None
        if isinstance(value, str):
            if value in self.choices or self._is_template_value(value):
                return value
        elif self.accepts_matrix and hasattr(value, "__len__"):
            return self._validate_matrix(value)
        elif self.kind is bool:
            if value in (True, False):
                return bool(value)
        elif self._is_number(value) and all(
            compare(value, bound) for _, compare, bound in self._list_bounds()
        ):
            return self.kind(value)
        raise InputError(f"{self.name} must be {self.describe_values()}, not {value!r}.")

    def _is_template_value(self, value: str) -> bool:
        prefix, _, number = value.partition(":")
        try:
            return self.template.startswith(f"{prefix}:") and 0 < float(number) < math.inf
        except ValueError:
            return False

    def _is_number(self, value: Any) -> bool:
        if isinstance(value, bool) or self.kind is str:
            return False
        if self.kind is int:
            return isinstance(value, Integral)
        return isinstance(value, Real) and -math.inf < float(value) < math.inf

    def _list_bounds(self) -> list[tuple[str, Any, float]]:
        bounds = (
            ("at least", operator.ge, self.at_least),
            ("above", operator.gt, self.above),
            ("at most", operator.le, self.at_most),
            ("below", operator.lt, self.below),
        )
        return [(text, compare, bound) for text, compare, bound in bounds if bound is not None]

    def _validate_matrix(self, value: Any) -> list[list[float]]:
        import numpy as np

        matrix = np.asarray(value, dtype=np.float64)
        if matrix.ndim != 2 or not np.isfinite(matrix).all():
            raise InputError(f"{self.name} must be {self.describe_values()} or a finite 2-D array.")
        return list(matrix.tolist())


def create_field(kind: type, default: Any, help: str, **constraints: Any) -> Any:
    """Declare an option as a field of an `Options` class. `constraints` are those of `Option`."""
    return Option(kind, default, help, **constraints).to_field()


@dataclass_transform(frozen_default=True, kw_only_default=True, eq_default=False)
class Options:
    """A set of options. `from_mapping` is the only validation; the constructor trusts its caller.

    Every subclass is a frozen dataclass. Users can set only the fields that come from
    `create_field` or `Option.to_field`.
    """

    def __init_subclass__(cls) -> None:
        # The command defines every subclass at start-up, so generate no more than is used.
        cls.__doc__ = cls.__doc__ or cls.__name__
        dataclass(cls, frozen=True, kw_only=True, eq=False, repr=False)

    @classmethod
    @cache
    def list_options(cls) -> Sequence[Option]:
        """List the options in the order of their declaration, a subclass's first."""
        options = {entry.name: entry.metadata.get("option") for entry in fields(cast(Any, cls))}
        names = dict.fromkeys(x for base in cls.__mro__ for x in inspect.get_annotations(base))
        return tuple(replace(option, name=name) for name in names if (option := options[name]))

    @classmethod
    def from_mapping(cls, values: Mapping[str, Any], owner: str) -> Self:
        """Validate a user's `values`. `owner` names the method or function in the error."""
        options = {option.name: option for option in cls.list_options()}
        if unknown := sorted(set(values) - set(options)):
            raise InputError(
                f"{owner} has no option {', '.join(unknown)}. Its options are {', '.join(options)}."
            )
        return cls(**{name: options[name].validate(value) for name, value in values.items()})

    def to_dict(self) -> dict[str, Any]:
        """Return the options that users can set, as JSON."""
        return {option.name: getattr(self, option.name) for option in self.list_options()}
