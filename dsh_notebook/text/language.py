"""The language of our own words. English is in the source, and Chinese in `locale/`."""

import gettext
import locale
import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from pathlib import Path

LANGUAGES = ("auto", "zh", "en")
_HAN = re.compile("[一-鿿]")
_KANA_OR_HANGUL = re.compile("[ぁ-ヿ가-힣]")
_QUOTED = re.compile(r'```.*?```|`[^`]*`|"[^"]*"|“[^“”]*”', re.DOTALL)
_LATIN_WORD = re.compile("[A-Za-z]+")

_chosen = "auto"
_wrote_chinese = False
_spoken = ContextVar("language", default="auto")


def choose_language(language: str) -> None:
    """The setting of the default client, which holds wherever a call has none of its own."""
    global _chosen
    _chosen = language


def notice_prompt(prompt: object) -> None:
    """`auto` turns to Chinese once the user writes in it.

    Only the opening counts, since what follows a colon or a line break is often pasted data or code.
    """
    global _wrote_chinese
    if isinstance(prompt, str) and not (_wrote_chinese or prompt.isascii()):
        own = _QUOTED.sub(" ", prompt[:2000]).strip()
        opening = re.split("[:：\n]", own, maxsplit=1)[0]
        mostly_han = len(_HAN.findall(opening)) > len(_LATIN_WORD.findall(opening))
        _wrote_chinese = mostly_han and not _KANA_OR_HANGUL.search(own)


def language_of_call(setting: object, prompt: object = None) -> str:
    """The language that one call speaks. Only a prompt that the user has written is passed here."""
    if isinstance(setting, str) and setting in ("zh", "en"):
        return setting
    notice_prompt(prompt)
    return current_language()


def current_language() -> str:
    """Either "zh" or "en"."""
    if (spoken := _spoken.get()) in ("zh", "en"):  # Within a call, which is where speed counts.
        return spoken
    for language in (_chosen, os.getenv("DSH_NOTEBOOK_LANGUAGE", "")[:2].lower()):
        if language in ("zh", "en"):
            return language
    reads_chinese = _wrote_chinese or _system_locale().lower().startswith(("zh", "chinese"))
    return "zh" if reads_chinese and _can_print_chinese() else "en"


@contextmanager
def speaking(language: str) -> Iterator[None]:
    """Use this language for a while, in this thread alone, as a chart with `language=` does."""
    token = _spoken.set(language)
    try:
        yield
    finally:
        _spoken.reset(token)


def tr(message: str, /, **values: object) -> str:
    """The message in the user's language, with its `{placeholders}` filled in."""
    text = _catalogue(current_language()).gettext(message) if message else ""
    return text.format(**values) if values else text


def tr_plural(one: str, many: str, n: int, /, **values: object) -> str:
    """Like `tr`, for a message that holds the count `{n}`."""
    return _catalogue(current_language()).ngettext(one, many, n).format(n=n, **values)


def tr_noop(message: str) -> str:
    """Marks a message in a table, which is passed to `tr` when it is shown."""
    return message


def listed(names: Iterable[str]) -> str:
    """Names in a row. Chinese has a comma of its own for this."""
    return ("、" if current_language() == "zh" else ", ").join(names)


def clauses(parts: Iterable[str]) -> str:
    """Phrases in a row, such as "3 steps, 900 tokens"."""
    return ("，" if current_language() == "zh" else ", ").join(parts)


def tally(counts: Iterable[tuple[str, int]]) -> str:
    """How many there are of each level or status, as in "3 low, 2 max"."""
    words = {"complete": tr("complete"), "truncated": tr("truncated"), "failed": tr("failed")}
    words |= {"skipped": tr("skipped"), "interrupted": tr("interrupted")}
    return clauses(tr("{n:,} {name}", n=n, name=words.get(name, name)) for name, n in counts)


def sentences(parts: Iterable[str]) -> str:
    """Sentences in a row. A Chinese full stop has its own space."""
    return ("" if current_language() == "zh" else " ").join(parts)


def _system_locale() -> str:
    names = (os.getenv(name) for name in ("LC_ALL", "LC_MESSAGES", "LANG"))
    return next(filter(None, names), None) or locale.setlocale(locale.LC_CTYPE)


def _can_print_chinese() -> bool:
    """Not so for a script whose output is piped on a Western Windows, where a report would raise."""
    return bool("中".encode(getattr(sys.stdout, "encoding", None) or "utf-8", "ignore"))


@cache
def _catalogue(language: str) -> gettext.NullTranslations:
    return gettext.translation("messages", Path(__file__).parent / "locale", [language], fallback=True)
