"""The router file: a few lines of versioned JSON."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..errors import InputError

_VERSION_KEY = "dsh_notebook_router"
_VERSION = 1


def write_parameters(path: Path, parameters: Mapping[str, Any]) -> None:
    text = json.dumps({_VERSION_KEY: _VERSION, **parameters}, ensure_ascii=False, indent=2)
    try:
        path.write_text(text + "\n", encoding="utf-8")
    except OSError as error:
        raise InputError(
            "unwritable", f"Cannot write {path}: {error.strerror}.", "Choose another path."
        ) from None


def read_parameters(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError("unreadable", f"Cannot read {path}: {error.strerror}.", "Check the path.") from None
    except (ValueError, RecursionError) as error:
        raise InputError(
            "bad-value", f"{path} is not UTF-8 JSON ({error}).", "Fix it, or write it with Router.save."
        ) from None
    if not isinstance(content, dict) or _VERSION_KEY not in content:
        raise InputError("bad-file", f"{path} is not a router file.", "Write one with Router.save.")
    if (version := content.pop(_VERSION_KEY)) != _VERSION:
        raise InputError(
            "bad-value",
            f"{path} is a version {version!r} router file, not {_VERSION}.",
            "Upgrade dsh-notebook.",
        )
    return content
