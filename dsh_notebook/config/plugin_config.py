"""Carrying settings over from a DSH `cordis.patch.yml`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from ..effort.router import Router
from ..errors import InputError
from ..text.files import decode
from ..text.language import tr, tr_noop
from ..text.plain import one_line, table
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
_OTHER_FORMULA = {"baseScore": "base_score", "lengthSteps": "length_weight", "hardWeight": "hard_weight"}
_NOT_APPLIED = {
    "translateProvider": tr_noop("it names a DSH provider; set translate_provider and translate_base_url"),
    "translateThinkingOff": tr_noop("translation always goes with thinking off"),
    "cjkThreshold": tr_noop("the language is detected for each paragraph, with no threshold"),
    "maxCharsPerBlock": tr_noop("long reasoning is translated in batches, within one token budget"),
    "maxOutputTokens": tr_noop("each batch gets a limit that suits its length"),
    "verbose": tr_noop("the status line always reports on translation"),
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
    applied, left = [], []
    for plugin, config in _plugin_rows(path).items():
        for key, value in config.items():
            reason = _why_not(key, value)
            if not reason and (meaning := _translate(plugin, key, value, client.router, settings, router)):
                applied.append([tr("applied"), f"{key}: {one_line(meaning)}"])
            else:
                reason = reason or tr("nothing here matches it")
                left.append([tr("not applied"), f"{one_line(str(key))}: {reason}"])
    if router:
        settings["router"] = client.router.replace(name=path.name, **router)
    client.apply(settings)
    lines = table([*sorted(applied), *sorted(left)]).splitlines()
    return lines or [tr("The plugin's row has no config, so nothing changed.")]


def _why_not(key: str, value: Any) -> str:
    if key in _OTHER_FORMULA:
        return tr(
            "our formula differs, so the Router's {name} is unchanged; set it with `%dsh tune`",
            name=_OTHER_FORMULA[key],
        )
    if key in _NOT_APPLIED:
        return tr(_NOT_APPLIED[key])
    return tr("its value is JavaScript") if isinstance(value, _Script) else ""


def _translate(
    plugin: str, key: str, value: Any, current: Router, settings: dict[str, Any], router: dict[str, Any]
) -> str:
    """Put one key where it belongs, and say how it reads here."""
    if key in _THRESHOLDS:
        name, target = _THRESHOLDS[key], router
    elif key == "hardKeywords":
        if not isinstance(value, list) or not all(isinstance(word, str | int) for word in value):
            raise InputError(
                "bad-value", tr("hardKeywords is not a list of words."), tr("Write it as [word, word].")
            )
        router["keywords"] = {**current.keywords, "hard": [str(word) for word in value]}
        return tr("the keyword group hard = {words}", words=router["keywords"]["hard"])
    elif key == "enabled":
        if not isinstance(value, bool):
            raise InputError("bad-value", tr("enabled is neither true nor false."), tr("Write one of those."))
        if plugin == _CHINESE:
            settings.update({} if value else {"steering": "off", "translate": False})
            return tr("nothing to change") if value else "steering = 'off', translate = False"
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
        raise InputError(
            "bad-value",
            tr("{name} holds a {type}.", name=key, type=type(value).__name__),
            tr("Give it a single value."),
        )
    target[name] = value
    return f"{name} = {value!r}"


def _plugin_rows(path: Path) -> dict[str, dict[str, Any]]:
    try:
        if path.stat().st_size > _LARGEST_FILE:
            cause = tr("{path} is over 1 MB, so it is no router or patch file.", path=path)
            raise InputError("too-large", cause, tr("Check the path."))
        document = yaml.load(decode(path.read_bytes()) or "", _Loader)
    except OSError as error:
        raise InputError(
            "unreadable",
            tr("Cannot read {path}: {reason}.", path=path, reason=error.strerror),
            tr("Check the path."),
        ) from None
    except (yaml.YAMLError, RecursionError) as error:
        if mark := getattr(error, "problem_mark", None):
            cause = tr("{path} is not valid YAML at line {line}.", path=path, line=mark.line + 1)
        else:
            cause = tr("{path} is not valid YAML.", path=path)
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
