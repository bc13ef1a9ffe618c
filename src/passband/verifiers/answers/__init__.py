"""Finding the final answer in a response, knowing no more of the gold than its kind."""
