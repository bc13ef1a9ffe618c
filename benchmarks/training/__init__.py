"""Real GRPO runs of a tiny transformer, with each way of choosing prompts."""
