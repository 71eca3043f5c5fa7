"""Errors and warnings. Each message names the cause and what to change."""

from collections.abc import Sequence
from importlib import import_module
from types import ModuleType


class DaskclustError(Exception):
    """Base of every error that daskclust raises itself."""


class InputError(DaskclustError, ValueError):
    """The call, the data or the output path is wrong. The command exits with 2."""


class EmptyInputError(InputError):
    """The input has columns but no rows. Only an estimator's per-row methods accept that."""


class InvalidValueError(ValueError):
    """A value outside a transform's domain. The chain reraises it with the column's name."""

    def __init__(self, column: int, value: float, requirement: str) -> None:
        super().__init__(column, value, requirement)

    def format_message(self, names: Sequence[str]) -> str:
        column, value, requirement = self.args
        return (
            f"The feature {names[column]!r} holds {value:g}, but {requirement}. If that stands "
            "for missing data, pass it as nodata; otherwise leave the feature out."
        )


class FitError(InputError):
    """The method cannot give a meaningful answer for this data with these options."""


class MemoryBudgetError(InputError):
    """The job would need more memory than it may use."""


class RunError(DaskclustError, RuntimeError):
    """The environment failed, as with a full disk or a lost scheduler. The command exits with 1."""


class ClusterWarning(UserWarning):
    """The result differs from what was requested."""


def import_extra(module: str, purpose: str) -> ModuleType:
    """Import a module that a plain install lacks, or name the extra that provides it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise InputError(
            f"{purpose} needs {module.partition('.')[0]}, which is not installed. "
            "Install daskclust with its extra 'all' (daskclust[all])."
        ) from error
