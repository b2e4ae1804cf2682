"""Probes in tracefs: adding, listing, deleting and caching them, and those that last for one run."""
import re
import shutil
import signal
import uuid

import pytest

from support import wait_for
from support.probes import counts, hits, parse_hits, probes_of

pytestmark = pytest.mark.needs("uprobes")


@pytest.fixture
def group(sonde):
    """A group that nothing else on the machine uses. Its probes are deleted after the test."""
    name = f"test_{uuid.uuid4().hex[:12]}"
    yield name
    sonde("probe", "-d", f"{name}:*", status=None)


@pytest.fixture
def app(build, tmp_path):
    """A copy, so that its probes are this test's alone."""
    return shutil.copy(build("probe_values.c"), tmp_path / "app")


@pytest.fixture
def waiter(build, tmp_path):
    library = build("probe_library.c", "-DLIBRARY", "-shared", "-fPIC", name="libprobed.so")
    return shutil.copy(build("probe_library.c", library, f"-Wl,-rpath,{library.parent}"), tmp_path / "waiter")


def listed(tool, pattern):
    return [re.sub(r"@\S*/", "@", " ".join(line.split())) for line in tool("probe", "--list",
                                                                           pattern).stdout.splitlines()]


@pytest.mark.quick
def test_perf_records_and_deletes_ours(sonde, perf, app, group):
    added = sonde("probe", "-x", app, f"{group}:hit=handle order->id order->name:string").stderr
    assert f"Added new event:\n  {group}:hit " in added
    perf("record", "-o", "perf.data", "-e", f"{group}:hit", app)
    assert parse_hits(perf("script", "-i", "perf.data").stdout) == {"hit": [{"id": 7, "name": "first"}]}
    assert listed(sonde, f"{group}:*") == listed(perf, f"{group}:*")
    perf("probe", "-d", f"{group}:hit")
    assert not probes_of(app)


def test_we_record_and_delete_perfs(sonde, perf, app, group):
    event = f"{group}:{group}"  # perf refuses a name that any group has
    perf("probe", "-x", app, f"{event}=handle:3 doubled")
    assert hits(sonde, [app], extra=["-e", event]) == {group: [{"doubled": 14}]}
    assert re.fullmatch(rf"{event} \(on handle:[34]@probe_values.c in {app} with doubled\)", *listed(sonde, event))
    assert sonde("probe", "-d", event).stderr == f"Removed event: {event}\n"
    assert not probes_of(app)


def test_list_leads_back_to_the_source(sonde, build, group):
    program = build("probe_copies.c")
    sonde("probe", "-x", program, "-a", f"{group}:a=lines%return $retval", "-a", f"{group}:inlined=inlined value",
          "-a", f"{group}:z=lines:5")
    assert [re.search(r"\(on (\S+)@", line)[1] for line in listed(sonde, f"{group}:*")] == [
        "lines%return", "inlined", "lines:5"]


def test_deleting_by_pattern(sonde, app, group):
    sonde("probe", "-x", app, *(f"--add={group}:{name}=handle" for name in ["a1", "a2", "b1", "B2"]))

    def left():
        return [line.split()[0].split(":")[1] for line in listed(sonde, f"{group}:*")]

    sonde("probe", "-n", "-d", f"{group}:*")
    assert left() == ["B2", "a1", "a2", "b1"]
    sonde("probe", "-d", f"{group}:[!A-Z]2")
    assert left() == ["B2", "a1", "b1"]
    assert sonde("probe", "-q", "-d", f"{group}:?1 & !{group}:b*").stderr == ""
    assert left() == ["B2", "b1"]
    assert "no probe matches" in sonde.fails("probe", "-d", f"{group}:zz")


def test_a_name_that_is_taken(sonde, app, group):
    sonde("probe", "-n", "-x", app, f"{group}:hit=handle")
    assert not probes_of(app)
    sonde("probe", "-x", app, f"{group}:hit=handle")
    assert "already exists" in sonde.fails("probe", "-x", app, f"{group}:hit=many")
    assert f"{group}:hit_1 " in sonde("probe", "-f", "-x", app, f"{group}:hit=many").stderr
    sonde("probe", "-x", app, "-d", f"{group}:hit", "-a", f"{group}:hit=packed")
    assert "on packed" in listed(sonde, f"{group}:hit")[0]
    assert "already exists" in sonde.fails("probe", "-n", "-x", app, "sched:sched_switch=handle")


@pytest.mark.parametrize("bad, reason", [("no_such_function", "cannot find"), ("many +x(%di)", "it says: ")])
def test_one_failure_leaves_nothing(sonde, app, group, bad, reason):
    assert reason in sonde.fails("probe", "-x", app, "-a", f"{group}:good=handle", "-a", f"{group}:bad={bad}")
    assert not probes_of(app)


def test_a_path_stays_a_path(sonde, app, tmp_path):
    folder = tmp_path / "a b#c\np:injected"
    folder.mkdir()
    assert counts(sonde, [shutil.copy(app, folder)], "handle") == {"handle": 1}


def test_the_cache(sonde, run, app, group):
    spec = f"{group}:kept=handle order->id"
    sonde("probe", "--cache", "-x", app, spec)
    sonde("probe", "-d", f"{group}:*")
    assert re.fullmatch(rf"{app} \(\w{{40}}\):\n{spec}\n", sonde("probe", "--cache", "--list").stdout)
    run("strip", app)
    for args in (["-x", app, spec], ["-x", app, f"%{group}:kept"], ["%kept"]):
        sonde("probe", *args)
        assert hits(sonde, [app], extra=["-e", f"{group}:kept"]) == {"kept": [{"id": 7}]}
        sonde("probe", "-d", f"{group}:*")
    assert spec in sonde("probe", "--cache", "--del", "kept").stderr
    assert sonde("probe", "--cache", "--list").stdout == ""


