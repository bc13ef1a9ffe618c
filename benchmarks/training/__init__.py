"""GRPO on a real language model, with each way of choosing prompts."""
