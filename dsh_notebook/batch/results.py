"""The results of a batch."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass
from typing import Any

from ..chat.reply import Reply
from ..display.status import spending
from ..errors import NO_NOTE, InputError, Note
from ..text.language import tally, tr, tr_plural


@dataclass(frozen=True)
class Trial:
    """The first `size` prompts run alone. If `judge` finds fault with their replies, no more are sent."""

    size: int
    judge: Callable[[list[Reply]], Note | None]


class Replies(list[Reply]):
    """One reply for each prompt, in order. `stopped` says why the batch ended early, if it did."""

    def __init__(
        self,
        replies: Iterable[Reply] = (),
        stopped: Note | None = None,
        index: Any = None,
        spent: float = 0.0,
    ) -> None:
        super().__init__(replies)
        self.stopped = stopped or NO_NOTE
        self.spent = spent
        """What this call paid, in the unit of `max_cost`."""
        self._index = index

    def to_frame(self) -> Any:
        """A pandas DataFrame with a row for each reply, on the prompts' index if they were a Series."""
        try:
            import pandas
        except ImportError:
            advice = tr("Run `pip install {package}`.", package="pandas")
            raise InputError("missing-package", tr("to_frame needs pandas."), advice) from None
        return pandas.DataFrame([_row(reply) for reply in self], index=self._index)

    def notices(self) -> list[str]:
        """What a caller who looks at nothing else should still be told."""
        # Every reply has the same attachments, and so the same notes of what was cut or redacted in them.
        notices: list[str] = [
            note for reply in self[:1] for note in reply.notes if note.kind in ("cut", "redacted")
        ]
        if short := [reply for reply in self if reply.status in ("failed", "truncated")]:
            numbers = {"short": len(short), "total": len(self), "error": short[0].error}
            notices.append(
                tr("{short:,} of {total:,} replies are not complete. The first: {error}", **numbers)
            )
        return [*notices, self.stopped] if self.stopped else notices

    def __repr__(self) -> str:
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
