"""The subcommands. Each imports its job when it runs, so that --help stays fast."""

import json
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import click

from daskclust.cli import flags
from daskclust.cli.summary import describe_job
from daskclust.core.shared_options import SamplingOptions
from daskclust.core.version import __version__
from daskclust.methods import METHOD_NAMES, get_method

_SAMPLING_OPTIONS = SamplingOptions.list_options()
_METHOD_OPTIONS = flags.merge_method_options()
_PATH = click.Path(readable=False)  # completes file names; it may also be a URL or a pattern


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__, message="daskclust %(version)s")
def daskclust() -> None:
    """Cluster data that does not fit in memory, without losing the rare groups."""


@daskclust.command()
@click.argument("input", type=_PATH)
@click.argument("output", type=_PATH)
@click.option(
    "--method", type=click.Choice(METHOD_NAMES), default="auto", help="How to cluster [auto]."
)
@flags.add_option_flags(_METHOD_OPTIONS)
@flags.add_input_flags
@flags.add_categorical_flag
@flags.add_output_flags
@click.option("--model", type=_PATH, help="Also save the model here, for `daskclust predict`.")
@click.option("--report", type=_PATH, help="Also write an HTML report to this file.")
@flags.add_execution_flags
def cluster(
    input: str, output: str, method: str, as_json: bool, quiet: bool, **flag_values: Any
) -> None:
    """Label every row of INPUT, and write the result to OUTPUT.

    INPUT is a Zarr array or group, Parquet, CSV or .npy, at a path or URL. OUTPUT is a Zarr group,
    or a table if it ends in .parquet or .csv. After an interruption, the same command resumes.
    """
    given = {option.name: flag_values.pop(option.name) for option in _METHOD_OPTIONS}
    options = flags.parse_options(get_method(method).options_type, given, f"--method {method}")
    from daskclust.api.cluster import cluster

    with _open_listener(quiet) as listener:
        result = cluster(input, output, method=method, listener=listener, **flag_values, **options)
    _print_summary(result.summary, describe_job, as_json, quiet)


@daskclust.command()
@click.argument("model", type=_PATH)
@click.argument("input", type=_PATH)
@click.argument("output", type=_PATH)
@flags.add_input_flags
@flags.add_output_flags
@flags.add_execution_flags
def predict(
    model: str, input: str, output: str, as_json: bool, quiet: bool, **flag_values: Any
) -> None:
    """Label every row of INPUT with a saved MODEL or an earlier result, in one read."""
    from daskclust.api.cluster import predict

    with _open_listener(quiet) as listener:
        result = predict(model, input, output, listener=listener, **flag_values)
    _print_summary(result.summary, describe_job, as_json, quiet)


@daskclust.command()
@click.argument("input", type=_PATH)
@click.argument("output", type=_PATH)
@flags.add_option_flags(_SAMPLING_OPTIONS)
@flags.add_input_flags
@flags.add_categorical_flag
@flags.add_execution_flags
def sample(input: str, output: str, as_json: bool, quiet: bool, **flag_values: Any) -> None:
    """Draw a sample of INPUT in which rare groups survive: rows, indices and weights."""
    given = {option.name: flag_values.pop(option.name) for option in _SAMPLING_OPTIONS}
    options = flags.parse_options(SamplingOptions, given, "sample")
    from daskclust.api.sample import sample

    with _open_listener(quiet) as listener:
        drawn = sample(input, output=output, listener=listener, **flag_values, **options)
    summary = {"sample_size": len(drawn), "total_weight": float(drawn.weight.sum())}
    text = "Drew {sample_size:,} rows, which represent {total_weight:,.0f}."
    _print_summary(summary, text.format_map, as_json, quiet)


@daskclust.command()
@click.argument("result", type=_PATH)
@click.argument("file", type=_PATH)
def report(result: str, file: str) -> None:
    """Write FILE, an HTML page that explains a finished RESULT and works offline."""
    from daskclust.api.report import report

    report(result, file)


@daskclust.command()
@click.argument("directory", type=_PATH, default="demo")
def demo(directory: str) -> None:
    """Write a million skewed rows into DIRECTORY, cluster them, and write the report."""
    from daskclust.api.demo import run_demo

    with _open_listener(quiet=False) as listener:
        summary, message = run_demo(os.path.expanduser(directory), listener)
    click.echo(f"{describe_job(summary)}\n\n{message}")


@daskclust.command()
def warm() -> None:
    """Compile every method's kernels now, so that no later job waits for them."""
    from daskclust.api.warm import compile_kernels

    compile_kernels(lambda name: click.echo(f"Compiling {name}", err=True))


@contextmanager
def _open_listener(quiet: bool) -> Iterator[Any]:
    from daskclust.cli.progress import MessagePrinter, open_progress_bars
    from daskclust.core.progress import Listener

    if quiet or not sys.stderr.isatty():
        yield Listener() if quiet else MessagePrinter()
        return
    with open_progress_bars() as listener:
        yield listener


def _print_summary(
    summary: Any, describe: Callable[[Any], str], as_json: bool, quiet: bool
) -> None:
    if as_json:
        click.echo(json.dumps(summary, indent=2))
    elif not quiet:
        click.echo(describe(summary))
