"""`record --push` and `export --push`, against a stand-in for Pyroscope."""
import base64
import collections
import os
import re
import shutil
import signal
import socket
import struct
import time
from pathlib import Path

import pytest

from support import perfdata as pd, wait_for
from support.names import stacks
from support.pyroscope import Pyroscope, unit_arguments
from support.report import KernelProfile

TOKEN = "glc_t0ken-of-the-test"
CONTAINER = "0123456789ab" + "c" * 52


@pytest.fixture
def server():
    server = Pyroscope()
    yield server
    server.close()


@pytest.fixture
def small(tmp_path):
    return KernelProfile(["main", "leaf"], pd.Event("page-faults:u", config=2)).add("app", "main leaf", 5).write(
        tmp_path / "perf.data")


@pytest.fixture
def record(sonde, build):
    """The options and command of a run that makes a piece every 50 ms."""
    return lambda url, *options, ms=300: ["record", "-g", "--switch-output=50ms", "--push", url, *options, "--",
                                          build("cpu_work.c"), "spin", ms]


def with_samples(sonde):
    return [path for path in Path().glob("perf.data.2*")
            if re.search(r"SAMPLE events: +[1-9]", sonde("report", "--stats", "-i", path).stdout)]


def recorded(sonde):
    return sum((collections.Counter(stacks(sonde, "--no-inline", data=path)) for path in with_samples(sonde)),
               collections.Counter())


def waiting(folder):
    return list(Path(folder).rglob("*.push"))


@pytest.mark.needs("events")
def test_every_sample_of_every_piece_arrives(sonde, server, record, build, home):
    errors = sonde(*record(server.url, "--label", " zone = north ", "--push-tenant", "blue")).stderr
    assert server.stacks() == recorded(sonde) and len(server.profiles) > 2
    assert f"pieces pushed: {len(server.headers)}\n" in errors and not waiting(home)
    assert len({pushed.id for pushed in server.profiles}) == len(server.profiles)
    expected = {"__name__": "process_cpu", "service_name": build("cpu_work.c").name, "host": os.uname().nodename,
                "zone": "north"}
    assert server.stacks(**expected) == server.stacks() and server.profiles[0].type == "cpu"
    assert server.headers[0]["X-Scope-OrgID"] == "blue" and "Authorization" not in server.headers[0]


@pytest.mark.needs("events")
@pytest.mark.parametrize("option", ["-g", "--wall"])
def test_a_sample_has_the_cgroup_that_the_kernel_names(sonde, perf, build, option):
    own = dict(line.split(":")[1:] for line in Path("/proc/self/cgroup").read_text().splitlines())
    path = next((path for controllers, path in own.items() if "perf_event" in controllers), own.get(""))
    sonde("record", "--all-cgroups", option, build("cpu_work.c"), "spin", 50, "switch", 20)
    for tool in (sonde, perf):
        report = tool("report", "--stdio", "-g", "none", "-s", "cgroup").stdout
        assert set(re.findall(r"%  (\S+) *\n", report)) == {path}


@pytest.mark.needs("events")
@pytest.mark.parametrize("outage", [503, 429, 401, 404, 307, "page", "stall"])
def test_pieces_wait_out_an_outage_and_a_restart(sonde, server, record, home, outage):
    server.otherwise = outage
    errors = sonde(*record(server.url)).stderr
    assert errors.count("cannot push for now") == 1 and "\x1b" not in errors and "dropped" not in errors
    assert f"waiting for the next run: {len(waiting(home))}," in errors and not server.profiles
    assert all(path.stat().st_mode & 0o77 == 0 for path in [*waiting(home), waiting(home)[0].parent])
    server.otherwise = 200
    sonde(*record(server.url, ms=20))
    assert server.stacks() == recorded(sonde) and not waiting(home)


@pytest.mark.needs("events")
def test_pieces_outlive_a_killed_recorder_and_go_to_their_own_server(sonde, server, record, home):
    server.otherwise = 503
    recorder = sonde.start(*record(server.url, ms=600000))
    wait_for(lambda: len(waiting(home)) >= 3)
    os.killpg(recorder.pid, signal.SIGKILL)
    recorder.wait()
    left, server.otherwise = len(waiting(home)), 200
    sonde(*record(server.url, "--push-tenant", "other", ms=20))
    assert len(waiting(home)) == left
    server.profiles.clear()
    sonde(*record(server.url, ms=20))
    assert len(server.profiles) > left and not waiting(home)


