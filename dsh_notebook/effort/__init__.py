"""From a request and its signals to a reasoning effort."""
