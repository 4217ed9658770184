"""The router: named weights and thresholds that turn a request into a `Decision`."""

import json
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property, partial
from numbers import Real
from operator import mul
from os import PathLike
from pathlib import Path
from types import MappingProxyType
from typing import Any, Self

from ..errors import InputError
from ..text.files import user_path, write_whole
from ..text.language import tr
from ..text.plain import did_you_mean
from . import formula
from .decision import LEVELS, Decision, Level, levels_in_order, nearest_level
from .keywords import KEYWORDS, Matcher, matcher_for
from .messages import Messages
from .signals import Signals, gather, is_complaint, is_follow_up
from .wording import Reading, Wording
from .workload import Workload

_VERSION_KEY, _VERSION = "dsh_notebook_router", 2
_LARGEST_NUMBER = 1000


@dataclass(frozen=True, repr=False)
class Router:
    """Scores a request from 0 to 1, and picks the reasoning effort for it.

    A score below `low_threshold` is low, one below `high_threshold` is high, and the rest are max. A
    conversation's first request is off when it scores below `off_threshold`, if that is set. It picks only
    among `levels`. `workload` holds the words that `fit` learned.

    >>> Router().route("Debug the deadlock").level
    'max'
    >>> Router(keywords={"hard": ["CUDA"]}).route("Port this loop to CUDA").level
    'max'
    """

    low_threshold: float = 0.30
    high_threshold: float = 0.60
    off_threshold: float | None = None
    base_score: float = 0.35
    length_weight: float = 0.20
    structure_weight: float = 0.03
    wording_weight: float = 0.32
    hard_weight: float = 0.12
    routine_weight: float = 0.03
    easy_weight: float = -0.04
    error_weight: float = 0.32
    previous_weight: float = 1.0
    retry_weight: float = 0.30
    workload_weight: float = field(default=1.0, kw_only=True)
    levels: Sequence[Level] = field(default=LEVELS, kw_only=True)
    workload: Workload = field(default_factory=Workload, kw_only=True)
    keywords: Mapping[str, Sequence[str]] = field(default_factory=dict, hash=False)
    name: str = field(default="", compare=False)
    wording: Wording = field(default_factory=Wording.shipped, compare=False)

    def __post_init__(self) -> None:
        assign = partial(object.__setattr__, self)
        optional = () if self.off_threshold is None else ("off_threshold",)
        for name in ("low_threshold", "high_threshold", *optional, *(w.name for w in formula.WEIGHTS)):
            assign(name, _number(name, getattr(self, name)))
        _check_thresholds(self.off_threshold, self.low_threshold, self.high_threshold)
        if self.error_weight < 0:
            cause = f"error_weight is {self.error_weight}, so errors would lower the effort."
            raise InputError("bad-value", cause, "Use 0 or more.")
        if not isinstance(self.name, str):
            raise InputError("bad-value", f"name is {self.name!r}.", "Give a string.")
        if not isinstance(self.workload, Workload):
            raise InputError("bad-type", tr("workload is not a Workload."), tr("Let dsh.fit learn one."))
        assign("levels", levels_in_order(self.levels))
        assign("keywords", MappingProxyType(KEYWORDS | _keyword_groups(self.keywords)))

    @cached_property
    def weights(self) -> tuple[float, ...]:
        """The values of `formula.WEIGHTS`, in order."""
        return tuple(getattr(self, weight.name) for weight in formula.WEIGHTS)

    @cached_property
    def bands(self) -> Mapping[Level, float]:
        """Each level that a first request can get, with the score at which it starts."""
        bands: dict[Level, float] = {}
        for start in (0.0, self.off_threshold or 0.0, self.low_threshold, self.high_threshold):
            bands.setdefault("off" if self._is_off(start) else self.level_of(start), start)
        return bands

    def route(
        self,
        text: str | Messages,
        *,
        todo: str | None = None,
        errors: int = 0,
        previous: Decision | str | None = None,
        debugging: bool = False,
    ) -> Decision:
        """Decide the effort for `text`, which is an instruction or an OpenAI-style message list.

        `todo` is the in-progress item, and outweighs the instruction. `errors` counts tool errors since the
        last success. `previous` is the preceding turn's decision or level, which "continue" keeps and "still
        wrong" raises. `debugging` says that this is a debugging request, whatever its words.
        """
        return self._decide(gather(text, todo, errors, previous, debugging), explaining=False)

    def explain(
        self,
        text: str | Messages,
        *,
        todo: str | None = None,
        errors: int = 0,
        previous: Decision | str | None = None,
        debugging: bool = False,
    ) -> Decision:
        """The same decision as `route`, taking longer to find the words behind the "wording" reason too."""
        return self._decide(gather(text, todo, errors, previous, debugging), explaining=True)

    def features(
        self,
        text: str | Messages,
        *,
        todo: str | None = None,
        errors: int = 0,
        previous: Decision | str | None = None,
        debugging: bool = False,
    ) -> tuple[float, ...]:
        """What each of `weights` multiplies. Keywords change these; weights and thresholds do not."""
        signals = gather(text, todo, errors, previous, debugging)
        return tuple(self._extract(signals)[0])

    def level_of(self, score: float) -> Level:
        """The band that a score falls in: low, high or max, or the nearest of those in `levels`."""
        if score < self.low_threshold:
            return self._allowed["low"]
        return self._allowed["high" if score < self.high_threshold else "max"]

    def replace(self, **changes: Any) -> Self:
        """A copy with some parameters changed. Keyword groups that are not named stay as they are."""
        parameters: dict[str, Any] = self._parameters() | {"wording": self.wording}
        _check_names(changes, parameters, "router parameter")
        keywords = parameters["keywords"] | _keyword_groups(changes.get("keywords", {}))
        return type(self)(**parameters | changes | {"keywords": keywords})

    def save(self, path: str | PathLike[str], *, overwrite: bool = False) -> None:
        """Write the router as JSON. It replaces a router file, and any other only with `overwrite`."""
        parameters = self._parameters()
        if not self.name:
            del parameters["name"]
        workload = parameters.pop("workload")
        if workload.words or workload.fitted_on:
            parameters["workload"] = workload.to_json()  # last, since it is long
        file = user_path(path)
        text = json.dumps({_VERSION_KEY: _VERSION, **parameters}, ensure_ascii=False, indent=2)
        try:
            overwrite = overwrite or (file.is_file() and _is_router_file(file))
            write_whole(file, f"{text}\n".encode("utf-8", "backslashreplace"), overwrite=overwrite)
        except FileExistsError:
            cause = tr("{path} exists, and is not a router file.", path=file)
            raise InputError("exists", cause, tr("Choose another name, or pass overwrite=True.")) from None
        except OSError as error:
            cause = tr("Cannot write {path}: {reason}.", path=file, reason=error.strerror)
            raise InputError("unwritable", cause, tr("Choose another path.")) from None

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """Read a file that `save` wrote. The router is named after the file unless the file names it."""
        file = user_path(path)
        parameters: dict[str, Any] = {"name": file.stem} | _read_parameters(file)
        try:
            if "workload" in parameters:
                parameters["workload"] = Workload.from_json(parameters["workload"])
            _check_names(parameters, cls()._parameters(), "router parameter")
            return cls(**parameters)
        except InputError as error:
            raise InputError("bad-file", f"{file}: {error.cause}", error.next_step) from None

    def __reduce__(self) -> tuple[Any, ...]:
        own: dict[str, Any] = {} if self.wording is Wording.shipped() else {"wording": self.wording}
        return partial(type(self), **self._parameters(), **own), ()

    def __repr__(self) -> str:
        defaults = Router()._parameters()
        changed = (
            f"{name}={value!r}" for name, value in self._parameters().items() if value != defaults[name]
        )
        return f"Router({', '.join(changed)})"

    @cached_property
    def _matcher(self) -> Matcher:
        return matcher_for(tuple(self.keywords.items()))

    @cached_property
    def _allowed(self) -> dict[Level, Level]:
        """What stands in for each thinking level. Later requests think, even where `levels` is only off."""
        thinking: list[Level] = [level for level in self.levels if level != "off"] or ["low"]
        return {level: nearest_level(level, thinking) for level in LEVELS}

    def _extract(self, signals: Signals) -> tuple[formula.Features, list[Reading]]:
        features, readings = formula.extract(signals, self._matcher, self.wording)
        if self.workload.words and readings:
            features = features._replace(workload=self.workload.value(_whole_task(signals)))
        return features, readings

    def _parameters(self) -> dict[str, Any]:
        edited = {group: list(words) for group, words in self.keywords.items() if words != KEYWORDS[group]}
        names = [item.name for item in fields(self) if item.name != "wording"]
        return {name: getattr(self, name) for name in names} | {"keywords": edited}

    def _decide(self, signals: Signals, *, explaining: bool) -> Decision:
        features, readings = self._extract(signals)
        score = formula.score(self.weights, features)
        words = {}
        if explaining and readings:
            words["wording_weight"] = self.wording.telling_words(readings[0])
        if explaining and features.workload:
            words["workload_weight"] = self.workload.telling_words(_whole_task(signals))
        terms = list(map(mul, self.weights, features))
        reasons = formula.name_terms(terms, score, readings, signals.debugging, words)
        if signals.is_first_request and self._is_off(score):
            return Decision("off", score, reasons)
        level, note = _after_previous_turn(self.level_of(score), signals)
        return Decision(self._allowed[level], score, reasons, note)

    def _is_off(self, score: float) -> bool:
        return self.levels == ("off",) or ("off" in self.levels and score < (self.off_threshold or 0))


