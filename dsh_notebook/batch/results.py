"""The results of a batch."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass
from typing import Any

from ..chat.reply import Reply
from ..display.status import spending
from ..errors import InputError, Note
from ..text.plain import count


@dataclass(frozen=True)
class Trial:
    """The first `size` prompts run alone. If `judge` finds fault with their replies, no more are sent."""

    size: int
    judge: Callable[[list[Reply]], Note | None]


class Replies(list[Reply]):
    """One reply for each prompt, in order. `stopped` says why the batch ended early, if it did."""

    def __init__(self, replies: Iterable[Reply] = (), stopped: str = "", index: Any = None) -> None:
        super().__init__(replies)
        self.stopped = stopped
        self._index = index

    def to_frame(self) -> Any:
        """A pandas DataFrame with a row for each reply, on the prompts' index if they were a Series."""
        try:
            import pandas
        except ImportError:
            raise InputError(
                "missing-package", "to_frame needs pandas.", "Run `pip install pandas`."
            ) from None
        return pandas.DataFrame([_row(reply) for reply in self], index=self._index)

    def notices(self) -> list[str]:
        """What a caller who looks at nothing else should still be told."""
        notices = list[str]({note for reply in self for note in reply.notes if note.kind == "store"})[:1]
        if short := [reply for reply in self if reply.status in ("failed", "truncated")]:
            notices.append(
                f"{len(short):,} of {len(self):,} replies are not complete. The first: {short[0].error}"
            )
        return [*notices, self.stopped] if self.stopped else notices

    def __repr__(self) -> str:
        statuses = [f"{number:,} {status}" for status, number in Counter(r.status for r in self).items()]
        paid = [reply for reply in self if not reply.replayed]
        parts = [", ".join(statuses), *spending(paid), f"{len(self) - len(paid):,} replayed"]
        if any(reply.scripted for reply in self):
            parts.append("scripted")
        return f"<Replies to {count(len(self), 'prompt')}: {' · '.join(parts)}>"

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
