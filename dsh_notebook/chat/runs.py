"""What a notebook tells the rooms below it about the code that is calling them."""

import sys
from dataclasses import dataclass
from typing import Any


@dataclass(eq=False)
class Caller:
    place: str | None = None
    """The same for every run of the same piece of code, where the front end tells them apart."""
    time: int = 0
    outdated: bool = False
    """That code has since been run again, or deleted."""


current = Caller()


def running_shell() -> Any:
    return sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
