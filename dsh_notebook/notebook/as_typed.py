"""Getting a prompt past IPython's own input handling, which would strip `>>>` and act on `?`."""

import re
import sys
from functools import partial
from typing import Any

from IPython.core.magic import no_var_expand

from .login import without_keys

_MAGICS = "get_ipython().magics_manager.registry['DeepSeekMagics']"
_GAP = r"(?:[^\S\n]+|(?=[^\x00-\x7f]))"  # Chinese is often typed with no space before it.
_CELL = re.compile(rf"[ \t]*%%deepseek(?:(?:{_GAP}|\n)(.*))?", re.DOTALL)
# A magic starts a line or follows an equals sign. The other branches step over text that is not code.
_CALLS = re.compile(
    rf"""(?P<before>(?:^|=)[ \t]*+)
        (?:%(?P<magic>deepseek|dsh(?=[^\S\n]+(?:explain|history|login)\b)){_GAP}(?P<rest>\S.*) | [%!].*)
    | \#.*
    | (?P<long>"{{3}}|'{{3}}) (?s:\\.|(?!(?P=long)).)*+ (?P=long)?
    | (?P<short>["']) (?:\\(?s:.)|(?!(?P=short)).)*+ (?P=short)?""",
    re.MULTILINE | re.VERBOSE,
)


def keep_as_typed(lines: list[str]) -> list[str]:
    """Turn our magics into plain calls before any other transformer sees them."""
    # IPython wants a cell magic on the first line. Ours may have comments above it.
    first = next((number for number, line in enumerate(lines) if line.strip()[:1] not in ("", "#")), 0)
    if lines and (cell := _CELL.fullmatch(lines[first])):
        # IPython refuses an empty body, which `--fix` does not need.
        flags, body = (cell[1] or "").strip(), "".join(lines[first + 1 :]) or "\n"
        return [f"get_ipython().run_cell_magic('deepseek', {flags!r}, {body!r})\n"]
    source = "".join(lines)
    if not ("%deepseek" in source or "%dsh" in source) or source.lstrip().startswith("%%"):
        return lines
    if any(_CELL.fullmatch(found[0]) for found in _CALLS.finditer(source)):
        return [f"{_MAGICS}.refuse_code_above()\n"]  # Or the prompt would be read as Python.
    return _CALLS.sub(_as_call, source).splitlines(keepends=True)


# Keeps it out of the terminal's check for a finished cell, which would end the cell at its first line.
keep_as_typed.has_side_effects = True  # type: ignore[attr-defined]


def _as_call(found: re.Match[str]) -> str:
    if not found["magic"]:
        return found[0]
    before, magic, rest = found["before"], found["magic"], found["rest"].rstrip()
    if magic == "dsh":  # A traceback would quote a key that was typed here.
        rest = without_keys(f"%dsh {rest}").removeprefix("%dsh ")
    elif "=" in before:  # The magic itself returns nothing, or it would show twice.
        return f"{before}{_MAGICS}.reply_to({rest!r})"
    return f"{before}get_ipython().run_line_magic({magic!r}, {rest!r})"


class LoadingCell:
    """The rest of the cell that loads the extension, which IPython translated before we were there.

    It has made `%deepseek what is a monad?` a call of `%pinfo monad`. Until the cell ends, such calls come
    here, and the line that they come from is run as it was typed.
    """

    def __init__(self, shell: Any) -> None:
        self._shell, self._table = shell, shell.magics_manager.magics["line"]
        self._lines = dict(enumerate(running_source(shell).lstrip("\n").split("\n"), 1))
        self._originals: dict[str, Any] = {}
        if any(map(_our_call, self._lines.values())):
            self._originals = {name: shell.find_line_magic(name) for name in ("pinfo", "pinfo2", "deepseek")}
            self._table.update({name: no_var_expand(partial(self._run, name)) for name in self._originals})
            shell.events.register("post_run_cell", self.close)

    def close(self, result: Any = None) -> None:
        if self._originals:
            self._table.update(self._originals)
            self._originals = {}
            self._shell.events.unregister("post_run_cell", self.close)

    def _run(self, name: str, argument: str) -> Any:
        caller = sys._getframe(2)  # Above run_line_magic.
        line = self._lines.get(caller.f_lineno, "").strip()
        call = _our_call(line)
        if call and name == "deepseek" and "=" in call["before"]:
            return self._shell.magics_manager.registry["DeepSeekMagics"].reply_to(argument)
        if call and name != "deepseek" and line.rstrip("?").endswith(argument):
            return exec(_CALLS.sub(_as_call, line), caller.f_globals, caller.f_locals)
        return self._originals[name](argument)


def running_source(shell: Any) -> str:
    """The running cell, as it was typed."""
    return str(shell.history_manager.input_hist_raw[-1])


def _our_call(line: str) -> re.Match[str] | None:
    return next((found for found in _CALLS.finditer(line) if found["magic"]), None)
