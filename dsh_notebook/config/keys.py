"""Where keys come from."""

import os
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from ..api.providers import Endpoint
from ..errors import AccountError
from ..text.redact import Secret

# Every key that this process has held, so that one client also redacts another's.
_SEEN: dict[str, Secret] = {}
_FROM_COLAB: dict[str, Secret] = {}


class Keyring:
    def __init__(self) -> None:
        self._given: dict[tuple[str, ...], Secret] = {}

    def copy(self) -> "Keyring":
        other = Keyring()
        other._given = dict(self._given)
        return other

    def give(self, endpoint: Endpoint, key: Secret) -> None:
        """Keep a key in memory, for this endpoint's provider alone."""
        self._given[_owner(endpoint)] = _checked(key, "The key")

    def find(self, endpoint: Endpoint) -> tuple[Secret | None, str]:
        """The endpoint's key, and where it was found."""
        name = endpoint.key_variable
        if key := self._given.get(_owner(endpoint)):
            return key, "memory"
        if not name or os.getenv(name) == "":  # As with dotenv, an empty variable overrides the file.
            return None, ""
        sources: dict[str, Callable[[str], object]] = {
            "the environment": os.getenv,
            ".env": _from_dotenv,
            "Colab": _from_colab,
        }
        for source, read in sources.items():
            if (source != "Colab" or endpoint.needs_key) and (key := Secret.of(read(name))):
                return _checked(key, f"{name} in {source}"), f"{name} in {source}"
        return None, ""


def known_keys(variables: Iterable[str]) -> list[Secret]:
    """Keys to redact: those in these variables, and any that has been used."""
    dotenv = _dotenv()
    found = [value for name in variables if name for value in (os.getenv(name), dotenv.get(name)) if value]
    return [*_SEEN.values(), *map(Secret, found)]


def _owner(endpoint: Endpoint) -> tuple[str, ...]:
    # Two vLLM servers may be two companies', so for those the host is the provider.
    provider = endpoint.provider
    return provider.name, endpoint.key_variable, "" if provider.hosted else endpoint.origin


def _checked(key: Secret, where: str) -> Secret:
    if not (key.reveal().isascii() and key.reveal().isprintable()) or " " in key.reveal():
        cause = f"{where} holds a space or a character that no key has."
        raise AccountError("bad-key", cause, "Copy the key again.")
    return _SEEN.setdefault(key.reveal(), key)


def _dotenv() -> dict[str, str | None]:
    """The nearest .env file. It is read, never loaded, so it cannot redirect requests."""
    with suppress(OSError):
        for folder in (Path.cwd(), *Path.cwd().parents):
            if (folder / ".env").is_file():
                from dotenv import dotenv_values

                with (folder / ".env").open(encoding="utf-8-sig", errors="replace") as file:
                    return dotenv_values(stream=file, interpolate=False)
    return {}


def _from_dotenv(name: str) -> str | None:
    return _dotenv().get(name)


def _from_colab(name: str) -> Secret | None:
    """Asked once, because each look-up is a round trip to the browser."""
    if "google.colab" in sys.modules and name not in _FROM_COLAB:
        from google.colab import userdata

        with suppress(Exception):  # Colab has an error class each for missing, refused and timed out.
            _FROM_COLAB[name] = Secret.of(userdata.get(name))
    return _FROM_COLAB.get(name)
