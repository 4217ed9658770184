"""Measuring tasks at each level: running a sweep, grading its replies, and its results."""
