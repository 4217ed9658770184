"""`%dsh usage`: the call log's totals, as tables and a chart."""

import base64
import io
from typing import Any

from ..api.usage import Cost, total_costs
from ..chat.store import Total
from ..display.palette import LEVEL_COLOURS
from ..display.report import Report
from ..effort.decision import LEVELS
from ..text.language import speaking, tr, tr_plural
from .outputs import is_rich, show

_DAYS = 14
_KINDS = (*LEVELS, "translation")


def show_usage(shell: Any, totals: list[Total], scripted: bool) -> None:
    if not totals:
        print(tr("No calls are logged yet."))
        return
    days = sorted({total.day for total in totals})[-_DAYS:]
    names = [tr("calls"), tr("tokens"), tr("cost"), tr("replayed"), tr("saved")]
    levels = [
        _row(_name(kind), group) for kind in _KINDS if (group := [t for t in totals if t.level == kind])
    ]
    by_day = [_row(day, [total for total in totals if total.day == day]) for day in days]
    paid = [total for total in totals if not total.replayed]
    estimated = sum(total.estimated for total in paid)
    unreported = tr_plural(
        "~ includes {n:,} call whose tokens are estimated, since the server did not report them.",
        "~ includes {n:,} calls whose tokens are estimated, since the server did not report them.",
        estimated,
    )
    Report(
        [[tr("level"), *names], *levels, _row(tr("all"), totals)],
        [[tr("day"), *names], *by_day],
        unreported if estimated else "",
        tr("Scripted demo calls: nothing was spent.")
        if scripted
        else tr("Costs are estimates from list prices."),
    ).show()
    if is_rich(shell):
        description = tr("Calls, tokens and cost by day and level")
        show({"image/png": _picture(paid, days, scripted), "text/plain": description})


def _name(kind: str) -> str:
    return tr("translation") if kind == "translation" else kind


def _row(name: str, totals: list[Total]) -> list[str]:
    paid, replayed = [t for t in totals if not t.replayed], [t for t in totals if t.replayed]
    counts = [sum(t.calls for t in paid), sum(t.tokens for t in paid), sum(t.calls for t in replayed)]
    calls, tokens, replays = (f"{number:,}" for number in counts)
    cost = _money(paid)
    if any(total.estimated for total in paid):
        tokens, cost = f"~{tokens}", cost if cost == "-" else f"~{cost}"
    return [name, calls, tokens, cost, replays, _money(replayed)]


def _money(totals: list[Total]) -> str:
    costs = total_costs(Cost(total.amount, total.currency) for total in totals if total.currency)
    return " + ".join(map(str, costs)) or "-"


def _picture(totals: list[Total], days: list[str], scripted: bool) -> str:
    from matplotlib import rc_context

    from ..lab.charts import Lettering

    lettering, picture = Lettering(None), io.BytesIO()
    with speaking(lettering.language), rc_context({"font.family": lettering.families}):
        _chart(totals, days, scripted).savefig(picture, format="png", dpi=100)
    return base64.b64encode(picture.getvalue()).decode()


def _chart(totals: list[Total], days: list[str], scripted: bool) -> Any:
    from matplotlib.figure import Figure
    from matplotlib.ticker import MaxNLocator

    panels = [(tr("calls"), "calls", totals), (tr("tokens"), "tokens", totals)]
    for currency in sorted({total.currency for total in totals if total.currency}):
        priced = [total for total in totals if total.currency == currency]
        panels.append((tr("cost ({currency})", currency=currency), "amount", priced))
    figure = Figure(figsize=(9, 2.6), layout="constrained")
    for axes, (title, field, rows) in zip(figure.subplots(1, len(panels)), panels, strict=True):
        stacked = [0.0] * len(days)
        for kind in (kind for kind in _KINDS if any(total.level == kind for total in totals)):
            heights = [
                sum(getattr(t, field) for t in rows if (t.day, t.level) == (day, kind)) for day in days
            ]
            colour = LEVEL_COLOURS.get(kind, "#a371f7")
            axes.bar([day[5:] for day in days], heights, bottom=stacked, label=_name(kind), color=colour)
            stacked = [below + height for below, height in zip(stacked, heights, strict=True)]
        axes.set_title(tr("{title} (scripted)", title=title) if scripted else title, fontsize=10)
        axes.set_xlim(-0.6, max(len(days), 4) - 0.4)
        axes.tick_params(labelsize=8)
        axes.tick_params("x", labelrotation=60 if len(days) > 5 else 0)
        axes.spines[["top", "right"]].set_visible(False)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right upper", frameon=False, fontsize=9)
    figure.axes[0].yaxis.set_major_locator(MaxNLocator(5, integer=True))
    return figure
