"""The manual pages, completion, and the account of what perf has and sonde lacks."""
import gzip
import os
import pty
import re
import select
import shutil
from pathlib import Path

import pytest

from support import TOP, wait_for
from support.perf_tests import expected_outcomes


@pytest.fixture(scope="module")
def commands(sonde):
    return sonde.json("manual", "--json")


def spellings(command):
    for option in command["options"]:
        if option["letter"]:
            yield "-" + option["letter"]
        if option["name"]:
            yield "--" + option["name"]
        if option["name"] and option["flag"]:
            yield "--" + (option["name"][3:] if option["name"].startswith("no-") else "no-" + option["name"])


def perf_commands(perf):
    return set(perf("--list-cmds").stdout.split()) - {"help"}


def perf_options(perf, name):
    """From its usage text, and from its manual page where that is installed."""
    usage = perf(name, "-h", status=None)
    lines = re.findall(r"^ {4}(?:(-\w)\b,? ?| {4})(--[\w-]+)?", usage.stdout + usage.stderr, re.M)
    found = {spelling for line in lines for spelling in line if spelling}
    page = Path(os.environ.get("PERF_MANUAL", "/usr/share/man/man1"), f"perf-{name}.1.gz")
    if page.exists():
        text = gzip.decompress(page.read_bytes()).decode().replace("\\-", "-")
        for term in re.findall(r"^\.PP\n(-.*)\n\.RS", text, re.M):
            found.update(re.findall(r"(?:^|, )(--[a-z][\w-]*|-\w\b)", term))
    return found - {"-h", "--help"}


@pytest.mark.unsanitized
@pytest.mark.parametrize("peer", ["perf", "perf_new"])
def test_every_option_of_perf_is_ours_or_refused_by_name(sonde, commands, peer, request):
    perf = request.getfixturevalue(peer)
    assert len(perf_options(perf, "record")) > 80
    unaccounted = {}
    for name in perf_commands(perf):
        if name not in commands:
            assert f"'{name}' is a command of perf that sonde does not support\nthe nearest is: " in sonde.fails(name)
        elif name != "archive":
            known = {spelling for command in (commands[name], *commands[name]["subcommands"].values())
                     for spelling in (*spellings(command), *re.split("[ ,]", command["lacks"]))}
            unaccounted[name] = sorted(perf_options(perf, name) - known)
    assert not {name: options for name, options in unaccounted.items() if options}


def with_subcommands(commands):
    return {name: command for top, parent in commands.items()
            for name, command in {top: parent, **parent["subcommands"]}.items()}


def check_advice(commands, refuser, message):
    """The second line is advice, and the commands and options in it exist."""
    advice = message.splitlines()[1]
    assert re.match("the nearest is: |leave it out: ", advice), message
    meant = commands.get(refuser)
    for first, second, option in re.findall(r"sonde ([\w-]+)(?: (\w+))?|(?<= )(--?[a-zA-Z][\w-]*)", advice):
        if option:
            assert not meant or option in spellings(meant), message
        elif first in commands:
            meant = commands.get(f"{first} {second}", commands[first])
        else:
            assert f": sonde {first}" not in advice or advice.startswith("leave"), message


@pytest.mark.unsanitized
def test_lacking_options_are_refused_by_name_with_the_nearest_that_we_have(sonde, commands):
    commands = with_subcommands(commands)
    for name, command in commands.items():
        lacking = command["lacks"].replace(",", " ").split()
        assert not set(lacking) & set(spellings(command)), name
        for option in lacking:
            message = sonde.fails(*name.split(), option)
            assert f"{option} is an option of perf {name}" in message
            check_advice(commands, name, message)
    for option in ["--debug-file=x", "--exec-path", "--html-path", "-vv"]:
        message = sonde.fails(option, "list")
        assert f"{option.partition('=')[0]} is an option of perf" in message
        check_advice(commands, None, message)


