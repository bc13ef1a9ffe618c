"""The `choice` verifier."""