def _whole_task(signals: Signals) -> str:
    return f"{signals.text}\n\n{signals.todo}" if signals.todo else signals.text


def _after_previous_turn(level: Level, signals: Signals) -> tuple[Level, str]:
    """Keep or raise the previous level under any weights, with a note where the score alone would not."""
    if not signals.previous or signals.todo:
        return level, ""
    rank, kept = LEVELS.index(level), max(LEVELS.index(signals.previous), 1)
    if is_complaint(signals.text):
        raised = min(kept + 1, len(LEVELS) - 1)
        return (LEVELS[raised], "the previous answer was wrong") if rank < raised else (level, "")
    may_rise = signals.errors or signals.debugging
    if is_follow_up(signals.text) and (rank < kept or (rank > kept and not may_rise)):
        return LEVELS[kept], "same as the previous turn"
    return level, ""


def _number(name: str, value: Any) -> float:
    numeric = isinstance(value, Real) and not isinstance(value, bool)
    if not (numeric and abs(value) < _LARGEST_NUMBER):
        raise InputError("bad-value", f"{name} is {value!r}.", "Give a number, usually between -1 and 1.")
    return float(value)


def _check_thresholds(off: float | None, low: float, high: float) -> None:
    if not 0 <= low <= high <= 1:
        cause = f"low_threshold is {low} and high_threshold is {high}."
        raise InputError("bad-value", cause, "Keep 0 <= low_threshold <= high_threshold <= 1.")
    if off is not None and not 0 <= off <= low:
        raise InputError(
            "bad-value", f"off_threshold is {off}.", f"Keep it between 0 and low_threshold ({low})."
        )


