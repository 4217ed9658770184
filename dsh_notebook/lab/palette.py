"""Mid-tone colours, which read on a light page and on a dark one: a kernel cannot know the theme."""

from .task import Label

INK = "#757d89"
WARNING = "#e5484d"
COLOURS: dict[Label | None, str] = {"low": "#12a190", "high": "#4c7ff0", "max": "#e07b1a", None: "#9aa1ac"}
