import re
from functools import partial

import numpy as np
import pytest
from matplotlib.figure import Figure

import dsh_notebook as dsh
from benchmarks import audit as benchmark
from dsh_notebook.chat.store import Call
from dsh_notebook.demo.wire import refusal
from dsh_notebook.effort.decision import LEVELS
from dsh_notebook.errors import InputError
from dsh_notebook.lab.sweeps import Run, Sweep
from tests.support.data import needs_data
from tests.support.judged import scoring_server, shown_to_judge
from tests.support.kernel import started_kernel
from tests.support.server import KEY

KINDS = [
    "Polish the wording of greeting {}",
    "润色第 {} 句话",
    "Reword <b>slogan</b> {}",
    "Compute the sum of {} primes",
]
PROMPTS = [kind.format(number) for number in range(15) for kind in KINDS]


def outcome(prompt, level):
    rank = LEVELS.index(level)
    return int("Compute" not in prompt or rank >= 2), 100 * (rank + 1)


def judged_sweep(preferred, size=120, cost=(1, 2, 4, 8)):
    """`preferred(text, rank)` is what the judge gives a level's answer, in both orders."""
    texts = [KINDS[number % len(KINDS)].format(number) for number in range(size)]
    runs = []
    for task, text in enumerate(texts):
        for rank, level in enumerate(LEVELS):
            verdicts = () if level == "high" else (preferred(text, rank),) * 2
            answer = {
                "text": f"<i>So</i> **{rank}**",
                "reasoning": f"想了{rank}步",
                "seconds": 2.0 * rank + 1,
            }
            runs.append(Run(task, level, (*verdicts, 0.5)[0], cost[rank], verdicts=verdicts, **answer))
    settings = {"repeats": 1, "model": "m", "unit": "USD", "scripted": False, "judge": "j"}
    return Sweep(map(dsh.Task, texts), runs, levels=LEVELS, **settings)


def sums_need_high(text, rank):
    return 0.0 if "Compute" in text and rank < 2 else 0.5


@pytest.fixture
def audit(server, client):
    server.default = scoring_server(outcome)
    return partial(dsh.audit, client=client, progress=False)


def test_one_call_ends_in_a_verdict_that_can_be_applied(audit, server, client, capsys):
    result = audit(PROMPTS)
    assert "The judge adds up to 360 requests" in capsys.readouterr().out
    assert len(server.requests) == 600
    assert result.verdict.kind == "router" and "On your 60 prompts, this router would cost" in result.verdict
    assert "You would wait" in result.verdict and "audit.apply()" in result.verdict
    result.apply()
    assert "router now picks the effort" in capsys.readouterr().out
    assert [client.route(kind.format(99)).level for kind in KINDS] == ["off", "off", "off", "high"]
    assert audit(PROMPTS).router == result.router and len(server.requests) == 600


def test_the_verdicts_figures_are_those_of_its_frame_and_its_plot():
    result = dsh.audit(judged_sweep(sums_need_high))
    fitted = result.to_frame().loc["fitted"]
    assert (fitted.saved_vs_high, fitted.waiting_saved_vs_high) == pytest.approx((0.5625, 0.6), abs=0.06)
    assert f"cost {fitted.saved_vs_high:.0%} less than always high" in result.verdict
    assert f"wait {fitted.waiting_saved_vs_high:.0%} less" in result.verdict
    assert fitted.accuracy_ci_low < fitted.accuracy and fitted.fitted_on == 0
    assert result.plot(Figure().subplots()).get_ylabel() == "preferred to high"


