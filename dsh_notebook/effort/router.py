"""The router: named weights and thresholds that turn a request into a `Decision`."""

import json
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, fields
from functools import cached_property, partial
from numbers import Real
from operator import mul
from os import PathLike
from pathlib import Path
from types import MappingProxyType
from typing import Any, Self

from ..errors import InputError, Note
from ..text.files import user_path, write_whole
from ..text.language import listed, tr, tr_noop
from ..text.plain import did_you_mean
from . import formula
from .decision import LEVELS, Decision, Level, levels_in_order, nearest_level
from .keywords import KEYWORDS, Matcher, matcher_for
from .messages import Messages
from .signals import Signals, after_previous_turn, gather, since_fresh_start, turn_of
from .wording import Wording
from .workload import Workload

_VERSION_KEY, _VERSION = "dsh_notebook_router", 3
_LARGEST_NUMBER = 1000
_NO_PARAMETER = tr_noop("There is no router parameter {name}.")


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
    base_score: float = 0.41
    length_weight: float = 0.06
    structure_weight: float = 0.02
    wording_weight: float = 0.28
    language_weight: float = field(default=-0.40, kw_only=True)
    reasoning_weight: float = field(default=0.0, kw_only=True)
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
            cause = tr("error_weight is {value}, so errors would lower the effort.", value=self.error_weight)
            raise InputError("bad-value", cause, tr("Use 0 or more."))
        if not isinstance(self.name, str):
            raise InputError("bad-type", tr("name is {value}.", value=repr(self.name)), tr("Give a string."))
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
        system: str | None = None,
        todo: str | None = None,
        errors: int = 0,
        previous: Decision | str | None = None,
        debugging: bool = False,
    ) -> Decision:
        """Decide the effort for `text`, which is an instruction or an OpenAI-style message list.

        `system` is the system prompt, which may hold the task. `todo` is the in-progress item, and outweighs
        the instruction. `errors` counts tool errors since the last success. `previous` is the preceding
        turn's decision or level, which a follow-up keeps and a complaint raises. `debugging` says that this
        is a debugging request, whatever its words.

        >>> Router().route("第二步是怎么来的？", previous="max").level
        'max'
        >>> Router().route("你算错了", previous="low").level
        'high'
        """
        return self._decide(gather(text, system, todo, errors, previous, debugging), explaining=False)

    def explain(self, text: str | Messages, **signals: Any) -> Decision:
        """What `route` decides with these arguments, taking longer to find the learned words too."""
        return self._decide(gather(text, **signals), explaining=True)

    def features(self, text: str | Messages, **signals: Any) -> tuple[float, ...]:
        """What each of `weights` multiplies. Keywords change these; weights and thresholds do not."""
        return tuple(self._extract(self._with_turn(gather(text, **signals)))[0])

    def level_of(self, score: float) -> Level:
        """The band that a score falls in: low, high or max, or the nearest of those in `levels`."""
        if score < self.low_threshold:
            return self._allowed["low"]
        return self._allowed["high" if score < self.high_threshold else "max"]

    def replace(self, **changes: Any) -> Self:
        """A copy with some parameters changed. Keyword groups that are not named stay as they are."""
        parameters: dict[str, Any] = self._parameters() | {"wording": self.wording}
        _check_names(changes, parameters)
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
        with suppress(InputError):
            overwrite = overwrite or (file.is_file() and _read_parameters(file) is not None)
        try:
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
            _check_names(parameters, cls()._parameters())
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

    def _with_turn(self, signals: Signals) -> Signals:
        if not (signals.previous or signals.earlier):
            return signals
        turn, level = turn_of(signals.text, self.wording), signals.previous
        if turn != "new" and not level:
            # A message list records no levels, so the turns that this one follows are routed again.
            for said in since_fresh_start(signals.earlier, self.wording):
                level = self.route(said, system=signals.system, previous=level).level
        return signals._replace(turn=turn, previous=level)

    def _extract(self, signals: Signals) -> tuple[formula.Features, list[formula.Judged]]:
        features, judged = formula.extract(signals, self._matcher, self.wording)
        if self.workload.words and judged:
            features = features._replace(workload=self.workload.value(_whole_task(signals)))
        return features, judged

    def _parameters(self) -> dict[str, Any]:
        edited = {group: list(words) for group, words in self.keywords.items() if words != KEYWORDS[group]}
        names = [item.name for item in fields(self) if item.name != "wording"]
        return {name: getattr(self, name) for name in names} | {"keywords": edited}

    def _decide(self, signals: Signals, *, explaining: bool) -> Decision:
        signals = self._with_turn(signals)
        features, judged = self._extract(signals)
        terms = list(map(mul, self.weights, features))
        score = formula.score(self.weights, features)
        words = {}
        if explaining and judged:
            learned = "language_weight" if features.language > abs(features.wording) else "wording_weight"
            words[learned] = self.wording.telling_words(*judged[0])
        if explaining and features.workload:
            words["workload_weight"] = self.workload.telling_words(_whole_task(signals))
        reasons = formula.name_terms(terms, score, judged, signals.debugging, words)
        if self._is_off(score) and signals.is_first_request:
            return Decision("off", score, reasons)
        level, note = after_previous_turn(self.level_of(score), signals, bare=not judged)
        if level == "high" and judged and not (note or features.workload or judged[0][1].readable):
            note = Note("unreadable", tr("the router cannot read this"))
        return Decision(self._allowed[level], score, reasons, note)

    def _is_off(self, score: float) -> bool:
        return self.levels == ("off",) or ("off" in self.levels and score < (self.off_threshold or 0))


