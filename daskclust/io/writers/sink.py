"""Write labelled blocks as the chunks of a result, each followed by a commit record."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from daskclust.core.blocks import Block
from daskclust.core.model import Array, Totals
from daskclust.io.directory import Directory
from daskclust.io.errors import translate_write_errors
from daskclust.io.writers import checksums
from daskclust.io.writers.group import attach_array


@dataclass(frozen=True)
class ResultSink:
    """A block is one chunk of each array, so no two tasks share a file."""

    directory: Directory
    commit_records: Directory
    metadata: dict[str, Any]  # each output's Zarr metadata, which saves tasks a request
    output_name: str  # for messages
    is_resumed: bool

    def get_committed_totals(self, block: Block) -> Totals | None:
        if not self.is_resumed:
            return None
        try:
            content = self.commit_records.get(str(block.index))
            record = checksums.restore_floats(checksums.verify_checksum(json.loads(content or "")))
            # After a power failure, the record may be on disk while the chunks are not.
            for name in self.metadata:
                chunk = self.open_array(name)[block.region]
                if checksums.compute_crc32(chunk) != record["crc32"][name]:
                    return None
            totals = record["totals"]
            sizes = np.array(totals["sizes"], np.int64)
            skipped = {int(column): count for column, count in totals["skipped_by_column"].items()}
            return Totals(**totals | {"sizes": sizes, "skipped_by_column": skipped})
        except Exception:  # labelling the block again repairs any missing or corrupt file
            return None

    def write(self, block: Block, values: Mapping[str, Array], totals: Totals) -> None:
        crc32 = {}
        with translate_write_errors(self.output_name):
            for name in self.metadata:
                array = self.open_array(name)
                array[block.region] = chunk = np.asarray(values[name], array.dtype)
                crc32[name] = checksums.compute_crc32(chunk)
            record = checksums.add_checksum({"totals": asdict(totals), "crc32": crc32})
            self.commit_records.put(str(block.index), json.dumps(record).encode())

    def open_array(self, name: str) -> Any:
        return attach_array(self.directory, name, self.metadata[name])
