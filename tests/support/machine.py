"""A QEMU virtual machine that runs shell scripts for the tests.

Debian's cloud kernels have NVMe and ext4 built in and no 9p, so files travel as a tar archive on a
second disk, the mailbox. The serial console only signals whose turn it is. tests/guest/init is the other end.
"""
import io
import os
import re
import select
import subprocess
import tarfile
import time
from pathlib import Path

from support import TOP

QEMU = {
    "amd64": (["qemu-system-x86_64", "-cpu", "max,la57=off"], "ttyS0"),
    # The instruction counter works only with -icount, and counts per CPU only with one CPU.
    "arm64": (["qemu-system-aarch64", "-M", "virt", "-cpu", "cortex-a57,pmu=on", "-icount", "shift=0"], "ttyAMA0"),
}
# The two disks are numbered in no fixed order. The mailbox, which has no partitions, holds init at first.
BOOTSTRAP = ("busybox mkdir -p /dev; busybox mount -t devtmpfs dev /dev; "
             "[ -e /dev/nvme0n1p1 ] && mailbox=/dev/nvme0n2 || mailbox=/dev/nvme0n1; "
             "until busybox head -c {size} $mailbox >/init; do busybox sleep 1; done; exec busybox sh /init $mailbox")
LIBRARY_FOLDERS = [f"{top}/{arch}-linux-gnu" for top in ("lib", "usr/lib") for arch in ("x86_64", "aarch64")]
LIBRARY_FOLDERS += ["usr/lib"]


class Machine:
    def __init__(self, kernel, arch, sysroot, folder, cpus=None):
        self.cpus = cpus or (1 if arch == "arm64" else 2)
        self.kernel, self.arch, self.sysroot = kernel, arch, sysroot
        self.mailbox = folder / "mailbox"
        self.qemu = None
        self.console = b""
        self.sent = {}
        self.outgoing = {}

    def send(self, source, target=None):
        """Queues a file or folder for the next script, with the libraries that it needs."""
        source = Path(os.path.abspath(source))
        target = Path(target or source)
        if source.is_dir():
            for child in source.iterdir():
                self.send(child, target / child.name)
            return
        version = (source, source.stat().st_mtime_ns)
        if self.sent.get(target) == version:
            return
        self.sent[target] = version
        self.outgoing[target] = source
        with open(source, "rb") as file:
            if file.read(4) != b"\x7fELF":
                return
        headers = subprocess.run(["readelf", "-dlW", source], capture_output=True, text=True).stdout
        for interpreter in re.findall(r"program interpreter: /(.*)\]", headers):
            self.send(self.sysroot / interpreter, f"/{interpreter}")
        for library in re.findall(r"\(NEEDED\).*\[(.*)\]", headers):
            self.send_library(library)

    def send_library(self, name):
        for folder in LIBRARY_FOLDERS:
            if (self.sysroot / folder / name).is_file():
                return self.send(self.sysroot / folder / name, Path("/", folder, name))

    def run(self, script, stdin=b"", timeout=300):
        """Returns the script's status, stdout and stderr."""
        size = self._post(self.outgoing, {"job/script": os.fsencode(script), "job/stdin": stdin})
        self.outgoing = {}
        self.qemu.stdin.write(b"%d\n" % (size // 65536 + 1))
        self._await_ready(timeout)
        with tarfile.open(self.mailbox) as archive:
            stdout, stderr, status = (archive.extractfile(archive.next()).read() for _ in range(3))
        return int(status), stdout, stderr

    def boot(self):
        self.sent, self.outgoing = {}, {}
        with open(self.mailbox, "wb") as mailbox:
            size = mailbox.write((TOP / "tests/guest/init").read_bytes())
            mailbox.truncate(2 << 30)
        program, console = QEMU[self.arch]
        self.qemu = subprocess.Popen([
            "setpriv", "--pdeathsig", "KILL", *program, "-smp", str(self.cpus), "-m", "2048",
            # With a thread for each CPU, one can run a stale int3 while the kernel patches its code, and panic.
            "-accel", "tcg,thread=single",
            "-nic", "none", "-display", "none", "-monitor", "none", "-serial", "stdio", "-no-reboot",
            "-drive", f"file={self.kernel / 'kernel.img'},format=raw,if=none,id=root,snapshot=on",
            "-drive", f"file={self.mailbox},format=raw,if=none,id=mailbox,cache=unsafe",
            "-device", "nvme,serial=disks", "-device", "nvme-ns,drive=root", "-device", "nvme-ns,drive=mailbox",
            "-kernel", self.kernel / "vmlinuz",
            "-append", f"console={console} quiet panic=-1 no_timer_check cryptomgr.notests rw rootwait "
                       f'root=PARTUUID=50de50de-01 init=/bin/busybox -- sh -c "{BOOTSTRAP.format(size=size)}"',
        ], bufsize=0, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        self._await_ready(300)

    def halt(self):
        if self.qemu:
            self.qemu.kill()
            self.qemu.communicate()
            self.qemu = None

    def _post(self, files, texts):
        """Returns the archive's size."""
        with open(self.mailbox, "r+b") as mailbox:
            with tarfile.open(fileobj=mailbox, mode="w", dereference=True, format=tarfile.GNU_FORMAT) as archive:
                for target, source in files.items():
                    archive.add(source, str(target.relative_to("/")))
                for name, data in texts.items():
                    entry = tarfile.TarInfo(name)
                    entry.size = len(data)
                    archive.addfile(entry, io.BytesIO(data))
            return mailbox.tell()

    def _await_ready(self, timeout):
        deadline = time.monotonic() + timeout
        self.console = b""
        while b"@@ready" not in self.console:
            readable, _, _ = select.select([self.qemu.stdout], [], [], max(0, deadline - time.monotonic()))
            data = readable and os.read(self.qemu.stdout.fileno(), 65536)
            if not data:
                self.halt()
                raise AssertionError(f"the guest {'stopped' if readable else 'timed out'}; its console:\n"
                                     + self.console.decode(errors="replace"))
            self.console += data