def _whole_task(signals: Signals) -> str:
    return f"{signals.text}\n\n{signals.todo}" if signals.todo else signals.text


def _number(name: str, value: Any) -> float:
    numeric = isinstance(value, Real) and not isinstance(value, bool)
    if not (numeric and abs(value) < _LARGEST_NUMBER):
        cause = tr("{name} is {value}.", name=name, value=repr(value))
        raise InputError("bad-value", cause, tr("Give a number, usually between -1 and 1."))
    return float(value)


def _check_thresholds(off: float | None, low: float, high: float) -> None:
    if not 0 <= low <= high <= 1:
        cause = tr("low_threshold is {low} and high_threshold is {high}.", low=low, high=high)
        raise InputError("bad-value", cause, tr("Keep 0 <= low_threshold <= high_threshold <= 1."))
    if off is not None and not 0 <= off <= low:
        cause = tr("off_threshold is {value}.", value=off)
        raise InputError("bad-value", cause, tr("Keep it between 0 and low_threshold ({low}).", low=low))


def _check_names(names: Iterable[str], known: Collection[str], cause: str = _NO_PARAMETER) -> None:
    for name in names:
        if name not in known:
            next_step = did_you_mean(str(name), known, tr("Use one of {names}.", names=listed(known)))
            raise InputError("unknown-name", tr(cause, name=repr(name)), next_step)


def _keyword_groups(groups: object) -> dict[str, tuple[str, ...]]:
    """The groups with their words trimmed, and blank or repeated words dropped."""
    if not isinstance(groups, Mapping):
        cause = tr("keywords is a {type}.", type=type(groups).__name__)
        raise InputError("bad-type", cause, tr("Give groups, as in {example}.", example={"hard": ["CUDA"]}))
    _check_names(groups, KEYWORDS, tr_noop("There is no keyword group {name}."))
    return {group: _words(group, words) for group, words in groups.items()}


def _words(group: str, words: object) -> tuple[str, ...]:
    if not isinstance(words, list | tuple | set | frozenset) or not all(isinstance(w, str) for w in words):
        cause = tr("The keyword group {group} is not a list of strings.", group=repr(group))
        raise InputError("bad-type", cause, tr("Give one, as in ['CUDA']."))
    ordered = words if isinstance(words, list | tuple) else sorted(words)
    return tuple(dict.fromkeys(filter(None, map(str.strip, ordered))))


def _read_parameters(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        cause = tr("Cannot read {path}: {reason}.", path=path, reason=error.strerror)
        raise InputError("unreadable", cause, tr("Check the path.")) from None
    except (ValueError, RecursionError) as error:
        cause = tr("{path} is not UTF-8 JSON ({reason}).", path=path, reason=error)
        raise InputError("bad-file", cause, tr("Fix it, or write it with Router.save.")) from None
    if not isinstance(content, dict) or _VERSION_KEY not in content:
        cause = tr("{path} is not a router file.", path=path)
        raise InputError("bad-file", cause, tr("Write one with Router.save."))
    if (version := content.pop(_VERSION_KEY)) not in (1, 2, _VERSION):
        cause = tr("{path} is a router file of version {version}.", path=path, version=repr(version))
        raise InputError("newer-version", cause, tr("Upgrade dsh-notebook."))
    if version < _VERSION and isinstance(weight := content.get("wording_weight"), Real):
        # Language work was then the lowest wording, so this keeps it as far below the base as it was.
        content["language_weight"] = -weight
    return content
