"""The notebooks and records that travel inside an installed package."""

import shutil
from pathlib import Path

from hsilib.files import atomic
from hsilib.workspace import BUNDLE


def unpack(target: Path) -> int:
    """Copy them into `target`, overwriting nothing. Returns the number of files copied."""
    copied = 0
    results = [f"results/{name}" for name in ("runs", "weights", "measured", "published")]  # the last marks a checkout
    for folder in ("notebooks", *results):
        for path in sorted((BUNDLE / folder).rglob("*")):
            relative = path.relative_to(BUNDLE)
            hidden = any(part.startswith((".", "__pycache__")) for part in relative.parts)
            if path.is_file() and not hidden and not (target / relative).exists():
                with atomic(target / relative) as temporary:
                    shutil.copyfile(path, temporary)
                copied += 1
    return copied
