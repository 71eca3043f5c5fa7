"""The command's flags. Those of methods and samplers come from their own declarations."""

import csv
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import click

from daskclust.core.commands import get_flag
from daskclust.core.errors import InputError
from daskclust.core.options import Option, Options
from daskclust.methods import METHOD_NAMES, get_method

Decorator = Callable[[Any], Any]


def _combine(*flags: Decorator) -> Decorator:
    def apply_flags(command: Any) -> Any:
        for flag in reversed(flags):
            command = flag(command)
        return command

    return apply_flags


def _split_names(text: str) -> list[str]:
    return next(csv.reader([text], skipinitialspace=True), [])


def _parse_number(text: str) -> float:
    with suppress(ValueError):  # a float would round a 64-bit integer
        return int(text)
    try:
        return float(text)
    except ValueError:
        raise ValueError(f"{text!r} is not a number.") from None


def _get_single_value(context: Any, parameter: Any, values: tuple[Any, ...]) -> Any:
    if len(set(map(repr, values))) > 1:
        hint = " Separate several names with commas." if parameter.metavar == "A,B" else ""
        raise click.UsageError(
            f"{parameter.opts[0]} takes one value, but was given "
            f"{' and '.join(map(repr, values))}.{hint}",
            context,
        )
    return values[0] if values else None


def _create_single_flag(flag: str, **settings: Any) -> Decorator:
    """Declare a flag that rejects conflicting values. Click would keep the last one."""
    return click.option(flag, multiple=True, callback=_get_single_value, **settings)


add_input_flags = _combine(
    _create_single_flag(
        "--columns",
        metavar="A,B",
        type=_split_names,
        help="The columns or variables to use as features. By default, the numeric ones.",
    ),
    _create_single_flag(
        "--exclude-columns",
        metavar="A,B",
        type=_split_names,
        help="Columns, variables, bands or indices to leave out of the default features.",
    ),
    _create_single_flag("--variable", metavar="NAME", help="The array to read from a Zarr group."),
    _create_single_flag(
        "--feature-dim",
        metavar="A,B",
        type=_split_names,
        help="The names or indices of the dimensions that hold the features.",
    ),
    _create_single_flag(
        "--nodata", metavar="X", type=_parse_number, help="A stored value that means missing."
    ),
    _create_single_flag(
        "--mask",
        metavar="PATH",
        type=click.Path(readable=False),
        help="An array of the input's grid. A row gets -2 where it is false, 0 or missing.",
    ),
    _create_single_flag("--delimiter", metavar="C", help="A CSV's delimiter, or 'tab'."),
    _create_single_flag("--decimal", metavar="C", help="A CSV's decimal mark."),
    _create_single_flag(
        "--skip", type=click.IntRange(0), help="Lines to skip at the top of a CSV."
    ),
    click.option("--header/--no-header", default=None, help="Whether a CSV names its columns."),
    _create_single_flag("--encoding", metavar="E", help="A CSV's encoding, if it is not UTF-8."),
)
add_categorical_flag = _create_single_flag(
    "--categorical-columns",
    metavar="A,B",
    type=_split_names,
    help="Columns of text or codes to one-hot encode and add to the features.",
)
add_output_flags = _combine(
    click.option(
        "--distances", is_flag=True, help="Also store each row's distance to its cluster."
    ),
    click.option("--memberships", is_flag=True, help="Also store a fuzzy method's memberships."),
)
add_execution_flags = _combine(
    click.option("--overwrite", is_flag=True, help="Replace an OUTPUT that daskclust wrote."),
    click.option("--scheduler", metavar="ADDRESS", help="A Dask scheduler, or its scheduler file."),
    click.option("--workers", type=int, help="Worker processes to start on this machine."),
    click.option("--memory", metavar="SIZE", help="The memory budget, such as 1GB."),
    click.option("--json", "as_json", is_flag=True, help="Print the summary as JSON."),
    click.option("--quiet", is_flag=True, help="Print no progress and no summary."),
)


def add_option_flags(options: Iterable[Option]) -> Decorator:
    """Declare flags whose values are text, or None if they are absent."""
    return _combine(*map(_create_flag, options))


def merge_method_options() -> list[Option]:
    """Return one option for each name of any method. Its help lists the methods that take it."""
    declarations: dict[str, dict[str, Option]] = {}
    for name in METHOD_NAMES:
        for option in get_method(name).options_type.list_options():
            declarations.setdefault(option.name, {})[name] = option
    merged = []
    for by_method in declarations.values():
        choices = tuple(dict.fromkeys(x for option in by_method.values() for x in option.choices))
        option = by_method.get("kmeans") or next(iter(by_method.values()))
        scope = "" if len(by_method) == len(METHOD_NAMES) else f"  [{', '.join(by_method)}]"
        merged.append(replace(option, choices=choices, help=option.help + scope))
    return merged


def parse_options(
    options_type: type[Options], values: Mapping[str, Any], owner: str
) -> dict[str, Any]:
    """Convert the flags that were given to their options' types. The API validates the values."""
    kinds = {option.name: option.kind for option in options_type.list_options()}
    given = {name: value for name, value in values.items() if value is not None}
    if unsupported := [get_flag(name) for name in given if name not in kinds]:
        raise InputError(
            f"{owner} does not take {', '.join(unsupported)}. "
            "See --help for the methods that each option applies to."
        )
    for name, value in given.items():
        with suppress(ValueError):  # a choice such as "auto" stays text
            given[name] = kinds[name](value)
    return given


def _create_flag(option: Option) -> Decorator:
    long = "--" + option.name.replace("_", "-")
    if option.kind is bool:
        return click.option(f"{long}/--no-{long[2:]}", default=None, help=option.help)
    forms = [*({int: ["N"], float: ["X"]}.get(option.kind, [])), *option.choices]
    forms += filter(None, [option.template])
    return click.option(
        *dict.fromkeys([get_flag(option.name), long]),
        option.name,
        metavar="|".join(forms),
        help=option.help,
        shell_complete=lambda _, __, start: [w for w in option.choices if w.startswith(start)],
    )
