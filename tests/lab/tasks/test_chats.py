import pytest

import dsh_notebook as dsh

TASKS = [
    dsh.Task("再翻一倍呢？", "low", system="只回答数字。", earlier=(("user", "2+2?"), ("assistant", "4"))),
    dsh.Task("2+2?", "high", system="Be brief."),
    dsh.Task("No system prompt here"),
]


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "jsonl"])
def test_a_system_prompt_and_earlier_messages_are_saved_and_read_back(suffix):
    dsh.load_tasks(TASKS).save(f"tasks.{suffix}")
    assert dsh.load_tasks(f"tasks.{suffix}") == TASKS


def test_the_router_meets_a_task_with_what_came_before_it():
    follow_up = dsh.Task("go on", earlier=(("user", "Debug the deadlock"), ("assistant", "First, ...")))
    assert dsh.Router().route(**follow_up.signals).level == "max"
