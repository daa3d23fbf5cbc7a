"""Fuzzes the wire parsers: `pip install atheris`, then `python -m tests.fuzz.fuzz_wire FOLDER -max_total_time=60`.

FOLDER keeps the inputs that were found, for the next run.
"""

import sys
from pathlib import Path
from random import Random

import atheris

with atheris.instrument_imports(include=["ctxmeter"]):
    from tests.fuzz import wire_targets


def mutate(data, max_size, seed):
    random = Random(seed)
    if random.random() < 0.3:
        return atheris.Mutate(data, max_size)
    return wire_targets.with_other_values(data, random)[:max_size]


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(wire_targets.seeds()):
        (folder / f"seed-{number}").write_bytes(seed)
    atheris.Setup([*sys.argv, f"-artifact_prefix={folder}/"], wire_targets.run, custom_mutator=mutate)
    atheris.Fuzz()
