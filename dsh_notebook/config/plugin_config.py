"""Carrying settings over from a DSH `cordis.patch.yml`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from ..errors import InputError
from ..files.disk import read_bytes
from ..text.files import decode
from ..text.language import tr, tr_noop
from ..text.plain import one_line, table
from .settings import Settings

_LARGEST_FILE = 1_000_000  # bytes
_ROUTING, _CHINESE = "dynamic-thinking-chain", "reasoning-cn"
_THRESHOLDS = {"lowThreshold": "low_threshold", "highThreshold": "high_threshold"}
_SETTINGS = {"debug": "debug", "steering": "steering", "translate": "translate"}
_RENAMED = _THRESHOLDS | _SETTINGS | {"translateModel": "translate_model"}
_OTHER_FORMULA = {"baseScore": "base_score", "lengthSteps": "length_weight", "hardWeight": "hard_weight"}
_NOT_APPLIED = {
    "translateProvider": tr_noop("it names a DSH provider; set translate_provider and translate_base_url"),
    "translateThinkingOff": tr_noop("translation always goes with thinking off"),
    "cjkThreshold": tr_noop("the language is detected for each paragraph, with no threshold"),
    "maxCharsPerBlock": tr_noop("long reasoning is translated in batches, within one token budget"),
    "maxOutputTokens": tr_noop("each batch gets a limit that suits its length"),
    "verbose": tr_noop("the status line always reports on translation"),
}


class _Loader(yaml.SafeLoader):
    pass


_SCRIPT = object()  # A `!!js` value, which only DSH can work out.
_Loader.add_multi_constructor("", lambda loader, tag, node: _SCRIPT)


def load_plugin_config(client: Settings, path: Path) -> list[str]:
    """Apply what means the same here, all or nothing. Returns a line for each key."""
    changes: dict[str, Any] = {}
    applied, left = [], []
    for plugin, config in _plugin_rows(path).items():
        for key, value in config.items():
            if value is _SCRIPT or (meaning := _meaning(plugin, key, value)) is None:
                left.append([tr("not applied"), f"{one_line(str(key))}: {_why_not(key, value)}"])
                continue
            changes |= meaning
            said = ", ".join(f"{name} = {value!r}" for name, value in meaning.items())
            applied.append([tr("applied"), f"{key}: {one_line(said) or tr('nothing to change')}"])
    router = {name: changes.pop(name) for name in _THRESHOLDS.values() if name in changes}
    if "keywords" in changes:
        router["keywords"] = {**client.router.keywords, **changes.pop("keywords")}
    if router:
        changes["router"] = client.router.replace(name=path.name, **router)
    client.apply(changes)
    lines = table([*sorted(applied), *sorted(left)]).splitlines()
    return lines or [tr("The plugin's row has no config, so nothing changed.")]


def _why_not(key: str, value: Any) -> str:
    if name := _OTHER_FORMULA.get(key):
        return tr(
            "our formula differs, so the Router's {name} is unchanged; set it with `%dsh tune`", name=name
        )
    otherwise = tr_noop("its value is JavaScript") if value is _SCRIPT else tr_noop("nothing here matches it")
    why = _NOT_APPLIED.get(key, otherwise)
    return tr(why)


def _meaning(plugin: str, key: str, value: Any) -> dict[str, Any] | None:
    """The settings, or the router's parameters, that one key stands for."""
    match key, value:
        case "hardKeywords", list() if all(isinstance(word, str | int) for word in value):
            return {"keywords": {"hard": [str(word) for word in value]}}
        case "enabled", bool() if plugin == _CHINESE:
            return {} if value else {"steering": "off", "translate": False}
        case "enabled", bool():
            return {"effort": "auto" if value else "high"}  # DeepSeek's own default.
        case "timeoutMs", int() | float():
            return {"translate_timeout": value / 1000}
        case "steering", False:  # YAML reads a bare `off` so.
            return {"steering": "off"}
        case _, str() | int() | float() | None if key in _RENAMED:
            return {_RENAMED[key]: value}
    if key in ("hardKeywords", "enabled", "timeoutMs", *_RENAMED):
        advice = tr("Give a list of words.") if key == "hardKeywords" else tr("Fix it and load it again.")
        raise InputError("bad-value", tr("{name} cannot take that value.", name=key), advice)
    return None


def _plugin_rows(path: Path) -> dict[str, dict[str, Any]]:
    try:
        document = yaml.load(decode(read_bytes(path, _LARGEST_FILE)) or "", _Loader)
    except (yaml.YAMLError, RecursionError) as error:
        line = mark.line + 1 if (mark := getattr(error, "problem_mark", None)) else "?"
        cause = tr("{path} is not valid YAML at line {line}.", path=path, line=line)
        raise InputError("bad-file", cause, tr("Fix it and load it again.")) from None
    configs: dict[str, dict[str, Any]] = {}
    for row in _rows(document):
        names = [name for name in (row.get("id"), row.get("name")) if isinstance(name, str)]
        for plugin in (_ROUTING, _CHINESE):
            if any(name.endswith(plugin) for name in names):
                # As in DSH, a later row's config replaces an earlier one's.
                config = row.get("config", configs.get(plugin)) or {}
                if not isinstance(config, dict):
                    cause = tr("The config of {plugin} in {path} is not a mapping.", plugin=plugin, path=path)
                    raise InputError("bad-value", cause, tr("Write it as key: value."))
                configs[plugin] = {"enabled": False} if row.get("disabled") is True else config
    if not configs:
        cause = tr("{path} has no {first} or {second} row.", path=path, first=_ROUTING, second=_CHINESE)
        raise InputError("not-found", cause, tr("Give a router file or a DSH patch file."))
    return configs


def _rows(document: Any) -> Iterator[dict[str, Any]]:
    for entry in document if isinstance(document, list) else [document]:
        if isinstance(entry, dict):
            inserted = entry.get("insert")
            yield from (
                row for row in (inserted if isinstance(inserted, list) else [entry]) if isinstance(row, dict)
            )
