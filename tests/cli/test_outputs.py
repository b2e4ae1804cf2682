"""Whatever a command writes: whose it is, what it may replace, and how it ends when it cannot be written."""
import contextlib
import fcntl
import os
import re
import resource
import shutil
import signal
import socket
import stat
import subprocess
from pathlib import Path

import pytest

from support import wait_for
from support.perfdata import Recording
from support.privileges import TRACEFS
from support.recorder import EVERY_FAULT, Controlled, leaves, order

pytestmark = pytest.mark.needs("events")

RECORDINGS = [
    "record -e page-faults:u -o OUT true",
    "profile -e page-faults:u -c 1 --recording OUT true",
    "inject -i IN -o OUT",
    "repair -i IN -o OUT",
]
TEXTS = [
    "stat -e page-faults:u -o OUT true",
    "trace -e page-faults:u -o OUT true",
    "trace -i IN -o OUT",
    "export --format folded -i IN -o OUT",
    "diff --svg OUT IN IN",
    "diff --html OUT IN IN",
    "list sw -o OUT",
]
APPENDED = ["stat -e page-faults:u --append -o OUT true"]
PAGES = ["profile -e page-faults:u -c 1 -o OUT true", "export --format html -i IN -o OUT"]
BUNDLES = ["archive -i IN -o OUT"]
ALL = RECORDINGS + TEXTS + APPENDED + PAGES + BUNDLES
STREAMED = [line for line in ALL if "--recording" not in line]


@pytest.fixture
def words(recording, build):
    data = recording("-g", *EVERY_FAULT, build("puppet.c", "-static"), "first", 3000)
    return lambda line, output="out": [{"IN": data, "OUT": output}.get(word, word) for word in line.split()]


@pytest.fixture
def stranger(unprivileged):
    """Runs a program as another user, who owns the test's folder."""
    return unprivileged.other(None)


@pytest.fixture
def victim(tmp_path_factory):
    path = tmp_path_factory.mktemp("closed") / "out"
    path.write_text("precious")
    return path


def mode(path):
    return stat.S_IMODE(os.stat(path).st_mode)


# Two runs in one folder

def renamed_puppet(puppet, name):
    os.makedirs("programs", exist_ok=True)
    return shutil.copy(puppet, f"programs/{name}")


def stored_names(sonde, path):
    """With the programs and the cache gone, only the file's own names are left."""
    return set(leaves(lambda *args: sonde(*args, env={"HOME": "/nonexistent"}), path)) & {"first", "second"}


def test_profile_shows_its_own_program_after_another_run_took_the_name(sonde, puppet):
    early = sonde.start("profile", *EVERY_FAULT, puppet)
    order(early, "first 3000")
    sonde("record", *EVERY_FAULT, puppet, "second", 3000)
    summary, errors = early.communicate(timeout=120)
    assert re.search(r"%  first ", summary) and "%  second" not in summary
    assert "wrote perf.data.old" in errors
    assert leaves(sonde)["second"] == 3000


def test_each_file_gets_its_own_names(sonde, puppet):
    early = Controlled(sonde, *EVERY_FAULT, renamed_puppet(puppet, "one"))
    order(early.process, "first 50")
    sonde("record", *EVERY_FAULT, renamed_puppet(puppet, "two"), "second", 50)
    assert " perf.data.old (" in early.finish()
    shutil.rmtree("programs")
    assert stored_names(sonde, "perf.data.old") == {"first"} and stored_names(sonde, "perf.data") == {"second"}


@pytest.mark.parametrize("options", [[], ["--timestamp-filename"], ["--switch-output"]])
def test_runs_that_overlap_lose_no_recording(sonde, puppet, options):
    Path("perf.data").write_text("earlier")
    runs = [sonde.start("record", *EVERY_FAULT, *options, puppet) for _ in range(5)]
    for index, process in enumerate(runs):
        order(process, f"first {index + 1}")
    wait_for(lambda: len([name for name in os.listdir() if name.startswith("perf.data")]) == 6, timeout=30)
    for process in runs:
        process.stdin.close()
    names = [re.search(r"MB (\S+) \(", process.stderr.read()).group(1) for process in runs]
    assert [process.wait() for process in runs] == [0] * 5
    assert [leaves(sonde, name)["first"] for name in names] == [1, 2, 3, 4, 5]
    assert set(os.listdir()) == {*names, "perf.data.old"} and Path("perf.data.old").read_text() == "earlier"


