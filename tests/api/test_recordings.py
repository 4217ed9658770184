"""Real response bodies, through the real client, cut at awkward places."""

import json

import pytest

from dsh_notebook import DeepSeekError
from dsh_notebook.demo.wire import Response
from tests.support.data import DATA, needs_data
from tests.support.server import pieces

pytestmark = needs_data
FOLDER = DATA / "deepseek-recordings"


def names(pattern):
    return sorted(path.name for path in FOLDER.glob(pattern))


def recorded(name, field):
    text = (FOLDER / name).read_text("utf-8")
    if name.endswith(".json"):
        return json.loads(text)["choices"][0]["message"].get(field)
    events = [json.loads(line[6:]) for line in text.split("\n") if line.startswith("data: {")]
    return "".join(choice["delta"].get(field) or "" for event in events for choice in event["choices"])


def play(server, client, name, status=200):
    kind = "text/event-stream; charset=utf-8" if name.endswith(".sse") else "application/json"
    kind = "application/octet-stream" if status == 400 else kind
    server.queue(Response(pieces((FOLDER / name).read_bytes(), 61), status, kind))
    return client.ask("hello")


@pytest.mark.parametrize("name", names("*stream-*"))
def test_a_recording_gives_its_own_text_and_usage(server, client, name):
    reply = play(server, client, name)
    if "inline-think" in name:
        reasoning, answer = recorded(name, "content").removeprefix("<think>").split("</think>")
        assert (reply.reasoning, reply.text) == (reasoning, answer.lstrip("\n"))
    else:
        assert (reply.reasoning, reply.text) == (
            recorded(name, "reasoning_content"),
            recorded(name, "content"),
        )
    assert reply.status == ("truncated" if "length" in name else "complete")
    assert reply.usage.prompt_tokens > 0 and reply.usage.completion_tokens > 0


def test_parallel_tool_calls_are_put_together(server, client):
    calls = play(server, client, "stream-thinking-parallel-tools.sse").tool_calls
    assert len({call["id"] for call in calls}) == 2
    assert all(isinstance(json.loads(call["function"]["arguments"]), dict) for call in calls)


def test_cache_hits_are_read(server, client):
    usage = play(server, client, "nonstream-thinking-tool-cachehit.json").usage
    assert (usage.prompt_tokens, usage.cache_hit_tokens, usage.reasoning_tokens) == (563, 512, 60)


@pytest.mark.parametrize("name", names("error-*"))
def test_a_recorded_error_is_one_line_and_is_not_retried(server, client, name):
    status = int(name.split("-")[1])
    with pytest.raises(DeepSeekError, match=str(status)) as caught:
        play(server, client, name, status)
    said = json.loads((FOLDER / name).read_bytes())["error"]["message"].rstrip(".")
    assert (said in str(caught.value)) == (status != 401)
    assert len(server.requests) == 1
