"""Check what we assume about an API against the real one: `python -m dsh_notebook.live_check`.

It makes about twenty short requests with your key, and stores nothing.
"""

import argparse
import sys
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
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
from .text.language import current_language, tr

_CACHE_SECONDS = 8
# If the cut streams were billed whole, that would show in a balance kept to two places.
_CUT_STREAMS, _CUT_MAX_TOKENS, _BILLING_SECONDS = 4, 5000, 120
# Where a provider keeps a figure that falls with each charge, and how to read it.
_BALANCES: dict[str, tuple[str, Callable[[Any], float]]] = {
    "deepseek": ("/user/balance", lambda said: sum(float(n["total_balance"]) for n in said["balance_infos"])),
    "openrouter": ("/api/v1/key", lambda said: -float(said["data"]["usage"])),
    "siliconflow": ("/v1/user/info", lambda said: float(said["data"]["totalBalance"])),
}


class LiveCheck:
    def __init__(self, **settings: Any) -> None:
        # The language is fixed, since its own Chinese prompts are no sign that the user reads Chinese.
        language = current_language()
        self._client = DeepSeek(store=False, max_tokens=2000, effort="low", language=language, **settings)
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
            request = pipeline.build_request(session, question)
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

    def assumptions(self) -> dict[str, Callable[[], object]]:
        """What we assume, and for each a test of it. Tests share the replies that they have in common."""
        ask, red, prime = self._ask, Image.new("RGB", (64, 64), "red"), "Is 221 prime?"
        chinese = cache(lambda level: ask("91 是质数吗？只回答是或否。", effort=level))
        english, hits = cache(lambda: ask("In one sentence, why is the sky blue?")), cache(self._cache_hits)
        return {
            tr("off is accepted and does not reason"): lambda: not chinese("off").reasoning,
            **{
                tr("{level} is accepted and reasons", level=level): partial(
                    lambda at: chinese(at).reasoning, level
                )
                for level in LEVELS[1:]
            },
            tr("usage counts reasoning tokens"): lambda: (chinese("max").usage or Usage()).reasoning_tokens,
            tr("a Chinese question gets Chinese reasoning"): lambda: _is_chinese(chinese("max").reasoning),
            tr("an English question gets Chinese reasoning"): lambda: _is_chinese(english().reasoning),
            tr("an English question gets an English answer"): lambda: not _is_chinese(english().text),
            tr("English reasoning is translated"): self._translates,
            tr("max_tokens counts reasoning"): lambda: ask(prime, max_tokens=5).status == "truncated",
            tr("JSON mode gives an object"): lambda: isinstance(ask("Give 2+2.", format="json").data, dict),
            tr("an image is seen"): lambda: "red" in ask("Name this colour.", attach=red).text.lower(),
            tr("the same level hits the prefix cache"): lambda: hits()[1] > 0.5,
            tr("another level misses the prefix cache"): lambda: hits()[2] < 0.5,
            tr("a tool loop may go from off to thinking"): self._thinks_after_a_tool,
        }

    def _translates(self) -> bool:
        reply = self._ask("Is 221 prime? Think in English.", steering="off", translate=True)
        return bool(reply.translation) and _is_chinese(reply.reasoning_zh)

    def _cache_hits(self) -> list[float]:
        prompt = f"{uuid.uuid4()}\n{'This line only makes the prompt longer. ' * 150}\nSay OK."
        hits = []
        for level in ("low", "low", "high"):
            usage = self._ask(prompt, effort=level).usage or Usage()
            hits.append(usage.cache_hit_tokens / (usage.prompt_tokens or 1))
            time.sleep(_CACHE_SECONDS if len(hits) == 1 else 0)
        return hits

    def _thinks_after_a_tool(self) -> bool:
        function = {"name": "run_python", "arguments": '{"code": "6*7"}'}
        messages = [
            assistant_message("", "", [{"id": "call_0", "type": "function", "function": function}]),
            {"role": "tool", "tool_call_id": "call_0", "content": "42"},
        ]
        question = Question("Work out 6*7 in Python.", later=messages, tools=TOOLS)
        self.replies.append(pipeline.ask(self._client.session(), question, lambda event: None))
        return self.replies[-1].status == "complete"


def _is_chinese(text: str) -> bool:
    return bool(text) and reasoning_action(text) != "translate"


def _holds(assumption: str, test: Callable[[], object]) -> bool:
    try:
        held = bool(test())
    except DeepSeekError as error:
        if isinstance(error, AccountError) or error.kind in ("no-model", "no-connection"):
            raise
        assumption, held = f"{assumption}: {error}", False
    line = tr("held          {assumption}") if held else tr("DID NOT HOLD  {assumption}")
    print(line.format(assumption=assumption), flush=True)
    return held


def main(arguments: list[str] | None = None) -> int:
    """0 if everything held, 1 if something did not, and 2 if the check could not run."""
    about = tr("Check what dsh_notebook assumes about a server, in about twenty short requests.")
    parser = argparse.ArgumentParser(prog="python -m dsh_notebook.live_check", description=about)
    parser.add_argument("--provider", choices=list(PROVIDERS))
    for setting in ("--model", "--base-url", "--api-key-env"):
        parser.add_argument(setting)
    settings = {name: value for name, value in vars(parser.parse_args(arguments)).items() if value}
    try:
        check = LiveCheck(**settings)
        print(check.cut_streams())
        held = [_holds(*each) for each in check.assumptions().items()]
    except DeepSeekError as error:
        print(error)
        return 2
    translations = [reply.translation for reply in check.replies if reply.translation]
    print(tr("Spent: {amount}", amount=" · ".join(spending([*check.replies, *translations])) or "–"))
    return 0 if all(held) else 1


if __name__ == "__main__":
    sys.exit(main())
