"""Names from the compilers of many languages, and the scopes of inlined functions."""
import re
import shutil
from pathlib import Path

import pytest

from support import OUTER_ENVIRONMENT, PROGRAMS
from support.symbolize import code_addresses, functions, sections


def need(tool):
    return shutil.which(tool) or pytest.skip(f"{tool} is not installed")


def names_in(run, symbolize, path):
    return {answer.name for answer in symbolize(path, [start for start, _ in functions(run, path).values()])}


def inlined_in(run, symbolize, path):
    start, _, size = sections(run, path)[".text"]
    raw = {name for answer in symbolize(path, range(start, start + min(size, 20000))) for name, _, _ in answer.frames}
    return set(run("c++filt", "-p", input="\n".join(raw)).stdout.split("\n"))


@pytest.mark.parametrize("cc, flags", [("g++", ""), ("g++", "-flto"), ("g++", "-gdwarf-4"), ("g++", "-gsplit-dwarf"),
                                       ("clang++", ""), ("clang++", "-mllvm -dwarf-linkage-names=Abstract")])
def test_inlined_functions_keep_their_scopes(run, symbolize, build, cc, flags):
    names = inlined_in(run, symbolize, build("scopes.cc", "-std=c++20", *flags.split(), cc=cc))
    hidden = "shop::(anonymous namespace)::"
    assert {name for name in names if name.endswith("run")} == {
        f"{hidden}Parser::run", f"{hidden}Parser::Token::run", f"{hidden}Writer<int>::run", "main::Local::run"}
    lambdas = [name for name in names if name.endswith("operator()")]
    assert len(lambdas) == 2 and all(re.match(r"shop::serve<int>.*::\{lambda", name) for name in lambdas)


def test_lambdas_without_mangled_names_are_told_by_their_place(run, symbolize):
    Path("two.cc").write_text("volatile int s;\nint main() {\n auto a = [] { s = 1; };\n auto b = [] { s = 2; };\n"
                              " a(); b(); }\n")
    run("g++", "-O2", "-g", "two.cc", "-o", "two")
    names = {re.sub(r":\d+}", "}", name) for name in inlined_in(run, symbolize, "two")}
    assert names - {""} == {"main::{lambda at 3}::operator()", "main::{lambda at 4}::operator()"}


@pytest.mark.unsanitized
def test_inlined_rust_functions_have_paths(run, symbolize, build):
    program = build("ledger.rs")
    names = {name for answer in symbolize(program, code_addresses(run, program, 5000)) for name, _, _ in answer.frames}
    assert len(names) > 300 and [name for name in names if name in ("next", "drop", "{closure#0}", "new")] == []


@pytest.mark.parametrize("cc", ["g++", "clang++-19"])
def test_constraints(run, symbolize, build, cc):
    assert "shop::serve<int>" in names_in(run, symbolize, build("scopes.cc", "-std=c++20", cc=cc))


def test_ocaml(run, symbolize):
    Path("shop.ml").write_text("let[@inline never] ( >>= ) a b = a * b + 1\n"
                               "let () = exit (Array.length Sys.argv >>= 2)")
    run(need("ocamlopt"), "shop.ml", "-o", "shop")
    names = names_in(run, symbolize, "shop")
    assert any(re.fullmatch(r"Shop\.>>=_\d+", name) for name in names) and "caml_main" in names


def test_d(run, symbolize):
    Path("shop.d").write_text("module shop;\nstruct Ledger(T) { T total(T[] all) const { return all[0]; } }\n"
                              "void main() { Ledger!int().total([1]); }")
    run(need("gdc"), "shop.d", "-o", "shop")
    assert {"shop.Ledger!(int).Ledger.total", "D main", "main"} <= names_in(run, symbolize, "shop")


def test_ada_beside_c(run, symbolize):
    Path("shop.ads").write_text('package Shop is\n type T is null record;\n function "+" (A : T) return T is (A);\n'
                                " function Price return Integer is (3);\nend Shop;")
    Path("app.adb").write_text("with Shop;\nprocedure App is\n procedure Inner is begin raise Program_Error; end;\n"
                               "begin Inner; end App;")
    Path("other.c").write_text("void uv__io_poll(void) {}")
    run("gcc", "-c", "other.c")
    run(need("gnatmake"), "-q", "app.adb", "-largs", "other.o")
    assert {"shop.price", 'shop."+"', "app", "app.inner", "uv__io_poll"} <= names_in(run, symbolize, "app")


@pytest.mark.parametrize("linker", ["lld", "bfd"])
def test_stripped_go_pie_of_an_external_linker(run, symbolize, linker):
    """Its table has no section of its own, and lld leaves the table's base to a relocation."""
    run("go", "build", "-buildmode=pie", f"-ldflags=-w -linkmode=external -extldflags=-fuse-ld={linker}", "-o", "whole",
        PROGRAMS / "ledger.go", env={**OUTER_ENVIRONMENT, "CGO_ENABLED": "1"})
    run("strip", "whole", "-o", "stripped")
    known = {name: start for name, (start, _) in functions(run, "whole").items() if name.startswith("main.")}
    assert known and [answer.name for answer in symbolize("stripped", known.values())] == list(known)


def test_probes_take_the_symbols_of_other_languages_as_they_are(sonde, run, build):
    for symbol in "_D4shop5totalFiZm", "camlShop__total_12":
        run("objcopy", f"--redefine-sym=hot_static={symbol}", "--strip-debug", build("layers.c"), "renamed")
        assert "renamed:0x" in sonde("probe", "-x", "./renamed", "-D", symbol).stdout
