"""Generate reference.md from the declarations in the code: `python -m docs.make_reference`."""

import inspect
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import click

import daskclust as dc
from daskclust.cli.commands import daskclust
from daskclust.core import shared_options
from daskclust.core.commands import get_flag
from daskclust.core.options import Option
from daskclust.estimators.base import SampledEstimator
from daskclust.methods import METHOD_NAMES, REGISTRY, get_method

PAGE = Path(__file__).with_name("reference.md")

METHODS = [get_method(name) for name in METHOD_NAMES]
SAMPLING_OPTIONS = shared_options.SamplingOptions.list_options()
# Every method takes the common options, and only some take each optional one.
COMMON_OPTIONS = shared_options.MethodOptions.list_options()
OPTIONAL_OPTIONS = [
    replace(getattr(shared_options, name.upper()), name=name)
    for name in ("n_clusters", "metric", "refine", "max_iter", "tol")
]
SHARED_OPTIONS = {option.name: option for option in (*COMMON_OPTIONS, *OPTIONAL_OPTIONS)}

INTRODUCTION = """# Reference

`python -m docs.make_reference` generates this page from the code.

Progress goes to standard error and the summary to standard output. The exit code is 0 on success,
2 for invalid arguments or input, 130 after an interruption, and 1 for anything else. From Python,
invalid input raises `InputError`, which is a `ValueError`; a storage or cluster failure raises
`RunError`; and a fit whose result differs from the request gives a `ClusterWarning`.

For shell completion, put `eval "$(_DASKCLUST_COMPLETE=bash_source daskclust)"` in your shell's
start-up file; `zsh_source` and `fish_source` work alike."""


def format_table(header: Sequence[str], rows: Iterable[Iterable[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(
        "| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |" for line in lines
    )


def format_names(options: Iterable[Option]) -> str:
    return ", ".join(f"`{option.name}`" for option in options)


def describe_option(option: Option) -> list[str]:
    """Return the table cells for the flag, values, default and meaning of `option`."""
    flag, default = f"`{get_flag(option.name)}`", f"`{option.default!r}`"
    return [flag, option.describe_values(), default, option.help]


def format_options(options: Iterable[Option], baselines: dict[str, Option]) -> str:
    """Tabulate `options`, omitting each cell and row that equals its entry in `baselines`."""
    rows = []
    for option in options:
        cells = describe_option(option)
        if baseline := baselines.get(option.name):
            pairs = zip(cells, describe_option(baseline), strict=True)
            cells = ["" if cell == baseline_cell else cell for cell, baseline_cell in pairs]
        if any(cells):
            rows.append([f"`{option.name}`", *cells])
    return format_table(["option", "flag", "values", "default", "meaning"], rows)


def describe_commands() -> Iterator[str]:
    method_options = [option for method in METHODS for option in method.options_type.list_options()]
    option_names = {option.name for option in (*method_options, *SAMPLING_OPTIONS)}
    commands_by_flag: dict[tuple[str, str], list[str]] = {}
    yield "## Commands"
    for name, command in daskclust.commands.items():
        arguments = [p.human_readable_name for p in command.params if isinstance(p, click.Argument)]
        yield f"### {' '.join(['daskclust', name, *arguments])}"
        yield inspect.cleandoc(command.help)
        for flag in command.params:
            if isinstance(flag, click.Option) and flag.name not in option_names:
                usage = f"{'/'.join(flag.opts + flag.secondary_opts)} {flag.metavar or ''}".strip()
                commands_by_flag.setdefault((usage, flag.help), []).append(name)
    yield "### Flags"
    yield format_table(
        ["flag", "commands", "meaning"],
        (
            [f"`{usage}`", ", ".join(names), help_text]
            for (usage, help_text), names in commands_by_flag.items()
        ),
    )


def describe_shared_options() -> Iterator[str]:
    yield "## Shared options"
    yield "Each option is a flag of `cluster` and a keyword of `dc.cluster` and of the estimator."
    yield "Every method, and `dc.SampledClusterer`, takes these:"
    yield format_options(COMMON_OPTIONS, {})
    yield "A method takes these if its section lists them:"
    yield format_options(OPTIONAL_OPTIONS, {})
    yield "Below, a shared option has a row only where it differs, and an empty cell is as above."
    yield "## Sampling options"
    shared = format_names(option for option in SAMPLING_OPTIONS if option.name in SHARED_OPTIONS)
    yield f"`daskclust sample` and `dc.sample` take the shared options {shared}."
    yield format_options(SAMPLING_OPTIONS, SHARED_OPTIONS)


def describe_methods() -> Iterator[str]:
    yield "## Methods"
    for method in METHODS:
        options = method.options_type.list_options()
        names = {option.name for option in options}
        shared = format_names(option for option in OPTIONAL_OPTIONS if option.name in names)
        yield f"### {method.name}: dc.{REGISTRY[method.name].estimator}"
        yield (
            f"{method.summary.rstrip('.')}. "
            f"It samples by `{method.default_sampler}` with bias {method.default_bias:g}, "
            f"and takes {shared}."
        )
        yield format_options(options, SHARED_OPTIONS)


def get_first_paragraph(member: object) -> str:
    return " ".join(inspect.getdoc(member).split("\n\n")[0].split())


def describe_functions() -> Iterator[str]:
    rows = []
    for name in ("cluster", "predict", "sample", "sweep", "load"):
        function = getattr(dc, name)
        parameters = inspect.signature(function).parameters.values()
        positional = ", ".join(p.name for p in parameters if p.kind == p.POSITIONAL_OR_KEYWORD)
        rows.append([f"`dc.{name}({positional})`", get_first_paragraph(function)])
    yield "## Functions"
    yield format_table(["function", "meaning"], rows)
    yield "Their keywords are the flags above, with underscores. See also [scores](metrics.md)."


def describe_estimator_members() -> Iterator[str]:
    rows = [
        ["`labels_`", "Each fitted row's cluster; lazy unless the input is in memory."],
        ["`sample_`", "The sample, with `rows`, `index` and `weight`."],
    ]
    rows += [
        [f"`{name}`", get_first_paragraph(member)]
        for name, member in vars(SampledEstimator).items()
        if not name.startswith("_") and (inspect.isfunction(member) or isinstance(member, property))
    ]
    yield "## Members of every estimator"
    yield format_table(["member", "meaning"], rows)


def render_reference() -> str:
    paragraphs = [
        INTRODUCTION,
        *describe_commands(),
        *describe_shared_options(),
        *describe_methods(),
        *describe_functions(),
        *describe_estimator_members(),
    ]
    return "\n\n".join(paragraphs) + "\n"


if __name__ == "__main__":
    PAGE.write_text(render_reference(), encoding="utf-8")
