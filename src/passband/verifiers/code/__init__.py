"""The `code` verifier: Python solutions, run against their tests in a sandbox."""
