"""A reply as HTML, Markdown or plain text."""