@pytest.mark.needs("events")
def test_a_server_that_comes_back_gets_the_pieces_in_the_same_run(sonde, server, record, home):
    server.script = [503, 500]
    recorder = sonde.start(*record(server.url, ms=600000))
    wait_for(lambda: len(server.profiles) > 3)
    recorder.send_signal(signal.SIGTERM)
    assert "answers again" in recorder.communicate()[1]
    assert server.stacks() == recorded(sonde)


@pytest.mark.needs("events")
def test_a_piece_that_is_always_over_the_rate_limit_holds_up_no_other(sonde, server, record, home):
    server.script = ["shun"]
    recorder = sonde.start(*record(server.url, ms=600000))
    wait_for(lambda: server.profiles)
    recorder.send_signal(signal.SIGTERM)
    assert "waiting for the next run" in recorder.communicate()[1]
    assert server.shunned in [path.read_bytes() for path in waiting(home)]


@pytest.mark.needs("events")
def test_the_folder_is_bounded_and_what_is_dropped_is_counted(sonde, server, record):
    server.otherwise = 503
    errors = sonde(*record(server.url, "--push-folder", "spool", "--push-folder-size", "9K", ms=600)).stderr
    assert 1 <= len(waiting("spool")) <= 3
    assert f"dropped: {len(with_samples(sonde)) - len(waiting('spool'))};" in errors


@pytest.mark.needs("events")
def test_a_refused_piece_is_counted_and_holds_up_no_other(sonde, server, record, home):
    server.script = [400]
    errors = sonde(*record(server.url)).stderr
    assert "answered 400" in errors and "as told" in errors and "dropped: 1\n" in errors and "\x1b" not in errors
    assert server.profiles and not waiting(home)


@pytest.mark.needs("events")
def test_the_token_reaches_only_the_server(sonde, server, tmp_path, home):
    server.script, server.otherwise = [200, 400], 503
    result = sonde("record", "-g", "--keep-stacks", "--switch-output=50ms", "--push", server.url, "--", "sh", "-c",
                   "env; cat /proc/$PPID/environ /proc/$PPID/cmdline; for i in $(seq 300000); do :; done",
                   env={"SONDE_PUSH_TOKEN": TOKEN})
    assert server.headers[0]["Authorization"] == f"Bearer {TOKEN}" and "PATH=" in result.stdout
    assert TOKEN not in result.stdout + result.stderr and "answered 400" in result.stderr
    for path in [*tmp_path.glob("perf.data*"), *waiting(home)]:
        assert TOKEN.encode() not in path.read_bytes()


@pytest.mark.needs("events")
def test_a_recording_for_a_later_export_holds_no_token(sonde):
    result = sonde("record", "-g", "--keep-stacks", "--", "sh", "-c", "env; for i in $(seq 30000); do :; done",
                   env={"SONDE_PUSH_TOKEN": TOKEN})
    assert "PATH=" in result.stdout and TOKEN not in result.stdout
    assert TOKEN.encode() not in Path("perf.data").read_bytes()


@pytest.mark.needs("events")
def test_pieces_are_dated_by_a_clock_that_is_set_during_the_run(sonde, server, record, build):
    start, day = time.time_ns(), 86400 * 10**9
    recorder = sonde.start(*record(server.url, ms=600000), env={
        "LD_PRELOAD": build("set_clock.c", "-shared", "-fPIC"), "ASAN_OPTIONS": "verify_asan_link_order=0"})
    wait_for(lambda: server.profiles)
    Path("a-day-later").touch()
    wait_for(lambda: server.profiles[-1].time > start + day)
    recorder.terminate()
    recorder.communicate()
    assert start < server.profiles[0].time < time.time_ns() and server.profiles[-1].time < time.time_ns() + day


@pytest.mark.needs("events")
def test_a_second_clock_is_a_type_of_its_own(sonde, server, build):
    sonde("record", "-e", "cpu-clock:u,task-clock:u", "--push", server.url, build("cpu_work.c"), "spin", 50)
    totals = re.findall(r"Event count.*: (\d+)", sonde("report", "--stdio").stdout)
    assert [(pushed.labels["__name__"], pushed.type, pushed.stacks.total()) for pushed in server.profiles] == [
        ("process_cpu", "cpu", int(totals[0])), ("perf", "task_clock_u", int(totals[1]))]


@pytest.mark.needs("events")
def test_the_end_waits_for_a_server_that_is_busy_for_a_moment(sonde, server, build, home):
    server.script = [429, 503]
    sonde("record", "--push", server.url, build("cpu_work.c"), "spin", 20)
    assert len(server.profiles) == 1 and not waiting(home)


