"""What is known about the next request: its instruction, todo, tool errors and the turn before it."""

import re
from numbers import Integral
from typing import NamedTuple

from ..errors import InputError
from .decision import LEVELS, Decision, Level
from .messages import Messages as Messages
from .messages import read_conversation
from .prose import fold

# Left as strings for `re` to compile on first use: a conversation's first request needs none of them.
_GO_ON = (
    "continue|go on|go ahead|keep going|carry on|proceed|resume|next step|next one|next|more|do it|do that"
    "|finish|try again|retry|again|yes|yeah|yep|okay|ok|sure|sounds good"
    "|继续|接著|接着|往下|下一步|下一个|然后|再试|重试|再来|开始|执行|好的|(?<!你)好|可以|是的|行|嗯"
)
_WRONG = (
    "(?:still|again) (?:wrong|broken|incorrect|fail(?:s|ing|ed)?|crash(?:es|ing)|the same|no good|not right"
    "|not (?:working|fixed|correct)|(?:doesn't|does not|doesnt|isn't|won't) work(?:ing)?"
    "|(?:get(?:ting)? )?(?:an |the )?errors?)"
    "|same (?:error|problem|issue|result)|(?:that|this|it)(?:'s| is) (?:wrong|incorrect|not right)"
    "|(?:that|this|it) (?:didn't|did not|doesn't|does not) (?:work|help|fix)|(?:wrong|failed) again"
    "|(?:还是|仍然|依然|依旧|仍|又|还)"
    "(?:不对|不行|不正确|错了|错的|报错|出错|失败|有问题|有错|错|一样|老样子|不能用|没用|没解决|没好)"
)
_BARE_WRONG = "wrong|incorrect|nope|not right|not working|(?:didn't|doesn't) work|不对|不行|错了|没用|没解决"
_FILLER = (
    "please|pls|thanks|now|then|and|but|just|no|hmm|it's|it is|it|that's|this is|with|the|rest|from"
    "|there|here|where you (?:left off|stopped)|writing|working|fix"
    "|请|麻烦|你|那|就|吧|啊|呀|呢|了|的|哦|一下|一次|写|做|说|讲|下去|剩下|刚才|谢谢|结果|答案|这个|这"
)
_LONGEST_FOLLOW_UP = 60


class Signals(NamedTuple):
    """`earlier` is a message list's last instruction before `text` that means something alone."""

    text: str
    todo: str | None = None
    errors: int = 0
    previous: Level | None = None
    debugging: bool = False
    earlier: str = ""
    answered: bool = False

    @property
    def is_first_request(self) -> bool:
        return not (self.previous or self.todo or self.errors or self.earlier or self.answered)


def read_messages(messages: Messages) -> Signals:
    """The latest instruction, its turn's in-progress todo, and the tool errors since the last success."""
    instructions, todo, errors, answered = read_conversation(messages)
    *before, text = instructions or [""]
    earlier = next((said for said in reversed(before) if not is_follow_up(said)), "")
    return Signals(text, todo, errors, earlier=earlier, answered=answered)


def gather(
    text: str | Messages, todo: str | None, errors: int, previous: Decision | str | None, debugging: bool
) -> Signals:
    """The checked arguments of `Router.route`. A `todo` or `errors` given outright beats a message list's."""
    level = previous.level if isinstance(previous, Decision) else previous
    if level is not None and level not in LEVELS:
        raise InputError(
            "bad-value", f"previous is {previous!r}.", f"Give a Decision, or one of {', '.join(LEVELS)}."
        )
    if not isinstance(errors, int | Integral) or errors < 0:
        raise InputError("bad-value", f"errors is {errors!r}.", "Give the number of tool errors, 0 or more.")
    if not isinstance(todo, str | None):
        raise InputError(
            "bad-type", f"todo is a {type(todo).__name__}.", "Give the text of the in-progress item."
        )
    if isinstance(text, str):
        found = Signals(text)
    elif isinstance(text, list | tuple):
        found = read_messages(text)
    else:
        raise InputError(
            "bad-type", f"Cannot route a {type(text).__name__}.", "Give a string or a list of messages."
        )
    todo = (todo or "").strip() or found.todo
    errors = errors or found.errors
    return Signals(found.text, todo, errors, level, debugging, found.earlier, found.answered)


def is_follow_up(text: str) -> bool:
    """Whether `text` only says "continue" or "still wrong", and so means nothing without an earlier turn."""
    if len(text) > _LONGEST_FOLLOW_UP:
        return False
    rest, phrases = re.subn(_whole(f"{_WRONG}|{_BARE_WRONG}|{_GO_ON}"), " ", fold(text))
    return phrases > 0 and not re.search(r"[^\W_]", re.sub(_whole(_FILLER), " ", rest))


def is_complaint(text: str) -> bool:
    """Whether `text` opens by saying that the previous answer was wrong."""
    opening = fold(text[:_LONGEST_FOLLOW_UP])
    if re.match(rf"(?:\W|{_whole(_FILLER)})*{_whole(_WRONG)}|\W*(?:{_BARE_WRONG})\s*[,.!，。！]", opening):
        return True
    return is_follow_up(text) and re.search(_whole(f"{_WRONG}|{_BARE_WRONG}"), opening) is not None


def _whole(phrases: str) -> str:
    """A pattern for the phrases that does not match inside an English word."""
    return f"(?!(?<=[a-z])[a-z])(?:{phrases})(?!(?<=[a-z])[a-z'])"
