"""The colours of the levels. They are mid-tones, which read on a light page and on a dark one."""

LEVEL_COLOURS = {"off": "#9aa1ac", "low": "#12a190", "high": "#4c7ff0", "max": "#e07b1a"}


def tint(level: str, opacity: float) -> str:
    red, green, blue = bytes.fromhex(LEVEL_COLOURS[level][1:])
    return f"rgba({red},{green},{blue},{opacity})"
