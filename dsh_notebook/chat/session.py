"""What one call works with: its own settings, and what the client lends it."""

import copy
import hashlib
import os
from pathlib import Path
from typing import Any

import platformdirs

from ..api.providers import PROVIDERS, Endpoint
from ..api.transport import Transport
from ..api.usage import Cost, Usage, find_price
from ..config.keys import Keyring, known_keys, with_key
from ..config.settings import Settings
from ..errors import InputError
from ..text.language import tr
from ..text.redact import Redactor
from .latest import Latest
from .store import Store


class Session:
    """Everything is looked up at the start, so a change of folder or settings midway changes nothing."""

    def __init__(
        self,
        settings: Settings,
        keyring: Keyring,
        transport: Transport,
        latest: dict[str, Latest],
        language: str,
    ) -> None:
        self.settings, self.keyring, self.transport = settings, keyring, transport
        self.endpoint = settings.endpoint()
        """It holds no key, since a replay needs none."""
        self.key, self.key_source = keyring.find(self.endpoint)
        self.language = language
        self.server = hashlib.sha256(self.endpoint.identity.encode()).hexdigest()[:16]
        """Names the endpoint in what is kept, since its address may hold a token."""
        self.latest = latest[self.server]
        self.price = find_price(self.endpoint, settings.model, settings.currency, settings.prices)
        self.store = open_store(settings.store)
        variables = [provider.key_variable for provider in PROVIDERS.values()]
        keys = known_keys([*variables, settings.api_key_env, settings.translate_api_key_env])
        self.redact = Redactor(keys, keys_only=not settings.redact)
        self._with_key: Endpoint | None = None

    def cost(self, usage: Usage | None) -> Cost | None:
        return self.price.cost(usage) if self.price and usage else None

    def renewed(self, changes: dict[str, Any]) -> "Session":
        """For a later try, when the key may have been put right."""
        settings = copy.copy(self.settings)
        settings.apply(changes)
        return Session(settings, self.keyring, self.transport, {self.server: self.latest}, self.language)

    def replays(self, fresh: object) -> bool:
        return bool(self.store) and self.settings.replay and fresh is not True

    def logged(self, text: str) -> str:
        """The user's words as the call log keeps them."""
        return text and self.redact.scrub(text)[0]

    def required_store(self) -> Store:
        if self.store:
            return self.store
        advice = tr("Turn it on with `%config DeepSeek.store = True`.")
        raise InputError("bad-value", tr("The store is off."), advice)

    def endpoint_with_key(self) -> Endpoint:
        self._with_key = self._with_key or with_key(self.endpoint, self.key)
        return self._with_key


def open_store(setting: bool | str) -> Store | None:
    if setting is True:
        home = os.getenv("DSH_NOTEBOOK_HOME") or platformdirs.user_data_dir("dsh_notebook", appauthor=False)
        return Store(Path(home) / "store.sqlite", private=True)
    return Store(setting) if setting else None
