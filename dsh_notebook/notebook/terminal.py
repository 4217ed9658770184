"""The view in a terminal, where text can only be added to."""

import sys

from ..chat import events
from ..display.bundles import status_bundle
from ..display.status import stall
from ..text.language import tr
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
        self._answering = self._stalled = self._translation_is_late = False

    def watch(self, event: events.Event) -> None:
        match event:
            case events.Started():
                self._start_reply()
            case events.Waiting(seconds) if stall(seconds) and not self._stalled:
                self._say(f"[{stall(seconds)}]", dim=True)
                self._stalled = True
            case events.Retrying(notice):
                self._say(notice)
            case events.Answering(last=True) if self._translation_is_late:
                self._answer(event.text)
                self._say(f"[{tr('Translating the reasoning…')}]", dim=True)
            case events.Thinking(new=new) if self._translating:
                self._translation_is_late = True
                self._think(new)
            case events.Thinking(settled, pending):
                # The last characters may yet be converted as part of a phrase.
                self._think((settled + pending[:-4])[self._thought :])
            case events.Thought(shown, original):
                self._translation_is_late = False
                self._think((original if self._translating else shown)[self._thought :])
                self._translation = shown if self._translating and shown != original else ""
            case events.Answering(text):
                self._answer(text)
            case events.Retracted():
                self._say(f"[{tr('that was reasoning')}]")
                self._start_reply()
            case events.Finished(reply):
                self._show_translation()
                self._say(status_bundle(reply)["text/plain"], dim=True)

    def _think(self, new: str) -> None:
        if new and not self._thought:
            self._say(f"[{tr('Reasoning')}]", dim=True)
        self._thought += len(new)
        self._stalled = self._stalled and not new
        self._write(new, dim=True)

    def _answer(self, text: str) -> None:
        if text:
            if not self._answering and self._thought:
                self._say("")
            self._answering, self._stalled = True, False
            self._write(text)

    def _show_translation(self) -> None:
        if self._translation:
            self._say(f"\n[{tr('Translated reasoning')}]\n{self._translation}", dim=True)
            self._translation = ""

    def _say(self, line: str, dim: bool = False) -> None:
        self._write(f"\n{line}\n" if self._line_open else f"{line}\n", dim)

    def _write(self, text: str, dim: bool = False) -> None:
        if text:
            shown = visible(text)
            print(f"\x1b[2m{shown}\x1b[0m" if dim and sys.stdout.isatty() else shown, end="", flush=True)
            self._line_open = not text.endswith("\n")
