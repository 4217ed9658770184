"""Measuring tasks at each level: running a sweep, and grading its replies."""
