"""The tuner: one router and one set of tasks, and the panels that show and change them."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import ipywidgets as widgets
from IPython.display import display

from ...chat.executions import Execution, running_cells
from ...client import configure, default_client
from ...effort.router import Router
from ...errors import DeepSeekError, InputError
from ...text.plain import one_line
from ..charts import Lettering
from ..evaluation import Evaluation, evaluate
from ..fitting import UNDER_COST, fit_with_report
from ..measure.results import Sweep
from ..tasks.dataset import Label, Task, Tasks
from ..tasks.loading import TaskSource, load_tasks
from ..tradeoff import adjusted
from . import markup
from .controls import Controls, box, button, close_inside, explained, set_visible
from .markup import block, inert
from .panels import Review, Saving, as_python
from .picture import Picture, Still, layout_of

MOST_OPEN = 4
_PROGRESS_EVERY = 2000
# ipywidgets keeps every widget until it is closed, so somebody has to close the old ones.
_open: dict["Tuner", Execution] = {}


def tune(tasks: TaskSource = None, *, router: Router | None = None, language: str = "en") -> "Tuner":
    """Open the tuner on `tasks`, which is anything that `load_tasks` reads, or on the samples.

    It starts from `router`, or else from the configured one. `language="zh"` labels the charts in Chinese.
    Running its cell again closes a tuner, and so does opening four more; its `.router` stays readable.
    """
    if not isinstance(router, Router | None):
        raise InputError(
            "bad-value", f"router is a {type(router).__name__}.", "Give a Router, such as Router.load(path)."
        )
    Lettering(language)  # refused now, before there are widgets to leave open
    evaluation = evaluate(router or default_client().router, load_tasks(tasks))
    cells = running_cells()
    for old, execution in list(_open.items()):
        if cells and not cells.stands(execution):
            old.close()
    for old in list(_open)[: 1 - MOST_OPEN]:
        old.close()
    tuner = Tuner(evaluation, language)
    _open[tuner] = cells.current if cells else Execution()
    return tuner


class Tuner(widgets.VBox):  # type: ignore[misc]
    """`router` is what the sliders say, and can be set. `tasks` has the labels as they now stand."""

    def __init__(self, evaluation: Evaluation, language: str) -> None:
        super().__init__()
        self.evaluation = self._earlier = evaluation
        self._default = evaluate(Router(), evaluation.tasks)
        self._opened_with, self._language, self._last_control = evaluation.router, language, ""
        self._picture: Picture | None = None
        self._still = Still()
        self.controls = Controls(evaluation.router, self._edit)
        self.sliders = self.controls.sliders
        self.review = Review(evaluation, self.relabel)
        self.saving = Saving(self.save)
        self.title, self.tiles, self.verdict, self.message = (widgets.HTML() for _ in range(4))
        self.image = widgets.Image(format="png")
        self.prompt = widgets.Text(placeholder="Try any prompt · 输入任意提示词试试")
        self.prompt.observe(lambda _: self._try_prompt(), "value")
        self.under_cost = widgets.BoundedFloatText(
            UNDER_COST,
            min=0.1,
            max=20,
            step=0.1,
            description="under-thinking costs ×",
            **explained("For Fit: the cost of one level too low, against 1 for one level too high"),
        )
        self.children = self._arrange()
        # The classic notebook would typeset the dollar signs in a task.
        self.add_class("dsh-tuner").add_class("tex2jax_ignore").add_class("mathjax_ignore")
        self._show(evaluation)

    def _arrange(self) -> list[Any]:
        def drawer(name: str, panel: Any) -> Any:
            toggle = widgets.ToggleButton(description=name)
            toggle.observe(lambda change: set_visible(panel, change["new"]), "value")
            set_visible(panel, False)
            return toggle

        actions = [
            button("Fit", "Find weights and thresholds from the labels", self.fit, "primary"),
            self.under_cost,
            drawer("Keywords…", self.controls.keywords),
            button("Reset", "Back to the router that this tuner opened with", self.reset),
            drawer("Save…", self.saving.panel),
            button("Apply", "Make %%deepseek use this router", self.apply, "primary"),
        ]
        if self._opened_with != Router():
            actions.insert(4, button("Default", "Back to the shipped router", lambda: self.reset(Router())))
        results = box("results", self.tiles, self.image, self.prompt, self.verdict)
        return [
            widgets.HTML(markup.stylesheet(self._still.token)).add_class("dsh-hidden"),
            self.title,
            box("main", self.controls.panel, results),
            box("actions", *actions),
            self.controls.keywords,
            self.saving.panel,
            self.message,
            self.review.panel,
        ]

    @property
    def router(self) -> Router:
        return self.evaluation.router

    @router.setter
    def router(self, router: Router) -> None:
        self._change("", router)

    @property
    def tasks(self) -> Tasks:
        return self.evaluation.tasks

    def reset(self, router: Router | None = None) -> None:
        self.router = router or self._opened_with
        self.message.value = ""

    def fit(self) -> None:
        """Refit the shipped router, with the keywords as they now stand."""
        with self._reporting() as say:
            say("Fitting…")
            start = adjusted(self.router, **{name: getattr(Router(), name) for name in self.sliders})
            result = fit_with_report(self.tasks, start=start, under_cost=self.under_cost.value)
            self.router = result.router
            say(markup.fit_report(result))

    def apply(self) -> None:
        """Make the magics and `dsh.ask` use this router."""
        with self._reporting() as say:
            configure(router=self.router)
            if self.router.workload.words:
                say("%%deepseek now uses this router. Its learned words need Save to outlast a restart.")
                return
            line = f"import dsh_notebook as dsh; dsh.configure(router={as_python(self.router)})"
            advice = "%%deepseek now uses this router. To keep it after a restart, paste this into a cell:"
            say(advice + markup.code(line))

    def save(self, overwrite: bool = False) -> None:
        """Write the router and the tasks to the files named in the Save drawer."""
        with self._reporting() as say:
            say(self.saving.write(self.router, self.tasks, overwrite))

    def relabel(self, position: int, label: Label | None) -> None:
        tasks = self.tasks.relabel(position, label)
        self._default = evaluate(Router(), tasks)
        self._show(evaluate(self.router, tasks))
        self._say(
            f"Relabelled “{inert(tasks[position].text, 80)}” as {label or 'none'}. Save keeps your labels."
        )

    def _edit(self, control: str, changes: dict[str, Any]) -> None:
        with self._reporting():
            self._change(control, adjusted(self.router, **changes))

    def _change(self, control: str, router: Router) -> None:
        # "Just changed" covers all the moves of one slider, not merely the last frame of a drag.
        if control != self._last_control or control not in self.sliders:
            self._earlier, self._last_control = self.evaluation, control
        self.tasks.features(router, self._with_progress)
        self._show(evaluate(router, self.tasks))

    def _with_progress(self, tasks: Sequence[Task]) -> Iterator[Task]:
        for done, task in enumerate(tasks, 1):
            if not done % _PROGRESS_EVERY:
                self._say(f"Reading the tasks with the new keywords… {done / len(tasks):.0%}")
            yield task
        self.message.value = ""

    def _show(self, evaluation: Evaluation) -> None:
        self.evaluation = evaluation
        if self._picture is None or self._picture.layout != layout_of(evaluation):
            self._picture = Picture(evaluation, self._language)
        self.image.value = png = self._picture.png(evaluation)
        self.controls.show(evaluation.router)
        self.controls.dim_unused(evaluation.tasks.features(evaluation.router))
        self.title.value = block("title", "<b>Effort tuner</b>", block("quiet", inert(self._subtitle())))
        self.tiles.value = markup.tiles(evaluation, self._default)
        self.review.show(evaluation, self._earlier)
        self._try_prompt()
        self._still.update(png, f"{evaluation}\n{one_line(repr(evaluation.router), 600)}")

    def _subtitle(self) -> str:
        if isinstance(tasks := self.tasks, Sweep):
            return f"{tasks.summary()} ({tasks.unsolved:,} unsolved, {tasks.unfinished:,} unfinished)"
        return tasks.summary()

    def _try_prompt(self) -> None:
        text = self.prompt.value
        self.verdict.value = markup.verdict(self.router.explain(text)) if text.strip() else block("row")

    def _say(self, html: str) -> None:
        self.message.value = block("message", html)

    @contextmanager
    def _reporting(self) -> Iterator[Callable[[str], None]]:
        """An error raised in a callback would go to a log that nobody reads."""
        try:
            yield self._say
        except (DeepSeekError, OSError) as error:
            self._say(block("bad", inert(str(error))))

    def close(self) -> None:
        """Free the widgets. The page then shows the still picture."""
        _open.pop(self, None)
        close_inside(self)
        super().close()
        self._picture = None

    def _ipython_display_(self, **_: Any) -> None:
        if self.comm is not None:
            view = {"model_id": self.model_id, "version_major": 2, "version_minor": 0}
            words = "Effort tuner. Its sliders need a running notebook; this is where they stood."
            display({"application/vnd.jupyter.widget-view+json": view, "text/plain": words}, raw=True)
        self._still.display()

    def __repr__(self) -> str:
        return f"<Tuner on {self.tasks.summary()}>"
