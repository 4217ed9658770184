"""The view in a terminal, where text can only be added to."""

import sys

from ..chat import events
from ..display.bundles import status_bundle
from ..text.plain import visible


class TerminalView:
    def __init__(self, translating: bool) -> None:
        self._translating = translating
        """Nothing printed can be swapped, so the original streams and the translation follows it."""
        self._line_open = False
        self._start_reply()

    def _start_reply(self) -> None:
        self._thought = 0
        self._translation = ""
        self._answering = False

    def watch(self, event: events.Event) -> None:
        match event:
            case events.Retrying(notice):
                self._say(notice)
            case events.Thinking(new=new) if self._translating:
                self._think(new)
            case events.Thinking(settled, pending):
                # The last characters may yet be converted as part of a phrase.
                self._think((settled + pending[:-4])[self._thought :])
            case events.Thought(shown, original):
                self._think((original if self._translating else shown)[self._thought :])
                self._translation = shown if self._translating and shown != original else ""
            case events.Answering(text) if text:
                if not self._answering and self._thought:
                    self._say("")
                self._answering = True
                self._write(text)
            case events.Retracted():
                self._say("[that was reasoning]")
                self._start_reply()
            case events.Finished(reply):
                self._show_translation()
                self._say(status_bundle(reply)["text/plain"], dim=True)

    def _think(self, new: str) -> None:
        if new and not self._thought:
            self._say("[思考过程 Reasoning]", dim=True)
        self._thought += len(new)
        self._write(new, dim=True)

    def _show_translation(self) -> None:
        if self._translation:
            self._say(f"\n[思考过程的译文 Translated reasoning]\n{self._translation}", dim=True)
            self._translation = ""

    def _say(self, line: str, dim: bool = False) -> None:
        self._write(f"\n{line}\n" if self._line_open else f"{line}\n", dim)

    def _write(self, text: str, dim: bool = False) -> None:
        if text:
            shown = visible(text)
            print(f"\x1b[2m{shown}\x1b[0m" if dim and sys.stdout.isatty() else shown, end="", flush=True)
            self._line_open = not text.endswith("\n")
