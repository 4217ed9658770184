import pytest

import dsh_notebook as dsh
from tests.support.kernel import started_kernel
from tests.support.server import new_run, stream


def test_words_are_found_in_questions_and_answers_in_both_languages(server, client):
    server.queue(stream("样本方差用 df.var() 计算。"), stream("A Monad wraps a value."), stream("差方"))
    for prompt in ("什么是方差？", 'what is a "monad"?', "100% OR NOT"):
        client.ask(prompt)
    new_run().ask("什么是方差？")  # A replay is no new answer.
    found = {
        words: list(dsh.history(words).index)
        for words in ("", "方差", "样本 df.var", "WRAP", '"monad', "差", "OR", "monad 方差", "*", "'; --")
    }
    assert list(found.values()) == [[1, 2, 3], [1], [1], [2], [2], [1, 3], [3], [], [], []]
    assert dsh.history("monad").loc[2, ["prompt", "answer"]].tolist() == [
        'what is a "monad"?',
        "A Monad wraps a value.",
    ]


def test_an_empty_history_is_an_empty_frame_and_makes_no_store(tmp_path):
    assert dsh.history("x").empty and "answer" in dsh.history() and not list(tmp_path.iterdir())
    with pytest.raises(dsh.InputError, match="no answer with the number 7"):
        dsh.ask("hi", follow=7)


def test_a_fresh_reply_does_not_change_what_an_older_follow_up_followed(server, client):
    server.queue(stream("old"), stream("about old"), stream("new"))
    client.ask("one")
    client.ask("two", follow=True)
    new_run().ask("one", fresh=True)
    new_run().ask("three", follow=2)
    assert server.said() == ["one", "old", "two", "about old", "three"]


def test_the_next_morning(server, kernel):
    server.queue(stream("It is <b>the spread</b>.", "這是離散程度。"), stream("Square it."))
    kernel.run("x = 'confidential'")
    kernel.run("%deepseek --chat stats -v x What is variance?", cell="a")
    kernel.run("%deepseek --chat stats And then?", cell="b")
    kernel.run("import dsh_notebook as dsh; dsh.ask_many(['a row on variance'] * 30)")
    with started_kernel() as morning:
        morning.run("%load_ext dsh_notebook")
        listed = morning.run("%dsh history")
        assert "&lt;b&gt;" in listed.shown("text/html") and "a row" not in listed.shown()
        assert "There are more" in morning.run("%dsh history variance?").shown()
        shown = morning.run("%dsh history 1").shown()
        assert all(text in shown for text in ("What is variance?", "这是离散程度", "the spread", "not kept"))
        assert "--after 2" in morning.run("%dsh chat stats").printed
        assert "--after 2" in morning.run("%deepseek --chat stats Why square?", cell="c").shown()
        resumed = morning.run("%deepseek --chat stats --after 2 Why square?", cell="c")
        assert "attachments are gone" in resumed.shown() and "confidential" not in str(server.bodies[-1])
        morning.run("%deepseek --chat stats Thanks", cell="d")
        assert server.said()[2::2] == ["And then?", "Why square?", "Thanks"]
    with started_kernel() as from_the_top:
        from_the_top.run("%load_ext dsh_notebook\nx = 'confidential'")
        assert "--after" not in from_the_top.run("%deepseek --chat stats -v x What is variance?").shown()
