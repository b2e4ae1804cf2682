"""The pages under docs/: how they open, that the output shown is real, and that their links lead somewhere."""
import os
import re
import shutil
import subprocess

import pytest

from support import TOP

USAGE_ERROR = 129
DOCS = TOP / "docs"
PAGES = [TOP / "README.md", *sorted(DOCS.rglob("*.md"))]
# The figures are that page's output, and stand only once.
USER_PAGES = sorted(page.name for page in DOCS.glob("*.md") if page.name != "performance.md")
# Their openings need sources, a server, a package manager, a runtime, counters, a guest and a terminal. Other tests
# cover them.
NOT_REPLAYED = {"builds.md", "fleets.md", "install.md", "jit.md", "lock.md", "memory.md", "metrics.md", "runtimes.md",
                "terminal.md", "waits.md"}
# What a page's opening takes for granted, beside ./app and its recording.
PREPARATIONS = {"files.md": "sonde record -g --no-bpf-event -- ./app",  # its first 10,000 bytes must hold samples
                "diff.md": "sonde record -o old.data -- ./app; sonde record -o new.data -- ./app-new",
                "names.md": "mkdir symbols; objcopy --only-keep-debug app symbols/lean.debug; strip -o lean app;"
                            "sonde record -N -o lean.data -- ./lean"}


def page_id(page):
    return str(page.relative_to(TOP))


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.S | re.M)


def opening(name):
    """The text before a page's first example, and the example as pairs of a command and the lines that it prints."""
    before, kind, example = re.match(r"(.*?)^```(\w*)\n(.*?)^```", (DOCS / name).read_text(), re.S | re.M).groups()
    assert kind == "console"
    steps = [step.splitlines() for step in re.split(r"^\$ ", example, flags=re.M)[1:]]
    return before, [(command, [line for line in lines if line.strip(". ")]) for command, *lines in steps]


@pytest.mark.quick
@pytest.mark.parametrize("name", USER_PAGES)
def test_a_user_page_opens_with_a_task_a_command_and_its_output(name):
    before, steps = opening(name)
    assert 1 <= len([line for line in before.splitlines() if line and not line.startswith("#")]) <= 4
    assert any(command.removeprefix("sudo ").startswith("sonde ") and shown for command, shown in steps)


def line_pattern(shown):
    """Numbers, rates, addresses, spacing, the default event and the folder differ. The words do not."""
    shown = re.sub(r"(shop\.c:\d+ ) +.*", r"\1...", shown)  # the CPU decides which line of a loop takes the samples
    pattern = re.escape(" ".join(shown.removesuffix("...").split()))
    pattern = pattern.replace("/tmp/shop", r"\S+").replace(r"cpu\-clock", r"\S+").replace("/sec", "[KM]?/sec")
    pattern = re.sub(r"\b0x[\da-f]+|\b[\da-f]{12,}\b|\d+(\\\.\d+)*", lambda _: r"[\da-fx.]+", pattern)
    return pattern + (".*" if shown.endswith("...") else "")


@pytest.mark.needs("root", "uprobes")
@pytest.mark.unsanitized
@pytest.mark.parametrize("name", [name for name in USER_PAGES if name not in NOT_REPLAYED])
def test_the_opening_shows_what_its_commands_print(sonde, run, build, tmp_path, name):
    shutil.copy(build("shop.c"), "app")
    shutil.copy(build("shop.c", "-DTAX_STEPS=8000000"), "app-new")
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/sonde").symlink_to(sonde.path)
    environment = {"PATH": f"{tmp_path / 'bin'}:{os.environ['PATH']}"}
    run("sh", "-ec", PREPARATIONS.get(name, "sonde record -g -- ./app"), env=environment)
    for command, shown in opening(name)[1]:
        status = USAGE_ERROR if shown and shown[-1].endswith("--help'") else 0
        output = run("sh", "-c", command, env=environment, stderr=subprocess.STDOUT, status=status).stdout
        printed = [" ".join(line.split()) for line in output.splitlines()]
        for line in shown:
            assert any(re.fullmatch(line_pattern(line), actual) for actual in printed), f"{line}\n{command}\n{output}"


def anchors(page):
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
            for heading in re.findall(r"^#+ (.*)", prose(page), re.M)}


def links(page):
    for target in re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose(page))):
        if "://" not in target:
            path, _, anchor = target.partition("#")
            yield (page.parent / path).resolve() if path else page, anchor


@pytest.mark.quick
@pytest.mark.parametrize("page", PAGES, ids=page_id)
def test_links_lead_to_a_file_and_its_heading(page):
    for target, anchor in links(page):
        assert target.exists()
        assert not anchor or anchor in anchors(target), target


@pytest.mark.quick
@pytest.mark.parametrize("folder, table", [("docs", "README.md"), ("docs/internals", "docs/internals/README.md")])
def test_every_page_is_in_its_table(folder, table):
    assert set((TOP / folder).glob("*.md")) - {TOP / table} <= {target for target, _ in links(TOP / table)}


@pytest.mark.quick
@pytest.mark.parametrize("page", PAGES, ids=page_id)
def test_the_source_paths_that_a_page_names_exist(page):
    """A path starts at the top of the tree or, as in an include, at src/."""
    paths = re.findall(r"`((?:src|tests|scripts|bench|packaging|demo|docs)/[\w./-]+|\w+/[\w/]+\.[ch])[` ]", prose(page))
    assert not [path for path in paths
                if not re.search("[A-Z]{2}", path) and not (TOP / path).exists() and not (TOP / "src" / path).exists()]


@pytest.mark.quick
def test_the_pages_that_the_code_names_exist():
    files = [file for folder in ("src", "tests", "scripts", "bench", "packaging") for file in (TOP / folder).rglob("*")
             if file.is_file() and file.suffix != ".pyc"]
    named = {(path, page_id(file)) for file in files
             for path in re.findall(r"(?<![\w$])docs/[\w/-]+\.md", file.read_text(errors="replace"))}
    assert named and not {(path, file) for path, file in named if not (TOP / path).exists()}


@pytest.mark.quick
def test_the_architecture_page_lists_every_layer():
    table = (DOCS / "internals/architecture.md").read_text().partition("## Layers")[2].partition("\n## ")[0]
    listed = re.findall(r"^\| `(\w+)`", table, re.M)
    assert sorted(listed) == sorted(folder.name for folder in (TOP / "src").iterdir() if folder.is_dir())
