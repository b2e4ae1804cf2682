"""Whole and named stacks in busy programs of many languages."""
import json
import os
import re
from pathlib import Path

from harness import SONDE, Skip, conda_prefix, row, run

LUA = "local s = 0 for i = 1, %d do s = (s * 31 + #tostring(i)) %% 1000003 end"
NUMBERS = "".join(f"{n * 7919 % 1000003} item{n}\n" for n in range(200000))
# Language: Debian's packages or conda-forge's one, files to write, a shell command that builds, the command.
PROGRAMS = {
    "Lua": ("lua5.4", {}, "", ["lua5.4", "-e", LUA % 3e6]),
    "LuaJIT": ("luajit", {}, "", ["luajit", "-e", LUA % 8e6]),
    "Ruby": ("ruby", {}, "", ["ruby", "-e", "e = (1..).each; 1500000.times { e.next.to_s }"]),
    "PHP": ("php-cli", {}, "",
            ["php", "-r", "(new Fiber(function () { for ($i = 0; $i < 3e6; $i++) md5($i); }))->start();"]),
    "Perl": ("perl", {}, "", ["perl", "-e", '$h{$_ % 999} .= "x" for 1..5e6']),
    "Tcl": ("tcl", {"a.tcl": "for {set i 0} {$i < 1500000} {incr i} {set a([expr {$i % 99}]) $i}"}, "",
            ["tclsh", "a.tcl"]),
    "AWK": ("gawk", {}, "", ["gawk", "BEGIN { for (i = 0; i < 4e6; i++) a[i % 999] = i i }"]),
    "Scheme": ("guile-3.0", {}, "", ["guile", "-c", "(do ((i 0 (+ i 1))) ((= i 3000000)) (number->string i))"]),
    "Common Lisp": ("sbcl", {}, "",
                    ["sbcl", "--non-interactive", "--eval", "(dotimes (i 1000000) (princ-to-string i))"]),
    "Prolog": ("swi-prolog-core", {}, "",
               ["swipl", "-g", "forall(between(1, 2000000, X), atom_number(_, X))", "-t", "halt"]),
    "Forth": ("gforth", {}, "", ["gforth", "-e", ": f 0 100000000 0 do i + loop drop ; f bye"]),
    "Erlang": ("erlang-base", {}, "",
               ["erl", "-noshell", "-eval", "lists:sort([rand:uniform() || _ <- lists:seq(1, 400000)]), halt()."]),
    "OCaml": ("ocaml-nox", {"a.ml": "let () = ignore (List.sort compare (List.init 700000 Hashtbl.hash))"},
              "ocamlopt a.ml -o a", ["./a"]),
    "Haskell": ("shellcheck", {"a.sh": "#!/bin/sh\n" + 'if [ -n "$1" ]; then echo "$2"; fi\n' * 400}, "",
                ["shellcheck", "a.sh"]),
    "Pascal": ("fp-compiler", {"a.pas": "var i: longint; s: string; begin for i := 1 to 20000000 do str(i, s) end."},
               "fpc -g a.pas", ["./a"]),
    "RPython": ("pypy3", {}, "", ["pypy3", "-c", "sorted(str(i * 7919 % 1000003) for i in range(1000000))"]),
    "C#": ("mono-runtime mono-mcs",
           {"a.cs": "class A { static void Main() { for (int i = 0; i < 8000000; i++) i.ToString(); } }"},
           "mcs a.cs", ["mono", "--jitmap", "a.exe"]),
    "assembly": ("x264", {"in": NUMBERS * 2}, "", ["x264", "--quiet", "--demuxer", "raw", "--input-res", "320x240",
                                                   "-o", "out.264", "in"]),
    "Rust": ("conda:ripgrep", {"in": NUMBERS * 8}, "", ["rg", "-o", r"(\d)(\d+)\b", "-r", "$2", "in"]),
    "Go": ("conda:go-yq", {"a.yml": "".join(f"- {{a: {n}}}\n" for n in range(40000))}, "",
           ["yq", "sort_by(.a)", "a.yml"]),
}


def install(packages):
    """Returns the folder of its programs, or "" if they are on the PATH."""
    if packages.startswith("conda:"):
        return f"{conda_prefix(packages.partition(':')[2])}/bin/"
    try:
        run("dpkg", "-s", *packages.split())
    except RuntimeError:
        if os.geteuid() != 0:
            raise Skip(f"{packages} is not installed") from None
        run("apt-get", "-o", "DPkg::Lock::Timeout=300", "install", "-y", "--no-install-recommends", *packages.split())
    return ""


def sample(packages, files, build, command):
    folder = install(packages)
    for name, text in files.items():
        Path(name).write_text(text)
    run("sh", "-c", build)
    run(SONDE, "record", "-g", "-e", "cpu-clock:u", "-F", 1000, "--", folder + command[0], *command[1:])
    total = whole = named = 0
    for line in run(SONDE, "export", "--format", "folded", "--no-inline", "-o", "-").splitlines():
        stack, _, weight = line.rpartition(" ")
        frames = stack.split(";")[1:]
        total += int(weight)
        whole += int(weight) * (not frames[0].startswith("[cut: "))
        named += int(weight) * all(is_named(frame) for frame in frames)
    health = json.loads(run(SONDE, "report", "--health", "--json"))
    why_cut = why_unnamed = ""
    if whole < 0.99 * total:
        said = re.search(r"(?<=%  )\[cut: .*\n.*", run(SONDE, "report", "--health"))[0]
        why_cut = " ({}: {})".format(*map(str.strip, said.splitlines()))
    if named < 0.99 * total:
        worst = max(health["unnamed"], key=lambda module: module["stack_samples"])
        why_unnamed = f" ({worst['module']}: {worst['reason']})"
    return f"{whole / total:.1%} whole{why_cut}, {named / total:.1%} named{why_unnamed}"


def is_named(frame):
    return frame.startswith("[cut: ") or not (frame.startswith(("[", "0x")) or "+0x" in frame)


@row("languages", "Stacks that are whole, and named in every frame, in 20 languages", target="99%, or the reason")
def _():
    results = []
    for language, program in PROGRAMS.items():
        try:
            results.append(f"{language}: {sample(*program)}")
        except Skip as reason:
            results.append(f"{language}: skipped, as {reason}")
    return {"sonde": "; ".join(results)}
