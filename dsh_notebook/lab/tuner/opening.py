"""`tune`: opening a tuner, closing the old ones, and carrying over the work that they held."""

from os import PathLike
from typing import NamedTuple, Unpack
from weakref import WeakKeyDictionary

from ...chat import runs
from ...client import default_client
from ...effort.router import Router
from ...errors import InputError
from ...text.language import current_language, speaking, tr
from ..charts import Lettering
from ..loading import LoadOptions, TaskSource, load_tasks
from .labelling import Changes, Labelling
from .widget import Tuner

MOST_OPEN = 4


class _Opening(NamedTuple):
    run: runs.Caller
    source: str


# ipywidgets keeps every widget until it is closed, so somebody has to close the old ones.
_open: dict[Tuner, _Opening] = {}
# For each shell, the unsaved labels of each source of tasks. They outlast the tuner that they were given in.
_unsaved: WeakKeyDictionary[object, dict[str, Changes]] = WeakKeyDictionary()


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
    and the next tuner on the same tasks has the labels that were not yet saved.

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
    shell, run = runs.running_shell(), runs.current
    with speaking(language):
        loaded, start = load_tasks(tasks, **options), router or default_client().router
        source = str(loaded.path or (tasks if isinstance(tasks, str | PathLike) else ""))
        outdated = [old for old, each in _open.items() if each.run.outdated]
        resumed = start
        for old in outdated:
            same = _open[old].run.place == run.place and _open[old].source == source
            if same and old.still.page_was_reloaded and router in (None, old.opened_with):
                resumed = old.router
        unsaved = _unsaved.setdefault(shell, {}).setdefault(source, {}) if shell else {}
        tuner = Tuner(Labelling(loaded, unsaved), start, resumed, language)
    staying = [old for old in _open if old not in outdated and old.comm is not None]
    surplus = [old for old in staying[: 1 - MOST_OPEN] if not old.labelling.is_in_use]
    for old in list(_open):
        if old in surplus or old not in staying:
            old.close()
            del _open[old]
    _open[tuner] = _Opening(run, source)
    return tuner
