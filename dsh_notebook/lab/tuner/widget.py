"""The tuner: one router and one set of tasks, and the panels that show and change them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import ipywidgets as widgets
from IPython.display import display

from ...client import configure
from ...display.report import percent
from ...effort.router import Router
from ...errors import DeepSeekError, Note
from ...text.language import sentences, speaking, tr, tr_plural
from ...text.plain import one_line
from ..evaluation import evaluate
from ..metrics import count_seen
from ..tasks.dataset import Label, Task, Tasks
from ..tradeoff import adjusted
from . import markup
from .choosing import Frontier, loss_field, refit, under_cost_field
from .controls import Controls, box, button, close_inside, set_visible
from .labelling import Labelling
from .markup import block, inert
from .picture import PANELS, Picture, layout_of
from .review import Review
from .saving import Saving, applied_message
from .still import Bundle, Still, still_bundle

_PROGRESS_EVERY = 2000
_FRONTIER = "frontier"


class Tuner(widgets.VBox):  # type: ignore[misc]
    """`router` is what the sliders say, and can be set. `tasks` has the labels as they now stand.

    `message` holds what the last action said, and `said` its kind. Both go as soon as anything changes.
    """

    def __init__(self, labelling: Labelling, opened_with: Router, language: str) -> None:
        router = labelling.work.router or opened_with
        self.labelling, self.opened_with, self._language = labelling, opened_with, language
        self.evaluation = self._earlier = evaluation = evaluate(router, labelling.tasks)
        self._default = evaluate(Router(), labelling.tasks)
        self._seen = count_seen(router, labelling.tasks)
        self._picture: Picture | None = Picture(evaluation, language)
        self._last_control = self.said = ""
        self.still = Still(self._still_bundle)
        super().__init__()
        self.controls = Controls(router, self._edit)
        self.sliders = self.controls.sliders
        self.review = Review(evaluation, self.relabel, language)
        self.saving = Saving(self.save)
        self.frontier = Frontier(self.pick)
        self.under_cost, self.max_loss = under_cost_field(), loss_field(evaluation.measured)
        self.title, self.tiles, self.verdict, self.message = (widgets.HTML() for _ in range(4))
        self.images = {name: widgets.Image(format="png").add_class(f"dsh-{name}") for name in PANELS}
        self.prompt = widgets.Text(placeholder=tr("Try any prompt, in Chinese or English"))
        self.prompt.observe(lambda _: self._try_prompt(), "value")
        self._discard = button(tr("Discard labels"), tr("Undo the labels that are not saved"), self.discard)
        self.children = self._arrange()
        # The classic notebook would typeset the dollar signs in a task.
        for name in ("dsh-tuner", f"live-{self.still.token}", "tex2jax_ignore", "mathjax_ignore"):
            self.add_class(name)
        self._show(router)
        kept = []
        if labelling.unsaved or (self.tasks.ranks != labelling.loaded.ranks).any():
            kept.append(tr("The labels that you gave earlier are kept."))
        if router != opened_with:
            kept.append(tr("The router is as you left it. Reset undoes your changes to it."))
        self._say("kept" if kept else "", sentences(kept))

    def _arrange(self) -> list[Any]:
        def drawer(name: str, panel: Any) -> Any:
            toggle = widgets.ToggleButton(description=name)
            toggle.observe(lambda change: set_visible(panel, change["new"]), "value")
            set_visible(panel, False)
            return toggle

        measured = self.evaluation.tradeoff is not None
        fit_help = tr("Find weights and thresholds from the labels")
        if measured:
            fit_help = tr("Find the cheapest weights and thresholds within the permitted loss")
        move = button(
            tr("Move thresholds"),
            tr("Keep the weights, and go to the cheapest point on the line within the permitted loss"),
            self.pick_within_loss,
        )
        default = button(tr("Default"), tr("Back to the shipped router"), partial(self.reset, Router()))
        for part in (self.frontier.panel, self.max_loss, move):
            set_visible(part, measured)
        set_visible(self.under_cost, not measured)
        set_visible(default, self.opened_with != Router())
        choosing = box(
            "choosing", button(tr("Fit"), fit_help, self.fit, "primary"), self.under_cost, self.max_loss, move
        )
        keeping = box(
            "keeping",
            drawer(tr("Keywords…"), self.controls.keywords),
            button(tr("Reset"), tr("Back to the router that this tuner opened with"), self.reset),
            default,
            drawer(tr("Save…"), self.saving.panel),
            button(tr("Apply"), tr("Make %%deepseek use this router"), self.apply, "primary"),
        )
        charts = box("charts", *self.images.values())
        results = box("results", self.tiles, charts, self.frontier.panel, self.prompt, self.verdict)
        return [
            widgets.HTML(markup.stylesheet(self.still.token)).add_class("dsh-hidden"),
            self.title,
            box("main", self.controls.panel, results),
            box("actions", choosing, keeping),
            self.controls.keywords,
            self.saving.panel,
            box("notice", self.message, self._discard),
            self.review.panel,
        ]

    @property
    def router(self) -> Router:
        return self.evaluation.router

    @router.setter
    def router(self, router: Router) -> None:
        with speaking(self._language):
            self._change("", router)

    @property
    def tasks(self) -> Tasks:
        return self.labelling.tasks

    def reset(self, router: Router | None = None) -> None:
        self.router = router or self.opened_with

    def fit(self) -> None:
        """Fit to a sweep's measurements within the permitted loss, or else to the labels."""
        with self._reporting():
            self._say("working", tr("Fitting…"))
            if self.evaluation.tradeoff:
                result = refit(self.evaluation, max_loss=self.max_loss.value / 100)
            else:
                result = refit(self.evaluation, under_cost=self.under_cost.value)
            self.router = result.router
            self._say("fitted", result._repr_html_())

    def pick(self, row: int) -> None:
        """Move the thresholds to a point on the best-thresholds line. The cheapest is 0."""
        if tradeoff := self.evaluation.tradeoff:
            with self._reporting():
                self._change(_FRONTIER, tradeoff.router_at(row))

    def pick_within_loss(self) -> None:
        """Move the thresholds to the cheapest point that is within the permitted loss."""
        if tradeoff := self.evaluation.tradeoff:
            with self._reporting():
                loss = self.max_loss.value / 100
                self.router = tradeoff.router_at(tradeoff.cheapest_within(loss))
                cause = tr(
                    "These are the cheapest thresholds that lose at most {loss} on these tasks.",
                    loss=percent(loss),
                )
                advice = tr("New tasks may lose more. Fit allows for that.")
                self._say("picked", inert(Note("picked", cause, advice)))

    def apply(self) -> None:
        """Make the magics and `dsh.ask` use this router."""
        with self._reporting():
            configure(router=self.router)
            self._say("applied", applied_message(self.router))

    def save(self, overwrite: bool = False) -> None:
        """Write the router and the tasks to the files named in the Save drawer."""
        with self._reporting():
            try:
                self._say("saved", self.saving.write(self.router, self.labelling, overwrite))
            finally:  # the labels may have been saved, even if the router was not
                self._show(self.router)

    def relabel(self, position: int, label: Label | None) -> None:
        with self._reporting():
            self.labelling.relabel(position, label)
            self._show(self.router)
            text = inert(self.tasks[position].text, 80)
            said = tr("Labelled “{text}” as {level}. Save keeps your labels.", text=text, level=label)
            if not label:
                said = tr("Took the label off “{text}”. Save keeps your labels.", text=text)
            self._say("relabelled", said)

    def discard(self) -> None:
        """Go back to the labels that were loaded, or last saved."""
        with self._reporting():
            self.labelling.discard()
            self._show(self.router)
            self._say("", "")

    def _edit(self, control: str, changes: dict[str, Any]) -> None:
        with self._reporting():
            self._change(control, adjusted(self.router, **changes))

    def _change(self, control: str, router: Router) -> None:
        dragging = control == _FRONTIER or control in self.sliders
        # "Just changed" covers all the moves of one slider, not merely the last frame of a drag.
        if control != self._last_control or not dragging:
            self._earlier, self._last_control = self.evaluation, control
        work = self.labelling.work
        work.opened_with, work.router = self.opened_with, None if router == self.opened_with else router
        self.tasks.features(router, self._with_progress)
        if router.workload is not self.router.workload:
            self._seen = count_seen(router, self.tasks)
        self._say("", "")
        self._show(router, dragging=dragging)

    def _with_progress(self, tasks: Sequence[Task]) -> Iterator[Task]:
        for done, task in enumerate(tasks, 1):
            if not done % _PROGRESS_EVERY:
                self._say("working", tr("Reading the tasks again… {share:.0%}", share=done / len(tasks)))
            yield task

    def _show(self, router: Router, *, dragging: bool = False) -> None:
        self.evaluation = evaluation = evaluate(router, self.tasks)
        if self._default.tasks is not evaluation.tasks:
            self._default = evaluate(Router(), evaluation.tasks)
        if self._picture is None or self._picture.layout != layout_of(evaluation):
            self._picture = Picture(evaluation, self._language)
        panels = self._picture.draw(evaluation)
        for name, image in self.images.items():
            image.value = panels.get(name, b"")
            set_visible(image, name in panels)
        self.controls.show(evaluation.router)
        self.controls.fit_to(evaluation)
        if evaluation.tradeoff:
            self.frontier.show(evaluation.tradeoff)
        self.title.value = markup.title(evaluation.tasks, self._unsaved_line())
        self.tiles.value = markup.tiles(evaluation, self._default, self._seen)
        self.review.show(evaluation, self._earlier)
        self._try_prompt()
        self.still.update(dragging=dragging)

    def _unsaved_line(self) -> str:
        unsaved = self.labelling.unsaved
        return tr_plural("{n:,} label not saved", "{n:,} labels not saved", unsaved) if unsaved else ""

    def _still_bundle(self) -> Bundle:
        with speaking(self._language):
            picture = self._picture or Picture(self.evaluation, self._language)
            panels = picture.draw(self.evaluation)
            lines = [repr(self.evaluation), one_line(repr(self.router), 600), self._unsaved_line()]
            return still_bundle(self.still.token, picture.png(), panels, list(filter(None, lines)))

    def _try_prompt(self) -> None:
        text = self.prompt.value
        with speaking(self._language):
            self.verdict.value = markup.verdict(self.router.explain(text)) if text.strip() else block("row")

    def _say(self, kind: str, html: str) -> None:
        self.said, self.message.value = kind, block("message", html) if html else ""
        set_visible(self._discard, kind == "kept" and self.labelling.unsaved > 0)

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        """An error raised in a callback would go to a log that nobody reads."""
        with speaking(self._language):
            try:
                yield
            except DeepSeekError as error:
                self._say(error.kind, block("bad", inert(str(error), 1000)))
            except OSError as error:
                self._say("unwritable", block("bad", inert(str(error))))

    def get_state(self, key: Any = None, drop_defaults: bool = False) -> dict[str, Any]:
        """A reloaded page gets no sliders, as the picture that it saves could not follow them."""
        state: dict[str, Any] = super().get_state(key, drop_defaults)
        if key is None and not self.still.reaches_this_page():
            state |= {"children": [], "_dom_classes": []}
        return state

    def close(self) -> None:
        """Free the widgets. The page then shows the still picture."""
        if self.comm is not None:
            self.still.flush()
            close_inside(self)
            super().close()
            self._picture = None

    def _ipython_display_(self, **_: Any) -> None:
        if self.comm is not None:
            view = {"model_id": self.model_id, "version_major": 2, "version_minor": 0}
            with speaking(self._language):
                words = tr("The effort tuner's sliders need a running notebook with ipywidgets.")
            display({"application/vnd.jupyter.widget-view+json": view, "text/plain": words}, raw=True)
        self.still.display()
        if self.still.page_was_reloaded:
            self.send_state()

    def __repr__(self) -> str:
        return f"<Tuner on {self.tasks.summary()}>"
