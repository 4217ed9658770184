"""`%dsh tune` and `%dsh audit`, which take `[TASKS] [name=value ...]`, with options spelled as in Python."""

import ast
import os
import re
from collections.abc import Iterable, Mapping
from typing import Any

from IPython.core.error import UsageError
from IPython.display import display

from ..client import DeepSeek
from ..errors import Note
from ..text.language import listed, tr
from ..text.plain import did_you_mean

_AUDIT_LITERALS = ("size", "max_cost", "max_loss", "levels", "repeats", "workers", "dry_run", "keep_going")
_AUDIT_WORDS = ("judge", "criteria", "grade", "model", "language")
_QUOTED = r"""(?:"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')"""
# A quoted text is passed over whole, so that a name= inside it starts no option.
_OPTION = re.compile(rf"(?<!\w){_QUOTED}|(?<![^\s,])(?P<name>[A-Za-z_]+)\s*=")


def tune(shell: Any, client: DeepSeek, argument: str) -> None:
    from ..lab.tuner import tune

    source, options = _read_line(argument, shell.user_ns, ["language"])
    display(tune(source, **options))


def audit(shell: Any, client: DeepSeek, argument: str) -> None:
    from ..lab.auditing import Audit, audit

    source, options = _read_line(argument, shell.user_ns, [*_AUDIT_LITERALS, *_AUDIT_WORDS])
    if isinstance(judge := shell.user_ns.get(str(options.get("judge"))), DeepSeek):
        options["judge"] = judge
    result = audit("log" if source is None else source, client=client, **options)
    if isinstance(result, Audit):
        result.variable = "dsh_audit"
        shell.user_ns[result.variable] = result
    display(result)


def _read_line(line: str, variables: Mapping[str, Any], own_options: list[str]) -> tuple[Any, dict[str, Any]]:
    from ..lab.loading import LoadOptions

    source, options = split_line(line)
    known = sorted({*LoadOptions.__optional_keys__, *own_options})
    for name in options.keys() - known:
        advice = did_you_mean(name, known, tr("Use one of {names}.", names=listed(known)))
        raise UsageError(Note("unknown-name", tr("There is no option {name}=.", name=name), advice))
    return _tasks(source, variables), options


def split_line(line: str) -> tuple[str, dict[str, Any]]:
    """What names the tasks, and the options after it. A file name that holds `name=` needs quotes.

    >>> split_line('my tasks.xlsx sheet=题库 label=False, labels={1: "low"}')
    ('my tasks.xlsx', {'sheet': '题库', 'label': False, 'labels': {1: 'low'}})
    """
    starts = [match for match in _OPTION.finditer(line) if match["name"]]
    ends = [*(match.start() for match in starts), len(line)]
    values = {match["name"]: line[match.end() : end] for match, end in zip(starts, ends[1:], strict=True)}
    return _trimmed(line[: ends[0]]), {name: _value(name, _trimmed(text)) for name, text in values.items()}


def _trimmed(text: str) -> str:
    return text.strip().removesuffix(",").rstrip()


def _value(name: str, text: str) -> Any:
    """A Python literal, or else the words as they stand."""
    if (
        text in ("True", "False", "None")
        or name in ("index_from", *_AUDIT_LITERALS)
        or text.startswith(("'", '"', "{"))
    ):
        try:
            return ast.literal_eval(text)
        except (ValueError, SyntaxError, TypeError):
            cause = tr("Cannot read {name}={value}.", name=name, value=text)
            example = (
                'size=100 levels=("off", "high")'
                if name in _AUDIT_LITERALS
                else r'text="{passage}\n{question}"'
            )
            advice = tr("Write it as in Python, such as {example}.", example=example)
            raise UsageError(Note("bad-value", cause, advice)) from None
    return text


def _tasks(name: str, variables: Mapping[str, Any]) -> Any:
    """`log` is always the call log, and a variable counts only if it could hold tasks."""
    value = variables.get(name)
    if name != "log" and isinstance(value, Iterable | os.PathLike):
        return value
    return name[1:-1] if re.fullmatch(r"""(["']).*\1""", name) else name or None