@pytest.mark.needs("root")
def test_another_users_running_recording_is_not_rotated_away(sonde, unprivileged, puppet, tmp_path_factory):
    early = Controlled(sonde, *EVERY_FAULT, puppet, env={"HOME": tmp_path_factory.mktemp("root")})
    order(early.process, "first 7")
    wait_for(lambda: os.path.exists("perf.data"))
    for _ in range(2):
        unprivileged("record", "true")
    early.finish()
    assert leaves(sonde, "perf.data.old")["first"] == 7


def test_a_deleted_recording_is_told_of(sonde):
    assert "perf.data was deleted" in sonde("record", "rm", "perf.data").stderr


def test_two_traces_do_not_mix_their_lines(sonde, puppet):
    early = sonde.start("trace", "-e", "page-faults:u", "-c", 1, "-o", "out", renamed_puppet(puppet, "early"))
    order(early, "first 1")
    sonde("trace", "-e", "page-faults:u", "-c", 1, "-o", "out", renamed_puppet(puppet, "late"), "second", 1)
    order(early, "first 500")
    early.communicate(timeout=120)
    assert set(re.findall(r" (\w+)/\d+ ", Path("out").read_text())) == {"late"}


def test_a_closed_standard_error_puts_no_message_in_the_output(sonde):
    sonde("stat", "-e", "faults:u", "--append", "-o", "out", "sh", "-c", "kill -USR1 $$", status=128 + signal.SIGUSR1,
          preexec_fn=lambda: os.close(2))
    assert "sonde:" not in Path("out").read_text()


# What another user left

@pytest.mark.needs("root")
@pytest.mark.parametrize("line", ALL)
def test_root_follows_no_link_of_another_user(sonde, words, stranger, victim, line):
    stranger("ln", "-s", victim, "out")
    stranger("ln", "-s", victim.with_name("new"), "dangling")
    stranger("ln", "-s", victim, "behind")
    os.symlink("behind", "ours")
    for name in "out", "dangling", "ours":
        if line in RECORDINGS:
            sonde(*words(line, name))
            assert Path(name).read_bytes().startswith(b"PERFILE2")
        else:
            assert "symbolic link of another user" in sonde.fails(*words(line, name))
    stranger("ln", "-s", victim.parent, "folder")
    assert "symbolic link of another user" in sonde.fails(*words(line, "folder/out"))
    assert victim.read_text() == "precious" and os.listdir(victim.parent) == ["out"]


@pytest.mark.needs("root")
@pytest.mark.parametrize("line", ALL)
def test_root_feeds_no_fifo_of_another_user(sonde, words, stranger, line):
    stranger("mkfifo", "out")
    with open(os.open("out", os.O_RDWR | os.O_NONBLOCK), "rb", 0) as reader:
        assert "FIFO of another user" in sonde.fails(*words(line), timeout=30)
        assert reader.read(1) is None


@pytest.mark.needs("root")
@pytest.mark.parametrize("line", TEXTS + APPENDED + PAGES)
def test_a_hard_link_in_another_users_folder_is_not_written_through(sonde, words, stranger, victim, line):
    os.link(victim, "out")
    sonde(*words(line), status=1 if line in APPENDED else 0)
    assert victim.read_text() == "precious"


@pytest.mark.needs("root")
def test_manual_pages_and_unpacked_recordings_follow_no_link(sonde, words, stranger, victim):
    stranger("ln", "-s", victim, "sonde.1")
    assert "another user" in sonde.fails("manual", "--folder", ".")
    data = words("IN")[0]
    sonde("archive", "--all", "-i", data, "-o", "bundle")
    stranger("ln", "-s", victim, data.name)
    assert "left in it" in sonde("archive", "--unpack", "bundle").stderr
    assert victim.read_text() == "precious"


@pytest.mark.needs("root")
def test_the_user_behind_sudo_is_no_stranger(sonde, words, stranger, victim):
    stranger("ln", "-s", victim, "out")
    sonde(*words("list sw -o OUT"), env={"SUDO_UID": stranger.uid})
    assert "cpu-clock" in victim.read_text()


