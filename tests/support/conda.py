"""Programs that are newer than Debian's, or that it lacks."""
import subprocess
from pathlib import Path

import pytest

from support import OUTER_ENVIRONMENT, TOP


def conda_prefix(package, *options):
    """The folder of a conda-forge package. The test is skipped if that cannot be had."""
    fetched = subprocess.run([TOP / "scripts/fetch-conda", package, *options], env=OUTER_ENVIRONMENT, text=True,
                             capture_output=True)
    if fetched.returncode:
        pytest.skip(f"cannot fetch {package}: {fetched.stderr[-200:]}")
    return Path(fetched.stdout.strip())
