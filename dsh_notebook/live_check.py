"""Check what we assume about an API against the real one: `python -m dsh_notebook.live_check`.

It makes about twenty short requests with your key, and stores nothing.
"""

import argparse
import sys
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from PIL import Image

from .agent.tools import TOOLS
from .api.providers import PROVIDERS, assistant_message
from .api.transport import get_json
from .api.usage import Usage, total_usage
from .chat import events, pipeline
from .chat.reply import Reply
from .chat.request import Question
from .chinese.detect import reasoning_action
from .client import DeepSeek
from .display.status import spending
from .effort.decision import LEVELS
from .errors import AccountError, DeepSeekError, Interrupted
from .text.language import current_language, speaking, tr

_CACHE_SECONDS = 8
# If the cut streams were billed whole, that would show in a balance kept to two places.
_CUT_STREAMS, _CUT_MAX_TOKENS, _BILLING_SECONDS = 4, 5000, 120
# Where a provider keeps a figure that falls with each charge, and how to read it.
_BALANCES: dict[str, tuple[str, Callable[[Any], float]]] = {
    "deepseek": (
        "/user/balance",
        lambda said: sum(float(each["total_balance"]) for each in said["balance_infos"]),
    ),
    "openrouter": ("/api/v1/key", lambda said: -float(said["data"]["usage"])),
    "siliconflow": ("/v1/user/info", lambda said: float(said["data"]["totalBalance"])),
}
Findings = Iterator[tuple[str, object]]


class LiveCheck:
    def __init__(self, **settings: Any) -> None:
        self._client = DeepSeek(store=False, max_tokens=2000, effort="low", **settings)
        self.replies: list[Reply] = []

    def _ask(self, prompt: str, **options: Any) -> Reply:
        self.replies.append(self._client.ask(prompt, **options))
        return self.replies[-1]

    def cut_streams(self) -> str:
        """What cut streams are billed. It comes first, so that no other request's charge is in the way."""
        if (before := self._balance()) is None:
            return tr("The balance cannot be read here, so what a cut stream is billed stays unknown.")

        def cut_at_first_token(event: events.Event) -> None:
            if isinstance(event, events.Answering) and not event.last:
                raise Interrupted

        session, cut = self._client.session({"effort": "off", "max_tokens": _CUT_MAX_TOKENS}), []
        question = Question("Count from 1 to 5000, one number on each line.")
        for _ in range(_CUT_STREAMS):
            request = pipeline.build_request(session, question, pipeline.route(session, question))
            reply, failure = pipeline.attempt(session, request, cut_at_first_token)
            if isinstance(failure, DeepSeekError):
                raise failure
            cut.append(reply.usage or reply.estimated_usage)
        print(tr("Waiting {seconds} s for the balance to settle.", seconds=_BILLING_SECONDS), flush=True)
        time.sleep(_BILLING_SECONDS)
        if (after := self._balance()) is None:
            return tr("The balance cannot be read here, so what a cut stream is billed stays unknown.")
        return tr(
            "{n} streams were cut after about {received:,} of {most:,} output tokens in all, "
            "and the balance fell by {fall:.4f}.",
            n=_CUT_STREAMS,
            received=(total_usage(cut) or Usage()).completion_tokens,
            most=_CUT_STREAMS * _CUT_MAX_TOKENS,
            fall=before - after,
        )

    def _balance(self) -> float | None:
        endpoint = self._client.session().endpoint_with_key()
        with suppress(LookupError, TypeError, ValueError):
            path, read = _BALANCES[endpoint.provider.name]
            return read(get_json(endpoint, path))
        return None

    def levels(self) -> Findings:
        for level in LEVELS:
            reply = self._ask("91 是质数吗？只回答是或否。", effort=level)
            if level == "off":
                yield tr("off is accepted and does not reason"), not reply.reasoning
            else:
                yield tr("{level} is accepted and reasons", level=level), reply.reasoning
        yield tr("usage counts reasoning tokens"), reply.usage and reply.usage.reasoning_tokens
        yield tr("a Chinese question gets Chinese reasoning"), _is_chinese(reply.reasoning)

    def steering(self) -> Findings:
        reply = self._ask("In one sentence, why is the sky blue?")
        yield tr("an English question gets Chinese reasoning"), _is_chinese(reply.reasoning)
        yield tr("an English question gets an English answer"), not _is_chinese(reply.text)

    def translation(self) -> Findings:
        reply = self._ask("Is 221 prime? Think in English.", steering="off", translate=True)
        yield tr("English reasoning is translated"), reply.translation and _is_chinese(reply.reasoning_zh)

    def formats(self) -> Findings:
        yield (
            tr("max_tokens counts reasoning"),
            self._ask("Is 221 prime?", max_tokens=5).status == "truncated",
        )
        yield (
            tr("JSON mode gives an object"),
            isinstance(self._ask("Give 2+2 as sum.", format="json").data, dict),
        )

    def images(self) -> Findings:
        red = Image.new("RGB", (64, 64), "red")
        yield (
            tr("an image is seen"),
            "red" in self._ask("Name this colour in English.", attach=red).text.lower(),
        )

    def cache(self) -> Findings:
        prompt = f"{uuid.uuid4()}\n{'This line only makes the prompt longer. ' * 150}\nSay OK."
        hits = []
        for level in ("low", "low", "high"):
            usage = self._ask(prompt, effort=level).usage
            hits.append(usage.cache_hit_tokens / usage.prompt_tokens if usage and usage.prompt_tokens else 0)
            time.sleep(_CACHE_SECONDS if len(hits) == 1 else 0)
        yield tr("the same level hits the prefix cache"), hits[1] > 0.5
        yield tr("another level misses the prefix cache"), hits[2] < 0.5

    def tool_loop(self) -> Findings:
        function = {"name": "run_python", "arguments": '{"code": "6*7"}'}
        messages = [
            assistant_message("", "", [{"id": "call_0", "type": "function", "function": function}]),
            {"role": "tool", "tool_call_id": "call_0", "content": "42"},
        ]
        session, question = (
            self._client.session(),
            Question("Work out 6*7 in Python.", later=messages, tools=TOOLS),
        )
        request = pipeline.build_request(session, question, pipeline.route(session, question))
        self.replies.append(pipeline.send(session, request, lambda event: None))
        yield tr("a tool loop may go from off to thinking"), self.replies[-1].status == "complete"


