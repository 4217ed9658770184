"""Check what we assume about the API against the real one: `python -m dsh_notebook.live_check`.

It makes about fifteen short requests with your key, and stores nothing.
"""

import sys
import time
import uuid
from collections.abc import Iterator
from typing import Any

from PIL import Image

from .agent.tools import TOOLS
from .api.providers import assistant_message
from .chat.pipeline import build_request, route, send
from .chat.reply import Reply
from .chat.request import Question
from .chinese.detect import reasoning_action
from .client import DeepSeek
from .display.status import spending
from .errors import AccountError, DeepSeekError

_CACHE_SECONDS = 8
Findings = Iterator[tuple[str, object]]


class LiveCheck:
    def __init__(self) -> None:
        self._client = DeepSeek(store=False, max_tokens=2000, effort="low")
        self.replies: list[Reply] = []

    def _ask(self, prompt: str, **options: Any) -> Reply:
        self.replies.append(self._client.ask(prompt, **options))
        return self.replies[-1]

    def levels(self) -> Findings:
        for level in ("off", "low", "high", "max"):
            reply = self._ask("91 是质数吗？只回答是或否。", effort=level)
            thinks = level != "off"
            yield (
                f"{level} is accepted and {'reasons' if thinks else 'does not reason'}",
                bool(reply.reasoning) == thinks,
            )
        yield "usage counts reasoning tokens", reply.usage and reply.usage.reasoning_tokens
        yield "a Chinese question gets Chinese reasoning", _is_chinese(reply.reasoning)

    def steering(self) -> Findings:
        reply = self._ask("In one sentence, why is the sky blue?")
        yield "an English question gets Chinese reasoning", _is_chinese(reply.reasoning)
        yield "an English question gets an English answer", not _is_chinese(reply.text)
        reply = self._ask("In one sentence, why is the sea salty?", effort="off")
        yield "with thinking off, steering stays out of the answer", "好的" not in reply.text

    def translation(self) -> Findings:
        reply = self._ask("Is 221 prime? Think in English.", steering="off", translate=True)
        yield "English reasoning is translated", reply.translation and _is_chinese(reply.reasoning_zh)

    def formats(self) -> Findings:
        yield "max_tokens counts reasoning", self._ask("Is 221 prime?", max_tokens=5).status == "truncated"
        yield "JSON mode gives an object", isinstance(self._ask("Give 2+2 as sum.", format="json").data, dict)
        red = Image.new("RGB", (64, 64), "red")
        yield "an image is seen", "red" in self._ask("Name this colour in English.", attach=red).text.lower()

    def cache(self) -> Findings:
        prompt = f"{uuid.uuid4()}\n{'This line only makes the prompt longer. ' * 150}\nSay OK."
        hits = []
        for level in ("low", "low", "high"):
            usage = self._ask(prompt, effort=level).usage
            hits.append(usage.cache_hit_tokens / usage.prompt_tokens if usage else 0)
            time.sleep(_CACHE_SECONDS if len(hits) == 1 else 0)
        yield "the same level hits the prefix cache", hits[1] > 0.5
        yield "another level misses it", hits[2] < 0.5

    def tool_loop(self) -> Findings:
        call = {
            "id": "call_0",
            "type": "function",
            "function": {"name": "run_python", "arguments": '{"code": "6*7"}'},
        }
        messages = [
            assistant_message("", "", [call]),
            {"role": "tool", "tool_call_id": "call_0", "content": "42"},
        ]
        session, question = (
            self._client.session(),
            Question("Work out 6*7 in Python.", later=messages, tools=TOOLS),
        )
        request = build_request(session, question, route(session, question))
        self.replies.append(send(session, request, lambda event: None))
        yield "a tool loop may go from off to thinking", self.replies[-1].status == "complete"


def _is_chinese(text: str) -> bool:
    return bool(text) and reasoning_action(text) != "translate"


def main() -> int:
    check, failures = LiveCheck(), 0
    for part in (
        check.levels,
        check.steering,
        check.translation,
        check.formats,
        check.cache,
        check.tool_loop,
    ):
        try:
            for assumption, held in part():
                failures += not held
                print("held        " if held else "DID NOT HOLD", assumption)
        except AccountError as error:
            print(error)
            return 2
        except DeepSeekError as error:
            failures += 1
            print("DID NOT HOLD", f"{part.__name__}: {error}")
    translations = [reply.translation for reply in check.replies if reply.translation]
    print("Spent:", " · ".join(spending([*check.replies, *translations])) or "not reported")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
