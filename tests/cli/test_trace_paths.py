"""The paths of descriptors, against /proc at the same moment; the arguments of exec; the addresses of sockets."""
import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from support import wait_for
from support.tracing import assert_paths_are_those_of_proc, hits, rows

pytestmark = pytest.mark.needs("root", "tracefs")


@pytest.fixture
def program(build):
    return build("descriptor_calls.c")


@pytest.mark.parametrize("recorded", [False, True])
def test_calls_show_what_is_behind_their_arguments(sonde, program, recorded):
    if recorded:
        port = sonde("trace", "record", program).stdout.strip()
        found = hits(sonde, "-i", "perf.data")
    else:
        port = sonde("trace", "--json", "-o", "hits", program).stdout.strip()
        found = [json.loads(line) for line in open("hits")]

    def of(call, field):
        return [hit[field] for hit in found if hit["event"] == call]
    assert_paths_are_those_of_proc([hit for hit in found if hit["event"] == "lseek"], Path("expected").read_text())
    assert of("execve", "argv")[-1] == "renamed 'two words' '' 'it'\\''s'"
    assert of("openat", "path")[-1] == str(Path("folder/moved").resolve())
    assert of("dup2", "path") == [str(Path(name).resolve()) for name in ("second file", "early")]
    assert of("bind", "umyaddr") == ["meeting", "127.0.0.1:0"] and of("connect", "uservaddr") == ["meeting"]
    for call, field in ("getsockname", "usockaddr"), ("sendto", "addr"), ("recvfrom", "addr"), ("sendmsg", "msg"), \
                       ("recvmsg", "msg"):
        assert of(call, field) == [f"127.0.0.1:{port}"]


def test_descriptors_from_before_attaching_have_their_paths(sonde, run, program):
    target = run.start(program, "wait", stdin=subprocess.PIPE)
    wait_for(Path("ready").exists)
    found = hits(sonde, "-e", "lseek", "-p", target.pid, "--", "sh", "-c",
                 f"echo >/proc/{target.pid}/fd/0; until grep -q ^7020 expected; do sleep 0.05; done; "
                 f"while test -e /proc/{target.pid}/fd/0; do sleep 0.05; done")
    assert_paths_are_those_of_proc(found, Path("expected").read_text())


def test_by_path_finds_the_file_that_is_read_slowly(sonde):
    Path("fast").write_text("x" * 10)
    script = "mkfifo slow; { sleep 0.3; echo; } >slow & cat fast slow >/dev/null"
    found = rows(sonde, "-e", "read", "--by", "path", "--filter", f'path ~ "{Path.cwd()}/*"', "sh", "-c", script)
    assert {Path(row["path"]).name: row["count"] for row in found} == {"slow": 2, "fast": 2}
    assert found[0]["sum"] >= found[1]["sum"] and found[0]["sum"] >= found[0]["max"] > 0


def test_an_exec_by_descriptor_has_its_path_and_result(sonde):
    script = "import os; os.execve(os.open('/bin/true', os.O_RDONLY), ['true', ''], {})"
    hit, = hits(sonde, "-e", "execveat", "--", sys.executable, "-c", script)
    assert (hit["path"], hit["argv"], hit["ret"]) == (str(Path("/bin/true").resolve()), "true ''", 0)


def test_what_is_too_long_is_marked_as_cut(sonde):
    deep = Path(*["d"] * 80)
    deep.mkdir(parents=True)
    text = sonde("trace", "-e", "execve,close", "sh", "-c", f"exec 5>{deep}/end 5>&-; env true $(seq 300)").stdout
    assert re.search(r"close\(fd: \d+<\.\.\.(/d){60,}/end>\)", text)
    assert re.search(r'argv: "env true 1 2 .* 126 \.\.\."', text)


@pytest.mark.needs("root")
@pytest.mark.parametrize("size, said", [(0, "has no BTF"), (10, "has no BTF"), (100000, "struct task_struct has no")])
def test_without_btf_only_the_paths_of_descriptors_are_missing(sonde, run, size, said):
    Path("btf").mkdir()
    if size:
        Path("btf/vmlinux").write_bytes(Path("/sys/kernel/btf/vmlinux").read_bytes()[:size])
    Path("notes").write_text("")
    result = run("unshare", "--mount", "sh", "-c", 'mount --bind btf /sys/kernel/btf && exec "$@"', "sh",
                 sonde.path, "trace", "-e", "openat,close", "cat", "notes")
    assert "descriptors are shown without their paths" in result.stderr and said in result.stderr
    assert 'filename: "notes"' in result.stdout and "close(fd: 3)" in result.stdout
