"""The tuning widget."""

from .opening import tune
from .widget import Tuner

__all__ = ["Tuner", "tune"]
