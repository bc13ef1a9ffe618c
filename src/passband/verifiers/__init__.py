"""What "solved" means."""

from passband.verifiers.judge import Judge, lenient, same_answer, verify

__all__ = ["Judge", "lenient", "same_answer", "verify"]