@pytest.mark.needs("root")
@pytest.mark.parametrize("line", PAGES)
def test_a_page_made_under_sudo_is_the_users(sonde, words, stranger, victim, line):
    sudo = {"SUDO_UID": stranger.uid, "SUDO_GID": 4321}
    sonde(*words(line))
    os.link("out", victim.parent / "earlier")
    sonde(*words(line), env=sudo)
    assert "<html" in stranger("cat", "out").stdout
    assert (mode("out"), os.stat("out").st_gid) == (0o600, 4321)
    assert (victim.parent / "earlier").stat().st_uid == 0
    sonde(*words(line, victim), env=sudo)
    assert victim.stat().st_uid == 0


@pytest.mark.needs("root")
def test_a_recording_made_under_sudo_is_roots_and_a_reader_is_told(sonde, unprivileged):
    sonde("record", "-e", "page-faults:u", "true", env={"SUDO_UID": unprivileged.uid})
    assert os.stat("perf.data").st_uid == 0
    assert "read it with sudo" in unprivileged.fails("report")
    os.chown("perf.data", unprivileged.uid + 1, 0)
    assert "sudo" not in unprivileged.fails("report")


# What is one's own

@pytest.mark.parametrize("line", STREAMED)
def test_own_links_fifos_and_descriptors_are_written_to(sonde, run, words, line):
    os.mkdir("real")
    os.symlink("real", "folder")
    os.symlink("../folder/target", "real/link")
    sonde(*words(line, "folder/link"))
    assert os.path.islink("real/link") and os.path.getsize("real/target")

    os.mkfifo("fifo")
    reader = run.start("sh", "-c", "wc -c <fifo")
    sonde(*words(line, "fifo"))
    assert int(reader.stdout.read()) > 0 and Path("fifo").is_fifo()

    reader = run.start("wc", "-c")
    sonde(*words(line, f"/dev/fd/{reader.stdin.fileno()}"), pass_fds=[reader.stdin.fileno()])
    assert int(reader.communicate()[0]) > 0


@pytest.mark.parametrize("line", ["record -o OUT true", "list sw -o OUT"])
def test_standard_output_by_its_name(unprivileged, words, line):
    unprivileged(*words(line, "/dev/null"))
    assert unprivileged(*words(line, "/dev/stdout"), text=False).stdout
    ours, theirs = socket.socketpair()
    with ours, theirs:
        unprivileged(*words(line, "/dev/stdout"), stdout=theirs)
        assert ours.recv(1)


def test_text_goes_to_the_file_that_the_caller_holds_open(sonde, words):
    with open("out", "w+") as held:
        sonde(*words(TEXTS[0]))
        assert "page-faults" in held.read()
    with open("out", "a") as log:
        sonde(*words("list sw -o /dev/stdout"), stdout=log)
    assert Path("out").read_text().startswith("# started on")


# Programs, inputs and privacy

@pytest.mark.parametrize("line", ALL)
def test_no_program_is_overwritten(sonde, words, puppet, line):
    shutil.copy(puppet, "app")
    Path("script").write_text("#!/bin/sh\n")
    os.symlink("app", "link")
    for name in "app", "script", "link":
        assert "would overwrite the program" in sonde.fails(*words(line, name))
    assert Path("app").read_bytes() == puppet.read_bytes() and sorted(os.listdir()) == ["app", "link", "script"]


def test_a_program_is_not_lost_as_the_old_file(sonde, puppet):
    shutil.copy(puppet, "app.old")
    Path("app").write_text("earlier")
    assert "app.old.1" in sonde("record", "-o", "app", "./app.old", "first", 1).stderr
    assert Path("app.old").read_bytes() == puppet.read_bytes() and Path("app.old.1").read_text() == "earlier"


@pytest.mark.parametrize("line", [
    "record -o job sh ./job", "profile -o job sh job", "profile --recording job sh job", "stat -o job sh job",
    "trace -e page-faults:u -o job sh job", "trace record -o job sh job", "stat -o job grep --file=job /dev/null",
    "stat -o job job", "stat -o job sh", "export --format svg -i IN --kallsyms=job -o job",
    "export --format svg -i IN -S main,file://job -o job", "diff --svg job job IN",
    "archive -i IN --kallsyms job -o job",
])
def test_no_input_is_overwritten(sonde, words, line):
    Path("job").write_text("true\n")
    os.chmod("job", 0o755)
    with open("job" if line.endswith(" sh") else os.devnull) as standard_input:
        errors = sonde.fails(*words(line), stdin=standard_input, env={"PATH": f".:{os.environ['PATH']}"})
    assert "would overwrite the input job" in errors and Path("job").read_text() == "true\n"


