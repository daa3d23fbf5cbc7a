"""Where ctxmeter keeps its files."""

import os
from pathlib import Path

import platformdirs


def data_folder() -> Path:
    return platformdirs.user_data_path("ctxmeter", appauthor=False)


def config_folder() -> Path:
    return platformdirs.user_config_path("ctxmeter", appauthor=False)


def store_path() -> Path:
    chosen = os.environ.get("CTXMETER_DB")
    return Path(chosen).expanduser().absolute() if chosen else data_folder() / "ctxmeter.db"


def beside(store: Path, suffix: str) -> Path:
    """A file that belongs to one store, such as its ledger."""
    return store.with_name(f"{store.name}.{suffix}")


def create_private(file: Path) -> None:
    """SQLite gives a database's journal the same mode as the database, so this covers both."""
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not file.exists():
        file.touch(mode=0o600)
