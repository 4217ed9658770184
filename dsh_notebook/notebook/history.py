"""`%dsh history`: listing, searching and showing past answers."""

from ..chat import history
from ..chat.store import Store
from ..chinese.convert import to_simplified
from ..display.bundles import answer_bundle, fold_bundle, line_bundle
from ..display.report import Report
from ..text.language import tr
from ..text.plain import fence, one_line, visible
from .outputs import show

_MOST_LISTED = 20


def list_answers(store: Store, words: str) -> None:
    # A single batch would fill the list, so its rows come last, or by a search.
    found = history.search_history(store, words, _MOST_LISTED + 1, batches=False)
    if words or not found:
        found += history.search_history(store, words, _MOST_LISTED + 1 - len(found), batches=True)
    if not found:
        print(
            tr("No stored question or answer has all of those words.")
            if words
            else tr("No answer is stored yet.")
        )
        return
    rows = [
        [
            str(each.number),
            f"{each.when:%Y-%m-%d %H:%M}",
            one_line(each.prompt, 50),
            _excerpt(each.answer, words),
        ]
        for each in found[:_MOST_LISTED]
    ]
    more = tr("There are more. Add words to narrow them down, or use `dsh.history()`.")
    Report(
        [[tr("number"), tr("time"), tr("prompt"), tr("answer")], *rows],
        more if len(found) > _MOST_LISTED else "",
        tr(
            "`%dsh history {number}` shows one, and `%%deepseek --after {number}` follows it up.",
            number=rows[0][0],
        ),
    ).show()


def show_answer(store: Store, number: int) -> None:
    entry = history.entry(store, number)
    show_turn(entry.prompt, entry.answer, history.reasoning(store, entry))
    parts = [
        entry.level,
        entry.model,
        f"{entry.when:%Y-%m-%d %H:%M}",
        entry.chat and tr("chat {name}", name=entry.chat),
        tr("its attachments are not kept") if entry.attachments else "",
        tr("--after {number} follows it up", number=number),
    ]
    show(line_bundle(list(filter(None, parts))))


def show_turn(prompt: str, answer: str, reasoning: str = "") -> None:
    you = tr("You")
    show(
        {
            "text/markdown": f"**{you}**\n\n{fence(prompt)}\n\n**DeepSeek**",
            "text/plain": f"{you}: {visible(prompt)}\nDeepSeek:",
        }
    )
    if reasoning:
        show(fold_bundle(to_simplified(reasoning), reasoning))
    show(answer_bundle(answer))


def _excerpt(answer: str, words: str) -> str:
    """From just before the first word that it holds."""
    place = next((at for word in words.lower().split() if (at := answer.lower().find(word)) >= 0), 0)
    return one_line(answer if place < 40 else "…" + answer[place - 20 :], 60)
