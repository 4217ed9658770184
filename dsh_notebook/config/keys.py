"""Where keys come from."""

import io
import os
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from ..api.providers import Endpoint
from ..errors import AccountError
from ..text.files import decode
from ..text.language import tr
from ..text.redact import Secret

# Every key that this process has held, so that one client also redacts another's.
_SEEN: dict[str, Secret] = {}
_FROM_COLAB: dict[str, Secret] = {}


class Keyring:
    def __init__(self) -> None:
        self._given: dict[tuple[str, ...], tuple[Secret, str]] = {}

    def copy(self) -> "Keyring":
        other = Keyring()
        other._given = dict(self._given)
        return other

    def give(self, endpoint: Endpoint, key: Secret, only_for: str = "") -> None:
        """Keep a key in memory for this endpoint's provider, or only for one of its origins."""
        self._given[_owner(endpoint)] = _checked(key, tr("The key")), only_for

    def find(self, endpoint: Endpoint) -> tuple[Secret | None, str]:
        """The endpoint's key, and where it was found."""
        name = endpoint.key_variable
        key, only_for = self._given.get(_owner(endpoint), (None, ""))
        if key and only_for in ("", endpoint.origin):
            return key, tr("memory")
        if not name or os.getenv(name) == "":  # As with dotenv, an empty variable overrides the file.
            return None, ""
        sources: list[tuple[str, Callable[[str], object]]] = [
            (tr("{variable} in the environment", variable=name), os.getenv),
            (tr("{variable} in .env", variable=name), _from_dotenv),
        ]
        if endpoint.needs_key:
            sources.append((tr("{variable} in Colab", variable=name), _from_colab))
        for source, read in sources:
            if (key := Secret.of(read(name))) and _may_get_found_key(endpoint, read):
                return _checked(key, source), source
        return None, ""


def known_keys(variables: Iterable[str]) -> list[Secret]:
    """Keys to redact: those in these variables, and any that has been used."""
    dotenv = _dotenv()
    found = [value for name in variables if name for value in (os.getenv(name), dotenv.get(name)) if value]
    return [*_SEEN.values(), *map(Secret, found)]


def with_key(endpoint: Endpoint, key: Secret | None) -> Endpoint:
    if key or not endpoint.needs_key:
        return replace(endpoint, key=key)
    only_in_file = os.getenv(endpoint.key_variable) is None and _from_dotenv(endpoint.key_variable)
    if only_in_file or not _may_get_found_key(endpoint, os.getenv):
        values = {"server": endpoint.origin, "variable": endpoint.key_variable}
        cause = tr("{server} is not this provider's own server, so {variable} is not sent there.", **values)
        raise AccountError("key-elsewhere", cause, tr("Name its key with api_key_env, or run `%dsh login`."))
    advice = tr(
        "Run `%dsh login` or set {variable}; `%dsh demo` needs no key.", variable=endpoint.key_variable
    )
    raise AccountError("no-key", tr("No API key, so nothing was sent."), advice)


def _may_get_found_key(endpoint: Endpoint, read: Callable[[str], object]) -> bool:
    """A company's key that we found by ourselves goes to that company, or to the address kept beside it."""
    if endpoint.key_named or not endpoint.provider.hosted or endpoint.at_home or endpoint.on_loopback:
        return True
    beside = Secret.of(read("DEEPSEEK_BASE_URL")).reveal().strip().lower() + "/"
    return endpoint.provider.name == "deepseek" and beside.startswith(
        (endpoint.origin + "/", endpoint.origin + "?")
    )


def _owner(endpoint: Endpoint) -> tuple[str, ...]:
    # Two vLLM servers may be two companies', so for those the host is the provider.
    provider = endpoint.provider
    return provider.name, endpoint.key_variable, "" if provider.hosted else endpoint.origin


def _checked(key: Secret, where: str) -> Secret:
    if not (key.reveal().isascii() and key.reveal().isprintable()) or " " in key.reveal():
        cause = tr("{where} holds a space or a character that no key has.", where=where)
        raise AccountError("bad-key", cause, tr("Copy the key again."))
    return _SEEN.setdefault(key.reveal(), key)


def _dotenv() -> dict[str, str | None]:
    """The user's own nearest .env file. It is read, never loaded, so it cannot redirect requests."""
    with suppress(OSError):
        for folder in (Path.cwd(), *Path.cwd().parents):
            file = folder / ".env"
            if file.is_file() and (sys.platform == "win32" or file.stat().st_uid == os.getuid()):
                return _parse_dotenv(file.read_bytes())
    return {}


@lru_cache(maxsize=1)
def _parse_dotenv(content: bytes) -> dict[str, str | None]:
    from dotenv import dotenv_values

    return dotenv_values(stream=io.StringIO(decode(content), newline=None), interpolate=False)


def _from_dotenv(name: str) -> str | None:
    return _dotenv().get(name)


def _from_colab(name: str) -> Secret | None:
    """Asked once, because each look-up is a round trip to the browser."""
    if "google.colab" in sys.modules and name not in _FROM_COLAB:
        from google.colab import userdata

        with suppress(Exception):  # Colab has an error class each for missing, refused and timed out.
            _FROM_COLAB[name] = Secret.of(userdata.get(name))
    return _FROM_COLAB.get(name)