@pytest.mark.parametrize("line", [RECORDINGS[0], TEXTS[3], PAGES[1], *BUNDLES])
def test_sources_and_jit_files_are_not_overwritten(sonde, words, line):
    for name, text, kind in [("app.C", "int", "source"), ("perf-12.map", "1 1 f", "JIT"), ("dump", "DTiJ\1", "JIT")]:
        Path(name).write_text(text)
        assert f"would overwrite the {kind} file" in sonde.fails(*words(line, name))
        assert Path(name).read_text() == text


def test_a_page_does_not_overwrite_the_source_of_its_lines(sonde, run):
    text = "int main(void) { for (volatile int i = 0; i < 100000000; i++); }"
    Path("odd").write_text(text)
    run("gcc", "-g", "-xc", "odd", "-o", "app")
    assert "would overwrite the input odd" in sonde.fails("profile", "-o", "odd", "./app")
    assert "would overwrite the input odd" in sonde.fails("export", "--format", "html", "-o", "odd")
    assert Path("odd").read_text() == text


def test_an_export_does_not_overwrite_sampled_code_of_any_format(sonde):
    Path("image").write_text("MZ")
    recording = Recording()
    recording.mmap(7, 0x400000, 4096, str(Path("image").resolve()))
    recording.sample(7, 0x400000, time=5)
    recording.write("perf.data")
    assert "would overwrite the input image" in sonde.fails("export", "--format", "folded", "-o", "image")


@pytest.mark.parametrize("command", ["inject", "repair"])
def test_a_killed_copy_leaves_no_file(sonde, command):
    recording = Recording()
    recording.sample(7, 0x400000, time=5)
    recording.round()
    process = sonde.start(command, "-i", "-", "-o", "out")
    os.write(process.stdin.fileno(), recording.as_pipe())
    descriptors = Path(f"/proc/{process.pid}/fd")
    wait_for(lambda: any(os.path.realpath(link).startswith(f"{os.getcwd()}/") for link in descriptors.iterdir()))
    process.kill()
    process.wait()
    assert os.listdir() == []


@pytest.mark.parametrize("line", ["list sw -o OUT", *BUNDLES])
def test_no_other_recording_is_overwritten(sonde, words, line):
    shutil.copy(words("IN")[0], "out")
    assert "would overwrite the recording" in sonde.fails(*words(line))


@pytest.mark.parametrize("line", PAGES)
def test_a_page_is_private_even_in_the_place_of_a_public_one(sonde, words, line):
    sonde(*words(line))
    assert mode("out") == 0o600
    Path("public").write_text("earlier")
    with open("public") as held:
        sonde(*words(line, "public"))
        assert mode("public") == 0o600 and held.read() == "earlier"


def test_a_page_in_a_closed_folder_is_made_private(unprivileged):
    unprivileged.other("sh")("-c", "mkdir closed; echo earlier >closed/page; chmod 555 closed")
    unprivileged("profile", *EVERY_FAULT, "-o", "closed/page", "true")
    assert mode("closed/page") == 0o600 and "<html" in Path("closed/page").read_text()


# Stalled readers

def waits_in(process, *places):
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):  # a thread has just ended
        return any(place in task.read_text() for task in Path(f"/proc/{process.pid}/task").glob("*/wchan")
                   for place in places)


def children(process):
    return [Path(f"/proc/{pid}") for path in Path(f"/proc/{process.pid}/task").glob("*/children")
            for pid in path.read_text().split()]


@pytest.fixture
def small_pipe():
    reader, writer = os.pipe()
    fcntl.fcntl(writer, fcntl.F_SETPIPE_SZ, 4096)
    yield reader, writer
    os.close(reader)
    os.close(writer)


