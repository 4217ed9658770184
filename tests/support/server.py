"""A loopback server that records requests, checks them as DeepSeek would, and answers as it is told."""

import json
import time
from collections import deque
from contextlib import contextmanager

from dsh_notebook import DeepSeek
from dsh_notebook.chat import samples
from dsh_notebook.demo.wire import DONE, Response, chunk, refusal, serve, tool_call, usage
from tests.support.recipe import objection

KEY = "sk-0123456789abcdef0123456789abcdef"
KEEP_ALIVE = b": keep-alive\n\n"


def new_run():
    """What follows counts as running the script again, so it replays and draws no new samples."""
    samples.start_run()
    return DeepSeek()


def pieces(text, size=4):
    return [text[start : start + size] for start in range(0, len(text), size)]


def chunks(answer="ok", reasoning="", *, calls=(), finish="stop", size=4, prompt_tokens=100):
    """A reply's events. `calls` holds (tool, arguments) pairs; finish=None leaves it unended."""
    thought, said = pieces(reasoning, size), pieces(answer, size)
    events = [chunk({"content": None, "reasoning_content": piece}) for piece in thought]
    events += [chunk({"content": piece}) for piece in said]
    for index, (name, arguments) in enumerate(calls):
        text = arguments if isinstance(arguments, str) else json.dumps(arguments)
        events.append(chunk(tool_call(index, f"call_{index}", name, text)))
    if finish:
        ending = "tool_calls" if calls and finish == "stop" else finish
        events += [chunk({"content": ""}, ending, usage=usage(prompt_tokens, len(thought), len(said))), DONE]
    return events


def paced(events, per_second):
    start = time.monotonic()
    for number, event in enumerate(events):
        time.sleep(max(0, start + number / per_second - time.monotonic()))
        yield event


def stream(answer="ok", reasoning="", *, per_second=None, **options):
    events = chunks(answer, reasoning, **options)
    return Response(paced(events, per_second) if per_second else events)


def stalling(events, seconds=30, then=()):
    """Send `events`, then only keep-alives."""

    def play():
        yield from events
        yield from paced([KEEP_ALIVE] * int(seconds * 20), 20)
        yield from then

    return Response(play())


def held(events, release, then):
    """Send `events`, then keep-alives until the threading.Event `release` is set, and `then` the rest."""

    def play():
        yield from events
        while not release.wait(0.05):
            yield KEEP_ALIVE
        yield from then

    return Response(play())


def dropping(events):
    """Send `events`, then hang up."""

    def play():
        yield from events
        raise ConnectionResetError

    return Response(play())


class Server:
    """Plays what is queued, then `default`. Either is a Response, or a function from a request to one."""

    def __init__(self):
        self.url = ""
        self.requests = []
        self.default = stream("ok", "好的，我先想一想。")
        self.validates = True
        self._queue = deque()

    def queue(self, *responses):
        self._queue.extend(responses)

    @property
    def bodies(self):
        return [request.body for request in self.requests]

    def said(self, number=-1):
        """The text of a request's messages after the system prompt, without the steering reminder."""
        messages = [message for message in self.bodies[number]["messages"] if message["role"] != "system"]
        return [str(message["content"]).rsplit("\n\n（", 1)[0] for message in messages]

    def respond(self, request):
        self.requests.append(request)
        if self.validates and (reason := objection(json.dumps(request.body).encode())):
            return refusal(400, reason)
        response = self._queue.popleft() if self._queue else self.default
        return response(request) if callable(response) else response


@contextmanager
def loopback():
    server = Server()
    with serve(lambda request: server.respond(request), poll=0.01) as server.url:
        yield server
