"""The picture that stands in for the tuner wherever there is no kernel, such as in a saved notebook."""

import asyncio
import base64
import uuid
from html import escape

from IPython.display import display, update_display

_SETTLE_SECONDS = 0.5


class Still:
    """An ordinary output beside the widget. The live widget's stylesheet hides it, by its `token`."""

    def __init__(self) -> None:
        self.token = f"dsh-still-{uuid.uuid4().hex}"
        self._png, self._text = b"", ""
        self._displayed = False
        self._timer: asyncio.TimerHandle | None = None

    def display(self) -> None:
        display(self._bundle(), raw=True, display_id=self.token)
        self._displayed = True

    def update(self, png: bytes, text: str) -> None:
        """Sent once the sliders rest: each update rewrites the notebook document."""
        self._png, self._text = png, text
        if self._timer:
            self._timer.cancel()
        if self._displayed:
            try:
                self._timer = asyncio.get_running_loop().call_later(_SETTLE_SECONDS, self._send)
            except RuntimeError:  # a terminal has no loop, and would print every update
                self._timer = None

    def _send(self) -> None:
        update_display(self._bundle(), raw=True, display_id=self.token)

    def _bundle(self) -> dict[str, str]:
        png = base64.b64encode(self._png).decode()
        picture = f'<img src="data:image/png;base64,{png}" width="720" alt="The tuner\'s charts">'
        html = f'<div class="{self.token}">{picture}<pre>{escape(self._text)}</pre></div>'
        return {"text/html": html, "image/png": png, "text/plain": self._text}
