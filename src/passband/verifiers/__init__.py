"""What "solved" means."""

from passband.verifiers.base import Verifier
from passband.verifiers.judge import Judge, verify
from passband.verifiers.math.lenient import lenient, same_answer

__all__ = ["Judge", "Verifier", "lenient", "same_answer", "verify"]
