"""Plumbing that knows nothing of prompts: files, logging, lazy imports, wording and child processes."""
