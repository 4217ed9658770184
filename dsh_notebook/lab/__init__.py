"""Measuring and tuning a router on a researcher's own tasks."""
