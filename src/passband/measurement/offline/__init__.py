"""Measuring by batch jobs: what the ledger cannot answer is written to files, and no policy is called."""
