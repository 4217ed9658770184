"""Every setting, with its help and its checks."""

import json
import math
import os
from collections.abc import Iterable
from typing import Any, TypedDict, TypeVar

from traitlets import Any as AnyTrait
from traitlets import Bool, CaselessStrEnum, Dict, Float, Int, TraitError, Unicode, default, observe, validate
from traitlets.config import Config, Configurable

from ..api.providers import PROVIDERS, Endpoint, check_url
from ..api.usage import CURRENCIES, read_prices
from ..chinese.steering import MODES
from ..effort.decision import LEVELS
from ..effort.router import Router
from ..errors import InputError
from ..text.files import user_path
from ..text.language import LANGUAGES, listed, tr, tr_noop
from ..text.plain import did_you_mean

EFFORTS = ("auto", *LEVELS)
DEFAULT_MODEL = PROVIDERS["deepseek"].model
DEFAULT_ROUTER = Router()
_LARGEST_CAP = 10_000
_Settings = TypeVar("_Settings", bound=Configurable)


class Options(TypedDict, total=False):
    """The settings as keyword arguments. `Settings` says what each means."""

    api_key: str
    model: str
    provider: str
    base_url: str
    api_key_env: str
    effort: str
    router: Router | str | os.PathLike[str] | None
    send_effort: bool | None
    weigh_cache: bool
    debug: bool
    language: str
    system: str
    max_tokens: int | None
    temperature: float | None
    top_p: float | None
    extra_body: dict[str, Any]
    steering: str
    translate: bool
    translate_model: str
    translate_provider: str
    translate_base_url: str
    translate_api_key_env: str
    translate_timeout: float
    send_translation: bool
    chat: str
    chat_budget: int
    redact: bool
    replay: bool
    store: bool | str | os.PathLike[str]
    max_cost: float | None
    max_steps: int
    currency: str
    prices: dict[str, Any]
    retries: int
    first_token_timeout: float
    silence_timeout: float


_NAMES = [name for name in Options.__annotations__ if name != "api_key"]


class SettingRefused(BaseException):
    """A bad `%config` line. Not an Exception, because `%config` logs those and lets the cell succeed."""

    def _render_traceback_(self) -> list[str]:
        return [f"InputError: {self}"]


def _all_configurable(cls: type[_Settings]) -> type[_Settings]:
    for trait in cls.class_own_traits().values():
        trait.tag(config=True)
    return cls


def _bad_value(name: str, advice: str) -> InputError:
    return InputError("bad-value", tr("{name} cannot take that value.", name=name), advice)


def _what_to_give(trait: Any) -> str:
    match trait:
        case CaselessStrEnum():
            return tr("Use one of {names}.", names=listed(map(repr, trait.values or ())))
        case Bool():
            return tr("Give True or False.")
        case Int():
            return tr("Give a whole number, {lowest} or more.", lowest=trait.min)
        case Float() if trait.max < math.inf:
            return tr("Give a number from {lowest} to {highest}.", lowest=trait.min, highest=trait.max)
        case Float():
            return tr("Give a number, {lowest} or more.", lowest=trait.min)
        case Dict():
            return tr("Give a dict.")
    return tr("Give a string.")


