"""A variable in words that a model can use. The same value always reads the same, so that it replays."""

import ast
import inspect
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from ..text.redact import Redactor
from .images import is_instance
from .tables import describe_array, describe_pandas, describe_polars

_LONGEST_REPR = 20_000
_DEEPEST = 20
_BRACKETS: dict[type, tuple[str, str]] = {list: ("[", "]"), tuple: ("(", ")"), set: ("{", "}")}
_ADDRESS = re.compile(r" at 0x[0-9A-Fa-f]+")


def _as_frame(value: Any, redact: Redactor) -> str:
    for library, describe_frame in (("pandas", describe_pandas), ("polars", describe_polars)):
        if is_instance(value, library, "DataFrame") or is_instance(value, library, "Series"):
            return describe_frame(value, redact)
    return ""


def describe(value: Any, redact: Redactor) -> str:
    if frame := _as_frame(value, redact):
        return frame
    if is_instance(value, "polars", "LazyFrame"):
        return "polars LazyFrame, not collected. Columns:\n" + "\n".join(
            f"{name!r}: {dtype}" for name, dtype in value.collect_schema().items()
        )
    if is_instance(value, "numpy", "ndarray"):
        return describe_array(value)
    if inspect.isclass(value) or inspect.isroutine(value) or hasattr(value, "__wrapped__"):
        return _source(value)
    return _bounded_repr(value, redact)


def _source(value: Any) -> str:
    with suppress(OSError, TypeError):
        return inspect.getsource(value)
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    if shell and inspect.isclass(value) and value.__module__ == "__main__":
        # inspect cannot find a class that a cell defined.
        for cell in reversed(shell.history_manager.input_hist_parsed):
            if f"class {value.__name__}" in cell and (source := _class_in(cell, value.__name__)):
                return source
    return f"{_ADDRESS.sub('', repr(value))}, whose source is not available.\n{inspect.getdoc(value) or ''}"


def _class_in(cell: str, name: str) -> str:
    with suppress(SyntaxError):
        for node in ast.walk(ast.parse(cell)):
            if isinstance(node, ast.ClassDef) and node.name == name:
                first = min([node.lineno, *(each.lineno for each in node.decorator_list)])
                return "\n".join(cell.split("\n")[first - 1 : node.end_lineno])
    return ""


def _bounded_repr(value: Any, redact: Redactor) -> str:
    size = f" of {len(value):,} items" if isinstance(value, Mapping | list | tuple | set | frozenset) else ""
    pieces, length = [], 0
    for piece in _repr_pieces(value, 0, redact):
        pieces.append(piece)
        length += len(piece)
        if length > _LONGEST_REPR:
            break
    text = _ADDRESS.sub("", redact("".join(pieces)))
    cut = f"\n[... cut after {_LONGEST_REPR:,} characters ...]" if length > _LONGEST_REPR else ""
    return f"{type(value).__name__}{size}:\n{text[:_LONGEST_REPR]}{cut}"


def _repr_pieces(value: Any, depth: int, redact: Redactor) -> Iterator[str]:
    """A repr made on demand, so that a list of millions costs only its first items."""
    if depth > _DEEPEST:
        yield "[... deeper levels cut ...]"
    elif frame := _as_frame(value, redact):  # Its own repr would drop columns.
        yield f"<{frame}>"
    elif is_instance(value, "pandas", "Index"):
        yield f"{type(value).__name__} of {len(value):,}: "
        yield from _repr_pieces(list(value[:_LONGEST_REPR]), depth + 1, redact)
    elif isinstance(value, Mapping):
        yield "{"
        for position, (key, item) in enumerate(value.items()):
            yield f"{', ' if position else ''}{key!r}: "
            yield from _repr_pieces(item, depth + 1, redact)
        yield "}"
    elif type(value) in _BRACKETS:
        opening, closing = _BRACKETS[type(value)]
        # The order of a set of strings changes from one kernel to the next.
        items = sorted(value, key=str) if opening == "{" and len(value) <= _LONGEST_REPR else value
        yield opening
        for position, item in enumerate(items):
            yield ", " if position else ""
            yield from _repr_pieces(item, depth + 1, redact)
        yield closing
    elif type(value).__repr__.__qualname__ == "object.__repr__" and hasattr(value, "__dict__") and depth < 2:
        yield f"<{type(value).__name__} with attributes "
        yield from _repr_pieces(
            {k: v for k, v in vars(value).items() if not k.startswith("_")}, depth + 1, redact
        )
        yield ">"
    else:
        yield repr(value[: 2 * _LONGEST_REPR] if isinstance(value, str | bytes) else value)