@pytest.mark.needs("events")
def test_the_end_waits_for_a_slow_server_while_it_takes_pieces(sonde, server, record, home):
    server.otherwise = 404
    recorder = sonde.start(*record(server.url, ms=600000))
    wait_for(lambda: len(waiting(home)) >= 10)
    recorder.terminate()
    recorder.communicate()
    server.script, server.otherwise = ["slow"] * 10, 200
    sonde(*record(server.url, ms=20))
    assert len(server.profiles) > 10 and not waiting(home)


@pytest.mark.needs("events")
def test_a_folder_that_is_cleaned_away_is_made_again(sonde, server, record):
    recorder = sonde.start(*record(server.url, "--push-folder", "spool", ms=600000))
    wait_for(lambda: server.profiles)
    shutil.move("spool", "gone")
    before = len(server.profiles)
    wait_for(lambda: len(server.profiles) > before + 2)
    recorder.terminate()
    recorder.communicate()
    assert [folder.stat().st_mode & 0o77 for folder in Path("spool").iterdir()] == [0]


@pytest.mark.parametrize("typed, labels", [
    ("a=1,b=2", {"a": "1", "b": "2"}), ('a="1", b="x y",', {"a": "1", "b": "x y"}), ("a=1,2", {"a": "1,2"}),
    ("a=x=1,b=2", {"a": "x=1,b=2"}), ('a="1,b=2"', {"a": "1,b=2"}), ("a='é'", {"a": "é"}), ('a=5"', {"a": '5"'})])
def test_labels_as_people_type_them(sonde, server, small, typed, labels):
    sonde("export", *small, "--push", server.url, "--label", typed)
    assert {name: value for name, value in server.profiles[0].labels.items() if len(name) == 1} == labels


@pytest.mark.parametrize("typed", [f"Bearer {TOKEN}", f'"{TOKEN}"\n', f"'bearer {TOKEN}'"])
def test_a_token_as_people_paste_it(sonde, server, small, typed):
    sonde("export", *small, "--push", server.url, env={"SONDE_PUSH_TOKEN": typed})
    server.script = [503]
    sonde("export", *small, "--push", server.url, "--push-token-file", "/dev/stdin", input=typed)
    assert [headers["Authorization"] for headers in server.headers] == [f"Bearer {TOKEN}"] * 3


@pytest.mark.needs("events")
def test_a_token_file_may_be_replaced_during_the_run(sonde, server, record):
    Path("token").write_text("user:old")
    recorder = sonde.start(*record(server.url, "--push-token-file", "token", ms=600000))
    wait_for(lambda: server.profiles)
    Path("token").write_text(TOKEN)
    wait_for(lambda: server.headers[-1]["Authorization"] == f"Bearer {TOKEN}")
    recorder.terminate()
    assert "dropped" not in recorder.communicate()[1]


def test_a_token_file_as_people_save_it(sonde, server, small, tmp_path):
    (tmp_path / "token").write_text(f"\ufeff1234:{TOKEN}\r\n\r\n")
    server.prefix = "/below"
    sonde("export", *small, "--push", f" {server.url.upper()}/below/ ", "--push-token-file", "token")
    assert server.headers[0]["Authorization"] == "Basic " + base64.b64encode(f"1234:{TOKEN}".encode()).decode()
    server.otherwise = 400
    assert "Basic" not in sonde.fails("export", *small, "--push", server.url, "--push-token-file", "token")
    (tmp_path / "token").write_text(f"{TOKEN}\nX-Other: header")
    message = sonde.fails("export", *small, "--push", server.url, "--push-token-file", "token")
    assert "holds no token" in message and TOKEN not in message


@pytest.mark.parametrize("address, trusted", [("127.0.0.1", True), ("127.0.0.2", False)])
def test_tls_is_verified(sonde, run, small, address, trusted):
    run("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes",
        "-subj", "/CN=test", "-addext", f"subjectAltName=IP:{address}", "-keyout", "key.pem", "-out", "ca.pem")
    Path("both.pem").write_text(Path("key.pem").read_text() + Path("ca.pem").read_text())
    server = Pyroscope("both.pem")
    assert "--push-ca" in sonde.fails("export", *small, "--push", server.url)
    sonde("export", *small, "--push", server.url, "--push-ca", "ca.pem", status=int(not trusted))
    assert len(server.headers) == trusted
    server.close()