def _check_names(names: Iterable[str], known: Collection[str], kind: str) -> None:
    for name in names:
        if name not in known:
            next_step = did_you_mean(str(name), known, f"Choose from: {', '.join(known)}.")
            raise InputError("unknown-name", f"There is no {kind} {name!r}.", next_step)


def _keyword_groups(groups: object) -> dict[str, tuple[str, ...]]:
    """The groups with their words trimmed, and blank or repeated words dropped."""
    if not isinstance(groups, Mapping):
        raise InputError(
            "bad-type", f"keywords is a {type(groups).__name__}.", 'Give groups, as in {"hard": ["CUDA"]}.'
        )
    _check_names(groups, KEYWORDS, "keyword group")
    return {group: _words(group, words) for group, words in groups.items()}


def _words(group: str, words: object) -> tuple[str, ...]:
    if not isinstance(words, list | tuple | set | frozenset) or not all(isinstance(w, str) for w in words):
        raise InputError(
            "bad-type", f"The keyword group {group!r} is not a list of strings.", "Give one, as in ['CUDA']."
        )
    ordered = words if isinstance(words, list | tuple) else sorted(words)
    return tuple(dict.fromkeys(filter(None, map(str.strip, ordered))))


def _is_router_file(path: Path) -> bool:
    try:
        _read_parameters(path)
    except InputError:
        return False
    return True


def _read_parameters(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError("unreadable", f"Cannot read {path}: {error.strerror}.", "Check the path.") from None
    except (ValueError, RecursionError) as error:
        raise InputError(
            "bad-file", f"{path} is not UTF-8 JSON ({error}).", "Fix it, or write it with Router.save."
        ) from None
    if not isinstance(content, dict) or _VERSION_KEY not in content:
        raise InputError("bad-file", f"{path} is not a router file.", "Write one with Router.save.")
    if (version := content.pop(_VERSION_KEY)) not in (1, _VERSION):
        cause = f"{path} is a version {version!r} router file, not {_VERSION}."
        raise InputError("newer-version", cause, "Upgrade dsh-notebook.")
    return content
