"""Many independent prompts at once."""
