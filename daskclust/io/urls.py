"""Normalize paths and URLs, and remove their secrets from messages and results."""

import logging
import os
import re
from typing import Any, NamedTuple
from urllib.parse import quote, unquote, urlsplit

from daskclust.core.errors import InputError

Location = str | os.PathLike[str]

HTTP_PROTOCOLS = ("http", "https")

# In these, the text before "@" is a container name and not a user name.
_CONTAINER_PROTOCOLS = ("abfs", "abfss", "az", "wasb", "wasbs", "oci")
_SCHEME = r"[A-Za-z][A-Za-z0-9+.-]*://"
_SECRET_VARIABLE = re.compile(r"SECRET|TOKEN|PASSWORD|_KEY|CONNECTION_STRING", re.IGNORECASE)
_AUTHORIZATION = re.compile(r"(?<='Authorization': ')[^']*")  # in the repr of an HTTP request
_MIN_TOKEN_LENGTH = 8

_secrets: set[str] = set()


class _Url(NamedTuple):
    """One URL of an fsspec chain. The fields concatenate to that URL."""

    scheme: str  # with "://"
    login: str  # with "@"
    address: str  # host and path
    query: str  # with "?"

    def encode(self) -> str:
        """Return the URL with its login percent-encoded, and no "::" for fsspec to split at."""
        user, colon, password = self.login.removesuffix("@").partition(":")
        login = f"{quote(user, '%')}{colon}{quote(password, '%')}@" if self.login else ""
        return self.scheme + login + self.address + self.query.replace("::", "%3A%3A")


def get_location(data: Any) -> str | None:
    """Return the path or URL of an input, or None if the object does not record it."""
    if isinstance(data, str | os.PathLike):
        return os.fspath(data)
    library = type(data).__module__.partition(".")[0]
    if library == "zarr":
        store = data.store_path.store
        if hasattr(store, "root"):
            return os.path.join(store.root, data.path)
        if hasattr(store, "fs"):
            return store.fs.unstrip_protocol(f"{store.path}/{data.path}")
    if library == "xarray":
        return data.encoding.get("source")  # type: ignore[no-any-return]
    return getattr(data, "filename", None) if library == "numpy" else None


def get_local_path(data: Any) -> str | None:
    """Return the input's file or directory, if it has one on this machine."""
    path = _strip_file_scheme(get_location(data) or "")
    if not path or not is_local(path):
        return None
    path = resolve_location(path)
    return path if os.path.exists(path) else None


def resolve_location(location: Location) -> str:
    """Return an absolute path, or a URL whose credentials are percent-encoded."""
    text = _strip_file_scheme(os.fspath(location))
    if is_local(text):
        return os.path.abspath(os.path.expanduser(text))
    chain = _parse_chain(text)
    if any(re.search(r"[/?#]", part.login) for part in chain):
        # Libraries would parse a part of the password as the host, and connect to it.
        raise InputError(
            f"Cannot separate the credentials from the host in the URL {redact_url(text)}. "
            "Percent-encode '/', '?' and '#' in the password (%2F, %3F, %23), and '@' in the "
            "path (%40)."
        )
    return "::".join(part.encode() for part in chain)


def is_local(url: str) -> bool:
    return "://" not in url


def has_password(url: str) -> bool:
    return any(":" in part.login for part in _parse_chain(url))


def redact_url(location: Location) -> str:
    """Return the location without credentials or a query, for messages and results."""
    return "::".join(part.scheme + part.address for part in _parse_chain(os.fspath(location)))


def register_secrets(url: str) -> None:
    """Make `redact` remove the credentials and the query of `url` in this process."""
    for part in _parse_chain(url):
        user, _, password = part.login.removesuffix("@").partition(":")
        query = part.query[1:]
        tokens = [user, query, *(pair.split("=", 1)[-1] for pair in query.split("&"))]
        secrets = [password, *(token for token in tokens if len(token) >= _MIN_TOKEN_LENGTH)]
        _secrets.update(form for secret in secrets if secret for form in (secret, unquote(secret)))


