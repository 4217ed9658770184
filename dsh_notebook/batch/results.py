"""The results of a batch."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import asdict
from typing import Any

from ..chat.reply import Reply
from ..config.packages import import_package
from ..display.status import spending
from ..errors import NO_NOTE, InputError, Note
from ..text.language import speaking, tally, tr, tr_plural


class Replies(list[Reply]):
    """One reply for each prompt, in order. `stopped` says why the batch ended early, if it did."""

    prompts_index: Any = None
    ask_again: Callable[["Replies", float | None], "Replies"] | None = None

    def __init__(self, replies: Iterable[Reply] = (), stopped: Note = NO_NOTE, spent: float = 0.0) -> None:
        super().__init__(replies)
        self.stopped, self.spent = stopped, spent
        """What this call paid, in the client's currency."""

    def retry(self, max_cost: float | None = None) -> "Replies":
        """The same batch, with its failed and unsent requests asked again. It may spend `max_cost` anew."""
        if self.is_finished:
            return self
        if not self.ask_again:
            cause = tr("These replies are a copy, which cannot ask again.")
            raise InputError("no-retry", cause, tr("Run the cell or script again."))
        return self.ask_again(self, max_cost)

    @property
    def is_finished(self) -> bool:
        return all(reply.is_answered for reply in self)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"ask_again": None}  # It holds the key and the connections.

    def to_frame(self) -> Any:
        """A pandas DataFrame with a row for each reply, on the prompts' index if they were a Series."""
        return import_package("pandas").DataFrame([_row(reply) for reply in self], index=self.prompts_index)

    def notices(self) -> list[str]:
        """What a caller who looks at nothing else should still be told."""
        # Every reply has the same attachments, and so the same notes of what was cut or redacted in them.
        notices: list[str] = [
            note for reply in self[:1] for note in reply.notes if note.kind in ("cut", "redacted", "store")
        ]
        if short := [reply for reply in self if reply.status in ("failed", "truncated")]:
            numbers = {"short": len(short), "total": len(self), "error": short[0].error}
            notices.append(
                tr("{short:,} of {total:,} replies are not complete. The first: {error}", **numbers)
            )
        retry = tr("`replies.retry()` asks again for those that are missing.") if self.ask_again else ""
        return [*notices, *filter(None, [self.stopped, retry])]

    def __repr__(self) -> str:
        with speaking(self[0].language if self else "auto"):
            return self._summary()

    def _summary(self) -> str:
        statuses = tally(Counter(reply.status for reply in self).items())
        paid = [reply for reply in self if not reply.replayed]
        spent = spending([*paid, *(reply.translation for reply in self if reply.translation)])
        parts = [statuses, *spent, tr("{n:,} replayed", n=len(self) - len(paid))]
        if any(reply.scripted for reply in self):
            parts.append(tr("scripted"))
        return tr_plural(
            "<Replies to {n:,} prompt: {parts}>",
            "<Replies to {n:,} prompts: {parts}>",
            len(self),
            parts=" · ".join(parts),
        )

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(repr(self))


def _row(reply: Reply) -> dict[str, Any]:
    return {
        "prompt": reply.prompt,
        "text": reply.text,
        **({"data": reply.data} if reply.format.is_data else {}),
        "status": reply.status,
        "level": reply.decision.level,
        "score": reply.decision.score,
        **(asdict(reply.usage) if reply.usage else {}),
        "cost": reply.cost and reply.cost.amount,
        "currency": reply.cost and reply.cost.currency,
        "replayed": reply.replayed,
        "scripted": reply.scripted,
        "reasoning": reply.reasoning,
        "reasoning_zh": reply.reasoning_zh,
        "error": str(reply.error),
    }
