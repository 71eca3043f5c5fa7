"""Check that the inputs and outputs of a job do not overlap."""

import glob
import itertools
from collections.abc import Mapping
from pathlib import PurePath, PurePosixPath
from typing import Any

from daskclust.core.errors import InputError
from daskclust.io.directory import Directory
from daskclust.io.urls import redact_url


def check_disjoint_paths(read: Mapping[str, Any], written: Mapping[str, Any]) -> None:
    """Raise InputError if a `written` path overlaps any other. The keys appear in the message."""
    resolve = Directory.from_location
    inputs = [(role, resolve(redact_url(url))) for role, url in read.items() if url]
    outputs = [(role, resolve(url)) for role, url in written.items() if url is not None]
    pairs = itertools.chain(itertools.product(inputs, outputs), itertools.combinations(outputs, 2))
    for (first_role, first), (second_role, second) in pairs:
        if _are_overlapping(first, second):
            raise InputError(
                f"The {second_role} {second} and the {first_role} {first} are the same path, or "
                f"one lies inside the other. Choose another path for the {second_role}."
            )


def _are_overlapping(first: Directory, second: Directory) -> bool:
    """Return whether one path starts with the other. `first` may be a glob."""
    if first.is_local != second.is_local:
        return False
    path_type = PurePath if first.is_local else PurePosixPath
    one, other = path_type(str(first)), path_type(str(second))
    is_nested = one.is_relative_to(other) or other.is_relative_to(one)
    return is_nested or (glob.has_magic(str(one)) and other.full_match(one))
