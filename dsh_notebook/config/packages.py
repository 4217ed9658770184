"""Libraries that only some features need."""

from importlib import import_module
from typing import Any

from ..errors import InputError
from ..text.language import tr


def import_package(name: str) -> Any:
    try:
        return import_module(name)
    except ImportError:
        advice = tr("Run `pip install {package}`.", package=name)
        raise InputError("missing-package", tr("This needs {package}.", package=name), advice) from None
