"""Which conversation a follow-up carries on, when it names none."""

from collections.abc import Callable

from .turns import Conversation


class Latest:
    """The newest conversations of one server. In a script, a follow-up follows the last good reply."""

    def __init__(self) -> None:
        self.names: set[str] = set()
        """The named conversations that have been used, or reset."""
        self._newest: dict[str, Conversation] = {}

    def last(self, chat: str = "") -> Conversation | None:
        """The newest with that name, or for "" the newest of all."""
        return self._newest.get(chat)

    def to_follow(self, chat: str, prompt: str) -> Conversation | None:
        return self.last(chat)

    def asked(self, chat: str, prompt: str, before: Conversation, chosen: bool) -> None:
        """A question is on its way. `chosen` says whether `before` came from `to_follow`."""

    def answered(self, chat: str, conversation: Conversation) -> None:
        self._newest[chat] = self._newest[""] = conversation


new_latest: Callable[[], Latest] = Latest
"""A notebook puts its own kind here, since its cells can be run again and deleted."""
