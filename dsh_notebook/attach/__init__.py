"""Values, files and images as text for a model."""
