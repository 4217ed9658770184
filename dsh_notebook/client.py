"""The front door: `DeepSeek`, and the default client whose methods are `dsh.ask` and its fellows."""

import copy
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from inspect import iscoroutinefunction
from typing import TYPE_CHECKING, Any, Literal, Unpack, overload

from traitlets import All, observe

from .api.transport import Transport
from .attach.attachments import for_model
from .attach.sources import attachments_from
from .chat import conversations, latest
from .chat.conversations import Follow
from .chat.events import Event, Retrying
from .chat.formats import find_format
from .chat.history import as_frame, search_history
from .chat.pipeline import look_up
from .chat.reply import Reply
from .chat.request import Fresh, Question, Request
from .chat.session import Session
from .config.keys import Keyring
from .config.settings import Options, Settings
from .effort.decision import Decision
from .effort.messages import Messages
from .effort.router import Router
from .errors import DeepSeekError, InputError
from .text.language import choose_language, language_of_call, listed, speaking, tr
from .text.redact import Secret

if TYPE_CHECKING:
    from .batch.estimate import BatchPlan
    from .batch.plan import Job
    from .batch.results import Replies

AnswerFormat = str | Iterable[object] | type
"""A format's name, a list of categories or a pydantic model."""
Check = Callable[[Reply], object]


class QuestionOptions(Options, total=False):
    attach: object
    format: AnswerFormat
    check: Check | None
    sample: int
    fresh: Fresh


class DeepSeek(Settings):
    """A client with its own settings, connections and conversations.

    It takes any setting as a keyword, and `api_key`, which is kept in memory only.

    >>> dsh.DeepSeek(model="deepseek-v4-pro", effort="low")
    <DeepSeek deepseek-v4-pro, provider deepseek, effort low>
    """

    def __init__(self, **settings: Unpack[Options]) -> None:
        super().__init__()
        self._copy: Settings | None = None
        """The settings alone, which calls share until one of them is changed."""
        self.keyring = Keyring()
        self.demo: dict[str, Any] = {}
        """While the demo is on, the settings that send every call to its server and its store."""
        self._transport = Transport()
        self._latest: defaultdict[str, latest.Latest] = defaultdict(lambda: latest.new_latest())
        _apply(settings, self, self.keyring)

    def configure(self, **settings: Unpack[Options]) -> None:
        """Change settings; `%config DeepSeek` lists them. `api_key` is kept in memory only.

        >>> dsh.configure(effort="auto", currency="CNY")
        """
        _apply(settings, self, self.keyring)

    @observe(All)
    def _forget_copy(self, change: Any) -> None:
        self._copy = None

    def session(self, changes: Mapping[str, Any] | None = None, demo: bool = True) -> Session:
        """What one call works with: a copy of the settings with these changes, and the connections."""
        self._copy = self._copy or self.copy_settings()
        settings, keyring = self._copy, self.keyring
        if self.demo or "api_key" in (changes or {}):
            keyring = keyring.copy()
        if changes or self.demo:
            settings = copy.copy(settings)
            _apply(changes or {}, settings, keyring)
            _apply(dict(self.demo) if demo else {}, settings, keyring)
        return Session(settings, keyring, self._transport, self._latest, language_of_call(settings.language))

    def paid_session(
        self, changes: Mapping[str, Any], request: Callable[[Session], Request]
    ) -> Session | None:
        """While the demo stands in for a key, the user's own session, if that has this request's reply."""
        if self.demo:
            with suppress(DeepSeekError):
                own = self.session(changes, demo=False)
                if own.endpoint.needs_key and not own.key and look_up(own, [request(own)])[0].stored:
                    return own
        return None

    @contextmanager
    def calling(self, changes: Mapping[str, Any] | None = None, prompt: object = None) -> Iterator[Session]:
        """A way in: the call's session, and its language for as long as it lasts."""
        with speaking(language_of_call((changes or {}).get("language", self.language), prompt)):
            yield self.session(changes)

    @overload
    def ask(
        self,
        prompt: str,
        *,
        follow: Follow = ...,
        dry_run: Literal[False] = ...,
        **options: Unpack[QuestionOptions],
    ) -> Reply: ...
    @overload
    def ask(
        self, prompt: str, *, follow: Follow = ..., dry_run: Literal[True], **options: Unpack[QuestionOptions]
    ) -> Request: ...
    def ask(
        self,
        prompt: str,
        *,
        attach: object = None,
        format: AnswerFormat = "markdown",
        check: Check | None = None,
        follow: Follow = False,
        sample: int = 0,
        fresh: Fresh = False,
        dry_run: bool = False,
        **settings: Unpack[Options],
    ) -> Reply | Request:
        """Ask one question at the effort that it needs, and return the `Reply`.

        attach    a value, a `Path`, a list of these, or a dict of them by name
        format    "markdown", "code" or "text"; or "json", a list of categories or a pydantic model, which
                  are parsed into `Reply.data`
        check     a function of the reply, which returns True or False, or rejects it by raising ValueError
        follow    True follows the last question; a `Reply`, or a number from the history, follows that one
        sample    another number gives another reply to the same request
        fresh     ask again even if the reply is stored; "failed" does so only where it was rejected
        dry_run   send nothing, and return the request
        settings  any setting, for this call only

        A rejected answer is asked for again with the reason, a level up, at most twice.
        A failure raises `DeepSeekError`, whose `reply` holds whatever had arrived.

        >>> dsh.ask("請解釋什麼是過擬合。").status
        'complete'
        """
        with self.calling(settings, prompt) as session:
            question = build_question(session, prompt, attach, format, check, sample, fresh)
            if dry_run:
                return conversations.dry_run(session, question, follow)
            paid = self.paid_session(settings, lambda own: conversations.dry_run(own, question, follow))
            return conversations.ask(paid or session, question, follow, _print_retries)

    @overload
    def ask_many(
        self,
        prompts: "Iterable[str | Job]",
        *,
        workers: int | None = ...,
        progress: bool = ...,
        dry_run: Literal[False] = ...,
        **options: Unpack[QuestionOptions],
    ) -> "Replies": ...
    @overload
    def ask_many(
        self,
        prompts: "Iterable[str | Job]",
        *,
        workers: int | None = ...,
        progress: bool = ...,
        dry_run: Literal[True],
        **options: Unpack[QuestionOptions],
    ) -> "BatchPlan": ...
    def ask_many(
        self,
        prompts: "Iterable[str | Job]",
        *,
        workers: int | None = None,
        attach: object = None,
        format: AnswerFormat = "markdown",
        check: Check | None = None,
        sample: int = 0,
        fresh: Fresh = False,
        dry_run: bool = False,
        progress: bool = True,
        **settings: Unpack[Options],
    ) -> "Replies | BatchPlan":
        """Ask independent questions, many at a time, and return their replies in order.

        `workers` is the most to have in flight. Left out, it grows by itself at a hosted provider.
        The other arguments are those of `ask`. `dry_run` returns the levels and an estimate.
        A failure fails only its own reply, and `max_cost` ends the batch with what it has. A bad key, an
        empty balance or an interrupt raises, with the replies so far in the error's `reply`. After any of
        these, `replies.retry()` asks what is missing, and so does running the cell again.

        >>> [reply.status for reply in dsh.ask_many(["請解釋什麼是過擬合。"] * 2, progress=False)]
        ['complete', 'complete']
        """
        from .batch.plan import ask_batch, dry_run_batch  # A first reply should not wait for these.

        with self.calling(settings) as session:
            template = replace(
                build_question(session, "?", attach, format, check, sample, fresh), origin="batch"
            )
            if dry_run:
                return dry_run_batch(session, prompts, template, counted=True)
            return ask_batch(session, prompts, template, workers, progress)

    def route(
        self,
        text: str | Messages,
        *,
        system: str | None = None,
        todo: str | None = None,
        errors: int = 0,
        previous: Decision | str | None = None,
    ) -> Decision:
        """The configured router's decision for a request, or for a list of messages. Sends nothing.

        `system` stands in for the setting of that name.

        >>> dsh.route("Debug the deadlock").level
        'max'
        """
        if system is None and isinstance(text, str):
            system = self.system
        router: Router = self.router
        with speaking(self.language):
            return router.route(text, system=system, todo=todo, errors=errors, previous=previous)

    def history(self, search: str = "") -> Any:
        """Past questions with their answers, as a pandas DataFrame on their numbers, oldest first.

        `search` keeps those that have all of its words. `ask(..., follow=number)` follows one up.

        >>> list(dsh.history("variance").columns)
        ['time', 'origin', 'chat', 'model', 'level', 'prompt', 'answer']
        """
        with self.calling() as session:
            return as_frame(search_history(session.required_store(), str(search)))

    def close(self) -> None:
        """Close idle connections now, rather than when the client is collected."""
        self._transport.close()

    def __reduce__(self) -> str:
        """A process pool pickles `dsh.ask` with its client, which each process has its own of."""
        if self is not _DEFAULT:
            raise InputError(
                "not-picklable", tr("A client cannot leave its process."), tr("Make it in the worker.")
            )
        return "_DEFAULT"

    def __repr__(self) -> str:
        return f"<DeepSeek {self.model}, provider {self.provider}, effort {self.effort}>"


