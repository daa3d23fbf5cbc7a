"""Reads durations such as "1h30m". Its faults are the sample task."""

import re

SECONDS = {"h": 3600, "m": 60, "s": 1}


def parse(text):
    count, unit = re.match(r"(\d+)([hms])", text).groups()
    return int(count) * SECONDS[unit]
