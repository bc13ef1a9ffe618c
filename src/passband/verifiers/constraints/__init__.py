"""Instruction following: rules on the form of a response, such as its length, keywords and case."""
