"""Rebuilding and cross-validating the router's learned weights."""
