"""The level follows the kind of work, whatever material, manners or system prompt come with it."""

import json

import pytest

import dsh_notebook as dsh
from dsh_notebook.batch.plan import Job
from dsh_notebook.display.status import decision_parts
from dsh_notebook.effort.messages import read_conversation
from tests.effort.examples import ESSAY, HIGH, LANGUAGE, LOW, MAX
from tests.effort.test_levels import each
from tests.support.data import DATA, needs_data

route = dsh.Router().route
RACY = "```python\ndef add():\n    global total\n    total += 1\n```"


@each(LANGUAGE)
def test_language_work_is_low_and_says_why(text):
    assert decision_parts(route(text)) == ["low", "looks like language work"]


@each(["Plan a 3-day trip to Kyoto", "帮我规划一个周末的杭州行程", f"Count the words in this:\n{ESSAY}"])
def test_everyday_plans_and_pastes_are_no_reason_for_max(text):
    assert route(text).level != "max"


def test_a_persona_and_requirements_leave_routine_work_at_high():
    assert route("Plot revenue by region and make it pretty").level == "high"
    persona = "You are a world-class engineer with twenty years of experience."
    needs = "\n- It must accept a path.\n- Use type hints.\n- Return a list.\n- Keep it readable."
    assert route(f"{persona} {HIGH[0]}.{needs}").level == "high"


@each(["Thanks so much!", "谢谢！", "Give the answer as JSON.", "请只给出最终答案。"])
def test_manners_change_no_level(text):
    prompts = LOW[:-2] + HIGH + MAX + LANGUAGE
    assert [route(f"{prompt}\n{text}").level for prompt in prompts] == [route(p).level for p in prompts]


@each(
    [
        "把变量 tmp 改名为 total, then debug the race condition in the scheduler.",
        "Debug the race condition in the scheduler, then rename tmp to total.",
        "Fix the typo in the title，然后证明这个算法一定会终止",
    ]
)
def test_the_hardest_part_decides(text):
    assert route(text).level == "max"


@pytest.mark.parametrize(
    "router", [dsh.Router(off_threshold=0.1), dsh.Router(off_threshold=0.1, base_score=0.1)]
)
def test_only_language_work_goes_off_under_any_weights(router):
    assert {router.route(text).level for text in LANGUAGE[:4]} == {"off"}
    others = [
        "What is 17*23?",
        "How many r are in strawberry?",
        "9.11 和 9.9 哪个大",
        "Translate to French: hello",
    ]
    assert "off" not in {router.route(text).level for text in others + HIGH + MAX}


@pytest.mark.parametrize(
    ("system", "text", "level"),
    [
        ("Classify the sentiment", "the app keeps crashing", "low"),
        ("Find every race condition and prove the fix", RACY, "max"),
        ("Translate into English", "Приложение всё время падает, и я не знаю почему", "low"),
        (
            "You label tickets. Give each one a category. " + "Billing is about money. " * 99,
            "it hangs",
            "low",
        ),
    ],
    ids=range(4),
)
def test_the_system_prompt_may_hold_the_task(system, text, level):
    messages = [{"role": "system", "content": system}, {"role": "user", "content": text}]
    client = dsh.DeepSeek(system=system)
    decisions = [
        dsh.route(text, system=system),
        dsh.route(messages),
        client.route(text),
        client.ask(text, dry_run=True).decision,
        dsh.ask_many([Job(text, system=system)], dry_run=True).requests[0].decision,
    ]
    assert [decision.level for decision in decisions] == [level] * 5
    assert route(text).level != level


@each(["Put it in Polish", "Summarise in five words", "You are a sentiment classifier.", "给下面的反馈分类"])
def test_under_a_chore_the_message_is_material(text):
    messages = ["the app keeps crashing", "登录后页面卡死，偶尔丢数据", "Find every race condition", RACY]
    assert [route(each, system=text).level for each in messages] == ["low"] * 4


@each(["Reply in Spanish.", "You are a wise old wizard.", "请用英文回答", "Keep answers under 100 words."])
def test_a_persona_or_a_rule_for_answers_is_no_chore(text):
    assert route("Debug the race condition in the scheduler", system=text).level == "max"


def test_a_hard_keyword_of_the_users_counts_under_a_chore():
    router = dsh.Router(keywords={"hard": ["CUDA"]})
    assert router.route("CUDA keeps crashing", system="Classify the sentiment").level == "max"


@needs_data
def test_a_long_general_system_prompt_pins_nothing():
    body = json.loads((DATA / "dsh-requests" / "0.1.5-chat-completions" / "03-step.json").read_bytes())
    system = read_conversation(body.get("body", body)["messages"]).system
    prompts = LOW + HIGH + MAX
    assert len(system) > 4000
    assert sum(route(text, system=system).level == route(text).level for text in prompts) > 0.9 * len(prompts)


def test_a_users_hard_word_counts_among_manners_and_in_the_middle():
    router = dsh.Router(keywords={"hard": ["CUDA"]})
    filler = "".join(f"Line {n} is short. " for n in range(20))
    assert router.route("Rename x to y. Thanks a lot, CUDA!").level == "max"
    assert router.route(f"Rename x to y. {filler}It runs on CUDA. {filler.upper()}x").level == "max"
