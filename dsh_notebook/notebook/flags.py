"""The flags of `%%deepseek`.

Not argparse: the rest of the line is a prompt, whose quotes, spaces and backslashes must stay as typed.
"""

import keyword
import re
import unicodedata
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ..chat.formats import FORMATS
from ..config.settings import EFFORTS
from ..errors import Note
from ..text.language import listed, tr, tr_noop
from ..text.plain import did_you_mean


class Flag(NamedTuple):
    long: str
    short: str
    value: str
    """What follows the flag: a placeholder such as NAME, choices joined by |, or nothing."""
    help: str

    @property
    def choices(self) -> list[str]:
        return self.value.split("|") if "|" in self.value else []


FLAGS = (
    Flag("--effort", "-e", "|".join(EFFORTS), tr_noop("how hard to think; auto lets the router choose")),
    Flag("--model", "-m", "MODEL", tr_noop("the model, for this cell")),
    Flag("--system", "-s", "TEXT", tr_noop("the system prompt, for this cell; quote it")),
    Flag("--max-tokens", "", "N", tr_noop("the longest reply, reasoning included")),
    Flag("--out", "-o", "NAME", tr_noop("put the Reply in a variable, also when it is cut short")),
    Flag("--format", "", "|".join(FORMATS), tr_noop("code fills the next cell, and never runs it")),
    Flag("--translate", "-t", "", tr_noop("translate reasoning that is not Chinese")),
    Flag(
        "--var", "-v", "EXPRESSION", tr_noop("attach a variable or an expression; repeat it, or write a, b")
    ),
    Flag("--file", "", "PATH", tr_noop("attach a file or a folder's listing; may be repeated")),
    Flag("--cells", "", "N", tr_noop("attach the code of the last N cells that ran")),
    Flag("--outputs", "", "N", tr_noop("attach the last N cells with what they printed, returned and drew")),
    Flag("--fix", "", "", tr_noop("attach the last failed cell and its traceback; needs no prompt")),
    Flag("--continue", "-c", "", tr_noop("follow on from the last reply")),
    Flag("--after", "", "NAME", tr_noop("follow the Reply in a variable, or a number from `%dsh history`")),
    Flag("--chat", "", "NAME", tr_noop("join a named conversation")),
    Flag("--fresh", "", "", tr_noop("ask again instead of replaying a stored reply")),
    Flag("--dry-run", "", "", tr_noop("show the decision and the exact request; send nothing")),
    Flag("--agent", "", "", tr_noop("work through a todo list, running code that you approve")),
    Flag("--yes", "", "", tr_noop("with --agent, run its code without asking; this is no sandbox")),
    Flag("--yes-in-demo", "", "", tr_noop("like --yes while the demo is on; a real model's code still asks")),
)
BY_NAME = {name: flag for flag in FLAGS for name in (flag.long, flag.short) if name}

# A Chinese keyboard types other dashes, quotes and letters, and often no space before a prompt.
_DASHES = "-－—–"
FLAG = re.compile(
    rf"\s*([{_DASHES}]{{1,2}}[A-Za-zａ-ｚ][-A-Za-z0-9_ａ-ｚ]*+|--(?!\S))([=＝]|(?=\s|\Z|[^\x00-\x7f]))"
)
HELP = re.compile(rf"\s*(?:[?？]+|[{_DASHES}]+h(?:elp)?)\s*")
_VALUE = re.compile(
    r"""\s*(?:"((?:\\"(?=.*")|[^"])*)"|'([^']*)'|“([^”]*)”|‘([^’]*)’|(?P<bare>[^\s"'“‘]\S*))(?=\s|\Z)"""
)
_QUOTED = re.compile(r"""(['"])(?:\\.|(?!\1).)*\1""")
_COMMA = re.compile(r"\s*[,，、]\s*")


@dataclass
class Line:
    """A parsed magic line. It is read to its end even after a problem, so that `-o` is still known."""

    values: dict[str, list[Any]] = field(default_factory=dict)
    prompt: str = ""
    problem: str = ""

    def get(self, flag: str, default: Any = None) -> Any:
        return self.values[flag][-1] if flag in self.values else default

    def all(self, flag: str) -> list[Any]:
        return self.values.get(flag, [])