@pytest.mark.parametrize(
    ("results", "kind", "level"),
    [
        (judged_sweep(lambda text, rank: 0.5), "fixed", "off"),
        (judged_sweep(lambda text, rank: 0.5 * (rank > 0)), "fixed", "low"),
        (judged_sweep(lambda text, rank: 0.5 * (rank > 1)), "loses", "high"),
        (judged_sweep(lambda text, rank: 0.5, cost=(4, 4, 4, 4)), "no-better", "high"),
        (judged_sweep(lambda text, rank: 0.5, size=12), "too-few", "high"),
        (judged_sweep(lambda text, rank: 0.5, size=1), "too-few", "high"),
        (
            judged_sweep(lambda text, rank: float((int(re.sub(r"\D", "", text)) // 4 + rank) % 2), size=32),
            "too-few",
            "high",
        ),
    ],
)
def test_where_no_router_earns_its_place_a_fixed_level_is_recommended(results, kind, level, client):
    result = dsh.audit(results, client=client)
    assert (result.verdict.kind, result.router.levels) == (kind, (level,))
    assert ("audit.apply()" if level == "off" else f'DeepSeek.effort = "{level}"') in result.verdict
    result.apply()
    assert client.ask("Prove that it cannot deadlock", dry_run=True).decision.level == level


def test_prompts_with_all_but_equal_scores_do_not_block_the_saving():
    texts = [
        f"{verb}：{number}" for number in range(30) for verb in ("润色", "改写", "精简", "Compute the sum of")
    ]
    results = judged_sweep(sums_need_high)
    settings = {"repeats": 1, "model": "m", "unit": "USD", "scripted": False, "judge": "j"}
    router = dsh.fit(Sweep(map(dsh.Task, texts), results.runs, levels=LEVELS, **settings), quiet=True)
    assert [router.route(text).level for text in texts].count("off") >= 80


def test_better_answers_at_max_are_mentioned():
    assert "at max were better" in repr(dsh.audit(judged_sweep(lambda text, rank: rank / 3)))
    assert "at max were better" not in repr(dsh.audit(judged_sweep(sums_need_high)))


def test_with_no_level_below_high_it_keeps_high(audit):
    assert audit(PROMPTS, levels=("high", "max")).verdict.kind == "no-better"


def test_an_answer_key_can_stand_in_for_the_judge(audit, server):
    result = audit(PROMPTS, grade=lambda reply, answer: "Scores 1" in reply, levels=("off", "high"))
    assert result.verdict.kind == "router" and "right about as often" in result.verdict
    assert len(server.requests) == 120
    assert "No pair" in result.review().prompt.value


def test_the_verdict_is_in_the_language_of_its_call():
    assert "这个路由器" in repr(dsh.audit(judged_sweep(sums_need_high), language="zh"))
    assert "this router" in repr(dsh.audit(judged_sweep(sums_need_high)))


def test_from_the_log_it_takes_first_questions_and_counts_the_rest(audit, server, client, capsys):
    first = client.ask("an old question")
    client.ask("mine", system="Be brief.")
    client.ask("and then?", follow=first)
    client.ask("about this", attach=[1, 2])
    client.ask_many(["row 1", "row 2"], progress=False)
    store, logged = client.session().store, partial(Call, 0, "m", "low")
    for call in (
        logged(prompt="by proxy", origin="proxy"),
        logged(prompt="by proxy", origin="proxy"),
        logged(prompt="with tools", origin="proxy", tools=True),
        logged(prompt="private", origin="cell", server="a local one"),
        logged(prompt="from version 2"),
    ):
        store.record(call, {})
    result = audit(size=2)
    assert list(result.sweep) == [dsh.Task("mine", "low", system="Be brief."), dsh.Task("by proxy", "low")]
    printed = capsys.readouterr().out
    for count in (
        "2 from batches",
        "1 following",
        "1 with attachments",
        "1 with tools",
        "1 sent to",
        "1 logged by",
    ):
        assert count in printed
    assert len(audit().sweep) == 3  # Its own requests did not join them.
    assert not {"row 1", *map(str, filter(shown_to_judge, server.requests))} & {
        t.text for t in dsh.load_tasks("log")
    }
    assert len(dsh.load_tasks("log")) == 8


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"prompts": PROMPTS, "size": 0},
        {"prompts": PROMPTS, "max_loss": 3},
        {"prompts": PROMPTS, "levels": ["off", "low"]},
        {"prompts": PROMPTS, "grade": lambda reply: True},
        {"prompts": PROMPTS, "grade": ["auto"]},
    ],
)
def test_an_empty_log_or_a_bad_option_sends_nothing(audit, server, options):
    with pytest.raises(InputError):
        audit(**options)
    assert not server.requests


def test_refused_neighbours_stop_nothing_and_a_copy_counts_once(audit, server):
    respond, risk = scoring_server(outcome), refusal(400, "Content Exists Risk")
    server.default = lambda request: risk if "Banned" in str(request.body) else respond(request)
    result = audit([*(f"Banned {n}" for n in range(10)), *PROMPTS[:32] * 2], levels=("off", "high"))
    assert result.sweep.unfinished == 10 and "On your 32 prompts" in result.verdict


def test_a_sweep_is_sampled_but_not_judged_again():
    results = judged_sweep(sums_need_high, size=8)
    assert len(dsh.audit(results, size=5).sweep) == 5
    with pytest.raises(InputError, match="has its verdicts"):
        dsh.audit(results, criteria="Short is better")


