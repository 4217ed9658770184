"""The magics and the live view."""
