"""What one call works with: its own settings, and what the client lends it."""

import os
from dataclasses import replace
from pathlib import Path

import platformdirs

from ..api.providers import PROVIDERS, Endpoint
from ..api.transport import Transport
from ..api.usage import find_price
from ..config.keys import Keyring, known_keys
from ..config.settings import Settings
from ..errors import AccountError
from ..text.redact import Redactor
from .conversations import Conversations
from .store import Store


class Session:
    """Everything is looked up at the start, so a change of folder or settings midway changes nothing."""

    def __init__(
        self,
        settings: Settings,
        keyring: Keyring,
        transport: Transport,
        conversations: dict[str, Conversations],
    ) -> None:
        self.settings, self.keyring, self.transport = settings, keyring, transport
        self.endpoint = settings.endpoint()
        """It holds no key, since a replay needs none."""
        self.key, self.key_source = keyring.find(self.endpoint)
        self.conversations = conversations[self.endpoint.identity]
        self.price = find_price(self.endpoint, settings.model, settings.currency, settings.prices)
        self.store = _store(settings.store)
        variables = [provider.key_variable for provider in PROVIDERS.values()]
        self.redact = Redactor(known_keys([*variables, settings.api_key_env, settings.translate_api_key_env]))

    def with_key(self, endpoint: Endpoint) -> Endpoint:
        key = self.key if endpoint == self.endpoint else self.keyring.find(endpoint)[0]
        if not key and endpoint.needs_key:
            advice = f"Run `%dsh login` or set {endpoint.key_variable}; `%dsh demo` needs no key."
            raise AccountError("no-key", "No API key, so nothing was sent.", advice)
        return replace(endpoint, key=key)


def _store(setting: bool | str) -> Store | None:
    if setting is True:
        home = os.getenv("DSH_NOTEBOOK_HOME") or platformdirs.user_data_dir("dsh_notebook", appauthor=False)
        return Store(Path(home) / "store.sqlite")
    return Store(setting) if setting else None
