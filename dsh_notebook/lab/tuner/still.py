"""The picture of a tuner that a saved notebook keeps. It shows whenever the sliders cannot."""

import asyncio
import base64
import uuid
from collections.abc import Callable, Mapping, Sequence
from html import escape

from IPython.display import display, update_display

from ...chat import runs
from ...text.language import tr
from .picture import PANELS

Bundle = dict[str, str]

_SETTLE_SECONDS = 0.2
_PIXELS_PER_INCH = 100
# In a reopened notebook, JupyterLab writes "model not found" where the widget stood, as bare text.
_LOST_WIDGET = (
    ".jp-OutputArea-child:has(+ * .dsh-still):has(> .jupyter-widgets):not(:has(> .jupyter-widgets > *))"
)


class Still:
    """An ordinary output under the widget. The live widget's stylesheet hides it, by its `token`.

    Only the page that ran the cell can update that output: a reloaded one has forgotten where it is.
    """

    def __init__(self, bundle: Callable[[], Bundle]) -> None:
        self.token = f"dsh-still-{uuid.uuid4().hex}"
        self.page_was_reloaded = False
        self._bundle, self._displayed = bundle, False
        self._page: str | None = None
        self._timer: asyncio.TimerHandle | None = None

    def display(self) -> None:
        display(self._bundle(), raw=True, display_id=self.token)
        self._displayed = True
        # A runner such as Voilà names no cell, and hands its widgets to a page that saves nothing.
        self._page = _asking_page() if runs.current.place else None

    def reaches_this_page(self) -> bool:
        """Whether the page whose message is being handled would see an update."""
        reaches = self._page is None or self._page == _asking_page()
        self.page_was_reloaded |= not reaches
        return reaches

    def update(self, *, dragging: bool = False) -> None:
        """A drag is sent once it rests, since each update rewrites the notebook document."""
        if self._timer:
            self._timer.cancel()
        try:
            loop = asyncio.get_running_loop()
        except RuntimeError:  # a terminal has no loop, and would print every update
            return
        if self._displayed and dragging:
            self._timer = loop.call_later(_SETTLE_SECONDS, self.update)
        elif self._displayed:
            update_display(self._bundle(), raw=True, display_id=self.token)

    def flush(self) -> None:
        """Send the update that is waiting, if there is one."""
        if self._timer and not self._timer.cancelled():
            self.update()


def _asking_page() -> str | None:
    kernel = getattr(runs.running_shell(), "kernel", None)
    return kernel.get_parent().get("header", {}).get("session") if kernel else None


def still_bundle(token: str, whole: bytes, panels: Mapping[str, bytes], lines: Sequence[str]) -> Bundle:
    """The panels wrap on a narrow page. A viewer without HTML gets the `whole` figure, or the text."""
    advice = tr("This is a picture of the effort tuner. Run the cell again to use its sliders.")
    described, text = escape(tr("A chart of the effort tuner")), "\n".join(lines)
    images = "".join(
        f'<img src="data:image/png;base64,{base64.b64encode(png).decode()}" alt="{described}" '
        f'width="{PANELS[name] * _PIXELS_PER_INCH:.0f}" style="display:inline;vertical-align:middle">'
        for name, png in panels.items()
    )
    html = (
        f'<div class="{token} dsh-still tex2jax_ignore mathjax_ignore">'
        f"<style>{_LOST_WIDGET}{{display:none}}</style><p><b>{escape(advice)}</b></p>"
        f'<div style="max-width:700px">{images}</div>'
        f'<pre style="white-space:pre-wrap;word-break:normal">{escape(text)}</pre></div>'
    )
    return {"text/html": html, "image/png": base64.b64encode(whole).decode(), "text/plain": text}
