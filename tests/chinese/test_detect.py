import subprocess
import sys

import pytest

from dsh_notebook import reasoning_action, to_simplified
from tests.support.data import needs_data, rows

KEEP = [
    "",
    "先检查缺失值，再计算均值。",
    "用 pandas 的 groupby 和 agg 即可。",
    "需要 pandas, numpy, scipy, sklearn 等",
    "报错 list index out of range，需要检查。",
    '日志里写着 "the connection was closed by the remote host before any reply"',
    "“龙”的繁体是「龍」。",
    "日语里的 の 相当于“的”。",
    "乾隆年间，毕昇的著作已经失传。",
    "读取 `df['價格']` 这一列。",
    "配置如下：\nserver: {\n  host: local,\n  port: auto,\n  debug: true\n}",
    "```\nThis is code, not prose.\n```",
    r"\[ \text{area of the circle} = \pi r^2 \]",
    "sin x + cos y = 1, AB ⊥ CD",
    "https://example.com/some/english/words",
]
CONVERT = [
    "先檢查缺失值，再計算平均。",
    "然後呢",
    "「這是引文」",
    "他是《紅樓夢》的作者。",
    "这个函数會返回列表。",
]
TRANSLATE = [
    "Let me check the columns first.",
    "OK.",
    "So x=3.",
    '"The whole paragraph is a quotation."',
    'Maybe say "因为函数在整个区间上单调递增，所以最大值在右端点取得".',
    "So the function is 单调递增 on the whole interval.",
    "好的，我先看看。The user wants a plot of the prices, so I need the data first.",
    "好的，我先 look at the data and the code.",
    "Wait，the user wants a list。",
    "まず欠損値を確認します。",
    "機械学習の基本概念",
    "関数定義",
    "`Read`와 `Write`",
    "Сначала проверим данные.",
    "Vérifions d’abord les données.",
    "لنتحقق من البيانات أولا",
    "पहले डेटा की जाँच करें",
]


@pytest.mark.parametrize(
    ("text", "action"),
    [(text, "keep") for text in KEEP]
    + [(text, "convert") for text in CONVERT]
    + [(text, "translate") for text in TRANSLATE],
)
def test_action(text, action):
    assert reasoning_action(text) == action


@pytest.mark.parametrize("text", KEEP + TRANSLATE)
def test_conversion_leaves_everything_but_traditional_alone(text):
    assert to_simplified(text) == text


@needs_data
def test_errors_on_documentation_stay_under_one_percent():
    expected = {"zh-Hans": "keep", "zh-Hant": "convert"}
    paragraphs = rows("language/detect.jsonl")
    wrong = [p for p in paragraphs if reasoning_action(p["text"]) != expected.get(p["lang"], "translate")]
    assert len(wrong) <= len(paragraphs) / 100
    assert not [p for p in wrong if p["lang"] == "zh-Hans"]


def test_simplified_and_english_never_load_opencc():
    script = (
        "import sys; from dsh_notebook import reasoning_action as act, to_simplified as convert;"
        f"text = {'先检查缺失值。 Then plot it.'!a}; act(text); convert(text);"
        "print('opencc' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script]).strip() == b"False"
