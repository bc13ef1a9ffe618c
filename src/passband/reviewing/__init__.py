"""Reviewing the prompts that a policy never or rarely solves."""

from passband.estimating import Estimates, estimates_of
from passband.reviewing.desk import Desk

__all__ = ["Desk", "Estimates", "estimates_of"]