def _apply(changes: Any, settings: Settings, keyring: Keyring) -> None:
    # Taken out of the caller's own dict, which a verbose traceback would print.
    key = Secret.of(changes.pop("api_key", None))
    settings.apply(changes)
    if key:
        keyring.give(settings.endpoint(), key)


def build_question(
    session: Session,
    prompt: str,
    attach: object,
    format: AnswerFormat,
    check: Check | None,
    sample: Any,
    fresh: Fresh,
) -> Question:
    if not hasattr(sample, "__index__"):
        cause = tr("sample is a {type}.", type=type(sample).__name__)
        raise InputError("bad-value", cause, tr("Give a whole number."))
    if check is not None and (not callable(check) or iscoroutinefunction(check)):
        cause = tr("check is not a plain function.")
        raise InputError("bad-value", cause, tr("Give one that takes the reply."))
    if isinstance(fresh, str) and fresh != "failed":  # A slip of the pen would pay for everything again.
        advice = tr("Use one of {names}.", names=listed(["True", "False", "'failed'"]))
        raise InputError("bad-value", tr("{name} cannot take that value.", name="fresh"), advice)
    attachments = for_model(
        attachments_from(attach, session.redact), session.endpoint, session.settings.model
    )
    fresh = fresh if fresh == "failed" else bool(fresh)
    return Question(prompt, attachments, find_format(format), sample=int(sample), fresh=fresh, check=check)


def _print_retries(event: Event) -> None:
    if isinstance(event, Retrying):
        print(event.notice, file=sys.stderr)


def default_client() -> DeepSeek:
    """The client that the magics and the functions below share."""
    return _DEFAULT


_DEFAULT: DeepSeek = DeepSeek()
_DEFAULT.observe(lambda change: choose_language(change.new), "language")
ask, ask_many, configure, route = _DEFAULT.ask, _DEFAULT.ask_many, _DEFAULT.configure, _DEFAULT.route
history = _DEFAULT.history
