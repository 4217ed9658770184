"""`%dsh login sk-...` is refused, but by then IPython has recorded the cell. This takes the key out again."""

import re
import sqlite3
from contextlib import suppress
from typing import Any

_TYPED_KEY = re.compile(r"((?:^[ \t]*%%?|\A)dsh[^\S\n]+login)\b[^\S\n]*[^\s#].*", re.MULTILINE)
_REMOVED = "[removed]"


def without_keys(source: str) -> str:
    return _TYPED_KEY.sub(rf"\1 {_REMOVED}", source)


class KeyEraser:
    """Goes over each cell once it has run, starting with those that ran before the extension was loaded."""

    def __init__(self, shell: Any) -> None:
        self._shell = shell
        self._checked = 0
        shell.events.register("post_run_cell", self._after_cell)

    def close(self) -> None:
        self._after_cell()
        self._shell.events.unregister("post_run_cell", self._after_cell)

    def _after_cell(self, result: Any = None) -> None:
        history = self._shell.history_manager
        cells = len(history.input_hist_raw)
        for number in range(min(self._checked, cells - 1), cells):  # %reset empties the list.
            typed = history.input_hist_raw[number]
            if (clean := without_keys(typed)) != typed:
                parsed = self._shell.transform_cell(clean).rstrip("\n")
                history.input_hist_raw[number], history.input_hist_parsed[number] = clean, parsed
                getattr(history, "exceptions", {}).pop(number, None)  # IPython 9 keeps tracebacks.
                _forget_copies(self._shell, typed, clean)
                _rewrite_file(history, typed, clean, parsed)
        self._checked = cells


def _forget_copies(shell: Any, typed: str, clean: str) -> None:
    """IPython also keeps a cell in `_i`, `_i7` and the like, and in its last result."""
    history, result = shell.history_manager, shell.last_execution_result
    holders = [shell.user_ns, shell.user_ns_hidden, vars(history), history._trait_values]
    holders += getattr(history, "_input_hist_cells", [])  # Colab's second history.
    if result and result.info:
        holders.append(vars(result.info))
    for holder in holders:
        copies = [
            name for name, value in holder.items() if type(value) is str and value.rstrip("\n") == typed
        ]
        holder.update(dict.fromkeys(copies, clean))


def _rewrite_file(history: Any, typed: str, clean: str, parsed: str) -> None:
    # The lock keeps IPython's saving thread from moving the cell between its queue and the file.
    with history.db_input_cache_lock:
        history.db_input_cache[:] = [
            (row[0], parsed, clean) if row[2] == typed else row for row in history.db_input_cache
        ]
        with suppress(sqlite3.Error):  # A file that cannot be written did not get the key either.
            history.db.execute("PRAGMA secure_delete = ON")  # Or the old bytes stay in the file's free space.
            with history.db:
                query = "UPDATE history SET source = ?, source_raw = ? WHERE session = ? AND source_raw = ?"
                history.db.execute(query, (parsed, clean, history.session_number, typed))