@_all_configurable
class Settings(Configurable):
    model = Unicode(DEFAULT_MODEL, help=tr_noop("The model to ask."))
    provider = CaselessStrEnum(
        list(PROVIDERS), "deepseek", help=tr_noop("The kind of server, whatever its URL.")
    )
    base_url = Unicode(help=tr_noop("The server. Empty: DEEPSEEK_BASE_URL, or the provider's usual one."))
    api_key_env = Unicode(help=tr_noop("The variable that holds the key. Empty: the provider's own."))

    effort = CaselessStrEnum(EFFORTS, "auto", help=tr_noop("Any level but auto turns routing off."))
    router = AnyTrait(help=tr_noop("A Router, or the path of a router file."))
    send_effort = Bool(
        None, allow_none=True, help=tr_noop("Whether the model has effort levels. None: as its provider.")
    )
    weigh_cache = Bool(
        True, help=tr_noop("An agent moves down a level only once that pays for the cold cache.")
    )
    debug = Bool(False, help=tr_noop("Print each routing decision."))
    language = CaselessStrEnum(
        LANGUAGES,
        "auto",
        help=tr_noop("The language of messages, help and charts. auto follows the system and your prompts."),
    )

    system = Unicode(help=tr_noop("The system prompt."))
    max_tokens = Int(None, allow_none=True, min=1, help=tr_noop("Longest reply, reasoning included."))
    temperature = Float(
        None,
        allow_none=True,
        min=0,
        max=2,
        help=tr_noop("How varied the answers are. No effect while thinking."),
    )
    top_p = Float(None, allow_none=True, min=0, max=1, help=tr_noop("Nucleus sampling."))
    extra_body: Any = Dict(help=tr_noop("More fields for the request's JSON."))

    steering = CaselessStrEnum(MODES, "both", help=tr_noop("Where the model is told to reason in Chinese."))
    translate = Bool(False, help=tr_noop("Translate reasoning that is not Chinese. This costs tokens."))
    translate_model = Unicode(DEFAULT_MODEL, help=tr_noop("The model that translates, thinking off."))
    translate_provider = CaselessStrEnum(
        ["", *PROVIDERS], "", help=tr_noop("The kind of server that translates.")
    )
    translate_base_url = Unicode(help=tr_noop("The server that translates. Empty: the main one."))
    translate_api_key_env = Unicode(help=tr_noop("The variable that holds the key for translation."))
    translate_timeout = Float(60, min=0, help=tr_noop("Seconds allowed for one batch of paragraphs."))
    send_translation = Bool(
        False,
        help=tr_noop(
            "In an agent run, send back the Chinese reasoning instead of the original. The prefix cache "
            "then misses from each changed message, at up to 50 times the cached price, and the model "
            "takes the translation for its own thought."
        ),
    )

    chat = Unicode(help=tr_noop("A conversation for every call to join. Empty: calls are independent."))
    chat_budget = Int(200_000, min=0, help=tr_noop("Characters of earlier turns to send, newest first."))
    redact = Bool(True, help=tr_noop("Hide secrets in attachments. Our own keys are removed either way."))
    replay = Bool(True, help=tr_noop("Answer an unchanged request from the store."))
    store = AnyTrait(True, help=tr_noop("The store's path, True for the usual one, or False for none."))

    max_cost = Float(
        None,
        allow_none=True,
        min=0,
        help=tr_noop("The most money that a batch, sweep or agent run may spend. None: 5 USD or 35 CNY."),
    )
    max_steps = Int(20, min=1, help=tr_noop("The most requests in an agent run."))
    currency = CaselessStrEnum(CURRENCIES, "USD", help=tr_noop("The currency of cost estimates."))
    prices: Any = Dict(
        help=tr_noop(
            'Prices a million tokens, as {"MODEL": {"USD": {"hit": 0.01, "miss": 0.2, "output": 0.8}}}.'
        )
    )

    retries = Int(4, min=0, help=tr_noop("Retries before the first token."))
    first_token_timeout = Float(300, min=0, help=tr_noop("Seconds to wait for the first token."))
    silence_timeout = Float(120, min=0, help=tr_noop("Seconds to wait for each later token."))

    @classmethod
    def class_get_help(cls, inst: Any = None) -> str:
        """What `%config DeepSeek` prints. traitlets' own listing is in English only."""
        settings, traits = inst or cls(), cls.class_traits()
        lines = [tr("To change a setting, put %config before its line, with the new value."), ""]
        for name in _NAMES:
            # IPython's Tab completion takes all that stands before the "=", so there is no space.
            lines += [f"{cls.__name__}.{name}={getattr(settings, name)!r}", f"    {tr(traits[name].help)}"]
            if isinstance(traits[name], CaselessStrEnum):
                lines.append(f"    {_what_to_give(traits[name])}")
        return "\n".join(lines)

    def endpoint(self) -> Endpoint:
        provider, url = PROVIDERS[self.provider], self.base_url
        if not url and provider.name == "deepseek" and (url := os.getenv("DEEPSEEK_BASE_URL", "")):
            url = check_url(url, "DEEPSEEK_BASE_URL")
        if not (url or provider.base_url):
            cause = tr("The provider {provider} has no usual address.", provider=provider.name)
            raise InputError("no-url", cause, tr("Set base_url."))
        return Endpoint(
            provider,
            url or provider.base_url,
            self.api_key_env or provider.key_variable,
            bool(self.api_key_env),
        )

    def copy_settings(self) -> "Settings":
        other = Settings()
        other.provider = self.provider  # First, because it clears others.
        for name in _NAMES:
            if (value := getattr(self, name)) is not getattr(other, name):
                setattr(other, name, value)
        return other

    def apply(self, settings: dict[str, Any]) -> None:
        """Set all of these, or none of them."""
        self._check_names(settings)
        before = {
            name: getattr(self, name) for name in ("provider", "model", "base_url", "api_key_env", *settings)
        }
        try:
            # The provider goes first, because changing it clears others.
            for name in sorted(settings, key=lambda name: name != "provider"):
                setattr(self, name, settings[name])
        except (TraitError, InputError) as error:
            for name_before, value in before.items():
                setattr(self, name_before, value)
            raise (
                error
                if isinstance(error, InputError)
                else _bad_value(name, _what_to_give(self.traits()[name]))
            ) from None

    @observe("provider")
    def _leave_old_provider(self, change: Any) -> None:
        """A new provider starts without the old one's key variable and address, or a key could cross over."""
        self.api_key_env = ""
        if self.model == PROVIDERS[change.old].model:
            self.model = PROVIDERS[change.new].model
        # People set a local server's base_url first and its provider second, and that crosses no key.
        if change.old != "deepseek" or PROVIDERS[change.new].hosted:
            self.base_url = ""

    def update_config(self, config: Config) -> None:
        """Called by `%config` for every line, whichever class it is about."""
        try:
            self.apply_config(config)
        except InputError as error:
            raise SettingRefused(str(error)) from None

    def apply_config(self, config: Config) -> None:
        section, traits = dict(config.get("DeepSeek", {})), self.traits()
        self._check_names(section)
        for name, value in section.items():
            if hasattr(value, "get_value"):  # Text from the command line, or `c.DeepSeek.prices.update(...)`.
                section[name] = value.get_value(
                    traits[name] if isinstance(value, str) else getattr(self, name)
                )
        self.apply(section)

    def _check_names(self, names: Iterable[str]) -> None:
        for name in names:
            if name == "api_key":
                cause = tr("The key is no setting, since %config prints those.")
                raise InputError("bad-value", cause, tr("Use `%dsh login`."))
            if name not in _NAMES:
                advice = did_you_mean(name, _NAMES, tr("`%config DeepSeek` lists them."))
                raise InputError(
                    "unknown-setting", tr("There is no setting called {name}.", name=name), advice
                )

    @default("router")
    def _default_router(self) -> Router:
        return DEFAULT_ROUTER

    @validate("router")
    def _load_router(self, proposal: Any) -> Router:
        value = proposal.value
        if isinstance(value, str | os.PathLike):
            return Router.load(value)
        if not isinstance(value, Router | None):
            raise _bad_value("router", tr("Give a Router or the path of a router file."))
        return value or DEFAULT_ROUTER

    @validate("store")
    def _check_store(self, proposal: Any) -> Any:
        if not isinstance(proposal.value, bool | str | os.PathLike):
            raise _bad_value("store", tr("Give a path, True or False."))
        # Made absolute, so that a later %cd does not start another store.
        value = proposal.value
        return value if isinstance(value, bool) or not value else str(user_path(value).absolute())

    @validate("base_url", "translate_base_url")
    def _check_url(self, proposal: Any) -> str:
        return check_url(proposal.value, proposal.trait.name) if proposal.value else ""

    @validate("api_key_env", "translate_api_key_env")
    def _check_variable(self, proposal: Any) -> str:
        name: str = proposal.value
        if name and not name.isidentifier():
            cause = tr("{name} takes a variable's name, not a key.", name=proposal.trait.name)
            raise InputError("bad-value", cause, tr("Use `%dsh login`."))
        return name

    @validate("max_cost")
    def _check_max_cost(self, proposal: Any) -> Any:
        if proposal.value is not None and math.isnan(proposal.value):
            raise TraitError
        if _LARGEST_CAP < (proposal.value or 0) < math.inf:
            cause = tr("max_cost is money, not tokens, so over {most:,} is refused.", most=_LARGEST_CAP)
            raise InputError(
                "bad-value", cause, tr("Give an amount in `currency`, or math.inf for no limit.")
            )
        return proposal.value

    @validate("prices")
    def _check_prices(self, proposal: Any) -> Any:
        read_prices(proposal.value)
        return proposal.value

    @validate("extra_body")
    def _check_extra_body(self, proposal: Any) -> Any:
        try:
            json.dumps(proposal.value)
        except (TypeError, ValueError):
            cause = tr("extra_body is not JSON.")
            raise InputError("bad-value", cause, tr("Use only strings, numbers, lists and dicts.")) from None
        return proposal.value
