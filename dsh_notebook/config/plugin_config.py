"""Carrying settings over from a DSH `cordis.patch.yml`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from ..effort.router import Router
from ..errors import InputError
from ..text.files import decode
from ..text.plain import one_line
from .settings import Settings

_LARGEST_FILE = 1_000_000  # bytes
_ROUTING, _CHINESE = "dynamic-thinking-chain", "reasoning-cn"
_THRESHOLDS = {"lowThreshold": "low_threshold", "highThreshold": "high_threshold"}
_SETTINGS = {
    "debug": "debug",
    "steering": "steering",
    "translate": "translate",
    "translateModel": "translate_model",
}
_OTHER_FORMULA = "our formula differs, so the Router's {} is unchanged; set it with `%dsh tune`"
_NOT_APPLIED = {
    "baseScore": _OTHER_FORMULA.format("base_score"),
    "lengthSteps": _OTHER_FORMULA.format("length_weight"),
    "hardWeight": _OTHER_FORMULA.format("hard_weight"),
    "translateProvider": "it names a DSH provider; set translate_provider and translate_base_url",
    "translateThinkingOff": "translation always goes with thinking off",
    "cjkThreshold": "the language is detected for each paragraph, with no threshold",
    "maxCharsPerBlock": "long reasoning is translated in batches, within one token budget",
    "maxOutputTokens": "each batch gets a limit that suits its length",
    "verbose": "the status line always reports on translation",
}


class _Script:
    """A `!!js` value, which only DSH can work out."""


class _Loader(yaml.SafeLoader):
    pass


_Loader.add_multi_constructor("", lambda loader, tag, node: _Script())


def load_plugin_config(client: Settings, path: Path) -> list[str]:
    """Apply what means the same here, all or nothing. Returns a line for each key."""
    settings: dict[str, Any] = {}
    router: dict[str, Any] = {}
    lines = []
    for plugin, config in _plugin_rows(path).items():
        for key, value in config.items():
            if key in _NOT_APPLIED or isinstance(value, _Script):
                lines.append(f"not applied  {key}: {_NOT_APPLIED.get(key, 'its value is JavaScript')}")
            elif applied := _translate(plugin, key, value, client.router, settings, router):
                lines.append(f"applied      {key}: {one_line(applied)}")
            else:
                lines.append(f"not applied  {one_line(str(key))}: nothing here matches it")
    if router:
        settings["router"] = client.router.replace(name=path.name, **router)
    client.apply(settings)
    return sorted(lines) or ["The plugin's row has no config, so nothing changed."]


def _translate(
    plugin: str, key: str, value: Any, current: Router, settings: dict[str, Any], router: dict[str, Any]
) -> str:
    """Put one key where it belongs, and say how it reads here."""
    if key in _THRESHOLDS:
        name, target = _THRESHOLDS[key], router
    elif key == "hardKeywords":
        if not isinstance(value, list) or not all(isinstance(word, str | int) for word in value):
            raise InputError("bad-value", "hardKeywords is not a list of words.", "Write it as [word, word].")
        router["keywords"] = {**current.keywords, "hard": [str(word) for word in value]}
        return f"the keyword group hard = {router['keywords']['hard']}"
    elif key == "enabled":
        if not isinstance(value, bool):
            raise InputError("bad-value", "enabled is neither true nor false.", "Write one of those.")
        if plugin == _CHINESE:
            settings.update({} if value else {"steering": "off", "translate": False})
            return "nothing to change" if value else "steering = 'off', translate = False"
        name, target, value = "effort", settings, "auto" if value else "high"  # DeepSeek's own default.
    elif key == "timeoutMs":
        name, target = "translate_timeout", settings
        value = value / 1000 if isinstance(value, int | float) else value
    elif key in _SETTINGS:
        name, target = _SETTINGS[key], settings
        if key == "steering" and value is False:  # YAML reads a bare `off` as false.
            value = "off"
    else:
        return ""
    if isinstance(value, list | dict):
        raise InputError("bad-value", f"{key} holds a {type(value).__name__}.", "Give it a single value.")
    target[name] = value
    return f"{name} = {value!r}"


def _plugin_rows(path: Path) -> dict[str, dict[str, Any]]:
    try:
        if path.stat().st_size > _LARGEST_FILE:
            cause = f"{path} is over 1 MB, so it is no router or patch file."
            raise InputError("too-large", cause, "Check the path.")
        document = yaml.load(decode(path.read_bytes()) or "", _Loader)
    except OSError as error:
        raise InputError(
            "unreadable", f"{path} cannot be read ({error.strerror}).", "Check the path."
        ) from None
    except (yaml.YAMLError, RecursionError) as error:
        where = f" at line {mark.line + 1}" if (mark := getattr(error, "problem_mark", None)) else ""
        raise InputError(
            "bad-file", f"{path} is not valid YAML{where}.", "Fix it and load it again."
        ) from None
    configs: dict[str, dict[str, Any]] = {}
    for row in _rows(document):
        names = [name for name in (row.get("id"), row.get("name")) if isinstance(name, str)]
        for plugin in (_ROUTING, _CHINESE):
            if any(name.endswith(plugin) for name in names):
                # As in DSH, a later row's config replaces an earlier one's.
                config = row.get("config", configs.get(plugin)) or {}
                if not isinstance(config, dict):
                    cause = f"The config of {plugin} in {path} is not a mapping."
                    raise InputError("bad-value", cause, "Write it as key: value.")
                configs[plugin] = {"enabled": False} if row.get("disabled") is True else config
    if not configs:
        cause = f"{path} has no {_ROUTING} or {_CHINESE} row."
        raise InputError("not-found", cause, "Give a router file or a DSH patch file.")
    return configs


def _rows(document: Any) -> Iterator[dict[str, Any]]:
    for entry in document if isinstance(document, list) else [document]:
        if isinstance(entry, dict):
            inserted = entry.get("insert")
            yield from (
                row for row in (inserted if isinstance(inserted, list) else [entry]) if isinstance(row, dict)
            )
