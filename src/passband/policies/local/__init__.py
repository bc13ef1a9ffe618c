"""A transformers checkpoint in this process."""
