"""One request: building it, sending it, and what is kept of it."""
