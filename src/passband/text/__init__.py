"""Readers of text that pools, contamination and verifiers share."""
