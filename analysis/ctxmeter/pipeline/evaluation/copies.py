"""A task's folder, copied for one run."""

import shutil
from pathlib import Path


def fresh_copy(source: Path, scratch: Path) -> Path:
    """Nothing in the copy leads back to the original, where an agent could change it."""
    copy = shutil.copytree(source, scratch / (source.name or "task"), symlinks=True)
    if (copy / ".git").is_file():  # a worktree's or submodule's pointer to its repository
        (copy / ".git").unlink()
    for folder, _, names in copy.walk():
        for link in (folder / name for name in names if (folder / name).is_symlink()):
            target = (source / link.relative_to(copy)).resolve()
            link.unlink()
            link.symlink_to(copy / target.relative_to(source) if target.is_relative_to(source) else target)
    return copy
