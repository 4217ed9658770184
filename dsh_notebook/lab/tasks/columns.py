"""The loader's options, the usual names of columns, and cells as text."""

import ast
import datetime
import json
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any, Literal, TypedDict

from ...errors import InputError
from ...text.language import tr
from .labels import LABELS


class LoadOptions(TypedDict, total=False):
    """The options of `load_tasks`, which every function that reads tasks passes on to it."""

    text: str | None
    label: str | Literal[False] | None
    answer: str | Literal[False] | None
    choices: str | Literal[False] | None
    labels: Mapping[Any, str] | None
    index_from: Literal[0, 1] | None
    encoding: str | None
    sheet: str | None
    split: str | None


# Of the columns that `Tasks.save` adds beside those of the source.
OWN_PREFIX = "dsh_"

# The parts of a task's text are joined in this order. For the other roles, the first name found counts.
_NAMES = {
    "instruction": "system systemprompt instruction instructions 指令 task tasks 任务 任務 任务描述 任務描述",
    "context": "context passage article paragraph story document premise 背景 材料 文章 段落 上下文 ctx",
    "text": "title 标题 標題 body 正文 text 文本 sentence hypothesis dshtext",
    "question": "prompt prompts 提示词 提示詞 question questions problem problemstatement questioncontent "
    "questionstem query request 问题 問題 题目 題目 题干 題幹 问题描述 题目描述 题目内容",
    "input": "input inputs 输入 輸入 content 内容 內容 任务内容 任務內容",
    "hint": "提示 goal",  # The task where it stands alone, and a remark beside another text.
    "messages": "messages conversations conversation",
    "choices": "choices choice options endings answeroptionlist 选项 選項",
    "label": "dshlabel label effort reasoningeffort effortlevel level difficulty difficultylevel 标签 標籤 "
    "难度 難度 难度等级 難度等級 难度级别 难易度 难易程度 等级 等級 级别 級別 档位 推理强度",
    "answer": "answer finalanswer correctanswer expected expectedanswer expectedoutput target gold "
    "golden ans groundtruth answerkey answervalue correctoption answers "
    "答案 正确答案 正確答案 标准答案 標準答案 参考答案 參考答案 预期答案 dshanswer",
    "option": "correct 正确选项 正確選項",  # The answer beside options, and elsewhere a verdict.
    "solution": "answeridx answerindex solution output response completion 输出 輸出 回答 解答",
    "parent": "parent dshparent",
    "errors": "errors 错误数 錯誤數 dsherrors",
}
_ROLES = {name: (role, rank) for role, names in _NAMES.items() for rank, name in enumerate(names.split())}
TEXT_ROLES = ("instruction", "context", "text", "question", "input")
# These go with a task, but are none by themselves.
SIDE_NAMES = ("system", "systemprompt", "title", "标题", "標題")
PLACEHOLDER = re.compile(r"\{\{|\}\}|\{([^{}]+)\}")
_STRING = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\"""")


def check_options(options: LoadOptions) -> None:
    for name, value in options.items():
        if name == "labels":
            is_valid = isinstance(value, Mapping) and all(level in LABELS for level in value.values())
            next_step = tr("Give a dict from your spellings to 'low', 'high' or 'max'.")
        elif name == "index_from":
            is_valid, next_step = value in (0, 1), tr("Give 0 or 1.")
        else:
            is_valid, next_step = isinstance(value, str | int) and value is not True, tr("Give one name.")
        if value is not None and not is_valid:
            raise InputError("bad-value", tr("{name} is {value}.", name=name, value=repr(value)), next_step)


@lru_cache(maxsize=1024)
def plain_name(name: str) -> str:
    """A name without its case, spacing, character width or bracketed note."""
    name = unicodedata.normalize("NFKC", name[:200])
    return re.sub(r"(?<=.)\(.*\)|[\s_\-*:.。\u200b\ufeff]", "", name).casefold()


def role_of(name: str) -> str | None:
    return _ROLES.get(plain_name(name), (None, 0))[0]


def with_role(role: str, names: Iterable[str]) -> list[str]:
    """The names that usually play this role, likeliest first."""
    found = [name for name in names if role_of(name) == role]
    return sorted(found, key=lambda name: _ROLES[plain_name(name)])


def find(wanted: object, names: Sequence[str]) -> str | None:
    """The column that the user means."""
    name = cell_text(wanted)
    alike = (each for each in names if plain_name(each) == plain_name(name))
    return name if name in names else next(alike, None)


def wanted_text(options: LoadOptions) -> list[str]:
    """The columns that `text=` names, by itself or as a template."""
    text = cell_text(options.get("text"))
    return [name for name in PLACEHOLDER.findall(text) if name] or ([text] if text else [])


def holds_text(names: Sequence[str], options: LoadOptions) -> bool:
    if wanted := wanted_text(options):
        return any(find(name, names) for name in wanted)
    roles = {role_of(name) for name in names if plain_name(name) not in SIDE_NAMES}
    return not roles.isdisjoint((*TEXT_ROLES, "hint", "messages"))


def header_likeness(cells: Sequence[object], options: LoadOptions) -> tuple[int, bool]:
    """How many known names a row holds, and whether it has several cells, unlike a title such as "Tasks"."""
    names = [name for name in map(cell_text, cells) if name]
    if not holds_text(names, options):
        return 0, False
    chosen = [*wanted_text(options), options.get("label"), options.get("answer")]
    known = {name for name in names if role_of(name)} | {find(name, names) for name in chosen if name}
    return len(known - {None}), len(names) > 1


def cell_text(value: object) -> str:
    """A cell as text, and "" for each library's way of saying that it is empty."""
    if value is None:
        return ""
    if isinstance(value, str):
        return value.replace("\r\n", "\n").replace("\xa0", " ").strip()
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    text = str(value)
    if isinstance(value, datetime.datetime):
        text = text.removesuffix(" 00:00:00")
    return "" if text in ("nan", "<NA>", "NaT") else text


def structure(value: Any) -> Any:
    """A cell as the list or dict that it holds. In a CSV that is JSON, or what Python or NumPy prints."""
    if hasattr(value, "tolist"):
        return value.tolist()
    if not isinstance(value, str) or not value.startswith(("[", "{")):
        return value
    with suppress(ValueError, RecursionError):
        return json.loads(value)
    with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        if re.fullmatch(r"\[[\s,]*\]", _STRING.sub("", value)):  # NumPy puts no commas between strings.
            return [ast.literal_eval(item) for item in _STRING.findall(value)]
        return ast.literal_eval(value)
    return value
