"""Asking the model to reason in Chinese.

Public logs show that a command beats a preference, that Chinese beats English, and that a fixed opening
matters most: reasoning that starts in Chinese tends to stay there.
"""

MODES = ("both", "system-section", "first-step-reminder", "off")

_OPENING = "好的，我先"
_SECTION = (
    f"思考过程必须全程使用简体中文，并以“{_OPENING}”开头，即使问题、代码或工具输出是英文。"
    "代码、公式和路径保持原样。此规则只管思考：最终回答使用用户要求的语言，未要求则与提问的语言一致。"
)
_REMINDER = f"（思考过程必须用简体中文，并以“{_OPENING}”开头。最终回答不受此限，其语言只取决于上文。）"


def steer_system(system: str, mode: str) -> str:
    """The system prompt, followed by the rule if `mode` puts it there."""
    return _append(system, _SECTION) if mode in ("both", "system-section") else system


def steer_prompt(prompt: str, mode: str) -> str:
    """The prompt as typed, followed by the reminder if `mode` puts it there."""
    return _append(prompt, _REMINDER) if mode in ("both", "first-step-reminder") else prompt


def _append(text: str, rule: str) -> str:
    return f"{text}\n\n{rule}" if text else rule
