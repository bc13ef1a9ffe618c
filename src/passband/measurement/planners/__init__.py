"""Deciding which rollouts to ask for, and what they show. No I/O and no clock.

The prior and the stopping rule were tuned together, on the runs that benchmarks/measuring.py sets apart.
A constant that is called a judgement has no measurement of its own on record.
"""
