"""The auxiliary model that translates reasoning.

It goes straight to the transport, so its requests are never routed, steered, translated or remembered.
"""

import threading
import time
from contextlib import suppress
from dataclasses import replace
from typing import Any

from ..api.completion import Completion
from ..api.providers import PROVIDERS, Endpoint, request_body
from ..api.transport import Download, Limits
from ..api.usage import Cost, Usage, find_price
from ..chinese.translation import reply_limit
from ..config.keys import with_key
from ..config.settings import DEFAULT_MODEL, Settings
from ..errors import AccountError, APIError, InputError
from ..text.language import tr
from ..text.plain import estimate_tokens
from .request import Request, content_key
from .session import Session
from .store import Call, StoreError


def translation_target(settings: Settings) -> tuple[Endpoint, str]:
    """The endpoint and model that translate. Another host never inherits the main key."""
    main, model = settings.endpoint(), settings.translate_model
    name, url = settings.translate_provider, settings.translate_base_url
    if not url:
        url = main.base_url if name in ("", main.provider.name) else PROVIDERS[name].base_url
    if not url:
        cause = tr("The provider {provider} has no usual address.", provider=name)
        raise InputError("no-url", cause, tr("Set translate_base_url."))
    target = replace(main, base_url=url)
    if target.origin != main.origin:
        owners = [each for each in PROVIDERS.values() if Endpoint(each, url).at_home]
        guess = "deepseek" if model == DEFAULT_MODEL else "openai-compatible"
        provider = PROVIDERS[name or (owners[0].name if owners else guess)]
        target = Endpoint(provider, url, provider.key_variable if provider in owners else "")
    elif name:
        target = replace(target, provider=PROVIDERS[name])
    if model == DEFAULT_MODEL:  # Only DeepSeek has a model of that name.
        model = target.provider.model or (settings.model if target.provider is main.provider else "")
    if not model:
        cause = tr("The provider {provider} has no usual model.", provider=target.provider.name)
        raise InputError("no-model", cause, tr("Set translate_model."))
    if variable := settings.translate_api_key_env:
        target = replace(target, key_variable=variable, key_named=True)
    return target, model


class Translator:
    """Called by the Chinese layer's workers, one batch of paragraphs at a time."""

    def __init__(self, session: Session, request: Request) -> None:
        self._replays = session.replays(request.question.fresh)
        self._may_pay = request.may_translate
        self._session, self._store = session, session.store
        self._endpoint, self._model = translation_target(settings := session.settings)
        self._price = find_price(self._endpoint, self._model, settings.currency, settings.prices)
        self._lock = threading.Lock()
        self.usage = Usage()

    @property
    def cost(self) -> Cost | None:
        return self._price and self._price.cost(self.usage)

    def __call__(self, system: str, text: str, cancelled: threading.Event) -> str:
        """Whatever was paid for is stored, also a translation that the Chinese layer will reject."""
        key = content_key("translation", self._endpoint.identity, self._model, system, text)
        stored = None
        with suppress(StoreError):  # The reply's own use of the store reports any trouble.
            stored = self._store.find(key) if self._store and self._replays else None
        if not (stored and isinstance(stored.get("text"), str)):
            completion = self._ask(system, text, cancelled)
            translated = self._session.redact(completion.content.text)
            stored = {"text": translated, "cut": completion.finish_reason == "length"}
            self._log(completion, system + text, {key: stored})
        if stored.get("cut"):
            advice = tr("Try another translate_model.")
            raise APIError("max-tokens", tr("The translation was cut off."), advice)
        return str(stored["text"])

    def _log(self, completion: Completion, sent: str, replies: dict[str, dict[str, Any]]) -> None:
        usage = completion.usage or Usage(estimate_tokens(sent), estimate_tokens(completion.content.text))
        with self._lock:
            self.usage += usage
        cost = self._price and self._price.cost(usage)
        call = Call.of(self._model, usage, cost, level="translation", estimated=not completion.usage)
        with suppress(StoreError):
            if self._store:
                self._store.record(call, replies)

    def _ask(self, system: str, text: str, cancelled: threading.Event) -> Completion:
        if not self._may_pay:  # Like an empty balance, it ends the translation of this reply at once.
            raise AccountError("max-cost", tr("max_cost leaves nothing for translation."), tr("Raise it."))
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
                raise APIError("cancelled", tr("The translation was cancelled."))
            if time.monotonic() > deadline and not completion.finish_reason:
                cause = tr("A translation took over {seconds:g} s.", seconds=seconds)
                raise APIError("timeout", cause, tr("Raise translate_timeout."))

        def read(download: Download) -> None:
            try:
                download.follow(check_deadline)
            finally:
                if download.completion.tokens_seen and download.completion.bad_ending():
                    self._log(download.completion, system + text, {})

        try:
            return self._session.transport.send(self._with_key(), body, Limits(seconds, seconds), read)
        except APIError as error:
            error.reword(self._session.redact(error.cause))  # It may reach the status line.
            raise

    def _with_key(self) -> Endpoint:
        main, main_key = self._session.endpoint, self._session.key
        if self._endpoint == main:
            return self._session.endpoint_with_key()
        endpoint = with_key(self._endpoint, self._session.keyring.find(self._endpoint)[0])
        same_owner = endpoint.origin == main.origin or (
            endpoint.at_home and endpoint.provider is main.provider
        )
        if not same_owner and main_key and endpoint.key and main_key.reveal() == endpoint.key.reveal():
            cause = tr("The main key is not sent to another host.")
            raise AccountError("key-elsewhere", cause, tr("Change translate_api_key_env."))
        return endpoint
