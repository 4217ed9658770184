import base64
import io

import pytest
from PIL import Image

from dsh_notebook import DeepSeekError
from dsh_notebook.agent.loop import AgentRun
from dsh_notebook.agent.stopped import CARRY_ON
from dsh_notebook.agent.tools import MOST_FIGURES_SENT, Kernel, Outcome
from dsh_notebook.chat.reply import Output
from dsh_notebook.chat.request import Question
from dsh_notebook.effort.messages import read_conversation
from tests.support.server import KEY, new_run, stream

EASY, ROUTINE = "rename the column a to b", "write a function that parses the dates"


def plan(todo, **options):
    return stream(
        "", "想", calls=[("todo_write", {"todos": [{"content": todo, "status": "in_progress"}]})], **options
    )


def code(source, **options):
    return stream("", "想", calls=[("run_python", {"code": source})], **options)


def pretend(source, report):
    """A kernel that prints its code."""
    if source == "fail":
        report(Outcome(traceback="Traceback: boom"))
    elif source == "draw":
        png = io.BytesIO()
        Image.new("RGB", (4, 4)).save(png, "png")
        report(Outcome([Output({"image/png": base64.b64encode(png.getvalue()).decode()}, {})]))
    else:
        report(Outcome([Output({"text/plain": source}, {})]))
    if source == "interrupt":
        raise KeyboardInterrupt


def run(client, approve=lambda source: True, prompt="tidy the table", follow=False, kernel=None, **settings):
    session, kernel = client.session(settings), kernel or Kernel(approve, pretend)
    if prompt == CARRY_ON:
        client.run = client.run.carried_on(session, Question(prompt), kernel, shows_all=False)
    else:
        client.run = AgentRun(session, Question(prompt), follow, kernel)
    return client.run.run(lambda event: None)


def carry_on(client, **options):
    return run(client, prompt=CARRY_ON, follow=True, **options)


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


def test_tool_output_is_bounded_and_has_no_secrets(server, client, monkeypatch):
    monkeypatch.setattr("__main__.password", "open sesame 1", raising=False)
    server.queue(code("x"), stream("done"))
    printed = f"{KEY}\nopen sesame 1\npostgres://ann:hunter2@db/x\n" + "y" * 50_000
    outcome = Outcome([Output({"text/plain": printed}, {})], "Traceback: DB_PASSWORD='tiger99'")
    reply = run(client, kernel=Kernel(bool, lambda source, report: report(outcome)))
    sent, kept = server.said()[-1], repr(reply.steps[0].actions)
    assert not [secret for secret in (KEY, "sesame", "hunter2", "tiger99") if secret in sent + kept]
    assert "characters cut" in sent and len(sent) < 8200
    assert "redacted" in [note.kind for note in reply.notes]


LEAK = 'Next.\n<｜DSML｜tool_calls>\n<｜DSML｜invoke name="run_python">'


def test_a_call_that_leaks_into_the_answer_is_a_tool_error_and_is_asked_for_again(server, client):
    server.queue(plan(EASY), stream(LEAK), code("good"), stream("Its tag is `<｜DSML｜tool_calls>`."))
    reply = run(client)
    assert [step.state for step in reply.steps] == ["done", "failed", "done", "done"]
    assert [step.level for step in reply.steps[1:3]] == ["low", "high"]
    assert server.said(2)[-2] == "Next." and server.said(2)[-1].startswith("Error")
    assert (reply.status, reply.text[:7]) == ("complete", "Its tag")


def test_the_agent_and_route_count_the_same_tool_errors(server, client):
    server.queue(plan(EASY), code("fail"), plan(EASY), stream(LEAK), code("no"), code("fail"), code("good"))
    run(client, approve=lambda source: source != "no")
    counted = [call.errors for call in client.session().store.calls()]
    assert counted[:5] == [0, 0, 1, 1, 2] and counted[-1] == 0
    assert counted == [read_conversation(body["messages"]).errors for body in server.bodies]


@pytest.mark.parametrize(
    ("settings", "sees"),
    [
        ({}, True),
        ({"model": "deepseek-v4-pro"}, False),
        ({"provider": "vllm", "model": "deepseek-flash"}, False),
    ],
)
def test_figures_go_only_to_a_model_that_is_known_to_see_them(server, client, settings, sees):
    server.queue(code("draw"), stream("done"))
    server.validates = "provider" not in settings
    assert run(client, base_url=server.url, **settings).steps[0].actions[0].figures
    assert ("data:image/png" in server.said()[-1]) == sees


