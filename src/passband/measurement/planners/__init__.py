"""Deciding which rollouts to ask for, and what they show. No I/O and no clock."""
