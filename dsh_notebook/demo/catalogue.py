"""The scripted replies, read from `scripts/*.toml`.

A `[[reply]]` has a `prompt`, and `reasoning` and `answer`. Optionally:

    flags      what to list before the prompt
    listed     true puts it in the list that `%dsh demo` prints, whose prompts must work on their own
    en, zh     a table for each language, of what differs between them. Only these can be listed
    attached   text that the message must hold. With this, `prompt` may be left out to answer any wording
    instant    true sends it with no pauses
    low, high, max, off    a table of `reasoning` and `answer` to use at that level
               An `answer` there is a worse one to the scripted judge, unless the table has `as_good = true`
    fill       lists of words for the `{names}` in the prompt and answers. Every combination is a script
    steps      for an agent: tables of `reasoning` and then `todo` (the item to start, from 0), `code` or
               `answer`. The items themselves are in `todos`

A `[[translation]]` has the `original` of one paragraph and its `chinese`.
"""

import re
import tomllib
from functools import cache
from importlib.resources import files
from itertools import product
from typing import Any

Script = dict[str, Any]

# The client puts attachments before the prompt, and a reminder in brackets after it.
_AROUND_THE_PROMPT = re.compile(r"\A.*</attachment>\n\n|\n\n（[^\n]*）\Z", re.DOTALL)


@cache
def _entries(kind: str) -> list[Script]:
    scripts = sorted((files(__package__) / "scripts").iterdir(), key=lambda file: file.name)
    documents = [tomllib.loads(file.read_text("utf-8")) for file in scripts if file.name.endswith(".toml")]
    return [entry for document in documents for entry in document.get(kind, [])]


@cache
def _scripts() -> list[Script]:
    """The replies, with one for each language where an entry has several."""
    scripts = []
    for entry in _entries("reply"):
        editions = [entry | entry[name] | {"language": name} for name in ("en", "zh") if name in entry]
        for script in editions or [entry]:
            fill = script.get("fill", {})
            scripts += [
                _filled(script, dict(zip(fill, words, strict=True))) for words in product(*fill.values())
            ]
    return scripts


def _filled(value: Any, words: dict[str, str]) -> Any:
    if isinstance(value, dict):
        return {key: _filled(each, words) for key, each in value.items()}
    return value.format(**words) if words and isinstance(value, str) else value


def verdict_on(message: str) -> str | None:
    """What the scripted judge says, if this asks it about a scripted prompt."""
    parts = dict(
        re.findall(r"^<(user|answer-A|answer-B)-\w+>\n(.*?)\n</\1-\w+>$", message, re.DOTALL | re.MULTILINE)
    )
    if len(parts) < 3 or not (script := find_script(parts["user"])):
        return None
    good = [script, *(each for each in script.values() if isinstance(each, dict) and each.get("as_good"))]
    a, b = (
        parts[name] in [each.get("answer", "").strip() for each in good] for name in ("answer-A", "answer-B")
    )
    return "tie" if a == b else "A" if a else "B"


def listed_prompts(language: str) -> list[str]:
    listed = [script for script in _scripts() if script.get("listed") and script["language"] == language]
    return [" ".join(filter(None, ["%deepseek", each.get("flags"), each["prompt"]])) for each in listed]


def find_script(message: str) -> Script | None:
    words = _AROUND_THE_PROMPT.sub("", message).split()
    for script in _scripts():
        asked = "prompt" not in script or script["prompt"].split() == words
        if asked and script.get("attached", "") in message:
            return script
    return None


def translation_of(text: str) -> str | None:
    """`text` in Chinese, if all of its English is scripted."""
    translated = text
    for entry in _entries("translation"):
        translated = translated.replace(entry["original"], entry["chinese"])
    return translated if translated != text and not re.search("[a-z]+ [a-z]+ [a-z]+", translated) else None