@pytest.mark.parametrize("line, number", [
    ("record -e page-faults:u -c 1 -o - PUPPET", signal.SIGINT),
    ("record -e page-faults:u -c 1 -o /dev/stdout PUPPET", signal.SIGTERM),
    ("trace -e page-faults:u -c 1 PUPPET", signal.SIGTERM),
    ("stat -e page-faults:u -I 1 PUPPET", signal.SIGINT),
    ("top --stdio -d 0.1 -e page-faults:u -c 1 PUPPET", signal.SIGTERM),
    ("script -i IN", signal.SIGINT),
    ("inject -i IN", signal.SIGTERM),
])
def test_a_signal_ends_a_run_whose_reader_has_stalled(sonde, words, puppet, small_pipe, line, number):
    arguments = words(line.replace("PUPPET", f"{puppet} first 3000 nap 1000000"))
    process = sonde.start(*arguments, stdout=small_pipe[1], stderr=subprocess.STDOUT,
                          preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    wait_for(lambda: waits_in(process, "pipe_write"))
    commands = children(process)
    process.send_signal(number)
    assert process.wait(30) == -number
    wait_for(lambda: not any((command / "exe").exists() for command in commands), "the command to end", 30)


@pytest.mark.needs("uprobes")
def test_a_stalled_trace_removes_its_probes(sonde, puppet, small_pipe):
    program = os.path.abspath(renamed_puppet(puppet, "probed"))
    process = sonde.start("trace", "--probe", "first", *EVERY_FAULT, program, "first", 3000, stdout=small_pipe[1])
    wait_for(lambda: waits_in(process, "pipe_write"))
    assert program in (TRACEFS / "uprobe_events").read_text()
    process.terminate()
    assert process.wait(30) == -signal.SIGTERM and "the output is incomplete" in process.stderr.read()
    assert program not in (TRACEFS / "uprobe_events").read_text()


@pytest.mark.parametrize("line", [RECORDINGS[0], TEXTS[0], TEXTS[1], PAGES[0], BUNDLES[0]])
def test_a_signal_ends_the_wait_for_a_fifos_reader(sonde, words, line):
    os.mkfifo("out")
    process = sonde.start(*words(line))
    wait_for(lambda: waits_in(process, "wait_for_partner", "fifo_open"))
    process.terminate()
    assert process.wait(30) == -signal.SIGTERM


def test_a_reader_that_takes_up_again_after_the_signal_gets_everything(sonde, puppet):
    process = sonde.start("record", *EVERY_FAULT, "-o", "-", puppet, text=False)
    process.stdin.write(b"first 5000\n")
    process.stdin.flush()
    assert process.stderr.readline().startswith(b"first")
    wait_for(lambda: waits_in(process, "pipe_write"))
    process.send_signal(signal.SIGINT)
    Path("piped").write_bytes(process.stdout.read())
    assert process.wait(60) == -signal.SIGINT and leaves(sonde, "piped")["first"] == 5000


# Full disks

def small_files():
    resource.setrlimit(resource.RLIMIT_FSIZE, (50, 50))


@pytest.mark.parametrize("line", ALL + ["script -i IN", "report -i IN", "annotate -i IN", "manual --folder pages"])
def test_a_limit_on_the_size_of_files_is_an_error_with_a_message(sonde, words, line):
    with open("printed", "w") as printed:
        assert "File too large" in sonde.fails(*words(line), stdout=printed, preexec_fn=small_files)


def test_the_command_keeps_its_own_answer_to_that_limit(sonde):
    sonde("stat", "-e", "page-faults:u", "sh", "-c", "exec head -c 99 /dev/zero >big", preexec_fn=small_files,
          status=128 + signal.SIGXFSZ)


@pytest.mark.needs("root")
@pytest.mark.parametrize("line", ["record -c 1", "profile -c 1", "trace -c 1 -o out", "stat -I 1 -o out"])
def test_a_full_disk_that_ends_the_command_is_told_of(sonde, run, puppet, line):
    os.mkdir("disk")
    errors = run.fails("unshare", "--mount", "sh", "-c", 'mount -t tmpfs -o size=16k none disk && cd disk && exec "$@"',
                       "sh", sonde.path, *line.split(), "-e", "page-faults:u", puppet, "first", 5000, "nap", 10**6)
    assert "No space left" in errors and f"'{puppet}' did not run to its end" in errors
