"""Settings together with what outlives a call: connections, keys, conversations and the store."""

import copy
import os
from collections import defaultdict
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import platformdirs

from ..api.prices import Price, find_price
from ..api.providers import PROVIDERS, Endpoint, check_url
from ..api.transport import Patience, Transport
from ..config.keys import Keyring, known_keys
from ..config.settings import DeepSeekSettings
from ..errors import AccountError, InputError
from ..text.redact import Redactor, Secret
from .conversations import Conversations
from .executions import Execution
from .store import Store


@dataclass(frozen=True)
class Demo:
    """A scripted server, which takes every request, with a throwaway store and conversations of its own."""

    url: str
    store: Path
    conversations: Conversations = field(default_factory=Conversations)


class DeepSeekSession(DeepSeekSettings):
    def __init__(self, **settings: Any) -> None:
        super().__init__()
        self.transport = Transport()
        self.keyring = Keyring()
        self.demo: Demo | None = None
        self.script = Execution()
        """Stands in for the cell where there is no IPython."""
        self._conversations: defaultdict[str, Conversations] = defaultdict(Conversations)
        self._configure(settings)

    def configure(self, **settings: Any) -> None:
        """Change settings; `%config DeepSeek` lists them. `api_key` is kept in memory only."""
        self._configure(settings)

    def using(self, settings: dict[str, Any]) -> Self:
        """This session with other settings, for one call. Its connections and conversations are shared."""
        other = copy.copy(self)
        other.keyring = self.keyring.copy()
        if str(settings.get("provider", self.provider)).lower() != self.provider:
            other.base_url = ""  # It was meant for the other provider.
        other._configure(settings)
        return other

    def _configure(self, settings: dict[str, Any]) -> None:
        key = Secret.of(settings.pop("api_key", None))
        self.apply(settings)
        if key:
            self.keyring.give(self.live_endpoint(), key)

    def live_endpoint(self) -> Endpoint:
        provider = PROVIDERS[self.provider]
        url = self.base_url
        if not url and provider.name == "deepseek" and (url := os.getenv("DEEPSEEK_BASE_URL", "")):
            url = check_url(url, "DEEPSEEK_BASE_URL")
        if not (url or provider.base_url):
            raise InputError(
                "not-found", f"The provider {provider.name} has no usual address.", "Set base_url."
            )
        return Endpoint(provider, url or provider.base_url, self.api_key_env or provider.key_variable)

    def endpoint(self) -> Endpoint:
        """Where requests go. It holds no key until `unlock`, since a replay needs none."""
        return Endpoint(PROVIDERS["deepseek"], self.demo.url) if self.demo else self.live_endpoint()

    def unlock(self, endpoint: Endpoint) -> Endpoint:
        key, _ = self.keyring.find(endpoint)
        name = endpoint.key_variable
        if not key and endpoint.needs_key:
            raise AccountError(
                "not-found",
                "No API key, so nothing was sent.",
                f"Run `%dsh login` or set {name}; `%dsh demo` needs no key.",
            )
        return replace(endpoint, key=key)

    def identity(self, endpoint: Endpoint) -> str:
        """What replays and conversations are kept apart by."""
        return "demo" if self.demo else f"{endpoint.provider.name} {endpoint.url}"

    def conversations(self) -> Conversations:
        if self.demo:
            return self.demo.conversations
        return self._conversations[self.identity(self.endpoint())]

    def current_store(self) -> Store | None:
        """The store in use, or None if it is turned off."""
        if not self.store:
            return None
        if self.demo:
            return Store(self.demo.store)
        if self.store is not True:
            return Store(self.store)
        home = os.getenv("DSH_NOTEBOOK_HOME") or platformdirs.user_data_dir("dsh_notebook", appauthor=False)
        return Store(Path(home) / "store.sqlite")

    def redactor(self) -> Redactor:
        self.keyring.find(self.endpoint())  # A key in Colab's secrets is not known until it is asked for.
        variables = [provider.key_variable for provider in PROVIDERS.values()]
        variables += filter(None, (self.api_key_env, self.translate_api_key_env))
        return Redactor(known_keys(variables))

    def price(self, endpoint: Endpoint, model: str) -> Price | None:
        return find_price(endpoint.provider.name, model, self.currency, self.prices)

    def patience(self) -> Patience:
        return Patience(self.first_token_timeout, self.silence_timeout, self.retries)
