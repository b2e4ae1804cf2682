"""What a test sees of a QEMU guest."""
import re
import shlex
import subprocess
from pathlib import Path

from support.products import compile_program
from support.tool import Tool

TESTER_UID = 1000

# Runs before each test, so that one boot can serve many.
RESET = """
kill -9 -1
echo 2 >/proc/sys/kernel/perf_event_paranoid
echo 0 >/proc/sys/kernel/kptr_restrict
echo 516 >/proc/sys/kernel/perf_event_mlock_kb
# Emulated interrupts are slow, and the kernel would answer by lowering the sample rate.
echo 0 >/proc/sys/kernel/perf_cpu_time_max_percent
echo >/sys/kernel/tracing/kprobe_events
echo >/sys/kernel/tracing/uprobe_events
rm -rf /root/.cache /root/.debug /tmp/.cache /tmp/.debug
"""


class GuestTool(Tool):
    """A Tool in a guest. An argument that is a Path is copied in first, to the same place."""

    def __init__(self, guest, path=None, uid=None):
        super().__init__(path, uid=uid)
        self.guest = guest

    def _command(self, args):
        self.guest.put(*(arg for arg in (self.path, *args) if isinstance(arg, Path) and arg.exists()))
        return super()._command(args)

    def _run(self, command, input, timeout, options):
        settings = [f"{name}={value}" for name, value in options.pop("env", {}).items()]
        assert not options, f"not available in a guest: {list(options)}"
        script = shlex.join(["exec", "env", "PATH=/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin", *settings, *command])
        if self.uid:
            script = shlex.join(["exec", "su", "tester", "-c", script])
        folder = shlex.quote(str(self.guest.folder))
        status, output, errors = self.guest.machine.run(f"cd {folder} && {script}", input or b"", timeout)
        return subprocess.CompletedProcess(command, 128 - status if status > 129 else status, output, errors)


class Guest:
    """A running guest with busybox and sonde on PATH. Commands start in an empty folder named like `tmp_path`.

    sonde, run, unprivileged, perf: Tools, as on the host but without `start`. Use `sh` with `&` for that.
    release: its `uname -r`. Modules are in /lib/modules (use insmod), and debug files in /usr/lib/debug.
    root: the host's copy of those two trees. vmlinux: the host's copy of the kernel's debug file.
    """

    def __init__(self, machine, sonde, products, folder):
        self.machine, self.folder, self._products = machine, folder, products
        self.release = (machine.kernel / "release").read_text().strip()
        self.root = machine.kernel / "root"
        self.vmlinux = self.root / f"usr/lib/debug/boot/vmlinux-{self.release}"
        self.run = GuestTool(self)
        self.sonde = GuestTool(self, "/usr/local/bin/sonde")
        self.unprivileged = GuestTool(self, self.sonde.path, uid=TESTER_UID)
        if not machine.qemu:
            machine.boot()
            machine.send(sonde, self.sonde.path)
            # These are loaded on demand, so only their names tell of them. A guest has no use for debuginfod.
            for library in set(re.findall(rb"\b(lib(?!debuginfod)[\w+-]+\.so[.\d]+)\0", sonde.read_bytes())):
                machine.send_library(library.decode())
        machine.run(RESET + shlex.join(["mkdir", "-p", "-m", "777", str(folder)]))

    @property
    def perf(self):
        """Debian's perf. Once this has been used, it is on the guest's PATH too."""
        self.machine.send(self.machine.sysroot / "usr/bin/perf", "/usr/local/bin/perf")
        return GuestTool(self, "/usr/local/bin/perf")

    def sh(self, script, *args, **options):
        """Runs a script under `sh -e`, with `args` as $1 and up."""
        __tracebackhide__ = True
        return self.run("sh", "-ec", script, "sh", *args, **options)

    def build(self, source, *flags, name=None):
        """Like the `build` fixture, for the guest's architecture. The program is copied in."""
        cross = {"prefix": "aarch64-linux-gnu-"} if self.machine.arch == "arm64" else {}
        program = compile_program(self._products, source, flags, name=name, **cross)
        self.put(program)
        return program

    def put(self, *paths):
        """Copies files or folders in, to the same paths, with the system libraries that they need."""
        for path in paths:
            self.machine.send(path)

    def get(self, name):
        """Copies a file out into `tmp_path`, and returns its path there."""
        path = self.folder / Path(name).name
        path.write_bytes(self.run("cat", str(name), text=False).stdout)
        return path