def test_perfs_cache(sonde, perf, app, group):
    spec = f"{group}:{group}=handle number"
    perf("probe", "--cache", "-x", app, spec)
    perf("probe", "-d", f"{group}:*")
    assert f"{spec}\n" in sonde("probe", "--cache", "--list").stdout
    assert sonde("probe", "-D", f"%{group}:{group}").stdout == perf("probe", "-x", app, "-D", spec).stdout
    assert "only read" in sonde.fails("probe", "--cache", "--del", group)


def test_markers_by_every_spelling(sonde, build, group):
    program = build("probe_markers.c")
    expected = sonde("probe", "-x", program, "-D", "%sdt_shop:sale").stdout
    assert len(re.findall(r"p:sdt_shop/sale \S+\(0x\w+\) arg1=\S+:s32 arg2=\S+:s64\n", expected)) == 3
    for spec in ["sdt_shop:sale", "%shop:sale", "%sale", "%sa*"]:
        assert sonde("probe", "-x", program, "-D", spec).stdout == expected
    sonde("buildid-cache", "--add", program)
    assert sonde("probe", "-D", "sdt_shop:sale").stdout == expected
    assert "sdt_shop:sale=sale\n" in sonde("probe", "--cache", "--list").stdout
    sonde("probe", f"{group}:sale=%sale")
    assert counts(sonde, [program], extra=["-e", f"{group}:sale"]) == {"sale": 9}


@pytest.mark.needs("root")
def test_another_mount_namespace(sonde, run, waiter, group, tmp_path):
    (tmp_path / "inside").mkdir()
    script = f"mount -t tmpfs none inside && cp {waiter} inside/real && ln -s $PWD/inside/real inside/link"
    process = run.start("unshare", "-m", "sh", "-c", f"{script} && exec inside/link wait")
    assert process.stdout.readline() == "ready\n"
    assert "No such file" in sonde.fails("probe", "-x", tmp_path / "inside/link", "main")
    sonde("probe", "--target-ns", process.pid, "-x", tmp_path / "inside/link", f"{group}:left=main%return")
    assert "on main%return" in listed(sonde, f"{group}:*")[0]

    stat = sonde.start("stat", "-x,", "-p", process.pid, "-e", f"{group}:left__return", "--probe", "inner=main%return",
                       "--probe", "library_add", "--", "sh", "-c", "echo; read line")
    stat.stdout.readline()
    process.communicate("\n")
    assert re.findall(r"^\d+", stat.communicate("\n")[1], re.MULTILINE) == ["1", "1", "1"]


@pytest.mark.needs("root")
def test_a_process_whose_files_were_replaced(sonde, run, build, tmp_path):
    library = tmp_path / "libprobed.so"
    shutil.copy(build("probe_library.c", "-DLIBRARY", "-shared", "-fPIC", name="libprobed.so"), library)
    program = shutil.copy(build("probe_library.c", library), tmp_path / "waiter")
    process = run.start(program, "wait")
    assert process.stdout.readline() == "ready\n"
    for path in library, program:
        shutil.copy(path, tmp_path / "twin").rename(path)

    stat = sonde.start("stat", "-x,", "-p", process.pid, "--probe", "main%return", "--probe", "library_add",
                       "--", "sh", "-c", "echo; read line")
    stat.stdout.readline()
    process.communicate("\n")
    assert re.findall(r"^\d+", stat.communicate("\n")[1], re.MULTILINE) == ["1", "1"]


def start_waiting(sonde, command, waiter):
    process = sonde.start(command, "--probe", "main%return", "--", waiter, "wait")
    assert process.stdout.readline() == "ready\n"
    return process


@pytest.mark.parametrize("command", ["stat", "record"])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT])
def test_a_signal_removes_temporary_probes(sonde, waiter, command, number):
    process = start_waiting(sonde, command, waiter)
    assert probes_of(waiter)
    process.send_signal(number)
    process.communicate("\n")
    assert not probes_of(waiter)


def test_an_error_removes_temporary_probes(sonde, app):
    assert "searched too" in sonde.fails("stat", "--probe", "handle", "--probe", "no_such_function", app)
    sonde.fails("record", "--probe", "handle", "-o", "no/such/folder", app)
    assert not probes_of(app)


def test_the_next_run_removes_only_what_a_killed_one_left(sonde, app, waiter, tmp_path):
    other = shutil.copy(waiter, tmp_path / "other")
    living, killed = start_waiting(sonde, "stat", other), start_waiting(sonde, "stat", waiter)
    dead_group = re.search(r"p:(\w+)/", probes_of(waiter)[0])[1]
    lookalike = dead_group[:-1] + "01"[dead_group[-1] == "0"]
    sonde("probe", "-x", app, f"{lookalike}:mine=many")
    try:
        killed.kill()
        killed.communicate("\n")
        wait_for(lambda: counts(sonde, [app], "handle") == {"handle": 1} and not probes_of(waiter), timeout=20)
        assert probes_of(other) and len(probes_of(app)) == 1
    finally:
        sonde("probe", "-d", f"{lookalike}:mine")
    assert re.search(r"1 +probe_other:main__return", living.communicate("\n")[1])


def test_filters_and_a_named_program(sonde, build):
    program = build("probe_copies.c")
    text = sonde("stat", "-x", program, "-x,", "--probe", "lines value", "--filter", "value < 10", "-e", "page-faults",
                 "--", "env", program).stderr
    assert re.match(r"10,,probe_probe_copies:lines,.*\n\d+,,page-faults", text)
    assert len(hits(sonde, ["env", program], "cloned", extra=["-x", program])["cloned"]) == 1000
