import pytest

from dsh_notebook import DeepSeekError
from dsh_notebook.agent.loop import AgentRun
from dsh_notebook.agent.tools import Kernel
from dsh_notebook.chat.request import Question
from tests.support.server import KEY, new_run, stream

EASY, ROUTINE = "rename the column a to b", "write a function that parses the dates"


def plan(todo, **options):
    return stream(
        "", "想", calls=[("todo_write", {"todos": [{"content": todo, "status": "in_progress"}]})], **options
    )


def code(source, **options):
    return stream("", "想", calls=[("run_python", {"code": source})], **options)


def pretend(source, outcome):
    if source == "interrupt":
        outcome.output = "so far"
        raise KeyboardInterrupt
    outcome.output, outcome.traceback = ("", "Traceback: boom") if source == "fail" else (source, "")


def run(client, approve=lambda source: True, follow=False, **settings):
    question = Question("tidy the table", follow=follow)
    return AgentRun(client.session(settings), question).run(Kernel(approve, pretend), lambda event: None)


def levels(server):
    return [body.get("reasoning_effort") for body in server.bodies]


def test_each_step_gets_its_todos_level_and_errors_raise_it_until_code_succeeds(server, client):
    server.queue(
        plan(ROUTINE), plan(EASY), code("fail"), plan(EASY), code("fail"), code("good"), stream("done")
    )
    reply = run(client)
    assert levels(server)[:3] + levels(server)[5:] == ["max", "high", "low", "max", "low"]
    assert "low" not in levels(server)[3:5]
    assert [step.level for step in reply.steps] == levels(server)
    assert (reply.text, reply.status, reply.usage.prompt_tokens) == ("done", "complete", 700)
    assert [(call.todo, call.errors) for call in client.session().store.calls()][2:4] == [
        (EASY, 0),
        (EASY, 1),
    ]


def test_requests_differ_only_by_effort_and_new_messages(server, client):
    server.queue(plan(EASY), code("good"), stream("done"))
    run(client)
    first, _, last = server.bodies
    assert last["messages"][:2] == first["messages"] and last["tools"] == first["tools"]
    assert "简体中文" in first["messages"][1]["content"]
    assert last["messages"][2]["reasoning_content"] == "想"


@pytest.mark.parametrize(("prompt_tokens", "level"), [(11_000, "low"), (13_000, "max")])
def test_moving_down_is_skipped_when_it_would_turn_too_much_cold(server, client, prompt_tokens, level):
    server.queue(plan(EASY, prompt_tokens=prompt_tokens), stream("done"))
    decision = run(client).steps[1].reply.decision
    assert (decision.level, "cached tokens cold" in decision.note) == (level, level == "max")


def test_a_level_that_is_still_cached_is_returned_to(server, client):
    server.queue(
        plan(EASY), code("fail", prompt_tokens=50_000), code("good", prompt_tokens=50_500), stream("done")
    )
    assert run(client).steps[-1].level == "low"


def test_a_fixed_effort_holds_and_off_may_be_followed_by_thinking(server, client):
    server.queue(
        stream("", calls=[("run_python", {"code": "good"})]), stream("done"), code("good"), stream("more")
    )
    run(client, effort="off", max_steps=1)
    run(client, effort="low", follow=True)
    assert levels(server) == [None, "low"]


@pytest.mark.parametrize(
    "call",
    [
        ("run_python", '{"code": '),
        ("run_python", {"code": 3}),
        ("run_python", "[]"),
        ("shell", {}),
        ("todo_write", {"todos": [{"content": "", "status": "pending"}]}),
        ("todo_write", {"todos": [{"content": "a"}]}),
    ],
)
def test_a_broken_call_is_answered_and_its_neighbour_still_runs(server, client, call):
    server.queue(stream("", calls=[call, ("run_python", {"code": "good"})]), stream("done"))
    assert [action.state for action in run(client).steps[0].actions] == ["failed", "done"]
    assert server.said()[-2].startswith("Error")


def test_declining_tells_the_model_and_a_replayed_step_asks_again(server, client):
    server.queue(code("good"), stream("as you wish"))
    asked = []
    for _ in range(2):
        reply = run(new_run(), approve=lambda source: asked.append(source))
    assert (asked, reply.replayed, reply.steps[0].state) == (["good", "good"], True, "declined")
    assert "declined" in server.said()[-1]


def test_tool_output_is_bounded_and_blanked(server, client):
    server.queue(code("x"), stream("done"))

    def leak(source, outcome):
        outcome.output = KEY + "y" * 50_000

    AgentRun(client.session(), Question("go")).run(Kernel(lambda source: True, leak), lambda event: None)
    assert KEY not in server.said()[-1] and "characters cut" in server.said()[-1]
    assert len(server.said()[-1]) < 8200


def test_a_cut_inside_a_tool_call_runs_nothing_and_can_be_followed(server, client):
    server.queue(plan(EASY), code("good", finish="length"), stream("done"))
    reply = run(client)
    assert (reply.status, reply.steps[1].actions) == ("truncated", [])
    assert run(client, follow=True).text == "done"


@pytest.mark.parametrize(("limit", "steps"), [({"max_steps": 3}, 3), ({"max_cost": 0.11}, 2)])
def test_limits_bound_a_run_and_leave_the_conversation_usable(server, client, limit, steps):
    client.configure(prices={"deepseek-flash": {"USD": {"hit": 0, "miss": 1, "output": 0}}})
    server.default = code("good", prompt_tokens=50_000)
    reply = run(client, **limit)
    assert (reply.status, len(reply.steps)) == ("truncated", steps)
    assert next(iter(limit)) in reply.error
    server.queue(stream("plain"))
    assert client.ask("so?", follow=True).text == "plain"


@pytest.mark.parametrize(
    ("bad", "error"), [(code("interrupt"), KeyboardInterrupt), (code("x", finish=None), DeepSeekError)]
)
def test_a_broken_run_keeps_its_steps_and_stays_out_of_the_conversation(server, client, bad, error):
    server.queue(plan(EASY), bad)
    with pytest.raises(error) as caught:
        run(client, chat="c")
    assert len(caught.value.reply.steps) == 2
    client.ask("next", chat="c")
    assert server.said() == ["next"]


@pytest.mark.parametrize("sends_translation", [False, True])
def test_reasoning_goes_back_as_written_unless_told_otherwise(server, client, sends_translation):
    server.queue(stream("", "這個問題", calls=[("run_python", {"code": "good"})]), stream("done"))
    run(client, send_translation=sends_translation)
    assert server.bodies[1]["messages"][2]["reasoning_content"] == (
        "这个问题" if sends_translation else "這個問題"
    )
