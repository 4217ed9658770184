"""The client that the magics and `dsh.ask` share, and that anyone can make another of."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Literal, overload

from .attach.attachments import attachments_from
from .chat import asking
from .chat.events import print_retries
from .chat.reply import Reply
from .chat.request import Request
from .chat.session import DeepSeekSession
from .errors import InputError

if TYPE_CHECKING:
    from .batch.plan import BatchPlan, Job
    from .batch.results import Replies


class DeepSeek(DeepSeekSession):
    """A client with its own settings, connections and conversations.

    It takes any setting as a keyword, and `api_key`, which is kept in memory only.
    """

    @overload
    def ask(self, prompt: str, *, dry_run: Literal[False] = False, **options: Any) -> Reply: ...
    @overload
    def ask(self, prompt: str, *, dry_run: Literal[True], **options: Any) -> Request: ...
    def ask(
        self,
        prompt: str,
        *,
        attach: Any = None,
        format: str = "markdown",
        follow: bool = False,
        sample: int = 0,
        fresh: bool = False,
        dry_run: bool = False,
        **settings: Any,
    ) -> Reply | Request:
        """Ask one question at the effort that it needs, and return the `Reply`.

        attach    a value, a `Path`, a list of these, or a dict of them by name
        format    "markdown", "code", "json" (parsed into `Reply.data`) or "text"
        follow    follow on from the last reply
        sample    another number gives another reply to the same request
        fresh     ask again even if the reply is stored
        dry_run   send nothing, and return the request
        settings  any setting, for this call only

        A failure raises `DeepSeekError`, whose `reply` holds whatever had arrived.
        """
        session = self.using(settings)
        attachments = attachments_from(attach, session.redactor()) if attach is not None else ()
        question = asking.Question(prompt, attachments, format, follow, sample=_whole(sample), fresh=fresh)
        return asking.dry_run(session, question) if dry_run else asking.ask(session, question, print_retries)

    @overload
    def ask_many(
        self, prompts: "Iterable[str | Job]", *, dry_run: Literal[False] = False, **options: Any
    ) -> "Replies": ...
    @overload
    def ask_many(
        self, prompts: "Iterable[str | Job]", *, dry_run: Literal[True], **options: Any
    ) -> "BatchPlan": ...
    def ask_many(
        self,
        prompts: "Iterable[str | Job]",
        *,
        workers: int = 8,
        attach: Any = None,
        format: str = "markdown",
        sample: int = 0,
        fresh: bool = False,
        dry_run: bool = False,
        progress: bool = True,
        **settings: Any,
    ) -> "Replies | BatchPlan":
        """Ask independent questions, `workers` at a time, and return their replies in order.

        The other arguments are those of `ask`. `dry_run` returns the levels and an estimate.
        A failure fails only its own reply, and `max_cost` ends the batch with what it has. A bad key, an
        empty balance or an interrupt raises, with the replies so far in the error's `reply`. After any of
        these the same call resumes from the store.
        """
        from .batch.plan import ask_many

        details = {"attach": attach, "format": format, "sample": _whole(sample), "fresh": fresh}
        return ask_many(self.using(settings), prompts, workers, dry_run, progress, **details)

    def close(self) -> None:
        """Close idle connections now, rather than when the client is collected."""
        self.transport.close()

    def __repr__(self) -> str:
        return f"<DeepSeek {self.model}, provider {self.provider}, effort {self.effort}>"


def _whole(sample: Any) -> int:
    if not hasattr(sample, "__index__"):
        raise InputError("bad-value", f"sample is a {type(sample).__name__}.", "Give a whole number.")
    return int(sample)