@pytest.mark.unsanitized
def test_lacking_commands_are_refused_with_the_nearest_that_we_have(sonde, commands):
    page = (TOP / "docs/perf-differences.md").read_text()
    names = re.findall("`(.*?)`", re.search(r"Refused by name: (.*?)\.\s", page, re.S)[1])
    assert {"bench", "lock info"} <= set(names)
    for name in names:
        message = sonde.fails(*name.split())
        assert f"'{name}' is a command of perf" in message
        check_advice(with_subcommands(commands), None, message)


@pytest.mark.parametrize("arguments, name", [
    ("script -F ip,insn", "field 'insn'"), ("script -F +SrcCode", "field 'SrcCode'"),
    ("report --sort comm,dso_size", "sort key 'dso_size'"), ("report -F overhead,weight1", "sort key 'weight1'"),
])
def test_lacking_fields_and_keys_are_refused_with_the_nearest_that_we_have(sonde, arguments, name):
    message = sonde.fails(*arguments.split(), "-i", TOP / "tests/data/0.1.0/faults.data")
    assert f"sonde does not have perf's {name}\nthe nearest is: " in message


def test_the_negation_of_a_lacking_option_gets_its_advice(sonde):
    negated, plain = (sonde.fails("report", option).splitlines() for option in ("--no-skip-empty", "--skip-empty"))
    assert "--no-skip-empty is an option of perf report" in negated[0] and negated[1:] == plain[1:]


def test_fields_after_the_letter_that_perf_once_had_for_them(sonde):
    assert "a list of fields follows -F" in sonde.fails("script", "-f", "comm,pid")


def test_no_advice_is_kept_for_an_option_that_we_take(commands):
    lacked = set(re.split("[ ,]", " ".join(command["lacks"] for command in with_subcommands(commands).values())))
    rows = re.findall(r'{(?:NULL|"[\w ]+"),((?:\s*"[^"]*")+),', (TOP / "src/cli/alternatives.c").read_text())
    assert len(rows) > 50 and not set(" ".join(rows).replace('"', "").split()) - lacked


def test_each_shell_test_of_perf_that_we_cannot_pass_is_explained():
    section = (TOP / "docs/perf-differences.md").read_text().partition("## perf's own tests")[2]
    assert set(re.findall(r"`(\S+\.sh)`", section)) == {
        name for name, outcome in expected_outcomes().items() if outcome.startswith(("fail", "absent"))}


def test_the_table_of_differences_is_current(sonde, run):
    run(TOP / "scripts/update-differences", "--check", sonde.path)


def test_manual_pages_hold_every_option_and_example(sonde, run, commands, tmp_path):
    sonde("manual", "--folder", "pages")

    def rendered(page):
        result = run("groff", "-man", "-ww", "-Tutf8", "-P-cbou", "-rLL=2000n", tmp_path / "pages" / page)
        assert not result.stderr, page
        return " ".join(result.stdout.split())

    overview = rendered("sonde.1")
    for name, command in commands.items():
        text = rendered(f"sonde-{name}.1")
        assert f"sonde-{name}(1)" in overview
        examples = sonde(name, "--help").stdout.partition("\nexamples:\n")[2].splitlines()
        assert examples, name
        for line in examples + [option["help"] for option in command["options"] if option["help"]]:
            assert " ".join(line.split()) in text, name
    assert sonde("manual", "stat").stdout == (tmp_path / "pages/sonde-stat.1").read_text()


def help_groups(sonde):
    """Each heading of the overview, with the names of its commands."""
    groups = {}
    for paragraph in sonde("--help").stdout.split("\n\n")[1:-1]:
        heading, _, rest = paragraph.partition(":")
        groups[heading] = re.findall(r"^  (\S+)  ", rest, re.M) or rest.replace(",", "").split()
    return groups


def test_help_groups_every_command_once_with_the_everyday_ones_first(sonde, commands):
    first, *middle, last = help_groups(sonde).values()
    assert sorted(sum(middle, first + last)) == sorted(commands)
    assert first[0] == "profile" and {"record", "report", "stat", "trace"} <= set(first)
    assert {"manual", "complete"} <= set(last)
    assert middle and all(middle)
    text = sonde("--help").stdout
    assert set(re.findall(r"^  (\S+)  +\w", text, re.M)) == set(commands) - set(last)
    assert max(map(len, text.splitlines())) <= 100


