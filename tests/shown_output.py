"""Comparing the output that a page shows with the output that a command printed."""

import re

import pytest

NUMBER = re.compile(r"\d(?:[\d,.]*\d)?")


def without_timings(text):
    """Durations vary between runs, and so does the number of probes that check a server's health."""
    return re.sub(r"\d+ (s|min|short probes)\b|(?<=hours) +[\d.]+", "#", text)


def wording_and_numbers(text):
    numbers = [float(number.replace(",", "")) for number in NUMBER.findall(text)]
    return NUMBER.sub("#", text).split(), numbers


def roughly(text, within):
    """Equals `wording_and_numbers` of the same words, with each number off by at most a quarter, or `within`."""
    wording, numbers = wording_and_numbers(text)
    return wording, pytest.approx(numbers, rel=0.25, abs=within)