def redact(message: str) -> str:
    """Remove the secrets of URLs and of environment variables from another library's message."""
    for name, value in os.environ.items():
        if _SECRET_VARIABLE.search(name) and len(value) >= _MIN_TOKEN_LENGTH:
            message = message.replace(value, f"${name}")
    for secret in sorted(_secrets.copy(), key=len, reverse=True):
        pattern = re.escape(secret)
        if len(secret) < _MIN_TOKEN_LENGTH:  # it may be a substring of an ordinary word
            pattern = rf"(?<!\w){pattern}(?!\w)"
        message = re.sub(pattern, "***", message)
    message = _AUTHORIZATION.sub("***", message)
    return re.sub(rf"{_SCHEME}\S*[^\s'\"]", lambda match: redact_url(match[0]), message)


def _redact_log_record(record: logging.LogRecord) -> bool:
    record.msg, record.args, record.exc_info = redact(record.getMessage()), (), None
    return True


# fsspec logs each retry as a warning, with the full URL and the request headers.
logging.getLogger("fsspec.http").addFilter(_redact_log_record)


def _strip_file_scheme(text: str) -> str:
    path = re.sub(r"^(file|local)://", "", text)
    has_drive = path != text and path[:1] == "/" and os.path.splitdrive(path[1:])[0].endswith(":")
    return path[1:] if has_drive else path  # file:///C:/data


def _parse_chain(url: str) -> list[_Url]:
    return [_parse_url(part) for part in re.split(rf"::(?={_SCHEME})", url)]


def _parse_url(url: str) -> _Url:
    protocol, separator, rest = url.partition("://")
    if not separator:
        return _Url("", "", url, "")
    login = _find_login(rest)
    if protocol.lower() in _CONTAINER_PROTOCOLS and ":" not in login:
        login = ""
    rest = rest.removeprefix(login)
    # Outside HTTP, "?" is a glob wildcard unless a parameter follows.
    query = re.search(r"[?#]" if protocol.lower() in HTTP_PROTOCOLS else r"\?[^\s=/]*=", rest)
    end = query.start() if query else len(rest)
    return _Url(protocol + separator, login, rest[:end], rest[end:])


def _find_login(text: str) -> str:
    """Return the credentials, with their "@", at the start of a URL without its scheme.

    `urlsplit` ends them at the first "/", "?" or "#", which would expose the rest of a password.
    """
    authority = re.split(r"[/?#]", text)[0]
    login = authority[: authority.rfind("@") + 1]
    is_local_chain = "::" in authority and not login and authority == text.partition("/")[0]
    if ":" not in authority or is_local_chain:
        return login
    logins = [text[: index + 1] for index, character in enumerate(text) if character == "@"]
    splits = ((prefix, *text.removeprefix(prefix).partition("/")) for prefix in logins)
    hosts = {prefix: host for prefix, host, slash, _ in splits if slash and _is_host(host)}
    if ":" in login or not _is_host(authority.removeprefix(login)):
        return max(hosts or logins, key=len, default="")
    # In "me:123/x@example.org/", the apparent host and port are the start of the credentials.
    if re.fullmatch(r"(?!localhost:)[\w-]+:\d+", authority):
        logins = [prefix for prefix, host in hosts.items() if re.search(r":\d+$|\.[a-z]+$", host)]
        return max(logins, key=len, default="")
    return login


def _is_host(text: str) -> bool:
    """Return whether `text` is a host name or an IP address, with an optional port."""
    try:
        parts = urlsplit(f"//{text}")
        is_valid = parts.hostname and (parts.port is not None or not text.endswith(":"))
    except ValueError:
        return False
    return bool(is_valid and re.fullmatch(r"[\w.:%\[\]-]+", text))
