"""Name features by the coordinates of their dimensions, and pair them with a model's."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from daskclust.core.model import Array

SEPARATOR = "/"  # between the labels of a feature that has several dimensions
_DATE = re.compile(r"\d{4}-\d\d-\d\d.*")
_NUMBER = re.compile(r"-?\d+(\.\d*)?(e[+-]?\d+)?")
_TIME_UNITS = re.compile(r"(day|hour|minute|(?:milli|micro|nano)?second)s? since (.+)")
_SECONDS: dict[str, float] = {"day": 86400, "hour": 3600, "minute": 60, "second": 1}
_SECONDS |= {"millisecond": 1e-3, "microsecond": 1e-6, "nanosecond": 1e-9}
_STANDARD_CALENDARS = ("standard", "gregorian", "proleptic_gregorian")


class FeatureAxis(NamedTuple):
    """The selected indices of one feature dimension, in the order of the features."""

    indices: list[int]
    names: list[str]  # in feature names; a model's own if they were paired by position
    labels: list[str]  # of the coordinate; empty without one

    @classmethod
    def create(cls, size: int, labels: Sequence[str] = ()) -> FeatureAxis:
        return cls(list(range(size)), list(labels or map(str, range(size))), list(labels))

    def take(self, indices: Sequence[int]) -> FeatureAxis:
        labels = [self.labels[x] for x in indices] if self.labels else []
        return FeatureAxis(
            [self.indices[x] for x in indices], [self.names[x] for x in indices], labels
        )

    def escape_names(self) -> FeatureAxis:
        return self._replace(names=[name.replace(SEPARATOR, "_") for name in self.names])

    def match(self, expected: Sequence[str]) -> FeatureAxis:
        """Pair the axis with a model's `expected` names. Return it unchanged if that is unsafe.

        Equal labels are paired. Dates or numbers that all differ are paired in ascending order, and
        an axis without a coordinate by position.
        """
        positions = {name: index for index, name in enumerate(self.names)}
        is_unique = len(positions) == len(self.names)
        if expected and self.labels and is_unique and positions.keys() >= set(expected):
            return self.take([positions[name] for name in expected])
        if len(expected) != len(self.names):
            return self
        if not self.labels or list(expected) == self.create(len(expected)).names:
            return self._replace(names=list(expected))
        own_order, expected_order = _compute_label_order(self.names), _compute_label_order(expected)
        if own_order is None or expected_order is None or positions.keys() & set(expected):
            return self
        paired = self.take(own_order[np.argsort(expected_order)].tolist())
        return paired._replace(names=list(expected))


def split_names(names: Sequence[str], dim_count: int) -> list[list[str]]:
    """Return, per dimension, the distinct labels in the feature `names`."""
    rows = [name.split(SEPARATOR) if dim_count > 1 else [name] for name in names]
    rows = [row for row in rows if len(row) == dim_count]
    return [list(dict.fromkeys(row[axis] for row in rows)) for axis in range(dim_count)]


def are_dates(labels: Sequence[str]) -> bool:
    return all(map(_DATE.fullmatch, labels))


def decode_times(values: Array, attrs: Mapping[str, Any]) -> Array:
    """Return CF times of a standard calendar as datetime64, and any other `values` unchanged."""
    match = _TIME_UNITS.fullmatch(str(attrs.get("units")))
    is_standard = str(attrs.get("calendar", "standard")).lower() in _STANDARD_CALENDARS
    if match and is_standard and values.dtype.kind in "iuf" and np.isfinite(values).all():
        with suppress(ValueError):  # the epoch is not in ISO format
            epoch = np.datetime64(re.sub(r" ?(Z|UTC|\+00:?00)$", "", match[2]), "us")
            return epoch + np.rint(values * (1e6 * _SECONDS[match[1]])).astype("m8[us]")
    return values


def format_labels(values: Array) -> list[str]:
    if values.dtype.kind == "M":
        return list(map(str, np.datetime_as_string(values, unit="auto")))
    return [x.decode(errors="replace") if isinstance(x, bytes) else str(x) for x in values.tolist()]


def _compute_label_order(labels: Sequence[str]) -> Array | None:
    """Return the ascending order of dates or numbers, or None for other labels."""
    if all(map(_NUMBER.fullmatch, labels)):
        return np.argsort(list(map(float, labels)), kind="stable")
    return np.argsort(labels, kind="stable") if are_dates(labels) else None
