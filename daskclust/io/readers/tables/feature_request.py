"""Resolve `columns`, `categorical_columns`, `exclude_columns` and a model's names for one table."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from daskclust.core.errors import InputError
from daskclust.core.names import format_names
from daskclust.core.selection import Selection
from daskclust.io.readers.tables import columns
from daskclust.io.readers.tables.categories import create_category_error
from daskclust.io.readers.tables.columns import Column, Kind


class FeatureRequest(NamedTuple):
    names: list[str] | None  # of all feature columns in order, or None if the defaults apply
    expected: Sequence[str] | None  # a model's feature names, if they determine `names`
    categorical: frozenset[str]
    excluded: frozenset[str]

    def needs_type(self, name: str) -> bool:
        """Return whether the type of column `name` matters, which no option has decided."""
        return name not in self.categorical and name not in self.excluded

    def choose_features(
        self, classified: Sequence[Column], is_row_number: Callable[[Column], bool]
    ) -> list[Column]:
        marked = [_mark_categorical(x) if x.name in self.categorical else x for x in classified]
        if self.names is not None:
            return columns.select_features(marked, self.names, self.expected)
        remaining = [column for column in marked if column.name not in self.excluded]
        if features := columns.choose_default_features(remaining, is_row_number):
            return features
        scope = f" outside exclude_columns ({format_names(sorted(self.excluded))})"
        raise InputError(
            f"The table has no numeric column other than ids{scope if self.excluded else ''}. "
            f"It has {columns.format_columns(classified)}. Store the features as numbers, or "
            "name them with --columns, and text features with categorical_columns."
        )


def resolve_request(
    present: Sequence[str], is_named: bool, selection: Selection, expected: Sequence[str] | None
) -> FeatureRequest:
    """Check the options against the columns that are `present`, generated unless `is_named`."""
    has_model = expected is not None
    aliases = {} if is_named else _get_aliases(present, expected)
    categorical = [aliases.get(name, name) for name in selection.categorical_columns or ()]
    excluded = [aliases.get(name, name) for name in selection.exclude_columns or ()]
    expected = expected if is_named and selection.columns is None else None
    names = columns.get_requested_names(present, selection.columns, expected, "column")
    columns.require_names(present, categorical, "categorical_columns", "column")
    if not has_model:
        columns.require_names(present, excluded, "exclude_columns", "column")
    elif selection.columns is not None:  # which overrides the exclusions that a model stores
        excluded = [name for name in excluded if name not in selection.columns]
    requester = "--columns" if expected is None else "the model's features"
    for option, included in (("categorical_columns", categorical), (requester, names or ())):
        if shared := [name for name in excluded if name in included]:
            raise InputError(
                f"Both exclude_columns and {option} name {format_names(shared)}. "
                "A column cannot be both excluded and a feature."
            )
    if names is not None:
        names = list(dict.fromkeys([*names, *categorical]))
    return FeatureRequest(names, expected, frozenset(categorical), frozenset(excluded))


def _get_aliases(present: Sequence[str], expected: Sequence[str] | None) -> dict[str, str]:
    """Let `2`, `column2`, a negative index and a model's feature name denote a column."""
    indices = {name.removeprefix("column"): name for name in present}
    aliases = {str(index): name for index, name in enumerate(present, -len(present))}
    aliases |= indices | {f"column{index}": name for index, name in indices.items()}
    if expected is not None and len(expected) == len(present):
        aliases |= dict(zip(expected, present, strict=True))
    return aliases


def _mark_categorical(column: Column) -> Column:
    if column.kind is Kind.VECTOR:
        is_range = isinstance(column.head[0], str) and column.length in (1, 2)  # as "[18, 25]"
        if not is_range:
            raise create_category_error(column.name, column.head[0])
    return Column(column.name, Kind.CATEGORY, column.head)
