"""Playing the scripted samples through the addon."""

import os
import subprocess
from pathlib import Path

from ctxmeter.errors import CtxmeterError
from ctxmeter_cli.launch.proxy import mitmdump

PACKAGE = Path(__file__).parents[1]


def sample_files() -> list[Path]:
    """A wheel has them inside this package, and a checkout at its top."""
    in_wheel = PACKAGE / "samples"
    return sorted((in_wheel if in_wheel.is_dir() else PACKAGE.parents[1] / "samples" / "flows").glob("*.flows"))


def play(store: Path) -> None:
    # mitmdump reads one file, and flow files can simply be joined.
    joined = store.with_name("samples.flows")
    joined.write_bytes(b"".join(file.read_bytes() for file in sample_files()))
    command = [*mitmdump(store.parent, {}), "--no-server", "--quiet", "-r", str(joined)]
    done = subprocess.run(command, env=os.environ | {"CTXMETER_DB": str(store)}, capture_output=True, check=False)
    if done.returncode:
        raise CtxmeterError(f"The samples could not be played. {(done.stdout + done.stderr).decode(errors='replace')}")
