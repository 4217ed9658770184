"""The calls whose replies are in `released/labels-0ad1209.sqlite`. Their wording must never change."""

from typing import Literal

import pandas as pd
from pydantic import BaseModel, Field

URL = "http://127.0.0.1:18926"
ROWS = pd.DataFrame(
    {"text": [f"段落 {n}：预算 <b>与</b> 排放" for n in range(8)], "title": [f"Title {n}" for n in range(8)]}
)
TOPICS = ["财政", "环保"]


class Coding(BaseModel):
    """One paragraph."""

    topic: Literal["财政", "环保"]
    strength: Literal[1, 2, 3]
    year: int | None = Field(None, description="The year that it names")


GOLD = pd.DataFrame({"topic": TOPICS * 2, "strength": [1, 2, 3, 1]})
CALLS = {
    "categories": (ROWS.text, "这一段的主题", TOPICS),
    "categories with a pilot": (ROWS.text, "主题是什么", TOPICS, GOLD.topic),
    "meanings": (ROWS.text, "Prove which topic it has", {"财政": "税收与预算", "环保": "污染与排放"}),
    "meanings with a pilot": (ROWS.text, "The topic", {"财政": "money", "环保": "nature"}, GOLD.topic),
    "model": (ROWS, "Code {text} under {title}", Coding),
    "model with a pilot": (ROWS.text, "给这一段编码", Coding, GOLD),
}
