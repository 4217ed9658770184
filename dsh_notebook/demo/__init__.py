"""A loopback server that plays scripted replies, for use without a key."""
