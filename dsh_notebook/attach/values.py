"""A variable in words that a model can use. The same value always reads the same, so that it replays."""

import ast
import heapq
import inspect
import sys
from collections import Counter, OrderedDict, defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from .images import is_instance
from .scrubbing import Scrubber, is_frame
from .shown import without_run_details

_LONGEST_REPR = 20_000
CUT_REPR = f"\n[... cut after {_LONGEST_REPR:,} characters ...]"
_LONGEST_CELL = 1000
_DEEPEST = 20
_BRACKETS: dict[type, tuple[str, str]] = {
    list: ("[", "]"),
    tuple: ("(", ")"),
    set: ("{", "}"),
    frozenset: ("frozenset({", "})"),
}
# A mapping with a repr of its own may be hiding something.
_DICT_REPRS: list[object] = [kind.__repr__ for kind in (dict, OrderedDict, defaultdict, Counter)]


def has_columns(value: Any) -> bool:
    return is_instance(value, "polars", "LazyFrame") or (is_frame(value) and len(value.shape) == 2)


def describe(value: Any, scrub: Scrubber) -> str:
    """The value in words, with its secrets already taken out."""
    scrub.collect([(None, value)])
    if is_frame(value) or has_columns(value) or is_instance(value, "numpy", "ndarray"):
        return _as_table(value, scrub)
    if inspect.isclass(value) or inspect.isroutine(value) or hasattr(value, "__wrapped__"):
        return scrub(_source(value))
    if summary := _statsmodels_summary(value):
        return scrub(without_run_details(summary))
    size = f" of {len(value):,} items" if isinstance(value, Mapping | list | tuple | set | frozenset) else ""
    text = scrub.printed(_bounded_repr(value, scrub, _LONGEST_REPR))
    cut = CUT_REPR if len(text) > _LONGEST_REPR else ""
    return f"{type(value).__name__}{size}:\n{text[:_LONGEST_REPR]}{cut}"


def _as_table(value: Any, scrub: Scrubber) -> str:
    from .tables import describe_array, describe_frame, describe_schema

    def as_text(cell: Any) -> str:
        if is_instance(cell, "numpy", "ndarray"):  # NumPy takes a millisecond to print one.
            cell = cell.flat[:_LONGEST_CELL].tolist()
        if type(cell) in _BRACKETS or isinstance(cell, Mapping):
            return _bounded_repr(cell, scrub, _LONGEST_CELL)
        return without_run_details(str(cell))

    if is_frame(value):
        return describe_frame(value, scrub, as_text)
    if has_columns(value):
        return f"{describe_schema(value, scrub)}\nIt is not collected."
    return describe_array(value, scrub, as_text)


def _statsmodels_summary(value: Any) -> str:
    """The summary table of a fitted model, or a summary itself as text."""
    if not any(kind.__module__.startswith("statsmodels.") for kind in type(value).__mro__):
        return ""
    if hasattr(value, "as_text"):
        return str(value.as_text())
    with suppress(AttributeError, NotImplementedError):  # An unfitted model, or a result that has none.
        return str(value.summary())
    return ""


def _source(value: Any) -> str:
    with suppress(OSError, TypeError):
        return inspect.getsource(value)
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    if shell and inspect.isclass(value) and value.__module__ == "__main__":
        # inspect cannot find a class that a cell defined.
        for cell in reversed(shell.history_manager.input_hist_parsed):
            if f"class {value.__name__}" in cell and (source := _class_in(cell, value.__name__)):
                return source
    name, manual = without_run_details(repr(value)), inspect.getdoc(value) or ""
    return f"{name}, whose source is not available.\n{manual}"


def _class_in(cell: str, name: str) -> str:
    with suppress(SyntaxError):
        for node in ast.walk(ast.parse(cell)):
            if isinstance(node, ast.ClassDef) and node.name == name:
                first = min([node.lineno, *(each.lineno for each in node.decorator_list)])
                return "\n".join(cell.split("\n")[first - 1 : node.end_lineno])
    return ""


def _bounded_repr(value: Any, scrub: Scrubber, limit: int) -> str:
    """The repr, or a start of it that is longer than `limit`."""
    pieces, length = [], 0
    for piece in _repr_pieces(value, 0, scrub):
        pieces.append(piece)
        length += len(piece)
        if length > limit:
            break
    return "".join(pieces)


def _repr_pieces(value: Any, depth: int, scrub: Scrubber) -> Iterator[str]:
    """A repr made on demand, so that a list of millions costs only its first items."""
    if value is None or type(value) in (int, float, bool):
        yield repr(value)
    elif depth > _DEEPEST:
        yield "[... deeper levels cut ...]"
    elif isinstance(value, str):
        yield repr(scrub(value[: 2 * _LONGEST_REPR]))
    elif is_frame(value):  # Its own repr would drop columns.
        yield f"<{_as_table(value, scrub)}>"
    elif is_instance(value, "pandas", "Index"):
        yield f"{type(value).__name__} of {len(value):,}: "
        yield from _repr_pieces(list(value[:_LONGEST_REPR]), depth + 1, scrub)
    elif type(value).__repr__ in _DICT_REPRS:
        yield "{"
        for position, (key, item) in enumerate(value.items()):
            yield ", " if position else ""
            yield from _repr_pieces(key, depth + 1, scrub)
            yield ": "
            if scrub.holds_secret(key, item):
                yield scrub.hide()
            else:
                yield from _repr_pieces(item, depth + 1, scrub)
        yield "}"
    elif type(value) is tuple and len(value) == 2 and type(value[1]) is str and scrub.holds_secret(*value):
        yield f"({scrub(repr(value[0]))}, {scrub.hide()})"
    elif type(value) in _BRACKETS:
        opening, closing = _BRACKETS[type(value)]
        yield opening
        for position, item in enumerate(_in_order(value) if isinstance(value, set | frozenset) else value):
            yield ", " if position else ""
            yield from _repr_pieces(item, depth + 1, scrub)
        yield closing
    else:
        start = value[: 2 * _LONGEST_REPR] if type(value) is bytes else value
        text = _statsmodels_summary(value) or repr(start)
        yield scrub(without_run_details(text[: 2 * _LONGEST_REPR]))


def _in_order(items: set[Any] | frozenset[Any]) -> list[Any]:
    """The order of a set of strings changes from one kernel to the next."""

    def key(item: Any) -> str:
        return str(_in_order(item) if isinstance(item, frozenset) else item)

    return heapq.nsmallest(_LONGEST_REPR, items, key=key)
