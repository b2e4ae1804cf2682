"""The command lines that same-output compares. None of them records, or adds a probe."""
import subprocess

from harness import CACHE, environment

# The larger a recording, the fewer commands read it.
HUGE, LARGE = 1 << 30, 8 << 20

FOR_ANY_SIZE = """
report --stdio --no-children -g none -n
report --stats
report --header-only -I
evlist -v
"""

FOR_LARGE = """
report --stdio
report --stdio --no-children -g none -s srcline
report --json --percent-limit 1
report --health
script
script --no-inline -F comm,tid,time,ip,sym,dso --time 0%-10%
annotate --stdio --percent-limit 2
export --format folded
export --format pprof -o out.pb.gz
export --format html
buildid-list -H
"""

FOR_SMALL = """
report --stdio --header --show-total-period --show-cpu-utilization
report --stdio -v -s dso
report --stdio -q -s comm,pid,tgid,host,cpu -g none
report --stdio -s time,sym --time-quantum 10ms --no-children -g none
report --stdio -s symoff,symbol_size --no-demangle --no-branch-stack
report --stdio -s srcfile,sym --full-source-path -g none
report --stdio -H -s comm,dso,sym --no-branch-stack
report --stdio --group -n
report --stdio --no-group -t , -F overhead,sample,period,dso,sym
report --stdio -F +overhead_sys,overhead_us -w 8,8,8,12 --percent-limit 2
report --stdio --stdio-color=always --max-stack 3 --no-inline
report --stdio -g fractal,2,callee
report --stdio -g flat,count --no-children
report --stdio -g folded,0,caller,period
report --stdio -g graph,0.5,srcline --no-children
report --stdio -G -g address
report --stdio --comms {comm} --percentage relative
report --stdio --dsos {dso} -U
report --stdio --symbols {symbol}
report --stdio --tid {tid}
report --stdio --time 10%-60%
report --stdio -C 0
report --stdio --symbol-filter e
report --stdio -i {file} -s comm,sym --no-branch-stack
report --json
report --json -H -s dso,sym -g none --no-branch-stack
report --json --health
script --header -I --ns -G
script -F +pid,+misc,+symoff,+srcline,-period --reltime
script -F comm,tid,event,ip,sym,dso,dsoff --max-stack 2 --no-demangle
script -F time,period,event --deltatime
script -F tid,tod
script -F ip,addr
script --show-task-events --show-mmap-events --show-switch-events --show-lost-events --show-round-events -G
script --show-namespace-events --show-cgroup-events --show-bpf-events --show-text-poke-events -F comm
script --comms {comm} --dsos {dso} --stop-bt main
script --symbols {symbol} --tid {tid}
annotate --stdio2 --group -n --percent-limit 5
annotate --stdio -l -P --asm-raw -M intel -s {symbol}
annotate --source-only --percent-type global-hits --skip-missing --percent-limit 5
annotate --json --percent-limit 5
annotate --stdio --no-source --show-total-period --stdio-color=always -s {symbol}
diff {file} {file}
diff -c ratio -p -s comm,sym --fail-over 1 {file} {file}
diff -c wdiff:1,2 -t , --svg out.svg {file} {file} {file}
export --format folded --no-inline --max-stack 4 --comms {comm}
export --format pprof -i {file}
export --format firefox
export --format svg
export --format html --source -o out.html.gz
evlist
evlist -F
evlist -g
buildid-list
inject -b -o out.data
inject --jit -o out.data
repair -o out.data
repair -z -o -
archive -o out.tar.zst
"""

# By a word that `evlist -v` prints.
FOR_ATTRIBUTE = {
    "BRANCH_STACK": """
report --stdio -b -s dso_from,dso_to,mispredict,cycles
report --stdio -s symbol_from,srcline_to,in_tx,abort
script -F ip,brstack
script -F brstacksym,brstackoff,dso
""",
    "RAW": """
report --stdio -s trace -g none
report --stdio -s trace_fields -n -g none
report --json -s comm,trace
script -F trace:comm,event,trace
evlist --trace-fields
""",
    "WEIGHT": "script -F ip,weight,ins_lat",
    "REGS_USER": "script -F ip,uregs -G",
    "REGS_INTR": "script -F ip,iregs -G",
}

FOR_PROGRAM = """
probe -x {file} -F
probe -x {file} --funcs=*a* --no-demangle
probe -x {file} -D * --max-probes 1000
probe -x {file} -D %*
probe -x {file} -V no_such_function
list sdt -x {file}
buildid-list -i {file}
"""

FOR_FUNCTION = """
probe -x {file} -L {function}
probe -x {file} -V {function} --externs --range
probe -x {file} -V {function}:2
probe -x {file} -D {function}{space}$vars
probe -x {file} -D {function}%return{space}$retval
"""
MOST_FUNCTIONS = 10

FOR_MACHINE = """
list hw sw cache
list --details pmu
list --json sw stap
list --raw-dump sched:*
probe -D vfs_read{space}count{space}file->f_inode->i_ino
probe -V vfs_read
"""


def lines(text, **values):
    return [[word.format(space=" ", **values) for word in line.split()] for line in text.strip().splitlines()]


def ask(*command):
    return subprocess.run(command, env=environment(CACHE), stdin=subprocess.DEVNULL, capture_output=True, text=True,
                          errors="surrogateescape").stdout


def hottest(sonde, path):
    """Values for the filters that some samples pass."""
    text = ask(sonde, "report", "-i", path, "--stdio", "-q", "--no-children", "--no-branch-stack", "-g", "none",
               "-t", "\t", "-F", "overhead,pid,dso,sym")
    row = next((line.split("\t") for line in text.splitlines() if line.count("\t") == 3), ["", "0:-", "-", "-"])
    tid, _, comm = row[1].strip().partition(":")
    return {"tid": tid, "comm": comm, "dso": row[2].strip(), "symbol": row[3].strip().split(" ", 1)[-1]}


def for_recording(sonde, path):
    size = path.stat().st_size
    found = lines(FOR_ANY_SIZE) + (lines(FOR_LARGE) if size < HUGE else [])
    if size < LARGE:
        found += lines(FOR_SMALL, file=path, **hottest(sonde, path))
        attributes = ask(sonde, "evlist", "-v", "-i", path)
        found += [line for word, text in FOR_ATTRIBUTE.items() if word in attributes for line in lines(text)]
    return [line if line[0] == "diff" else [*line, "-i", str(path)] for line in found]


def for_program(sonde, path):
    functions = [name for name in ask(sonde, "probe", "-x", path, "-F").splitlines() if "tm_clones" not in name]
    chosen = functions[::len(functions) // MOST_FUNCTIONS + 1]
    return lines(FOR_PROGRAM, file=path) + [line for function in chosen
                                            for line in lines(FOR_FUNCTION, file=path, function=function)]


def for_file(sonde, path):
    with open(path, "rb") as file:
        return (for_program if file.read(4) == b"\x7fELF" else for_recording)(sonde, path)


def for_machine():
    return lines(FOR_MACHINE)
