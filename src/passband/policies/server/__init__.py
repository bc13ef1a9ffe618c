"""A policy behind OpenAI-compatible servers."""
