"""The widget in which the user votes on the pairs that the judge saw."""

import random
from functools import partial
from typing import Any

import ipywidgets as widgets

from ..chat.store import Store, StoreError
from ..text.language import sentences, speaking, tr
from ..text.plain import NO_MATHS, escape_html
from .measure.judging import vote_key
from .sweeps import Run, Sweep
from .tradeoff import LOSS, TIE, WIN

_TEXT = "white-space:pre-wrap;overflow-wrap:anywhere;line-height:1.5;max-height:22em;overflow-y:auto"
_CARD = "flex:1 1 260px;min-width:0;padding:0.5em 0.8em;border-radius:8px;background:rgba(128,128,128,0.12)"


class Ballot(widgets.VBox):  # type: ignore[misc]
    """Pairs come in a random order, each on a random side. Votes are also kept in `store`, for later."""

    def __init__(self, sweep: Sweep, store: Store | None, language: str) -> None:
        self._sweep, self._store, self._language = sweep, store, language
        self._waiting = [position for position, (run, _) in sweep.pairs().items() if not run.voted]
        random.shuffle(self._waiting)
        self._is_first = random.random() < 0.5
        self.pair, self.record = widgets.HTML(), widgets.HTML()
        with speaking(language):
            names = {WIN: tr("A is better"), TIE: tr("A tie"), LOSS: tr("B is better"), None: tr("Next pair")}
        self.buttons = {for_a: widgets.Button(description=name) for for_a, name in names.items()}
        for for_a, button in self.buttons.items():
            button.on_click(partial(self._pressed, for_a))
        choices = widgets.HBox([*self.buttons.values()], layout={"flex_flow": "row wrap"})
        super().__init__([choices, self.pair, self.record])
        self._show()

    def _pressed(self, for_a: float | None, _: Any) -> None:
        if not self._waiting:
            return
        position, trouble = self._waiting[-1], ""
        run, high = self._sweep.pairs()[position]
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

    def _show(self, trouble: str = "") -> None:
        pair = self._sweep.pairs()[self._waiting[-1]] if self._waiting else None
        for for_a, button in self.buttons.items():
            button.disabled = not pair or (pair[0].voted and for_a is not None)
        with speaking(self._language):
            cards = self._cards(*pair) if pair else _card(tr("No pair is left to vote on."), "")
            left = tr("Pairs left: {n:,}.", n=len(self._waiting))
            record = escape_html(sentences([left, self._sweep.judge_record(), trouble]))
        self.pair.value = f'<div class="{NO_MATHS}" style="display:flex;flex-wrap:wrap;gap:8px">{cards}</div>'
        self.record.value = f'<div class="{NO_MATHS}" style="{_TEXT};opacity:0.75">{record}</div>'

    def __repr__(self) -> str:
        return tr("Voting needs a running notebook with ipywidgets.")

    def _cards(self, run: Run, high: Run) -> str:
        task = self._sweep[run.task]
        context = [f"{role}: {text}" for role, text in (("system", task.system), *task.earlier) if text]
        cards = [_card(tr("Prompt"), "\n\n".join([*context, task.prompt]), "flex-basis:100%")]
        sides = list(zip("AB", (run, high) if self._is_first else (high, run), strict=True))
        cards += [_card(f"{side} · {each.level}" if run.voted else side, each.text) for side, each in sides]
        if run.voted:
            winner = {1: run.level, 0: tr("A tie"), -1: high.level}
            yours, its = (winner[(x > TIE) - (x < TIE)] for x in (run.correct, sum(run.verdicts) / 2))
            cards.append(
                _card(tr("You: {yours}. The judge: {its}.", yours=yours, its=its), "", "flex-basis:100%")
            )
            cards += [
                _card(tr("Reasoning of {side}", side=side), each.reasoning or "–") for side, each in sides
            ]
        return "".join(cards)


def _card(title: str, text: str, style: str = "") -> str:
    inside = f'<b>{title}</b><div dir="auto" style="{_TEXT}">{escape_html(text)}</div>'
    return f'<div style="{_CARD};{style}">{inside}</div>'
