"""`tune`: opening a tuner, closing the old ones, and carrying over the work that they held."""

from os import PathLike
from typing import Unpack

from ...chat import runs
from ...client import default_client
from ...effort.router import Router
from ...errors import InputError
from ...text.language import current_language, speaking, tr
from ..charts import Lettering
from ..loading import LoadOptions, TaskSource, load_tasks
from ..tasks.dataset import Tasks
from .labelling import Labelling, Work
from .widget import Tuner

MOST_OPEN = 4

# ipywidgets keeps every widget until it is closed, so somebody has to close the old ones.
_open: dict[Tuner, runs.Caller] = {}
_work: dict[object, Work] = {}


def tune(
    tasks: TaskSource = None,
    *,
    router: Router | None = None,
    language: str | None = None,
    **options: Unpack[LoadOptions],
) -> Tuner:
    """Open the tuner on `tasks`, which is anything that `load_tasks` reads with `options`, or on the samples.

    It starts from `router`, or else from the configured one. `language` is "en" or "zh".
    Running its cell again closes a tuner, and so does opening four more. Its `.router` stays readable,
    and in a notebook the next tuner on the same tasks has its labels and its router.

    >>> tuner = dsh.tune([("Debug the deadlock", "max"), ("Rename x to total", "low")])
    >>> tuner.sliders["high_threshold"].value = 0.55
    >>> tuner.router
    Router(high_threshold=0.55)
    """
    if not isinstance(router, Router | None):
        cause = tr("router is a {type}.", type=type(router).__name__)
        raise InputError("bad-value", cause, tr("Give a Router, such as Router.load(path)."))
    Lettering(language)  # refused now, before there are widgets to leave open
    language = language or current_language()
    with speaking(language):
        loaded, start = load_tasks(tasks, **options), router or default_client().router
        work = _work_on(tasks, loaded) if runs.running_shell() else Work()
        if router not in (None, work.opened_with):
            work.router = None
        tuner = Tuner(Labelling(loaded, work), start, language)
    staying = [old for old, cell in _open.items() if not cell.outdated and old.comm is not None]
    for old in _open.keys() - staying[1 - MOST_OPEN :]:
        old.close()
        del _open[old]
    _open[tuner] = runs.current
    return tuner


def _work_on(source: TaskSource, tasks: Tasks) -> Work:
    """Tasks that come from no file are known by their words, or else by the cell that opened them."""
    if tasks.path or isinstance(source, str | PathLike | None):
        return _work.setdefault(str(tasks.path or source), Work())
    here = (old for old, cell in _open.items() if cell.outdated and cell.place == runs.current.place)
    earlier = next((old.labelling.work for old in here), Work())
    return _work.setdefault(hash(tuple(task.prompt for task in tasks)), earlier)
