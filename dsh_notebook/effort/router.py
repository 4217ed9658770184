"""The router: named weights and thresholds that turn a request into a `Decision`."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields
from functools import cached_property, partial
from numbers import Integral, Real
from os import PathLike
from pathlib import Path
from types import MappingProxyType
from typing import Any, Self

from dsh_notebook.effort import formula
from dsh_notebook.effort.decision import LEVELS, Decision, Level, Reason
from dsh_notebook.effort.formula import WEIGHTS
from dsh_notebook.effort.keywords import GROUP_WEIGHTS, KEYWORDS
from dsh_notebook.effort.router_file import read_parameters, write_parameters
from dsh_notebook.effort.signals import Messages, is_complaint, is_follow_up, read_messages
from dsh_notebook.errors import InputError


@dataclass(frozen=True, repr=False)
class Router:
    """Scores a request from 0 to 1, and picks the reasoning effort for it."""

    low_threshold: float = 0.30
    high_threshold: float = 0.60
    off_threshold: float | None = None
    base_score: float = 0.33
    length_weight: float = 0.1
    structure_weight: float = 0.05
    wording_weight: float = 0.3
    hard_weight: float = 0.35
    routine_weight: float = 0.05
    easy_weight: float = -0.2
    error_weight: float = 0.3
    previous_weight: float = 1.0
    retry_weight: float = 0.3
    keywords: Mapping[str, Iterable[str]] = field(default_factory=dict, hash=False)
    name: str = field(default="", compare=False)

    def __post_init__(self) -> None:
        for name in ("low_threshold", "high_threshold", *(weight.name for weight in WEIGHTS)):
            value = getattr(self, name)
            if not isinstance(value, Real) or not math.isfinite(value):
                raise InputError(f"{name} is {value!r}. Give a number.")
            object.__setattr__(self, name, float(value))
        if not 0 <= (self.off_threshold or 0) <= self.low_threshold <= self.high_threshold <= 1:
            raise InputError("The thresholds are out of order. Keep 0 <= off <= low <= high <= 1.")
        groups = {group: tuple(words) for group, words in self.keywords.items()}
        object.__setattr__(self, "keywords", MappingProxyType(KEYWORDS | groups))

    @cached_property
    def weights(self) -> tuple[float, ...]:
        return tuple(getattr(self, weight.name) for weight in WEIGHTS)

    def features(
        self,
        text: str | Messages,
        *,
        todo: str | None = None,
        errors: int = 0,
        previous: Decision | str | None = None,
        debugging: bool = False,
    ) -> tuple[float, ...]:
        if not isinstance(text, str):
            text, todo, errors = read_messages(text)
        if not isinstance(errors, Integral) or errors < 0:
            raise InputError(f"errors is {errors!r}. Give a count.")
        failed = 2 - 2 * 0.5 ** min(errors, 9)
        if previous and not todo and is_follow_up(text):
            rank = max(1, LEVELS.index(previous.level if isinstance(previous, Decision) else previous))
            return (0, 0, 0, 0, 0, 0, 0, failed, 0.3 * rank - 0.15, float(is_complaint(text)))
        said = (todo or text)[:2000].lower() + " debug" * debugging
        found = {GROUP_WEIGHTS[g] for g, words in self.keywords.items() if any(w in said for w in words)}
        hard, routine, easy = (float(w in found) for w in ("hard_weight", "routine_weight", "easy_weight"))
        return (
            1.0,
            len(said) / 2000,
            min(said.count("\n") / 10, 1),
            0.0,
            hard,
            routine,
            easy,
            failed,
            0.0,
            0.0,
        )

    def route(
        self,
        text: str | Messages,
        *,
        todo: str | None = None,
        errors: int = 0,
        previous: Decision | str | None = None,
        debugging: bool = False,
    ) -> Decision:
        features = self.features(text, todo=todo, errors=errors, previous=previous, debugging=debugging)
        score = formula.score(self.weights, features)
        reasons = [
            Reason(w.reason, v * x) for w, v, x in zip(WEIGHTS, self.weights, features, strict=True) if x
        ]
        if clipped := score - formula.unclipped(self.weights, features):
            reasons.append(Reason("limit", clipped))
        level: Level = (
            "low" if score < self.low_threshold else "high" if score < self.high_threshold else "max"
        )
        if score < (self.off_threshold or 0) and not (previous or todo or errors):
            level = "off"
        return Decision(level, score, tuple(reasons))

    explain = route

    def _parameters(self) -> dict[str, Any]:
        edited = {group: words for group, words in self.keywords.items() if words != KEYWORDS[group]}
        return {item.name: getattr(self, item.name) for item in fields(self)} | {"keywords": edited}

    def replace(self, **changes: Any) -> Self:
        return type(self)(**self._parameters() | changes)

    def save(self, path: str | PathLike[str]) -> None:
        write_parameters(Path(path), {k: v for k, v in self._parameters().items() if k != "name" or v})

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        return cls(**{"name": Path(path).stem} | read_parameters(Path(path)))

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(type(self), **self._parameters()), ()

    def __repr__(self) -> str:
        defaults = Router()._parameters()
        return f"Router({', '.join(f'{k}={v!r}' for k, v in self._parameters().items() if v != defaults[k])})"
