"""SystemTap's own examples, unchanged. support/stap_examples.py has the table of what becomes of each."""
import re
import shlex

import pytest

from support import TOP
from support.guest import Guest
from support.kernel_work import HIDE_DEBUG, facts_in, kernel_work
from support.stap_examples import CHECKED, REFUSALS, REFUSED, Output

ALL = CHECKED + REFUSED


class Runner:
    def __init__(self, guest, examples, work):
        self.guest, self.examples, self.work, self.results = guest, examples, work, {}
        self.programs = {"path": work, "examples": examples, "find": guest.build("find_stand_in.c", "-static"),
                         "counters": guest.build("find_stand_in.c", "-DPRELOAD", "-shared", "-fPIC",
                                                 name="counters.so")}
        guest.put(*(examples / f"{example.name}.stp" for example in ALL), examples / "stapgames/tapset")

    def facts(self, example):
        name = f"w{ALL.index(example)}"
        return {key: str(value) for key,
                value in {**self.programs, "name": name, "folder": self.guest.folder / name}.items()}

    def script(self, example):
        """It leaves the files out, err and status in the example's folder. Arguments may use the shell's variables."""
        words = " ".join('"' + word.replace('"', '\\"') + '"' for word in example.args)
        target = example.command or f"./<name> {example.stay} {example.jobs}"
        if example.outlives:
            target = f"./<name> 600 {example.jobs} & echo \\$! >pid; until grep -q @done err; do sleep 0.1; done"
        script = f"""mkdir <folder>; cd <folder>; ln -s <path> <name>; modules=/lib/modules/$(uname -r)/kernel
            {example.before}
            {"umount /usr/lib/debug; trap '" + HIDE_DEBUG + "' EXIT" if example.debug else ""}
            printf %s {shlex.quote(example.typed)} >typed
            LD_PRELOAD=$preload sonde stap {self.examples / example.name}.stp {words} -c "{target}" <typed >out 2>err
            echo $? >status
            {"kill $(cat pid)" if example.outlives else example.after}"""
        facts = self.facts(example)
        return "(" + re.sub(r"<(\w+)>", lambda fact: facts[fact[1]], script) + "\n)"

    def __call__(self, example):
        """Returns its status, its Output and its messages."""
        if example.name not in self.results:
            batch = [other for other in ALL if other.batch == example.batch] if example.batch else [example]
            files = [f"{self.facts(each)['folder']}/{file}" for each in batch for file in ("status", "out", "err")]
            script = "".join(f"{self.script(each)} &\n" for each in batch)
            script += f"wait; for file in {shlex.join(files)}; do cat $file; printf '\\1\\2'; done"
            printed = self.guest.run("sh", "-c", script, text=False, timeout=900).stdout
            parts = iter(printed.decode(errors="replace").split("\1\2"))
            for each, status, out, err in zip(batch, parts, parts, parts):
                self.results[each.name] = int(status), Output(out, self.facts(each) | facts_in(err)), err
        status, output, messages = self.results[example.name]
        print(output.facts, messages, output.text[:20000], sep="\n")
        return status, output, messages


@pytest.fixture(scope="module")
def outcome(machines, sonde, products, stap_examples, tmp_path_factory):
    guest = Guest(machines("amd64-6.1"), sonde.path, products, tmp_path_factory.mktemp("examples"))
    with kernel_work(guest) as work:
        yield Runner(guest, stap_examples, work)


def each_of(table):
    return pytest.mark.parametrize("example", table, ids=lambda example: example.name)


@each_of(CHECKED)
def test_prints_what_the_workload_did(outcome, example):
    status, output, messages = outcome(example)
    assert status == 0 and "lost" not in messages
    assert example.checks
    for check in example.checks:
        if callable(check):
            check(output)
        else:
            assert output.find(check), check


@each_of(REFUSED)
def test_is_refused_before_the_run(outcome, example):
    status, output, messages = outcome(example)
    assert (status, output.text, "@pid" in messages) == (1, "", False)
    assert re.search(f"^sonde: .*(?:{example.refusal})", messages, re.MULTILINE)


def test_the_manual_has_the_counts():
    table = (TOP / "docs/stap-families.md").read_text().split("| Outcome |")[1]
    groups = (CHECKED, *REFUSALS.values())
    assert list(map(int, re.findall(r"\| (\d+) \|", table))) == list(map(len, groups))
    assert len({example.name for example in ALL}) == 161
