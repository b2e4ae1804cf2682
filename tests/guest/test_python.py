"""Python's frames under the verifiers of older kernels, and on arm64."""
import pytest

from support import pythons


def test_stacks_are_the_interpreters_own(each_guest):
    python = pythons.install_in(each_guest)
    printed = each_guest.sonde("record", "-g", "-e", "cpu-clock", "-F", "300", "--", *python,
                               pythons.SCRIPTS / "shapes.py", "0.05").stdout
    # The emulated arm64 has no hardware access flag, so eBPF cannot read what a fork has yet to touch.
    pythons.assert_shapes(pythons.samples(each_guest.sonde), printed, with_forks=each_guest.machine.arch != "arm64")


@pytest.mark.parametrize("name", ["guest", "arm64_guest"])
def test_waits_for_the_gil(request, name):
    guest = request.getfixturevalue(name)
    python = " ".join(pythons.install_in(guest))
    guest.sh(f'mkfifo said; (read ready <said; sleep 0.3) | sonde record --wall -F 99 -- {python} "$1" >said',
             pythons.SCRIPTS / "waits.py")
    waiting = {pythons.in_python(stack)[-1].name for stack in pythons.samples(guest.sonde)
               if pythons.in_python(stack) and any("GIL" in frame.name for frame in stack)}
    assert "fighter" in waiting


def test_the_oldest_kernel_says_what_is_needed(guest_5_10):
    said = guest_5_10.sonde("record", "-g", "--", *pythons.install_in(guest_5_10), "-c", "sum(range(10**6))").stderr
    assert "Python functions are not seen" in said and "Linux 5.17" in said