def _is_chinese(text: str) -> bool:
    return bool(text) and reasoning_action(text) != "translate"


def _findings(part: Callable[[], Findings]) -> Findings:
    try:
        yield from part()
    except DeepSeekError as error:
        if isinstance(error, AccountError) or error.kind in ("no-model", "no-connection"):
            raise
        yield f"{part.__name__}: {error}", False


def main(arguments: list[str] | None = None) -> int:
    """0 if everything held, 1 if something did not, and 2 if the check could not run."""
    about = tr("Check what dsh_notebook assumes about a server, in about twenty short requests.")
    parser = argparse.ArgumentParser(prog="python -m dsh_notebook.live_check", description=about)
    parser.add_argument("--provider", choices=list(PROVIDERS))
    for setting in ("--model", "--base-url", "--api-key-env"):
        parser.add_argument(setting)
    settings = {name: value for name, value in vars(parser.parse_args(arguments)).items() if value}
    with speaking(current_language()):  # Its own Chinese prompts are no sign that the user reads Chinese.
        return _report(settings)


def _report(settings: dict[str, Any]) -> int:
    failures = 0
    try:
        check = LiveCheck(**settings)
        print(check.cut_streams())
        parts = (
            check.levels,
            check.steering,
            check.translation,
            check.formats,
            check.images,
            check.cache,
            check.tool_loop,
        )
        for part in parts:
            for assumption, held in _findings(part):
                if not held:
                    failures += 1
                line = tr("held          {assumption}") if held else tr("DID NOT HOLD  {assumption}")
                print(line.format(assumption=assumption), flush=True)
    except DeepSeekError as error:
        print(error)
        return 2
    translations = [reply.translation for reply in check.replies if reply.translation]
    print(tr("Spent: {amount}", amount=" · ".join(spending([*check.replies, *translations])) or "–"))
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
