"""The causes of waits, on the kernels that users have."""
import pytest

from support.waits import WAYS, check_causes, heaviest, waits


@pytest.mark.parametrize("machine", ["guest_5_10", "guest", "guest_6_12", "arm64_guest"])
def test_each_wait_has_its_object_and_its_waker(request, machine):
    guest = request.getfixturevalue(machine)
    guest.sh("ip link set lo up")
    result = guest.sonde("record", "-v", "--wall", "-F", 20, guest.build("wait_causes.c", "-O2", "-pthread"), *WAYS)
    assert "are not recorded" not in result.stderr
    check_causes(guest.sonde, result.stdout)


def test_on_all_cpus_every_process_is_of_the_target(guest):
    program = guest.build("wait_causes.c", "-O2", "-pthread")
    guest.sh("ip link set lo up")
    check_causes(guest.sonde, guest.sonde("record", "-a", "--wall", "-F", 20, program, *WAYS).stdout)


def test_in_a_pid_namespace(guest):
    program = guest.build("wait_causes.c", "-O2", "-pthread")
    guest.sh('unshare -pf --mount-proc sonde record --wall -F 20 "$1" select', program)
    assert heaviest(waits(guest.sonde), "await_select").waker.startswith("end_descriptor")
