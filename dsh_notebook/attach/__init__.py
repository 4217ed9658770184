"""Values, files and images as text for a model."""

LONGEST_ATTACHMENT = 100_000  # characters
