"""A quick, seeded run of the fuzzer's targets, which assert for themselves."""

from random import Random

import pytest

from tests.fuzz import wire_targets

SEEDS = list(wire_targets.seeds())


def with_other_bytes(data, random):
    start = random.randrange(2, len(data))
    return data[:start] + random.randbytes(random.randint(0, 3)) + data[start + random.choice([0, 1, 9, len(data)]) :]


@pytest.mark.parametrize("number", range(len(SEEDS)))
def test_damaged_input_is_read_or_refused(number):
    random = Random(number)
    for _ in range(40):
        wire_targets.run(wire_targets.with_other_values(SEEDS[number], random))
        wire_targets.run(with_other_bytes(SEEDS[number], random))
