"""The router: named weights and thresholds that turn a request into a `Decision`.

For tuning, `formula.WEIGHTS` lists the weights with help and slider ranges, `Router.features` measures a
request once, and `formula.score` weighs one request or whole columns. `Router.keywords` maps each group
to its words, and `router.replace(keywords={group: words})` edits the groups that it names.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property, partial
from operator import mul
from os import PathLike
from types import MappingProxyType
from typing import Any, Self

from ..errors import InputError
from ..text.files import user_path
from . import formula, validation, wording
from .decision import LEVELS, Decision, Level
from .features import extract
from .keywords import KEYWORDS
from .matching import Matcher, matcher_for
from .messages import Messages
from .reasons import name_terms
from .router_file import read_parameters, write_parameters
from .signals import Signals, gather, is_complaint, is_follow_up


@dataclass(frozen=True, repr=False)
class Router:
    """Scores a request from 0 to 1, and picks the reasoning effort for it.

    A score below `low_threshold` is low, one below `high_threshold` is high, and the rest are max. A
    conversation's first request is off when it scores below `off_threshold`, if that is set.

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
    keywords: Mapping[str, Sequence[str]] = field(default_factory=dict, hash=False)
    name: str = field(default="", compare=False)

    def __post_init__(self) -> None:
        settle = partial(object.__setattr__, self)
        optional = () if self.off_threshold is None else ("off_threshold",)
        for name in ("low_threshold", "high_threshold", *optional, *(w.name for w in formula.WEIGHTS)):
            settle(name, validation.number(name, getattr(self, name)))
        validation.check_thresholds(self.off_threshold, self.low_threshold, self.high_threshold)
        if self.error_weight < 0:
            raise InputError(
                "bad-value",
                f"error_weight is {self.error_weight}, so errors would lower the effort.",
                "Use 0 or more.",
            )
        if not isinstance(self.name, str):
            raise InputError("bad-value", f"name is {self.name!r}.", "Give a string.")
        settle("keywords", MappingProxyType(KEYWORDS | validation.keyword_groups(self.keywords)))

    @cached_property
    def weights(self) -> tuple[float, ...]:
        """The values of `formula.WEIGHTS`, in order."""
        return tuple(getattr(self, weight.name) for weight in formula.WEIGHTS)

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
        return tuple(extract(signals, self._matcher, wording.shipped())[0])

    def level_of(self, score: float) -> Level:
        """The band that a score falls in: low, high or max."""
        return "low" if score < self.low_threshold else "high" if score < self.high_threshold else "max"

    def replace(self, **changes: Any) -> Self:
        """A copy with some parameters changed. Keyword groups that are not named stay as they are."""
        parameters = self._parameters()
        validation.check_names(changes, parameters, "router parameter")
        keywords = parameters["keywords"] | validation.keyword_groups(changes.get("keywords", {}))
        return type(self)(**parameters | changes | {"keywords": keywords})

    def save(self, path: str | PathLike[str]) -> None:
        """Write the thresholds, the weights and any edited keyword groups as JSON."""
        parameters = self._parameters()
        if not self.name:
            del parameters["name"]
        write_parameters(user_path(path), parameters)

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """Read a file that `save` wrote. The router is named after the file unless the file names it."""
        file = user_path(path)
        parameters: dict[str, Any] = {"name": file.stem} | read_parameters(file)
        try:
            validation.check_names(parameters, [item.name for item in fields(cls)], "router parameter")
            return cls(**parameters)
        except InputError as error:
            raise InputError("bad-value", f"{file}: {error}") from None

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(type(self), **self._parameters()), ()

    def __repr__(self) -> str:
        defaults = Router()._parameters()
        changed = (
            f"{name}={value!r}" for name, value in self._parameters().items() if value != defaults[name]
        )
        return f"Router({', '.join(changed)})"

    @cached_property
    def _matcher(self) -> Matcher:
        return matcher_for(tuple(self.keywords.items()))

    def _parameters(self) -> dict[str, Any]:
        edited = {group: list(words) for group, words in self.keywords.items() if words != KEYWORDS[group]}
        return {item.name: getattr(self, item.name) for item in fields(self)} | {"keywords": edited}

    def _decide(self, signals: Signals, *, explaining: bool) -> Decision:
        model = wording.shipped()
        features, readings = extract(signals, self._matcher, model)
        score = formula.score(self.weights, features)
        learned_words = model.telling_words(readings[0]) if explaining and readings else ()
        terms = list(map(mul, self.weights, features))
        reasons = name_terms(terms, score, readings, debugging=signals.debugging, learned_words=learned_words)
        if signals.is_first_request and score < (self.off_threshold or 0):
            return Decision("off", score, reasons)
        level, note = _follow_on(self.level_of(score), signals)
        return Decision(level, score, reasons, note)


def _follow_on(level: Level, signals: Signals) -> tuple[Level, str]:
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
