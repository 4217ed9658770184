"""What the tour's notebooks promise, and the check of it on the one run that nbval gives each."""

import re
from functools import partial

import pytest

from tests.support.kernel import Run, record

# What each notebook's text promises, as patterns that its outputs hold in this order.
CLAIMS = {
    "01-quickstart": ["^low · ", "^high · ", "^max · ", "训练误差很低", "损失一开始是有限值", "p = 0.00"],
    "02-analysis": ["1310", r"= 131$", "-0.64", "^clean.shape$", r"low +complete", "replayed from|重放"],
    "03-tuning": [r"^Router\(", r"max +100\.0%", "Measure 100|实测 100", "random mix|随机混合"],
    "04-agent": ["^1 +max +done", "^2 +high +done", "^3 +low +failed", "^4 +high +done", "'low', 'high'"],
    "05-labelling": [
        r"off +low +high$",
        r" 75\.0% .* 100\.0% ",
        "(Chosen|选).*low",
        r"^9 .*(negative|负面)",
        "抱怨",
        "0.93",
    ],
    "06-audit": [
        "(scripted|预设).*120.*(worth using|值得使用)",
        r"dsh_audit\.apply",
        r"^Counter\(.'off': [789]",
    ],
}


def first_unmet_claim(path, shown):
    shown = shown.replace("\u3000", " ")  # Chinese tables are padded with wide spaces too.
    for claim in CLAIMS[path.stem]:
        if not (found := re.search(claim, shown, re.MULTILINE)):
            return claim
        shown = shown[found.end() :]
    return None


class Tour:
    """A plugin of pytest. nbval sees only each output's first frame, so this listens in on its kernel."""

    def __init__(self):
        self._notebook = None

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item):
        if item.path.suffix != ".ipynb":
            return (yield)
        if item.parent is not self._notebook:
            self._listen_to(item.parent)
        self._runs.append(Run())
        self._displays = {}
        yield
        assert not self._runs[-1].reply.get("payload"), "The cell adds another, which Run All would run."
        if len(self._runs) == sum(cell.cell_type == "code" for cell in item.parent.nb.cells):
            shown = "\n".join(run.printed + run.shown() for run in self._runs)
            assert first_unmet_claim(item.path, shown) is None, shown
        return None

    def _listen_to(self, notebook):
        self._notebook, self._runs = notebook, []
        kernel = notebook.kernel
        kernel.get_message = partial(self._overhear, kernel.get_message)
        # nbval keeps no history. A front end does, and `--outputs` reads it.
        kernel.execute_cell_input = partial(kernel.kc.execute, stop_on_error=False)

    def _overhear(self, get_message, stream, timeout=None):
        message = get_message(stream, timeout)
        if message["msg_type"] == "execute_reply":
            self._runs[-1].reply = message["content"]
        else:
            record(self._runs[-1], self._displays, message)
        return message
