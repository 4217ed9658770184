"""The widget in which the user votes on the pairs that the judge saw."""

import random
from functools import partial
from statistics import fmean
from typing import Any

import ipywidgets as widgets

from ..chat.store import Store, StoreError
from ..display.bundles import answer_bundle
from ..text.language import sentences, speaking, tr
from ..text.plain import NO_MATHS, escape_html
from .measure.judging import vote_key
from .sweeps import Run, Sweep
from .tradeoff import LOSS, TIE, WIN

_TEXT = "white-space:pre-wrap;overflow-wrap:anywhere;line-height:1.5;max-height:22em;overflow-y:auto"
_SIDE = {
    "flex": "1 1 280px",
    "min_width": "0",
    "border": "1px solid #8886",
    "padding": "4px",
    "margin": "2px",
}


class Ballot(widgets.VBox):  # type: ignore[misc]
    """Pairs come in a random order, each on a random side. Votes are also kept in `store`, for later."""

    def __init__(self, sweep: Sweep, store: Store | None, language: str) -> None:
        self._sweep, self._store, self._language = sweep, store, language
        self._waiting = [position for position, (run, _) in sweep.pairs().items() if not run.voted]
        random.shuffle(self._waiting)
        self._is_first = random.random() < 0.5
        self.prompt, self.record = widgets.HTML(), widgets.HTML()
        # Each has a title, an answer and its reasoning. Only an Output widget draws Markdown and maths.
        self.sides = [
            widgets.VBox(
                [widgets.HTML(), widgets.Output(layout={"overflow": "auto"}), widgets.HTML()], layout=_SIDE
            )
            for _ in "AB"
        ]
        with speaking(language):
            names = {WIN: tr("A is better"), TIE: tr("A tie"), LOSS: tr("B is better"), None: tr("Next pair")}
        self.buttons = {for_a: widgets.Button(description=name) for for_a, name in names.items()}
        for for_a, button in self.buttons.items():
            button.on_click(partial(self._pressed, for_a))
        row = partial(widgets.HBox, layout={"flex_flow": "row wrap"})
        self._pair = row(self.sides)
        super().__init__([row([*self.buttons.values()]), self.record, self.prompt, self._pair])
        with speaking(language):
            self._show("")

    def _pressed(self, for_a: float | None, _: Any) -> None:
        if not self._waiting:
            return
        position, trouble = self._waiting[-1], ""
        run, high = self._sweep.pairs()[position]
        with speaking(self._language):
            if for_a is None:
                self._waiting.pop()
                self._is_first = random.random() < 0.5
            elif not run.voted:  # Once the levels are shown, a vote is no longer blind.
                verdict = for_a if self._is_first else WIN - for_a
                self._sweep.vote(position, verdict)
                try:
                    if self._store:
                        self._store.put(vote_key(self._sweep[run.task], run, high), {"verdict": verdict})
                except StoreError as error:
                    trouble = str(error)
            self._show(trouble)

    def _show(self, trouble: str) -> None:
        pair = self._sweep.pairs()[self._waiting[-1]] if self._waiting else None
        for for_a, button in self.buttons.items():
            button.disabled = not pair or (pair[0].voted and for_a is not None)
        left = tr("Pairs left: {n:,}.", n=len(self._waiting))
        self.record.value = _html("", sentences([left, self._sweep.judge_record(), trouble]))
        if pair:
            self._show_pair(*pair)
        else:
            self.prompt.value, self._pair.children = _html(tr("No pair is left to vote on.")), ()

    def _show_pair(self, run: Run, high: Run) -> None:
        task = self._sweep[run.task]
        context = [f"{role}: {text}" for role, text in (("system", task.system), *task.earlier) if text]
        self.prompt.value = _html(tr("Prompt"), "\n\n".join([*context, task.prompt]))
        if run.voted:
            winner = {1: run.level, 0: tr("A tie"), -1: high.level}
            yours, its = (winner[(x > TIE) - (x < TIE)] for x in (run.correct, fmean(run.verdicts)))
            self.prompt.value += _html(tr("You: {yours}. The judge: {its}.", yours=yours, its=its))
        for name, side, each in zip(
            "AB", self.sides, (run, high) if self._is_first else (high, run), strict=True
        ):
            title, answer, reasoning = side.children
            title.value = _html(f"{name} · {each.level}" if run.voted else name)
            answer.outputs = (
                {"output_type": "display_data", "data": answer_bundle(each.text), "metadata": {}},
            )
            reasoning.value = _html(tr("Reasoning"), each.reasoning) if run.voted and each.reasoning else ""

    def __repr__(self) -> str:
        return tr("Voting needs a running notebook with ipywidgets.")


def _html(title: str, text: str = "") -> str:
    inside = f'<b>{title}</b><div dir="auto" style="{_TEXT}">{escape_html(text)}</div>'
    return f'<div class="{NO_MATHS}">{inside}</div>'