def parse_line(text: str) -> Line:
    line, position = Line(), 0
    while found := FLAG.match(text, position):
        name, position = spelled(found[1]), found.end()
        if name == "--":
            break
        flag, value = BY_NAME.get(name), None
        if flag and flag.long == "--var":
            expressions, position = _expressions(text, position)
            if expressions:
                line.values.setdefault(flag.long, []).extend(expressions)
                continue
        if flag and flag.value and (found[2] or not FLAG.match(text, position)):
            value = _VALUE.match(text, position)
            position = value.end() if value else position
        try:
            if not flag:
                raise ValueError(_unknown(name))
            checked = _checked(flag, value, has_equals=bool(found[2]))
            line.values.setdefault(flag.long, []).append(checked)
        except ValueError as problem:
            line.problem = line.problem or str(problem)
    line.prompt = text[position:].strip()
    return line


def spelled(word: str) -> str:
    """A flag as an English keyboard types it."""
    if word.isascii() or word[0] not in _DASHES:
        return word
    name = unicodedata.normalize("NFKC", word).lstrip(_DASHES)
    return f"--{name}" if len(name) > 1 else f"-{name}"


def _expressions(text: str, position: int) -> tuple[list[str], int]:
    """The list after -v, and where it ends. A space ends it, except beside a comma or inside brackets."""
    expressions: list[str] = []
    while not FLAG.match(text, position) and (value := _VALUE.match(text, position)):
        if value["bare"]:
            position = _expression_end(text, value.start("bare"), at_space=True)
            expressions.append(text[value.start("bare") : position])
        else:
            quoted, start, position = _unquoted(value), 0, value.end()
            while start < len(quoted):
                end = _expression_end(quoted, start, at_space=False)
                expressions.append(quoted[start:end].strip())
                start = end + 1
        if not (comma := _COMMA.match(text, position)):
            break
        position = comma.end()
    return list(filter(None, expressions)), position


def _expression_end(text: str, position: int, at_space: bool) -> int:
    depth = 0
    while position < len(text):
        char = text[position]
        if depth <= 0 and (char in ",，、" or (at_space and char.isspace())):
            break
        if char in "([{":
            depth += 1
        elif char in ")]}":
            depth -= 1
        string = _QUOTED.match(text, position)
        position = string.end() if string else position + 1
    return position


def _unquoted(value: re.Match[str]) -> str:
    return value[1].replace('\\"', '"') if value[1] else value[value.lastindex or 0]


def manual() -> str:
    """What `%%deepseek?` shows."""
    lines = [
        tr("Ask DeepSeek, at the reasoning effort that the prompt needs."),
        "",
        "    %%deepseek -v df",
        "    " + tr("Find the outliers in df, and explain why they are outliers."),
        "",
        "    %deepseek -e low " + tr("what is a monad?"),
        "",
        tr("The prompt is sent as typed, with no {x} or $x expansion. Flags end at its first word."),
        "",
    ]
    for flag in FLAGS:
        names = ", ".join(filter(None, [flag.short, flag.long]))
        lines += [f"{names} {flag.value}".strip(), f"    {tr(flag.help)}"]
    lines += [
        "",
        tr("Cells are independent unless they use -c or --chat. An unchanged request is replayed free."),
        tr("A failed or interrupted call keeps its partial text and stops Run All."),
        tr("`%dsh login` takes a key, `%dsh demo` needs none, and `%config DeepSeek` lists the settings."),
    ]
    return "\n".join(lines)


def _unknown(name: str) -> Note:
    advice = tr("`%%deepseek?` lists them; put -- before a prompt that starts so.")
    return Note(
        "unknown-name", tr("There is no flag {name}.", name=name), did_you_mean(name, BY_NAME, advice)
    )


def _checked(flag: Flag, found: re.Match[str] | None, has_equals: bool) -> Any:
    if not flag.value:
        if has_equals:
            raise ValueError(tr("{flag} takes no value. Write it alone.", flag=flag.long))
        return True
    if not found:
        message = tr_noop("{flag} needs a value, with any quote closed. Write {flag} {value}.")
        raise ValueError(tr(message, flag=flag.long, value=flag.value))
    value = _unquoted(found)
    words = {"flag": flag.long, "value": repr(value), "choices": listed(flag.choices)}
    if flag.choices:
        if value.lower() not in flag.choices:
            raise ValueError(tr("{flag} cannot be {value}. Use one of {choices}.", **words))
        return value.lower()
    if flag.value == "N":
        if not (value.isdecimal() and len(value) < 10 and int(value)):
            raise ValueError(tr("{flag} cannot be {value}. Give a whole number above 0.", **words))
        return int(value)
    if flag.long == "--out" and (not value.isidentifier() or keyword.iskeyword(value)):
        raise ValueError(tr("--out cannot be {value}. Give a variable's name.", value=repr(value)))
    return value
