"""The tuning widget."""

from .widget import Tuner, tune

__all__ = ["Tuner", "tune"]
