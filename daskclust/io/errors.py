"""Translate the errors of file systems and decoders into RunError and InputError."""

import errno
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from zipfile import BadZipFile

from daskclust.core.errors import DaskclustError, InputError, RunError
from daskclust.io.libraries import get_libraries
from daskclust.io.urls import redact

# With these, the local path is wrong and a rerun cannot succeed.
_PATH_ERRNOS = {errno.EACCES, errno.EISDIR, errno.ELOOP, errno.ENAMETOOLONG, errno.EROFS}
_NOT_FOUND = FileNotFoundError | NotADirectoryError
_UNSUPPORTED = ImportError | NotImplementedError
_CLIENT_LIBRARIES = {"aiohttp", "azure", "botocore", "ftplib", "gcsfs", "paramiko", "requests"}


def is_storage_error(error: BaseException) -> bool:
    """Return whether `error` has a type that file systems raise and decoders do not.

    Decoders raise OSError too, but without an error number.
    """
    return (
        isinstance(error, ConnectionError | TimeoutError | PermissionError | _NOT_FOUND)
        or bool(getattr(error, "errno", None))
        or not _CLIENT_LIBRARIES.isdisjoint(get_libraries(error))
    )


@contextmanager
def wrap_storage_errors() -> Iterator[None]:
    """Turn any failure of a file system call into a storage error. Decode outside this context."""
    try:
        yield
    except Exception as error:
        if is_storage_error(error) or isinstance(error, _UNSUPPORTED | BadZipFile | MemoryError):
            raise
        raise OSError(errno.EIO, describe_error(error)) from None


def is_not_found(error: BaseException) -> bool:
    """Return whether `error` says that a file is absent from a store that exists and responds."""
    is_missing_bucket = "NoSuchBucket" in str(error.__cause__)
    return isinstance(_unwrap_http_error(error), _NOT_FOUND) and not is_missing_bucket


@contextmanager
def suppress_not_found() -> Iterator[None]:
    """Ignore an absent file in a file system call. Any other failure is a storage error."""
    try:
        with wrap_storage_errors():
            yield
    except OSError as error:
        if not is_not_found(error):
            raise


def describe_error(error: BaseException) -> str:
    """Return the message of another library's error, without secrets."""
    text = f"{error} is missing" if isinstance(error, KeyError) else str(error)
    return redact(text).rstrip(".")[:300] or type(error).__name__


def translate_connect_errors(name: object) -> AbstractContextManager[None]:
    """Translate errors while creating a file system: to InputError unless storage fails."""

    def convert(error: BaseException, reason: str) -> DaskclustError:
        is_failure = is_storage_error(error) and not _is_path_error(error)
        return (RunError if is_failure else InputError)(f"Cannot open {name}: {reason}.")

    return _translate_errors(convert)


def translate_write_errors(
    name: object, path_error_type: type[DaskclustError] = RunError
) -> AbstractContextManager[None]:
    """Translate errors while writing `name`: to RunError, or `path_error_type` for a wrong path."""

    def convert(error: BaseException, reason: str) -> DaskclustError:
        if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT):
            return RunError(
                f"There is no space left to write {name}: the disk or the quota is full. "
                "Free some space and run the same command again to resume."
            )
        return (path_error_type if _is_path_error(error) else RunError)(
            f"Cannot write {name}: {reason}. Check the path, the credentials and the connection, "
            "and run the same command again."
        )

    return _translate_errors(convert)


def translate_read_errors(name: object) -> AbstractContextManager[None]:
    """Translate errors while opening `name`: to RunError if storage fails, else to InputError."""

    def convert(error: BaseException, reason: str) -> DaskclustError:
        if is_storage_error(error) and not _is_path_error(error):
            return RunError(f"Cannot read {name}: {reason}.")
        if isinstance(error, OSError | _UNSUPPORTED):
            return InputError(f"Cannot read {name}: {reason}.")
        return InputError(f"{name} is corrupt or unreadable ({reason}). Restore or rewrite it.")

    return _translate_errors(convert)


def translate_fetch_errors(name: object) -> AbstractContextManager[None]:
    """Translate errors while reading rows. A storage error becomes RunError, which is retried."""

    def convert(error: BaseException, reason: str) -> DaskclustError:
        if isinstance(error, FileNotFoundError | _UNSUPPORTED):
            return InputError(f"Cannot read {name}: {reason}.")
        if is_storage_error(error):
            return RunError(f"Cannot read {name}: {reason}.")
        return InputError(f"{name} has a corrupt chunk ({reason}). Restore or rewrite it.")

    return _translate_errors(convert)


@contextmanager
def _translate_errors(convert: Callable[[BaseException, str], DaskclustError]) -> Iterator[None]:
    outer_error = sys.exception()
    try:
        yield
    except DaskclustError, MemoryError:
        raise
    except Exception as error:
        cause = _unwrap_http_error(error)
        if isinstance(error, BadZipFile) and error.__context__ not in (None, outer_error):
            cause = error.__context__ or error  # zipfile raises it for a failed read too
        translated = convert(cause, reason := describe_error(cause))
        try:
            raise translated from None
        finally:
            # The original chain may hold credentials. Retries need only the error number.
            code = errno.EACCES if isinstance(cause, PermissionError) else None
            code = getattr(cause, "errno", None) or code
            translated.__context__ = OSError(code, reason) if code else None


def _unwrap_http_error(error: BaseException) -> BaseException:
    """Undo fsspec's conversion of every failed HTTP metadata request to FileNotFoundError(url)."""
    cause = error.__cause__
    is_http = isinstance(error, FileNotFoundError) and str(error).startswith(("http:", "https:"))
    return cause if cause and is_http and getattr(cause, "status", 0) not in (404, 410) else error


def _is_path_error(error: BaseException) -> bool:
    return isinstance(error, _NOT_FOUND) or getattr(error, "errno", None) in _PATH_ERRNOS
