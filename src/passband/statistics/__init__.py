"""Beliefs about pass rates, shared by measuring and the curriculum. No I/O and no clock."""
