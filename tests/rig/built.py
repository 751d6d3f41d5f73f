"""What tests need beyond Python packages: the installers' results, and our libraries in C."""

import os
import subprocess
from pathlib import Path

# Where the installers in script/setup put things.
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "ripresa"


def preloadable(name, folder):
    """Compiles `name`.c of this package for LD_PRELOAD, and returns the library's path."""
    source, library = Path(__file__).with_name(f"{name}.c"), folder / f"{name}.so"
    subprocess.run(["gcc", "-shared", "-fPIC", "-o", library, source, "-ldl"], check=True)
    return library
