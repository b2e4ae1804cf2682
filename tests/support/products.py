"""Files that are made once per run, whichever test or worker asks first: compiled programs and recordings."""
import fcntl
import hashlib
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from support import OUTER_ENVIRONMENT, PROGRAMS


class Products:
    def __init__(self, folder):
        self.folder = folder

    def get(self, name, recipe, make):
        """Returns the file `name` of this `recipe`, calling `make(path)` if it is the first request."""
        folder = self.folder / hashlib.sha256(repr((name, recipe)).encode()).hexdigest()[:12]
        folder.mkdir(exist_ok=True)
        with open(folder / ".made", "a") as made:
            fcntl.flock(made, fcntl.LOCK_EX)
            if made.seek(0, 2) == 0:
                make(folder / name)
                made.write("made\n")
        return folder / name


def compile_program(products, source, flags, cc=None, name=None, prefix=""):
    """See the `build` fixture. `prefix` selects a cross compiler."""
    sources = [PROGRAMS / each for each in (source if isinstance(source, (list, tuple)) else [source])]
    cc = cc or prefix + {".c": "gcc", ".S": "gcc", ".cc": "g++", ".cpp": "g++", ".rs": "rustc"}[sources[0].suffix]
    if not shutil.which(cc):
        pytest.skip(f"{cc} is not installed")
    defaults = ["-O", "-g"] if cc == "rustc" else ["-O2", "-g", "-pthread", f"-I{PROGRAMS}"]
    command = [cc, *defaults, *map(str, sources), *map(str, flags)]

    def make(path):
        done = subprocess.run([*command, "-o", path], cwd=path.parent, env=OUTER_ENVIRONMENT, text=True,
                              stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        assert done.returncode == 0, f"{' '.join(command)}\n{done.stdout}"

    return products.get(name or sources[0].stem, (command, [path.read_bytes() for path in sources]), make)


def make_recording(products, tool, args):
    """See the `recording` fixture."""
    def make(path):
        for _ in range(5):
            result = tool("record", "-o", path, *args, cwd=path.parent, env={"HOME": path.parent,
                          "XDG_CACHE_HOME": path.parent / ".cache"})
            if not re.search(r"\blost [1-9]|[1-9][\d,.%]* (\w+ ){0,2}lost\b", result.stderr, re.IGNORECASE):
                return
        pytest.fail(f"five recordings in a row lost samples\n{result.stderr}")

    return products.get("perf.data", (Path(tool.path).name, [str(arg) for arg in args]), make)
