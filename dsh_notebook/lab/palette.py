"""Mid-tone colours, which read on a light page and on a dark one: a kernel cannot know the theme."""

from ..display.bundles import LEVEL_COLOURS
from .task import LABELS, Label

INK = "#757d89"
WARNING = "#e5484d"
COLOURS: dict[Label | None, str] = {label: LEVEL_COLOURS[label or "off"] for label in (*LABELS, None)}
