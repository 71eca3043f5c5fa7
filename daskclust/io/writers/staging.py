"""Build an output in a hidden staging directory, publish it, and resume after an interruption.

The directory holds a lock, the directory of one attempt, and `state.json`. The state is first
written when there is something to resume, and each change of it is one atomic write.
"""

import json
import uuid
import warnings
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Self

from daskclust.core.errors import ClusterWarning, InputError, RunError
from daskclust.io.directory import Directory, Distributor
from daskclust.io.errors import translate_read_errors, translate_write_errors
from daskclust.io.writers.checksums import add_checksum, to_json_value, verify_checksum
from daskclust.io.writers.lock import LOCK_NAME, DiskLock, Lease
from daskclust.io.writers.targets import Target

_STATE_FILE = "state.json"
_CLEANUP_ATTEMPTS = 2


@dataclass(frozen=True)
class Scratch:
    """Temporary files for the tasks of one attempt, removed with the staging directory."""

    directory: Directory

    def put(self, name: str, content: bytes) -> None:
        with translate_write_errors(self.directory):
            self.directory.put(name, content)

    def get(self, name: str) -> bytes | None:
        with translate_read_errors(self.directory):
            return self.directory.get(name)


class Staging:
    """A context in which one run owns an output.

    `job` is flat JSON of everything that determines the output. Its keys appear in messages.
    Without it, a run cannot be resumed.
    """

    def __init__(self, target: Target, job: Mapping[str, Any] | None = None) -> None:
        self.target = target
        self.is_published = False
        self._job = to_json_value(job)
        self._directory = target.staging
        self._lock = (DiskLock if self._directory.is_local else Lease)(self._directory)
        self._state: dict[str, Any] = {}
        self._select_attempt(uuid.uuid4())

    @property
    def checkpoint(self) -> dict[str, Any]:
        """The last `checkpoint` that this job saved or published, in any run."""
        return self._state.get("saved") or {}

    def __enter__(self) -> Self:
        self.target.check_before_locking()
        with translate_write_errors(self.target, InputError):
            self._is_new_output = not self.target.path.exists()
            if not self._lock.acquire():
                raise InputError(
                    f"Another run is writing {self.target}. Wait for it or choose another output."
                )
        try:
            with translate_write_errors(self.target):
                self._resolve_previous_run()
        except BaseException:
            self._release_output()
            raise
        return self

    def __exit__(self, error_type: object, error: BaseException | None, trace: object) -> None:
        if isinstance(error, InputError) and self._state.get("phase") == "building":
            # The fix changes the input or an option, and the next run must accept that change.
            with suppress(RunError):
                self._update_state(phase="failed")
        self._release_output()

    def save_checkpoint(self, checkpoint: Mapping[str, Any]) -> None:
        """Let the same job resume from `checkpoint` and the files in `attempt_directory`."""
        self._update_state(phase="building", saved=checkpoint)

    def publish(self, checkpoint: Any = None, distribute: Distributor | None = None) -> None:
        """Replace the old output with the staged one. If interrupted, any later run finishes."""
        with translate_write_errors(self.target):
            self.target.check(has_started=True)
            old, new = self.target.prepare(self.output_directory)
            manifest = {"arrays": new, "digest": self.target.compute_digest(self.output_directory)}
            self._update_state(phase="clearing", old=old, manifest=manifest, saved=checkpoint)
            self.is_published = self._swap(distribute)
        if not self.is_published:
            raise RunError(
                f"{self.target} does not match the staged output after publishing. "
                "Run the same command again."
            )

    def restart(self) -> None:
        """Remove the state and the files of all attempts, and start a new attempt."""
        with translate_write_errors(self.target):
            self._lock.verify()
            self._directory.remove([_STATE_FILE])  # first, so that it never lists removed files
            self._state = {}
            self._select_attempt(uuid.uuid4())
            for name in self._directory.list_names():
                if name != LOCK_NAME:
                    (self._directory / name).remove_all()

    def _select_attempt(self, attempt: uuid.UUID) -> None:
        """Each attempt has its own directory, so late tasks of an abandoned one write elsewhere."""
        self._attempt, self.attempt_directory = attempt.hex, self._directory / attempt.hex
        self.output_directory = self.attempt_directory / "output"
        self.scratch = Scratch(self.attempt_directory / "scratch")

    def _resolve_previous_run(self) -> None:
        """Finish an earlier run's swap, resume its job, or restart."""
        self._read_state()
        phase, old_job = self._state.get("phase"), self._state.get("job")
        if phase in ("clearing", "moving") and self._swap() and old_job == self._job:
            if self._job is not None:
                self.is_published = True
                return
            # A job without an identity cannot resume, but its rerun must not be rejected.
            self.target = replace(self.target, overwrite=True)
        self.target.check(has_started=phase is not None)
        changes = _describe_changes(old_job, self._job)
        # Without an identity, the earlier run's files may belong to any input.
        if phase in ("building", "failed") and old_job and not changes:
            self._update_state(phase="building")
        elif phase == "building" and changes and not self.target.overwrite:
            raise InputError(
                f"{self.target} holds an unfinished run that differs from this one: "
                f"{'; '.join(changes)}. Repeat that run to finish it, or use --overwrite "
                "(overwrite=True) to restart."
            )
        else:
            self.restart()

    def _read_state(self) -> None:
        self._state = {"phase": "unread"}  # so that a failure here removes nothing
        content = self._directory.get(_STATE_FILE)
        try:
            self._state = {} if content is None else verify_checksum(json.loads(content))
            self._select_attempt(uuid.UUID(self._state.get("attempt", self._attempt)))
        except ValueError, KeyError, TypeError, AttributeError, RecursionError:
            self._state = {}  # the state is corrupt, so the job restarts

    def _update_state(self, **changes: Any) -> None:
        state = {**self._state, "job": self._job, "attempt": self._attempt, **changes}
        with translate_write_errors(self.target):
            self._lock.verify()
            self._directory.put(_STATE_FILE, json.dumps(add_checksum(state)).encode())
        self._state = to_json_value(state)

    def _swap(self, distribute: Distributor | None = None) -> bool:
        """Replace the output with the staged one, and return whether it arrived complete."""
        target, manifest = self.target, self._state.get("manifest")
        if self._state["phase"] == "clearing":
            target.remove(self._state["old"])
            self._update_state(phase="moving")
        target.move_from(self.output_directory, distribute)
        if manifest:  # the state of version 0.1 has none
            digest = target.compute_digest(target.directory)
            if digest is None or digest != manifest["digest"]:
                target.remove(manifest["arrays"])  # an incomplete group must not open
                return False
        self._state = {"saved": self._state["saved"], "phase": "done"}
        return True

    def _release_output(self) -> None:
        """Release the output. A failure neither undoes a publication nor masks an earlier error."""
        phase = self._state.get("phase", "done")
        is_resumable = phase != "done" and (self._job or phase not in ("building", "failed"))
        try:
            is_removed = is_resumable or _try_cleanup(self.restart)
        finally:
            is_released = _try_cleanup(self._lock.release)
        self._directory.remove_if_empty()
        if self._is_new_output:
            self.target.path.remove_if_empty()
        if self.is_published and not (is_removed and is_released):
            message = (
                f"{self.target} is complete, but the staging directory {self._directory} could "
                "not be removed. Delete it, or let the next run on this output do so."
            )
            warnings.warn(message, ClusterWarning, stacklevel=3)


def _try_cleanup(step: Callable[[], None]) -> bool:
    """Return whether `step` succeeded in one of its attempts."""
    for _ in range(_CLEANUP_ATTEMPTS):
        with suppress(Exception):
            step()
            return True
    return False


def _describe_changes(old_job: Any, new_job: Any) -> list[str]:
    if old_job is None or new_job is None:
        return [] if old_job is None else ["it is another kind of job"]
    changes = []
    for name in {**old_job, **new_job}:
        old, new = old_job.get(name), new_job.get(name)
        if old != new:
            is_short = max(len(repr(old)), len(repr(new))) <= 60
            changes.append(f"{name} was {old!r} and is {new!r}" if is_short else f"{name} changed")
    return changes[:1] if old_job.get("method") != new_job.get("method") else changes
