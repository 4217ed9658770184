"""Getting a prompt past IPython's own input handling, which would strip `>>>` and act on `?`."""

import re

_MAGICS = "get_ipython().magics_manager.registry['DeepSeekMagics']"
_CELL = re.compile(r"[ \t]*%%deepseek(?:\s(.*))?", re.DOTALL)
_LINE = re.compile(r"([ \t]*)(?:([\w.\[\]'\"]+)\s*=\s*)?%(deepseek|dsh(?=\s+explain\s))\s+(\S.*)", re.DOTALL)


def keep_as_typed(lines: list[str]) -> list[str]:
    """Turn our magics into plain calls before any other transformer sees them."""
    first = next((number for number, line in enumerate(lines) if line.strip()), 0)
    if lines and (cell := _CELL.fullmatch(lines[first])):
        # IPython refuses an empty body, which `--fix` does not need.
        flags, body = (cell[1] or "").strip(), "".join(lines[first + 1 :]) or "\n"
        return [f"get_ipython().run_cell_magic('deepseek', {flags!r}, {body!r})\n"]
    if lines and lines[first].lstrip().startswith("%%"):
        return lines
    rewritten, quotes = [], 0
    for line in lines:
        call = None if quotes % 2 else _LINE.fullmatch(line)
        if call:
            indent, target, magic, rest = call.groups()
            if target and magic == "deepseek":  # The magic itself returns nothing, or it would show twice.
                line = f"{indent}{target} = {_MAGICS}.reply_to({rest.rstrip()!r})\n"
            else:
                line = f"{indent}get_ipython().run_line_magic({magic!r}, {rest.rstrip()!r})\n"
        else:
            quotes += line.count('"""') + line.count("'''")
        rewritten.append(line)
    return rewritten


# Keeps it out of the terminal's check for a finished cell, which would end the cell at its first line.
keep_as_typed.has_side_effects = True  # type: ignore[attr-defined]
