"""Replies to stream in benchmarks: Chinese reasoning, and answers in the Markdown that models write."""

import itertools
import re

from dsh_notebook.demo.wire import DONE, chunk, usage

_TOKEN = re.compile(r"[\x00-\x7f]{1,4}|[^\x00-\x7f]{1,2}")
REASONING = (
    "好的，我先检查第 # 组数据。`df.groupby` 的结果和预期不一致，可能是缺失值造成的，需要再算一遍。\n\n"
)
ANSWERS = {
    "markdown": """## Step #

**注意：**这一步先去掉缺失值，再按组求平均。The estimate \\(\\bar x_{#}\\) is unbiased as long as the rows are
missing at random, which is worth checking before relying on it.

- Drop the rows where `price` is missing.
- Compare the size of each group before and after.

```python
means = df.dropna(subset=["price"]).groupby("city")["price"].mean()
```

""",
    "one paragraph": "Sentence # goes on, with `code` and **bold** in it, 也有中文，and no line break. ",
    "one fence": "total_# = sum(price * count for price, count in rows if price < limit)\n",
    "formulas": "Term # follows from $\\frac{a_{#}}{b^2} + \\sqrt{x}$ once both sides are expanded, so\n\n"
    "$$\\sum_{i=1}^{#} i^2 = \\frac{n(n+1)(2n+1)}{6}$$\n\nand the next is found in just the same way.\n\n",
}


def tokens(pattern, number):
    texts = (re.sub("(?<!#)#(?!#)", str(count), pattern) for count in itertools.count(1))
    return list(itertools.islice((token for text in texts for token in _TOKEN.findall(text)), number))


def events(reasoning, answer):
    """One token an event, as DeepSeek sends them."""
    mark = {"model": "deepseek-flash", "system_fingerprint": "a26a7955944dc5c60445bff77fac9c8e"}
    return [
        chunk({"role": "assistant", "content": None, "reasoning_content": ""}, **mark),
        *(chunk({"content": None, "reasoning_content": token}, **mark) for token in reasoning),
        *(chunk({"content": token, "reasoning_content": None}, **mark) for token in answer),
        chunk({"content": ""}, "stop", usage=usage(20, len(reasoning), len(answer)), **mark),
        DONE,
    ]


def reply(number, shape="markdown"):
    """Half reasoning and half answer. The shapes of one block apply to the reasoning too."""
    reasoning = REASONING if shape == "markdown" else REASONING.strip()
    opening = ["```python\n"] * (shape == "one fence")
    return events(tokens(reasoning, number // 2), opening + tokens(ANSWERS[shape], number // 2))
