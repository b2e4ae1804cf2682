"""`probe` on Debian's cloud kernel, whose debug package the guest tests use too."""
import functools
import os
from pathlib import Path

from checks import same_lines, same_matches
from harness import TOP, row, run, side_by_side


@functools.cache
def vmlinux():
    guests = Path(run(TOP / "scripts/fetch-guests", "amd64-6.1", env=os.environ).strip())
    return next((guests / "amd64-6.1/root/usr/lib/debug/boot").iterdir())


def probe_row(name, target, *args, check=same_lines):
    @row(f"probe-{name}", f"`probe {' '.join(args)}`, vmlinux", target=target)
    def _():
        # The debug package has no source, and any text serves for timing.
        Path("fs").mkdir(exist_ok=True)
        Path("fs/read_write.c").write_text("line\n" * 2000)
        return side_by_side("probe", "-k", vmlinux(), "-s", ".", "--max-probes=1000", *args, check=check, runs=3)


probe_row("function", "10x", "-D", "vfs_read file->f_inode->i_ino")
probe_row("line", "10x", "-D", "fs/read_write.c:460")
probe_row("inlined", "10x", "-D", "file_start_write file")
probe_row("vars", "10x", "-V", "vfs_read")
probe_row("lines", "3x", "-L", "vfs_read", check=same_matches("lines that take a probe", r"^ +\d+ "))
probe_row("funcs", "3x", "-F", check=same_matches("names", r"^.+$", 0.98))
probe_row("glob", "3x", "-D", "vfs_*", check=same_matches("probes", r"^p:.*", 0.95))
