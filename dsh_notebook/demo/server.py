"""Playing the scripts. Every chunk is marked as scripted, and any other prompt is declined."""

import json
import re
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager
from typing import Any

from .catalogue import Script, find_script, translation_of, verdict_on
from .wire import DONE, Incoming, Response, chunk, refusal, serve, tool_call, usage

_TOKENS_A_SECOND = 120
_TOKEN = re.compile(r"[\x00-\x7f]{1,4}|[^\x00-\x7f]{1,2}")
_DECLINED = {
    "en": "The code did not run, so the script ends here.",
    "zh": "代码没有运行，所以这段演示到此为止。",
}


def serve_scripts() -> AbstractContextManager[str]:
    return serve(_respond)


def _respond(request: Incoming) -> Response:
    messages = request.body["messages"]
    asked_at = max(position for position, message in enumerate(messages) if message["role"] == "user")
    content = messages[asked_at]["content"]
    text = content if isinstance(content, str) else content[-1]["text"]
    if verdict := verdict_on(text):
        return Response(_play({"answer": json.dumps({"label": verdict}), "instant": True}, request.body))
    if chinese := translation_of(text):
        return Response(_play({"answer": chinese}, request.body))
    script = find_script(text)
    if not script or ("steps" in script and "tools" not in request.body):
        return refusal(400, "The demo has no script for this prompt.", code="no_script")
    if "steps" in script:
        return Response(_play(_step(script, messages[asked_at:]), request.body))
    return Response(_play(script | script.get(request.body.get("reasoning_effort", "off"), {}), request.body))


def _step(script: Script, turn: list[dict[str, Any]]) -> Script:
    results = [message["content"] for message in turn if message["role"] == "tool"]
    if any(str(result).endswith("[status: declined]") for result in results):
        return {"answer": _DECLINED[script["language"]]}
    taken = sum(message["role"] == "assistant" for message in turn)
    step: Script = script["steps"][min(taken, len(script["steps"]) - 1)]
    calls: list[tuple[str, dict[str, Any]]] = []
    if "code" in step:
        calls.append(("run_python", {"code": step["code"]}))
    if "todo" in step:
        statuses = ["completed"] * step["todo"] + ["in_progress"] + ["pending"] * len(script["todos"])
        todos = [{"content": c, "status": s} for c, s in zip(script["todos"], statuses, strict=False)]
        calls.append(("todo_write", {"todos": todos}))
    deltas = [
        tool_call(index, f"call_{taken}_{index}", name, json.dumps(arguments, ensure_ascii=False))
        for index, (name, arguments) in enumerate(calls)
    ]
    return step | {"calls": deltas}


def _play(script: Script, body: dict[str, Any]) -> Iterator[bytes]:
    thinking = body.get("thinking") != {"type": "disabled"}
    reasoning = _TOKEN.findall(script.get("reasoning", "").strip()) if thinking else []
    deltas: list[dict[str, Any]] = [{"content": None, "reasoning_content": token} for token in reasoning]
    deltas += [{"content": token} for token in _TOKEN.findall(script.get("answer", "").strip())]
    deltas += script.get("calls", [])
    sent = deltas[: body.get("max_tokens")]
    mark = {"model": body["model"], "system_fingerprint": "scripted"}
    for delta in sent:
        yield chunk(delta, **mark)
        time.sleep(0 if script.get("instant") else 1 / _TOKENS_A_SECOND)
    prompt = len(_TOKEN.findall(json.dumps(body["messages"], ensure_ascii=False)))
    thought = min(len(reasoning), len(sent))
    ending = "length" if len(sent) < len(deltas) else "tool_calls" if script.get("calls") else "stop"
    yield chunk({"content": ""}, ending, usage=usage(prompt, thought, len(sent) - thought), **mark)
    yield DONE
