"""`%dsh usage`: the call log's totals, as tables and a chart."""

import base64
import io
from collections.abc import Callable
from typing import Any

from ..api.usage import Cost, total_costs
from ..chat.store import Total
from ..display.palette import LEVEL_COLOURS
from ..effort.decision import LEVELS
from ..text.plain import table
from .outputs import is_rich, show

_DAYS = 14
_KINDS = (*LEVELS, "translation")


def show_usage(shell: Any, totals: list[Total], scripted: bool) -> None:
    if not totals:
        print("No calls are logged yet.")
        return
    days = sorted({total.day for total in totals})[-_DAYS:]
    rows = [["", "calls", "tokens", "cost", "replayed", "saved"]]
    rows += [_row(kind, group) for kind in _KINDS if (group := [t for t in totals if t.level == kind])]
    rows += [_row("all", totals), [""] * 6]
    rows += [_row(day, [total for total in totals if total.day == day]) for day in days]
    caveat = (
        "Scripted demo calls: nothing was spent." if scripted else "Costs are estimates from list prices."
    )
    print(f"{table(rows)}\n\n{caveat}")
    if is_rich(shell):
        paid = [total for total in totals if not total.replayed]
        show(
            {
                "image/png": _chart(paid, days, scripted),
                "text/plain": "Calls, tokens and cost by day and level",
            }
        )


def _row(name: str, totals: list[Total]) -> list[str]:
    paid, replayed = [t for t in totals if not t.replayed], [t for t in totals if t.replayed]
    counts = [sum(t.calls for t in paid), sum(t.tokens for t in paid), sum(t.calls for t in replayed)]
    calls, tokens, replays = (f"{number:,}" for number in counts)
    return [name, calls, tokens, _money(paid), replays, _money(replayed)]


def _money(totals: list[Total]) -> str:
    costs = total_costs(Cost(total.amount, total.currency) for total in totals if total.currency)
    return " + ".join(map(str, costs)) or "-"


def _chart(totals: list[Total], days: list[str], scripted: bool) -> str:
    from matplotlib.figure import Figure

    measures: dict[str, Callable[[Total], float]] = {"calls": lambda t: t.calls, "tokens": lambda t: t.tokens}
    for currency in sorted({total.currency for total in totals if total.currency}):
        measures[f"cost ({currency})"] = lambda t, c=currency: t.amount if t.currency == c else 0  # type: ignore[misc]
    figure = Figure(figsize=(9, 2.6), layout="constrained")
    for axes, (title, measure) in zip(figure.subplots(1, len(measures)), measures.items(), strict=True):
        stacked = [0.0] * len(days)
        for kind in (kind for kind in _KINDS if any(total.level == kind for total in totals)):
            heights = [sum(measure(t) for t in totals if (t.day, t.level) == (day, kind)) for day in days]
            colour = LEVEL_COLOURS.get(kind, "#a371f7")
            axes.bar([day[5:] for day in days], heights, bottom=stacked, label=kind, color=colour)
            stacked = [below + height for below, height in zip(stacked, heights, strict=True)]
        axes.set_title(f"{title} (scripted)" if scripted else title, fontsize=10)
        axes.set_xlim(-0.6, max(len(days), 4) - 0.4)
        axes.tick_params(labelsize=8)
        axes.tick_params("x", labelrotation=60 if len(days) > 5 else 0)
        axes.spines[["top", "right"]].set_visible(False)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right upper", frameon=False, fontsize=9)
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=100)
    return base64.b64encode(picture.getvalue()).decode()
