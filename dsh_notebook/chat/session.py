"""What one call works with: its own settings, and what the client lends it."""

import os
from datetime import UTC, datetime
from pathlib import Path

import platformdirs

from ..api.providers import PROVIDERS, Endpoint
from ..api.transport import Transport
from ..api.usage import Cost, Usage, find_price
from ..config.keys import Keyring, known_keys, with_key
from ..config.settings import Settings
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
        self.store = open_store(settings.store)
        variables = [provider.key_variable for provider in PROVIDERS.values()]
        keys = known_keys([*variables, settings.api_key_env, settings.translate_api_key_env])
        self.redact = Redactor(keys, keys_only=not settings.redact)
        self._with_key: Endpoint | None = None

    def cost(self, usage: Usage | None) -> Cost | None:
        return self.price.cost(usage, datetime.now(UTC)) if self.price and usage else None

    def endpoint_with_key(self) -> Endpoint:
        self._with_key = self._with_key or with_key(self.endpoint, self.key)
        return self._with_key


def open_store(setting: bool | str) -> Store | None:
    if setting is True:
        home = os.getenv("DSH_NOTEBOOK_HOME") or platformdirs.user_data_dir("dsh_notebook", appauthor=False)
        return Store(Path(home) / "store.sqlite", private=True)
    return Store(setting) if setting else None