def test_the_overview_page_has_the_groups_of_help(sonde):
    sonde("manual", "--folder", "pages")
    sections = Path("pages/sonde.1").read_text().replace("\\-", "-").split("\n.SS ")[1:]
    groups = [(section.partition("\n")[0], re.findall(r"sonde-([\w-]+)\(1\)", section)) for section in sections]
    assert groups == [*help_groups(sonde).items(), ("Not supported", [])]


def complete(sonde, *words):
    return [line.split("\t")[0] for line in sonde("complete", "--", *words).stdout.splitlines()]


def test_completion_of_commands_options_and_events(sonde):
    assert complete(sonde, "doc") == complete(sonde, "help", "doc") == ["doctor"]
    assert complete(sonde, "stat", "--per-s") == ["--per-socket"]
    assert complete(sonde, "stat", "-ae", "{cs,major") == ["{cs,major-faults"]
    assert complete(sonde, "stat", "--event=perf.sw.cpu_c") == ["--event=perf.sw.cpu_clock"]
    assert complete(sonde, "stat", "-o", "") == complete(sonde, "stat", "make", "--per") == []


def test_completion_knows_the_debug_file(sonde, run, build):
    program = build("counted.c", "-O0")
    run("objcopy", "--only-keep-debug", program, "app.debug")
    run("objcopy", "--strip-all", "--add-gnu-debuglink=app.debug", program, "app")
    assert complete(sonde, "probe", "-x", "app", "wait_") == ["wait_for_input"]


def test_completion_of_functions(sonde, build, recording):
    program = build("counted.c", "-O0")
    assert complete(sonde, "probe", "-x", program, "wait_") == ["wait_for_input"]
    assert complete(sonde, "probe", f"--exec={program}", "--add", "name=start_t") == ["name=start_threads"]
    data = recording("--", program, "loops", 100_000_000)
    assert complete(sonde, "annotate", "-i", data, "main") == ["main"]
    assert complete(sonde, "annotate", "-i", data, "start_threads") == []


@pytest.mark.needs("tracefs")
@pytest.mark.parametrize("shell", ["bash", "zsh"])
def test_the_shells_complete_at_a_tab(sonde, run, shell, tmp_path):
    """After the tab, the line is made an argument of echo, so that the shell writes out what it became."""
    (tmp_path / "sonde").symlink_to(sonde.path)
    (tmp_path / "some-file").touch()
    shutil.copy(TOP / "packaging/sonde.zsh", tmp_path / "_sonde")
    setup = {"bash": f"source {TOP}/packaging/sonde.bash",
             "zsh": f"bindkey -e; fpath+=({tmp_path}); autoload compinit; compinit -u -D"}[shell]
    expected = {"sonde docto": "sonde doctor",
                "sonde stat -e cs,sched:sched_swit": "sonde stat -e cs,sched:sched_switch",
                "sonde stat --event=major": "sonde stat --event=major-faults",
                "sonde stat -o some-f": "sonde stat -o some-file"}
    master, terminal = pty.openpty()
    run.start("setsid", "-wc", shell, *(["--norc", "-i"] if shell == "bash" else ["-f"]), stdin=terminal,
              stdout=terminal, stderr=terminal, start_new_session=False,
              env={"PATH": f"{tmp_path}:{os.environ['PATH']}", "TERM": "dumb"})
    os.write(master, f"{setup}\n".encode())
    lines = tmp_path / "lines"
    lines.touch()

    def has_lines(count):
        while select.select([master], [], [], 0)[0]:
            os.read(master, 4096)
        return lines.read_text().count("\n") == count

    for count, typed in enumerate(expected, 1):
        os.write(master, f"{typed}\t\x01echo >>lines \n".encode())
        wait_for(lambda: has_lines(count))
    os.write(master, b"exit\n")
    os.close(terminal)
    os.close(master)
    assert lines.read_text().splitlines() == list(expected.values())
