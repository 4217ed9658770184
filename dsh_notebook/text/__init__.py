"""Telling prose from code and maths, safe Markdown, and blanking keys."""
