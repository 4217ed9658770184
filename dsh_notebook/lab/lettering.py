"""The words on our charts, in English or Chinese, and the fonts that can draw them."""

import sys
from functools import cache

from matplotlib import font_manager

from ..errors import InputError
from ..text.plain import one_line

# matplotlib 3.10 sees the Noto collection only under its Japanese name.
_CJK_FAMILIES = (
    *("Noto Sans CJK SC", "Noto Sans SC", "Source Han Sans SC", "Microsoft YaHei", "PingFang SC"),
    *("Hiragino Sans GB", "SimHei", "WenQuanYi Micro Hei", "WenQuanYi Zen Hei", "Noto Sans CJK JP"),
    "Arial Unicode MS",
)
_CHINESE = {
    "low": "低",
    "high": "高",
    "max": "最高",
    "unlabelled": "未标注",
    "score": "得分",
    "tasks": "任务数",
    "labelled": "标注",
    "sent to": "路由到",
    "always low": "始终用低",
    "always high": "始终用高",
    "always max": "始终用最高",
    "this router": "当前路由器",
    "best thresholds": "最优阈值",
    "right answers": "正确率",
    "cost": "成本",
    "scripted replies, not a real model": "脚本回复，并非真实模型",
}


@cache
def cjk_family() -> str | None:
    installed = {font.name for font in font_manager.fontManager.ttflist}
    return next((family for family in _CJK_FAMILIES if family in installed), None)


@cache
def _explain_missing_font() -> None:
    print(
        "No installed font draws this text, so the chart is in English. Install Noto Sans CJK "
        "(fonts-noto-cjk on Debian), delete matplotlib's font cache, and restart the kernel.",
        file=sys.stderr,
    )


class Lettering:
    """For our own artists only: the user's matplotlib settings stay as they are."""

    def __init__(self, language: str) -> None:
        if language not in ("en", "zh"):
            raise InputError("bad-value", f"language is {language!r}.", "Use 'en' or 'zh'.")
        self.families = list(filter(None, ["DejaVu Sans", cjk_family()]))
        self._words = _CHINESE if language == "zh" and self.drawable("".join(_CHINESE.values())) else {}

    def __call__(self, words: str) -> str:
        return self._words.get(words, words)

    def drawable(self, text: str) -> str:
        """A user's text on one line, or "" if any of it would come out as a box."""
        fonts = [font_manager.get_font(font_manager.findfont(family)) for family in self.families]
        line = one_line(text, 80)
        if all(any(font.get_char_index(ord(char)) for font in fonts) for char in line):
            return line
        if not cjk_family():
            _explain_missing_font()
        return ""
