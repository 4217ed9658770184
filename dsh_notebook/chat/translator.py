"""The auxiliary model that translates reasoning.

It goes straight to the transport, so its requests are never routed, steered, translated or remembered.
"""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime

from ..api.completion import Completion
from ..api.providers import PROVIDERS, Endpoint, request_body
from ..api.transport import Timeouts
from ..api.usage import Cost, Usage, find_price
from ..chinese.translation import reply_limit
from ..config.settings import DEFAULT_MODEL, Settings
from ..errors import AccountError, APIError, InputError
from .request import content_key
from .session import Session
from .store import Call, StoreError


def translation_target(settings: Settings) -> tuple[Endpoint, str]:
    """The endpoint and model that translate. Another host never inherits the main key."""
    main, model = settings.endpoint(), settings.translate_model
    name, url = settings.translate_provider, settings.translate_base_url
    if not url:
        url = main.base_url if name in ("", main.provider.name) else PROVIDERS[name].base_url
    if not url:
        raise InputError("not-found", f"The provider {name} has no usual address.", "Set translate_base_url.")
    target = replace(main, base_url=url)
    if target.origin != main.origin:
        owners = [each for each in PROVIDERS.values() if Endpoint(each, url).at_home]
        guess = "deepseek" if model == DEFAULT_MODEL else "openai-compatible"
        provider = PROVIDERS[name or (owners[0].name if owners else guess)]
        target = Endpoint(provider, url, provider.key_variable if provider in owners else "")
    elif name:
        target = replace(target, provider=PROVIDERS[name])
    elif model == DEFAULT_MODEL and main.provider.name != "deepseek":
        model = settings.model  # Only DeepSeek serves the default.
    return replace(target, key_variable=settings.translate_api_key_env or target.key_variable), model


class Translator:
    """Called by the Chinese layer's workers, one batch of paragraphs at a time."""

    def __init__(self, session: Session) -> None:
        self._session, self._store = session, session.store
        self._endpoint, self._model = translation_target(session.settings)
        self._price = find_price(
            self._endpoint, self._model, session.settings.currency, session.settings.prices
        )
        self._lock = threading.Lock()
        self.usage = Usage()

    @property
    def cost(self) -> Cost | None:
        return self._cost_of(self.usage)

    def _cost_of(self, usage: Usage | None) -> Cost | None:
        return self._price.cost(usage, datetime.now(UTC)) if self._price and usage else None

    def __call__(
        self, system: str, text: str, accept: Callable[[str], bool], cancelled: threading.Event
    ) -> str:
        key = content_key("translation", self._endpoint.identity, self._model, system, text)
        with suppress(StoreError):  # The reply's own use of the store reports any trouble.
            if self._store and (stored := self._store.find(key)):
                return str(stored["text"])
        completion = self._ask(system, text, cancelled)
        translated = self._session.redact(completion.content.text)
        with self._lock:
            self.usage += completion.usage or Usage()
        whole = completion.finish_reason != "length"
        if self._store:
            cost = self._cost_of(completion.usage)
            call = Call.of(self._model, completion.usage, cost, level="translation")
            with suppress(StoreError):
                self._store.record(call, {key: {"text": translated}} if whole and accept(translated) else {})
        if not whole:
            raise APIError("max-tokens", "The translation was cut off.", "Try another translate_model.")
        return translated

    def _ask(self, system: str, text: str, cancelled: threading.Event) -> Completion:
        provider, seconds = self._endpoint.provider, self._session.settings.translate_timeout
        body = request_body(
            provider,
            self._model,
            [{"role": "system", "content": system}, {"role": "user", "content": text}],
            "off" if provider.has_effort else None,
            {"max_tokens": reply_limit(text), "temperature": 0.3},
        )
        deadline = time.monotonic() + seconds

        def check_deadline(completion: Completion) -> None:
            if cancelled.is_set():
                raise APIError("cancelled", "The translation was cancelled.")
            if time.monotonic() > deadline and not completion.finish_reason:
                cause = f"A translation took over {seconds:g} s."
                raise APIError("timeout", cause, "Raise translate_timeout.")

        try:
            return self._session.transport.send(
                self._with_key(), body, Timeouts(seconds, seconds), lambda each: each.follow(check_deadline)
            )
        except APIError as error:
            error.reword(self._session.redact(error.cause))  # It may reach the status line.
            raise

    def _with_key(self) -> Endpoint:
        endpoint, main, main_key = (
            self._session.with_key(self._endpoint),
            self._session.endpoint,
            self._session.key,
        )
        same_owner = endpoint.origin == main.origin or (
            endpoint.at_home and endpoint.provider is main.provider
        )
        if not same_owner and main_key and endpoint.key and main_key.reveal() == endpoint.key.reveal():
            cause = "The main key is not sent to another host."
            raise AccountError("key-elsewhere", cause, "Change translate_api_key_env.")
        return endpoint
