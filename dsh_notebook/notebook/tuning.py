"""`%dsh tune [TASKS] [name=value ...]`: the tuner, with the loader's options spelled as in Python."""

import ast
import os
import re
from collections.abc import Iterable, Mapping
from typing import Any

from IPython.core.error import UsageError
from IPython.display import display

from ..client import DeepSeek
from ..errors import Note
from ..text.files import user_path
from ..text.language import listed, tr
from ..text.plain import did_you_mean

_QUOTED = r"""(?:"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')"""
# A quoted text is passed over whole, so that a name= inside it starts no option.
_OPTION = re.compile(rf"(?<!\w){_QUOTED}|(?<![^\s,])(?P<name>[A-Za-z_]+)\s*=")


def tune(shell: Any, client: DeepSeek, argument: str) -> None:
    from ..lab.loading import LoadOptions
    from ..lab.tuner import tune

    source, options = split_line(argument)
    known = sorted({*LoadOptions.__optional_keys__, "language"})
    for name in options.keys() - known:
        advice = did_you_mean(name, known, tr("Use one of {names}.", names=listed(known)))
        raise UsageError(Note("unknown-name", tr("There is no option {name}=.", name=name), advice))
    display(tune(_tasks(source, shell.user_ns), **options))


def split_line(line: str) -> tuple[str, dict[str, Any]]:
    """What names the tasks, and the options after it.

    >>> split_line('my tasks.xlsx sheet=题库 label=False, labels={1: "low"}')
    ('my tasks.xlsx', {'sheet': '题库', 'label': False, 'labels': {1: 'low'}})
    """
    starts = [
        match
        for match in _OPTION.finditer(line)
        if match["name"] and not _is_inside_file_name(line, match.end())
    ]
    ends = [*(match.start() for match in starts), len(line)]
    values = {match["name"]: line[match.end() : end] for match, end in zip(starts, ends[1:], strict=True)}
    return _trimmed(line[: ends[0]]), {name: _value(name, _trimmed(text)) for name, text in values.items()}


def _is_inside_file_name(line: str, position: int) -> bool:
    """As in `run seed=1.csv`."""
    word_ends = (word.end() for word in re.finditer(r"\S+", line))
    return any(os.path.lexists(user_path(line[:end])) for end in word_ends if end > position)


def _trimmed(text: str) -> str:
    return text.strip().removesuffix(",").rstrip()


def _value(name: str, text: str) -> Any:
    """A Python literal, or else the words as they stand."""
    if text in ("True", "False", "None") or name == "index_from" or text.startswith(("'", '"', "{")):
        try:
            return ast.literal_eval(text)
        except (ValueError, SyntaxError, TypeError):
            cause = tr("Cannot read {name}={value}.", name=name, value=text)
            advice = tr(
                'Write it as in Python, such as text="{template}".', template="{passage}\\n{question}"
            )
            raise UsageError(Note("bad-value", cause, advice)) from None
    return text


def _tasks(name: str, variables: Mapping[str, Any]) -> Any:
    """`log` is always the call log, and a variable counts only if it could hold tasks."""
    value = variables.get(name)
    if name != "log" and isinstance(value, Iterable | os.PathLike):
        return value
    return name[1:-1] if re.fullmatch(r"""(["']).*\1""", name) else name or None