def test_figures_are_bounded_and_do_not_keep_another_model_from_following(server, client):
    server.queue(
        stream("", calls=[("run_python", {"code": "draw"})] * (MOST_FIGURES_SENT + 2)), stream("done")
    )
    run(client)
    assert str(server.bodies[-1]).count("data:image/png") == MOST_FIGURES_SENT
    assert client.ask("so?", follow=True, model="deepseek-v4-pro").text == "ok"


def test_an_item_is_skipped_until_other_code_for_it_is_approved(server, client):
    server.queue(plan(EASY), code("no"), code("good"), code("no"), plan(ROUTINE), stream("done"))
    reply = run(client, approve=lambda source: source != "no")
    assert [step.skipped for step in reply.steps] == [set(), {EASY}, set(), {EASY}, {EASY}, {EASY}]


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
def test_a_broken_run_says_how_it_is_carried_on_and_repeats_no_code(server, client, bad, error):
    client.ask("an older question")
    server.queue(plan(EASY), code("first"), bad, code("last"), stream("done"))
    asked = []
    with pytest.raises(error, match="--agent -c") as caught:
        run(client, approve=lambda source: not asked.append(source), retries=0)
    assert len(caught.value.reply.steps) == 3 and "--agent -c" in caught.value.reply.error.next_step
    reply = carry_on(client, approve=lambda source: not asked.append(source))
    assert [source for source in asked if source != "interrupt"] == ["first", "last"]
    first = 4 if error is KeyboardInterrupt else 3  # A request that failed is the same step again.
    assert [step.number for step in reply.steps] == [first, first + 1]
    assert {(step.todo, step.level) for step in reply.steps} == {(EASY, "low")}
    broken, resumed = server.bodies[3]["messages"], server.bodies[4]["messages"]
    assert resumed[: len(broken)] == broken and "older" not in str(resumed)
    client.ask("and then?", follow=True)
    assert [server.said().count(text) for text in ("tidy the table", "Output:\nfirst", "done")] == [1, 1, 1]


def test_a_run_that_changed_folder_is_carried_on_with_its_key_and_store(
    server, client, monkeypatch, tmp_path
):
    monkeypatch.delenv("DEEPSEEK_API_KEY")
    (tmp_path / ".env").write_text(f"DEEPSEEK_API_KEY={KEY}", encoding="utf-8")
    elsewhere = Kernel(bool, lambda source, report: monkeypatch.chdir(tmp_path.parent))
    server.queue(code("move"), stream("done"))
    client.configure(store="carried.sqlite")
    run(client, kernel=elsewhere, max_steps=1)
    assert carry_on(client).text == "done"
    assert server.requests[-1].headers["Authorization"] == f"Bearer {KEY}"
    assert not (tmp_path.parent / "carried.sqlite").exists()


def test_the_model_is_told_which_calls_ran_before_stop(server, client):
    server.queue(
        stream("", calls=[("run_python", {"code": each}) for each in ("good", "interrupt", "never")])
    )
    with pytest.raises(KeyboardInterrupt):
        run(client, chat="c")
    run(client, prompt="use seaborn", chat="c")
    finished, stopped, unreached, prompt = server.said()[2:]
    assert (finished, prompt) == ("Output:\ngood", "use seaborn")
    assert "stopped this code" in stopped and stopped.endswith("interrupt") and "not run" in unreached


def test_a_run_that_was_cut_at_max_tokens_is_not_sent_the_same_request_again(server, client):
    server.queue(stream("half", finish="length"), stream("done"))
    run(client)
    assert carry_on(client).text == "done" and server.said()[1:] == ["half", CARRY_ON]


@pytest.mark.parametrize("sends_translation", [False, True])
def test_reasoning_goes_back_as_written_unless_told_otherwise(server, client, sends_translation):
    server.queue(stream("", "這個問題", calls=[("run_python", {"code": "good"})]), stream("done"))
    run(client, send_translation=sends_translation)
    assert server.bodies[1]["messages"][2]["reasoning_content"] == (
        "这个问题" if sends_translation else "這個問題"
    )