def test_export_retries_a_busy_server_and_reports_any_other_fault(sonde, server, small):
    server.script = [429, 503]
    sonde("export", *small, "--push", server.url, "--label", "Service=shop", "--label", "host=web\n1\udcff")
    assert server.stacks(service_name="shop", host="web\\x0a1\\xff", __name__="perf") == {("main", "leaf"): 5}
    assert server.profiles[0].type == "page_faults_u"
    for answer, said in ((401, "SONDE_PUSH_TOKEN"), (404, "check the URL"), ("page", "the URL"), (400, "as told")):
        server.script = [answer]
        assert said in sonde.fails("export", *small, "--push", server.url)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        assert "connect" in sonde.fails("export", *small, "--push", f"http://127.0.0.1:{unused.getsockname()[1]}")


def test_a_large_profile_is_cut_to_the_servers_limits(sonde, server, tmp_path):
    names = [f"function_{n}_" + "x" * 400 for n in range(9000)]
    profile = KernelProfile(names, pd.Event(period=1))
    profile.address = {name: profile.address(names[0]) + 0x100 * n for n, name in enumerate(names)}.get
    for n, name in enumerate(names):
        profile.add("app", [names[0], name], n + 1)
    sonde("export", *profile.write(tmp_path / "perf.data"), "--push", server.url)
    assert server.stacks() == {(names[0], name): n + 1 for n, name in enumerate(names)} and len(server.headers) > 3


def test_a_whole_host_is_sorted_into_services(sonde, server):
    recording = pd.Recording(pd.Event(sample_type=pd.Event.sample_type | pd.CGROUP))
    processes = {  # the cgroup, and the labels beside the name and the host
        "postgres": ("/system.slice/system-postgresql.slice/postgresql@15-main.service", "postgresql", "same", None),
        "redis": (f"/system.slice/docker-{CONTAINER}.scope", "redis", None, CONTAINER[:12]),
        "vim": ("/user.slice/user@1000.service/app.slice/term-7.scope", "vim",
                "/user.slice/user@1000.service/app.slice", None),
        "kworker/0:1": ("/", "kernel", "same", None),
    }
    for pid, (name, (cgroup, *_)) in enumerate(processes.items(), 10):
        recording.comm(pid, name)
        recording.comm(pid, "worker", tid=pid + 100)
        if name != "kworker/0:1":
            recording.mmap(pid, 0x1000, 0x1000, "/bin/none")
        recording.sideband(19, struct.pack("<Q", pid) + pd.padded(cgroup), pid)
        recording.sample(pid, 0x1100, tid=pid + 100, time=pid, period=pid, cgroup=pid)
    recording.write("perf.data")
    sonde("export", "--push", server.url)
    assert {pushed.stacks.total(): (pushed.labels["service_name"], pushed.labels.get("cgroup"),
                                    pushed.labels.get("container")) for pushed in server.profiles} == {
        pid: (service, path if label == "same" else label, container)
        for pid, (path, service, label, container) in enumerate(processes.values(), 10)}


@pytest.mark.parametrize("options, said", [
    (["--push", "127.0.0.1:1"], "expected a URL"),
    (["--push", "file:///tmp/x"], "expected a URL"),
    (["--push", f"https://me:{TOKEN}@127.0.0.1:1"], "takes no user"),
    (["--push", "http://name.invalid"], "use https"),
    (["--label", "a=b"], "need --push"),
    *((["--push", "http://127.0.0.1:1", *more], said) for more, said in [
        (["--label", "a-b=c"], "not a name"), (["--label", "__name__=c"], "the server's"),
        (["--label", "a"], "NAME=VALUE"),
        (["--label", "a=1", "--label", "a=2"], "twice"), (["--push-tenant", "a\r\nb: c"], "one word"),
        (["--label", ",".join(f"a{n}=1" for n in range(21))], "at most 20"), (["--dry-run", "--label", "a"], "NAME="),
        (["--push-token", TOKEN], "--push-token-file: cannot open"),
        (["--push-ca", "none"], "none"), (["-o", "-"], "regular file")]),
])
def test_refusals_come_before_the_run(sonde, tmp_path, options, said):
    message = sonde.fails("record", *options, "--", "touch", "ran", env={"SONDE_PUSH_TOKEN": TOKEN})
    assert said in message and TOKEN not in message and not list(tmp_path.iterdir())


@pytest.mark.needs("events")
def test_the_units_command_line_pushes(sonde, server, build, tmp_path):
    arguments = unit_arguments(URL=server.url, RUNTIME_DIRECTORY=tmp_path, STATE_DIRECTORY=tmp_path / "state")
    arguments.remove("--all-cpus")
    assert not sonde(*arguments, "--", build("cpu_work.c"), "spin", 200).stderr
    assert server.stacks(__name__="process_cpu") and (tmp_path / "state").is_dir()