def shown(ballot):
    """The prompt, and each side's title, answer and reasoning."""
    sides = (side.children for side in ballot.sides)
    answers = (f"{a.value}{b.outputs[0]['data']['text/markdown']}{c.value}" for a, b, c in sides)
    return [ballot.prompt.value, *answers]


def vote_for(ballot, wanted):
    """Press the button of the side whose answer holds this text."""
    _, a, b = shown(ballot)
    ballot.buttons[1 if wanted in a else 0 if wanted in b else 0.5].click()


def test_a_vote_is_blind_and_then_shows_the_reasoning():
    ballot = dsh.audit(judged_sweep(sums_need_high, size=4)).review()
    for _ in range(12):
        assert not any(word in "".join(shown(ballot)) for word in ("想了", "high", "<i>", "<b>slogan"))
        vote_for(ballot, "<strong>2")
        assert "想了2步" in "".join(shown(ballot)) and "You: high" in ballot.prompt.value
        ballot.buttons[None].click()
    assert "No pair is left" in ballot.prompt.value and "agreed with you on 2 of 12" in ballot.record.value


def test_votes_change_the_verdict_and_outlast_a_save_and_a_new_run(audit):
    run = partial(audit, [prompt for prompt in PROMPTS if "Compute" not in prompt], levels=("off", "high"))
    result = run()
    assert result.verdict.kind == "fixed"
    ballot = result.review()
    for _ in range(30):
        vote_for(ballot, "in 300 tokens")
        ballot.buttons[None].click()
    result.sweep.save("audit.json")
    for each in (result, audit("audit.json"), run()):
        assert each.verdict.kind == "loses" and each.sweep.to_frame().voted.sum() == 30
        assert [task.label for task in each.sweep].count("high") == 30
        assert "agreed with you on 0 of 30" in repr(each)
    assert "Pairs left: 15" in run().review().record.value


def test_prompts_from_one_template_that_all_tie_get_a_verdict(audit, server):
    server.default = scoring_server(lambda prompt, level: (1, 100 * (LEVELS.index(level) + 1)))
    result = audit([f"很慢，把这句话改得礼貌些：第{number}份" for number in range(40)])
    assert (result.verdict.kind, result.router.levels) == ("fixed", ("off",))


def test_the_sweep_opens_in_the_tuner():
    tuner = dsh.tune(judged_sweep(sums_need_high))
    tuner.fit()
    assert "preferred to high" in tuner.tiles.value and "saved vs always high" in tuner.tiles.value
    assert tuner.evaluation.tradeoff.saving > 0.5 and tuner.evaluation.tradeoff.router.accuracy > 0.48
    tuner.close()


def test_the_magic_audits_the_log_and_resumes_after_stop(server):
    server.default = scoring_server(outcome)
    with started_kernel({"DEEPSEEK_BASE_URL": server.url, "DEEPSEEK_API_KEY": KEY}) as kernel:
        kernel.run(f"%load_ext dsh_notebook\nimport dsh_notebook as dsh\nfor p in {PROMPTS}: dsh.ask(p)")
        server.requests.clear()
        assert "Dry run" in kernel.run("%dsh audit dry_run=True").shown() and not server.requests
        line = "%dsh audit max_cost=2 workers=2 criteria=Short is better"
        assert not kernel.run(line, stops=[lambda run: len(server.requests) > 60]).ok
        run = kernel.run(line)
        assert "dsh_audit.apply()" in run.shown() and "<table" in run.shown("text/html")
        assert len(server.requests) <= 600 and "Short is better" in str(server.bodies[-1])
        assert kernel.value("dsh_audit.verdict.kind == 'router'")


def test_a_router_that_only_draws_lots_is_called_that_and_not_recommended():
    # A few prompts of every kind lose, so sending any share to high would meet the permitted loss.
    def preferred(text, rank):
        return 0.5 * (rank > 1 or int(re.sub(r"\D", "", text)) % 23 > 0)

    result = dsh.audit(judged_sweep(preferred, size=400))
    assert "no better than a random mix" in result.verdict
    assert (result.verdict.kind, result.router.levels) == ("loses", ("high",))


@needs_data
def test_under_real_judges_noise_a_real_saving_is_found_and_none_is_invented():
    audits = partial(benchmark.audit_invented, reasoning_share=0.25, runs=8, start=dsh.Router())
    _, saved, short, *covered = zip(*audits(benchmark.needing("off")), strict=True)
    assert np.mean(saved) >= 0.2 and np.mean(short) <= 0.08 and np.mean(covered) >= 0.8
    assert {advice for advice, *_ in audits(benchmark.needing("high"))} == {"high"}
