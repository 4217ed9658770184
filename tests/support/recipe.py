"""DeepSeek's own request validator. It has no wheel for Windows, where requests go unchecked."""

import sys

import pytest

HAS_RECIPE = sys.platform != "win32"
needs_recipe = pytest.mark.skipif(not HAS_RECIPE, reason="deepseek-recipe has no wheel for Windows")

if HAS_RECIPE:
    import deepseek_recipe as recipe

    _OPTIONS = (
        recipe.ConversionOptions()
        .with_model_alias("deepseek-flash", recipe.ModelVersion.DeepseekV41Flash)
        .with_model_alias("deepseek-v4-flash", recipe.ModelVersion.DeepseekV41Flash)
        .with_model_alias("deepseek-v4-pro", recipe.ModelVersion.DeepseekV4Pro)
        .with_reasoning_content_behavior(recipe.ReasoningContentBehavior.Reject)
    )


def objection(data, path="/chat/completions"):
    """Why the API would refuse this body, or None."""
    if HAS_RECIPE:
        try:
            _conversation(data, path)
        except (recipe.ConversionError, ValueError) as error:
            return f"deepseek-recipe: {error}"
    return None


def prompt_of(path, data):
    """The prompt that DeepSeek makes of a request."""
    return recipe.DeepseekV41Encoding().render_conversation(_conversation(data, path)).prompt


def _conversation(data, path):
    kind = recipe.MessagesRequest if path.endswith("/messages") else recipe.ChatCompletionRequest
    return kind(data.decode()).convert(_OPTIONS).conversation
