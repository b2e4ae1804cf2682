"""What becomes of each of SystemTap's examples that needs no guru mode, in the guest with Linux 6.1.

A check is a regular expression that the output must have, or a call of `times` or `total`. In it, a space stands for
any run of them, and <fact> for what tests/programs/kernel_work.c told, or for its <name>, <path> or <folder>.
"""
import math
import re
from collections import Counter
from dataclasses import dataclass, field


@dataclass
class Example:
    name: str
    jobs: str = ""  # of kernel_work
    checks: tuple = ()
    args: list = field(default_factory=list)
    stay: int = 0  # seconds, for the example's timer
    batch: str = ""  # those of one batch wait for their timers together
    command: str = ""  # the target, in place of kernel_work
    outlives: bool = False  # the work is still there at the end, since the example forgets a process that exits
    typed: str = ""  # on the standard input
    debug: bool = False  # it needs the kernel's debug package, which the others do without
    before: str = ""  # shell commands that come first, and may set variables for `args`
    after: str = ""
    refusal: str = ""


class Output:
    def __init__(self, text, facts):
        self.text, self.facts = text, facts

    def find(self, pattern):
        pattern = re.sub(r"<(\w+)(:x)?>", lambda fact: re.escape(
            f"{int(self.facts[fact[1]]):x}" if fact[2] else self.facts[fact[1]]), pattern)
        return re.findall(re.sub(r"(?<!\[\^) (?![*?])", "[ \t]+", pattern), self.text, re.MULTILINE)


def times(count, pattern, most=None):
    def check(output):
        assert count <= len(output.find(pattern)) <= (most or count), f"not {count} of {pattern}"
    return check


def total(pattern, least, most=None):
    """Of the numbers that the pattern's group finds. A timer may divide them among its reports."""
    def check(output):
        found = sum(map(int, output.find(pattern)))
        assert least <= found <= (most or least), f"{pattern} adds up to {found}"
    return check


def at_least(least, pattern):
    return total(pattern, least, math.inf)


def buckets(heading, count, least=0):
    """The histogram after the heading has that many values from `least` up."""
    def check(output):
        rows = output.find(heading + r"[^|]*\|-+ count\n((?:.*[|~].*\n)+)")[0]
        found = sum(int(n) for value, n in re.findall(r"(-?\d+) \|@* +(\d+)", rows) if int(value) >= least)
        assert found == count, f"{found} values from {least} up"
    return check


def ticks_are_the_spinners(output):
    """It spins for 500 ms, and the clock ticks each millisecond unless the host holds the guest up."""
    user = kernel = 0
    for ticks, rows in output.find(r"\(of (\d+) ticks\)\n((?:.+\n)*)"):
        for in_user, in_kernel in Output(rows, output.facts).find(r"<name> <pid> ([\d.]+)% ([\d.]+)%"):
            user, kernel = user + float(in_user) * int(ticks) / 100, kernel + float(in_kernel) * int(ticks) / 100
    assert kernel < user <= 600 and user >= 10


def follows_the_rules_of_life(output):
    screens = [{(int(row), int(column)) for row, column in re.findall(r"\[(\d+);(\d+)Ho", screen)}
               for screen in output.text.split("\x1b[J")[1:]]
    assert len(screens) >= 5 and len(screens[0]) == 5
    for old, new in zip(screens, screens[1:5]):
        near = Counter((row + down, column + right) for row, column in old
                       for down in (-1, 0, 1) for right in (-1, 0, 1))
        assert new == {cell for cell, count in near.items() if count == 3 or (count == 4 and cell in old)}


def the_cpu_is_busy_for_a_while(output):
    titles, *columns = output.find(r"^plot (.*)\n((?:\d+\n)+)e\n((?:\d+\n)+)e")[-1]
    busy = {title: list(map(int, column.split())) for title, column in zip(re.findall(r'"(\w+)"', titles), columns)}
    assert sum(percent > 90 for percent in busy["cpu"]) >= 3 and max(busy["cpu"]) <= 100 and "ioblock" in busy


def every_page_faults_once(output):
    pages = [int(output.facts["memory"]) + 4096 * page for page in range(40)]
    assert [at for at in map(int, output.find(r"^\d+:<pid>:(\d+)d:w:minor:\d+$")) if at in pages] == pages


def a_name_is_allocated_for_each_open(output):
    own = Output("".join(output.find(r"^Process:<name>\n((?:Slab.*\n)+)")), {})
    total(r"Slab_size:4096 Count:(\d+)", 31, 60)(own)


def runs(name, jobs, *checks, **settings):
    return Example(name, jobs, checks, **settings)


def refused(reason, *names, args=(), debug=False):
    return [Example(name, args=list(args), refusal=reason, debug=debug) for name in names]


def functions(pattern):
    return f'process("<path>").function("{pattern}")'


ME = r"<name>\(<pid>\)"
LONG = r"(?:[3-9]\d{4}|\d{6,})"  # 30 ms or more, in microseconds
INODE = {"before": ": >data.tar.gz; set -- $(stat -c '%d %i' data.tar.gz); major=$(($1 >> 8 & 4095)) "
                   "minor=$(($1 & 255 | $1 >> 12 & 0xfff00)) device=$1 inode=$2"}
WATCH = r"value is accessed\n(?:.*\n)*?.* : (?:__)?do_proc_dointvec"
GAME = ["-w", "-I", "<examples>/stapgames/tapset"]
# Functions of kernel_work stand in for the markers that QEMU's own tapset names.
QEMU = {"args": ["-I", "."],
        "before": "for pair in in:inner out:outer; do echo \"probe qemu.kvm.cpu_${pair%:*} = \"'process.function(\"'"
                  "${pair#*:}'\") { addr = $milliseconds }'; done >qemu.stp"}

GENERAL = [
    runs("general/alias_suffixes", "files", r"for open -- .* count:31 ", r"for read -- .* count:(1[6-9]|[2-9]\d)",
         buckets("intervals for open", 31)),
    runs("general/also_ran", "spawn", r'^usage_count{path="/bin/true"} 1$'),
    runs("general/ansi_colors", "", times(64, "Normal"), times(64, "Bold"), "\x1b\\[47;37;1m Bold"),
    runs("general/ansi_colors2", "", times(8 * 8 * 4, "Colors"), "\x1b\\[47;37;7m Colors"),
    runs("general/callgraph", "functions", times(3, rf"{ME}: ?->outer\n.*: ->inner\n.*: <-inner\n.*: ?<-outer$"),
         args=[functions("[io]*[nt]er")]),
    runs("general/eventcount", "calls", r"^<name>\(<pid>\) 777 \(.*\) syscall.getpgid$", "^Sorting by tid$", typed="j",
         args=["syscall.getpgid", "-G", "period=0"], stay=1),
    runs("general/func_time_stats", "functions", rf"max:{LONG}us count:3 ", args=[functions("outer")]),
    runs("general/graphs", "spin disk", the_cpu_is_busy_for_a_while,
         stay=2),
    runs("general/helloworld", "", r"\Ahello world\n\Z"),
    runs("general/key", "keys", r"\ATYPEWRITER ON\nDONE\n",
         times(3, "^click.wav$"), times(1, "^return.wav$"),
         before="printf '#!/bin/sh\\necho $* >>played' >/usr/bin/play; chmod +x /usr/bin/play; : >played",
         after="for i in $(seq 300); do [ $(wc -l <played) = 4 ] && break; sleep 0.1; done; cat played >>out"),
    runs("general/measureinterval", "functions", r"^id=0\n3$",
         args=["gettimeofday_us()", "tid()", "@count", functions("outer"), functions("outer") + ".return"]),
    runs("general/para-callgraph", "functions", "->outer milliseconds=0x1e$", times(2, "<-inner return=0x7$"),
         args=[functions("[io]*[nt]er")]),
    runs("general/para-callgraph-verbose", "functions", r"->inner pair={.left=3, .right=4} milliseconds=30$",
         times(3, "->"), args=[functions("inner"), functions("outer")]),
    runs("general/regex", "files", r'\Aopened "data.tar.gz"\n\Z', args=[r"\\.tar\\.gz"]),
    runs("general/sizeof", "", r"^type pair in .* byte-size: 8$", args=["pair", "<path>"]),
    runs("general/sizeof_interactive", "", "^type pair in .* byte-size: 8$", typed="pair <path>\n",
         before="ln -s /usr/local/bin/sonde stap; export PATH=$PATH:$PWD",
         command="until grep -q size out; do sleep 0.1; done"),
    runs("general/socket-events", "streams", r"^Socket <client> connect, wait \d+ us, write 100 bytes",
         r"^Socket <client> wait \d+ us, read 200 bytes in \d+ us, wait \d+ us, write 100 bytes|"
         r"^Socket <client> wait \d+ us, write 100 bytes in \d+ us, wait \d+ us, read 200 bytes",
         "^Socket <client> close"),
    runs("general/stopwatches", "naps spin", at_least(150000, r"kernel-space (\d+)us"),
         at_least(100000, r"user-space (\d+)us"), at_least(650000, r"clock (\d+)us")),
    runs("general/varwatch", "functions", r"\A<name>\[<pid>\] .*outer.* \$milliseconds:\n30\n.*\n-1\n\Z",
         args=[functions("outer"), "\\$milliseconds"]),
    runs("general/watchdog", "outlier", "^stack of <pid>$",
         args=["syscall.nanosleep", "syscall.nanosleep.return", "200"],
         before="printf '#!/bin/sh\\necho stack of $1' >/usr/bin/pstack; chmod +x /usr/bin/pstack"),
    runs("general/whythefail", "functions", r"function\(inner\) \$return: -22$", "milliseconds=0xf+", "^entry count: 3",
         "^exit-hit count: 1", "^exit-miss count: 2", args=['process("<path>")', "inner", "\\$return < 0"]),
    runs("stapgames/block", "keys", r"^\|(\[01\]){10}\|$", r"\[20;20H=====.*\[20;1?\dH=====", args=GAME),
    runs("stapgames/eater", "keys", r"\[13;1H#{23}", r"\[10;9H>", args=GAME),
    runs("stapgames/pingpong", "", r"\A\S*\[13;41H@\S*\[24;52H@\S*\[25;53H@\S*\[24;54H@", args=GAME, stay=1,
         before='ln -s /dev/tty2 typed; sonde() { setsid -c /usr/local/bin/sonde "$@"; }'),
    runs("stapgames/lifegame", "", follows_the_rules_of_life, stay=1),
    runs("virtualization/qemu_count", "functions", r"\Aqemu.kvm.cpu_\w+ = 3\nqemu.kvm.cpu_\w+ = 3\n\Z", **QEMU),
    runs("virtualization/qemu_io", "functions", times(2, "^0x001e 1$"), times(6, "^0x"), **QEMU),
    runs("interrupt/scf", "huge_pages",
         r"^traces\[<pid>,sonde,\n.*smp_call_function.*\n(?:.*\n)*?.*collapse_huge_page"),
]

IO = [
    runs("io/deviceseeks", "disk", "Device: nullb0", r"^ *32 \|@+ 7$", r"^ *0 \|@+ 5$", args=["nullb0"]),
    runs("io/disktop", "files", total(r"^ 0 <pid> \d+ <name> nvme\w+ R (\d+)", 1 << 20),
         total(r"^ 0 <pid> \d+ <name> nvme\w+ W (\d+)", 1 << 20, (1 << 20) + 200), stay=6, batch="first"),
    runs("io/enospc", "", r"ext4 \(1, 0\) - no space left on the file system \(uid: 0, dd:",
         before="mke2fs /dev/ram0 >/dev/null; mkdir small; mount -t ext4 /dev/ram0 small; mount -t tmpfs none $modules",
         command="dd if=/dev/zero of=small/full bs=64k", after="umount small $modules"),
    runs("io/inodewatch", "files", times(16, rf"^{ME} vfs_read 0x\w+/<ino>$"), times(16, "vfs_write"),
         args=["$major", "$minor", "$inode"], **INODE),
    runs("io/inodewatch2", "files", rf"\A{ME} notify_change 0x\w+/<ino> 100640 0\n\Z",
         args=["$major", "$minor", "$inode"], **INODE),
    runs("io/io_submit", "submit", r"^\d+: .* : schedule\+.*\n(?:.*\n)*?.*io_submit"),
    runs("io/ioblktime", "disk", total(r"nullb0 R \d+ (\d+)", 8), total(r"nullb0 W \d+ (\d+)", 4)),
    runs("io/iodevstats", "files", r"<name> <major>, <minor> 16 1024 65536 \d+ 1024 "),
    runs("io/iostats", "files", r"<name> 31 16 1024 65536 \d+ 1024 "),
    runs("io/iotime", "files", r'<pid> \(<name>\) access "data.tar.gz" read: 1048576 write: 1048576$'),
    runs("io/iotop", "files", total(r"<name> (\d+) \d+$", 1024), total(r"<name> \d+ (\d+)$", 1023, 1024), stay=6,
         batch="second"),
    runs("io/mbrwatch", "disk",
         times(1, r"^device nullb0 sector 0 read, process <name>\[<pid>\]\n.*submit_bio_noacct")),
    runs("io/slowvfs", "files", r"^<name>\[<pid>\] \d+ <folder>/data.tar.gz$", args=["-G", "sloth=0"]),
    runs("io/traceio", "files", r"<pid> <name> r: 1024 KiB w: 1 MiB", stay=2),
    runs("io/traceio2", "files", times(16, rf"^{ME} vfs_read 0x"), args=["$device"], **INODE),
]

LIGHTWEIGHT = [
    runs("lwtools/accept2close-nd", "streams", r" <pid> <name> <server> ([3-9]\d|\d{3,}) ms$", buckets("Duration", 1)),
    runs("lwtools/biolatency-nd", "disk", at_least(12, r"\|@* (\d+)$")),
    runs("lwtools/bitesize-nd", "disk", r"name: <name>\n(?:.*\|.*\n)*? *4096 \|@+ 8\n *8192 \|@+ 4$"),
    runs("lwtools/execsnoop-nd", "spawn", r" 0 <pid> <child> true true word$"),
    runs("lwtools/killsnoop-nd", "signals", times(3, "^<pid> <name> 10 <pid> "), "^<pid> <name> 9 <child> "),
    runs("lwtools/opensnoop-nd", "files", " 0 <pid> <name> <fd> data.tar.gz$", times(30, " <name> -2 missing$")),
    runs("lwtools/rwtime-nd", "files", buckets("read latency", 16), args=["<name>"]),
    runs("lwtools/syscallbypid-nd", "calls", "^<pid> <name> getpgid 777$"),
]

MEMORY = [
    runs("memory/hugepage_clear_delays", "huge_pages", r"<name>\( *<pid>\) count=2 "),
    runs("memory/hugepage_collapse", "huge_pages", times(1, r"<name> \(<pid>\) collapse_huge_page")),
    runs("memory/hugepage_cow_delays", "huge_pages", r"<name>\( *<child>\) count=1 "),
    runs("memory/hw_watch_addr", "watch", WATCH, args=["0x$address"],
         before="address=$(grep -m1 -w panic_on_oops /proc/kallsyms | cut -c-16)"),
    runs("memory/hw_watch_sym", "watch", "^panic_on_oops " + WATCH, args=["panic_on_oops"]),
    runs("memory/mmfilepage", "cache", total(r"^<name> <pid> \d+ \d+ (\d+) \d+$", 256, 280),
         total(r"^<name> <pid> \d+ \d+ \d+ (\d+)$", 256)),
    runs("memory/mmreclaim", "", total(r"^Totals \d+ (\d+)", 512, 3072),
         before="echo +memory >/sys/fs/cgroup/cgroup.subtree_control; mkdir /sys/fs/cgroup/small; "
                "echo 4M >/sys/fs/cgroup/small/memory.max",
         command="echo 0 >/sys/fs/cgroup/small/cgroup.procs; dd if=/dev/nullb0 of=/dev/null bs=64k count=128",
         after="rmdir /sys/fs/cgroup/small"),
    runs("memory/overcommit", "faults", r"\Aovercommit blocked malloc, process <name> \(<pid>\), 268435456 pages\n\Z"),
    runs("memory/pfaults", "faults", every_page_faults_once),
    runs("memory/vm.tracepoints", "files", a_name_is_allocated_for_each_open, stay=11, batch="first"),
]

NETWORK = [
    runs("network/dropwatch", "datagrams", total(r"^(\d+) packets dropped at __udp4_lib_rcv", 1), stay=6,
         batch="first"),
    runs("network/netdev", "devices datagrams", "^Changing MTU on device dummy0 from 1100 to 1200$",
         "dummy0 from 02:00:00:00:0a:01 to 02:00:00:00:0a:02$", "dummy0 entering in promisc", "dummy0 leaving promisc",
         times(2, "param: 35106 and arg: dummy0"),
         times(7, r"lo is sending \(hard\) a packet with protocol 2048"),
         times(7, "lo received a packet with protocol 2048")),
    runs("network/net_xmit_json", "datagrams",
         '^{"net_xmit_data": .{"__id": "lo", "xmit_count": \\d+, "xmit_latency": 7}.}$',
         args=["lo"]),
    runs("network/netfilter_summary_json", "datagrams", '" 127.0.0.2 --> 127.0.0.3", "packets": 6, "bytes": 6168}'),
    runs("network/packet_contents", "datagrams",
         "^Protocol Family: ipv4\nLength: 1028\nHex: 45000404.{16}7f0000027f000003"),
    runs("network/netfilter_summary", "datagrams", "127.0.0.2 --> 127.0.0.3 : 6 packets, 6168 total bytes"),
    runs("network/nettop", "datagrams", total(r"^ *<pid> 0 lo (\d+) \d+ \d+ \d+ <name>", 7),
         total(r"^ *\d+ 0 lo \d+ (\d+) ", 7)),
    runs("network/sk_stream_wait_memory", "flood", rf"{ME} blocked on full send buffer\n\d+: {ME} recovered"),
    runs("network/socket-trace", "streams", times(2, rf"{ME}: -> __x64_sys_socket\n.*: -> __sys_socket$"),
         times(1, rf"{ME}: <- __sys_listen\n.*: <- __x64_sys_listen$"), args=["-D", "MAXSKIPPED=0"], debug=True),
    runs("network/tcp_connections", "streams", r"^ 0 <name> <pid> <dport> 127.0.0.2$"),
    runs("network/tcp_retransmission", "silence",
         r"^127.0.0.2:<sport> => 127.0.0.3:<dport> STATE:TCP_ESTABLISHED RTO:\d+ \(ms\)\n.* RTO:\d+ -> \d+ \(ms\)"),
    runs("network/tcp_trace", "streams", "^127.0.0.2:<sport> 127.0.0.3:<dport> SYN_SENT",
         "^127.0.0.3:<dport> 127.0.0.2:<sport> ESTABLISHED 232$",
         args=["filter=state,length", "update=all", "127.0.0.3:*-*.*.*.*:*", "127.0.0.2:*-*.*.*.*:*"], debug=True),
    runs("network/tcpdumplike", "streams", times(1, "127.0.0.2 127.0.0.3 <sport> <dport> 0 0 0 0 1 0$"),
         times(2, "127.0.0.3 127.0.0.2 <dport> <sport> 0 1 1 0 0 0$")),
    runs("network/who_sent_it", "datagrams", times(6, r"^<name>\[<pid>\] sent packet to 127.0.0.3:<dport>$")),
]

PROCESS = [
    runs("process/auditbt", "audit", r"^<name>\[<pid>\] audit.*noted here.*\n(?:.*\n)*?.* : audit\+"),
    runs("process/chng_cpu", "hop", r"^thread <pid> \(<name>\) context switched on cpu1 state: 0\n.*finish_task_switch",
         total(r"switched on cpu(1)", 3, 4), args=["<name>"]),
    runs("process/cycle_thief", "hop naps", total(r"^task <pid> migrated: (\d+)", 6, 26), r"off processor \(us\)"),
    runs("process/errsnoop", "files", total(r'(\d+) 2/ENOENT open <name> <pid> "missing", O_RDONLY', 30), args=["1"],
         stay=2),
    runs("process/forktracker", "spawn", r"<name> \(<pid>:<pid>\) created <child>:<child>$",
         r"""<name> \(<child>\) is exec'ing "/bin/true"$"""),
    runs("process/futexes", "futexes",
         r"^<name>\[<pid>\] lock 0x<lock:x> contended 3 times, ([2-9]\d{4}|\d{6,}) avg us"),
    runs("process/migrate", "hop", total(r"^thread <pid> \(<name>\) is migrating from 0 to (1)", 3, 4),
         args=["<name>"]),
    runs("process/proc_snoop", "spawn signals", r"<name> create p:<child> t:<child> n:<name>$",
         "<child> <child> <name> start$",
         '<name> exec "/bin/true"$', " true exec success$", " true exit 0$", "<child> <name> exit 9$",
         "<pid> <name> remove p:<child> ", times(3, r"sigsend 10 \(SIGUSR1\) to p:<pid> t:<pid> n:<name> \[SHARED\]"),
         times(3, r"<pid> <name> sighandle 10 \(SIGUSR1\)")),
    runs("process/procmod_watcher", "", r'EXEC: \( *\d+\) \w+: file "/sbin/rmmod"', r"FORK: \( *\d+\) sh: pid \d+",
         r'LOAD: \( *\d+\) insmod: module veth$', r'UNLD: \( *\d+\) rmmod: module "veth"',
         r"EXIT: \( *\d+\) true: exit code 0",
         command="/sbin/insmod $modules/drivers/net/veth.ko; /sbin/rmmod veth; /bin/true"),
    runs("process/proctop", "spin naps", r"^ <pid> <name> S 1\d{6} \d+ \d+ [1-9]\d+ \d+$",
         args=["-G", "interval=1", "-G", "show=200"], stay=2),
    runs("process/pstrace_exec", "spawn", r"traceback:\n <name>\(<child>\) <name>\(<pid>\) sonde\(",
         args=["/bin/true"]),
    runs("process/pstree", "spawn", r"^PID<pid>_\d -> PID<child>_1$",
         r'^PID<child>_2 \[ label="\(<child>\) /bin/true" tooltip="true word" \];$'),
    runs("process/rlimit_nofile", "exhaust", rf"{ME} open: 20 - max: 20 Hit: EMFILE$"),
    runs("process/sched-latency", "naps", r"^pid:<pid> prio:120\n *value", stay=6, batch="second"),
    runs("process/schedtimes", "naps spin", at_least(450000, r"<name>: <pid> (\d+) "),
         at_least(140000, r"<name>: <pid> \d+ (\d+) ")),
    runs("process/sig_by_pid", "signals", "^<pid> <name> <pid> <name> SIGUSR1 3$",
         "^<pid> <name> <child> <name> SIGKILL 1$"),
    runs("process/sig_by_proc", "signals", "^<name> <name> SIGUSR1 3$", "^<name> <name> SIGKILL 1$"),
    runs("process/sigkill", "signals", r"\ASIGKILL was sent to <name> \(pid:<child>\) by <name> uid:0\n\Z"),
    runs("process/sigmon", "signals", times(3, "^<pid> <name> <pid> <name> 10 SIGUSR1"), args=["SIGUSR1"]),
    runs("process/sleepingBeauties", "await", r"^thread <pid> \(<name>\) impatient after \d+ ms\n.*wait_for_completion",
         r"^thread <pid> \(<name>\) bored for \d+ ms", args=["-G", "boredom=1"]),
    runs("process/sleeptime", "naps", times(5, rf"<pid> \(<name>\) nanosleep: {LONG}$")),
    runs("process/spawn_seeker", "spawn signals", total(r"^ <name> (\d+) \( *\d+%\)", 2)),
    runs("process/syscalls_by_pid", "calls", total(r"^(\d+) <pid>$", 777, 820)),
    runs("process/syscalls_by_proc", "calls", total(r"^(\d+) <name>$", 777, 820)),
    runs("process/thread-business", "calls", total(r"<name> <pid> (\d+) ", 777, 820), "<name> <pid> .* getpgid getpgid",
         stay=6, batch="first"),
    runs("process/wait4time", "spawn", r"<pid> \(<name>\) wait4: \d+ <child>$"),
]

PROFILING = [
    runs("profiling/errno", "files", "^ *<pid> open <name> ENOENT 30$",
         '^syscall_error_count{pid="<pid>",errno="-2",name="open"} 30$'),
    runs("profiling/fileline-profile", "spin", at_least(5, r"^u:.*kernel_work.c:<hot_line> (\d+)$")),
    runs("profiling/fntimes", "outlier", r"^function outer well over maximum time \(\d{7,} vs",
         args=[functions("outer")]),
    runs("profiling/functioncallcount", "calls", r"\A__x64_sys_getpgid 777\n\Z", args=["__x64_sys_getpgid"]),
    runs("profiling/graphcall", "functions", times(3, r"call \d+ inner\+\w+\nouter\+\w+\nfunctions\+"),
         args=["<path>", "inner"]),
    runs("profiling/ioctl_handler", "files", r"^<name> 3\n ext4_ioctl\+0x0/\w+ \[kernel\] 3$"),
    runs("profiling/linetimes", "functions", "inner call count: 3$", rf'inner@.*kernel_work.c:\d+"\) \d+ {LONG}$',
         args=['process("<path>")', "inner"]),
    # Under QEMU the third watchpoint counts more than its own writes, so branches have only a floor.
    runs("profiling/perf", "", r"Cycles per Insn\n\n.*\n(?:.* 0\n)* *8 \|@+ 25$",
         buckets("Branches per Insn", 25, least=4),
         before="mv /usr/bin/find find; cp <find> /usr/bin/find; preload=<counters>", command="/usr/bin/find",
         after="mv find /usr/bin/find"),
    runs("profiling/pf2", "spin", at_least(5, r"^.user. (\d+)"), stay=6, batch="first"),
    runs("profiling/pf3", "spin", at_least(5, r"^u:.*kernel_work:burn (\d+)"), stay=6, batch="second"),
    runs("profiling/pf4", "spin", at_least(5, r"^(\d+) hits on cpu \d\nburn\+.*\nspin\+.*\nmain\+")),
    runs("profiling/sched_switch", "naps", times(8, r"^<name> \d \d+ <pid>: *120:S ==> ", 12),
         r" \+ <pid>: *20:R <name>",
         args=["name", "<name>"]),
    runs("profiling/syscallerrorsbypid", "files",
         r'^syscall_error_count{pid="<name>\[<pid>\]",syscall="open",error="ENOENT"} 30$',
         outlives=True),
    runs("profiling/syscalllatency", "naps", r'^syscall_time{pid="<pid>",syscall="nanosleep"} \d+\.\d+$',
         outlives=True),
    runs("profiling/syscallsbypid", "calls", r'^syscall_count{pid="<name>\[<pid>\]",name="getpgid"} 777$',
         outlives=True),
    runs("profiling/thread-times", "spin", ticks_are_the_spinners),
    runs("profiling/timeout", "naps futexes", r"^ *<pid> \| 3 0 0 0 3 5 0\| <name>$", stay=2),
    runs("profiling/topsys", "calls", total(r"^ getpgid (\d+)$", 777), stay=6, batch="second"),
    runs("profiling/ucalls", "calls", "^syscall.getpgid 777$", args=["syscalls"]),
]

CHECKED = sorted(GENERAL + IO + LIGHTWEIGHT + MEMORY + NETWORK + PROCESS + PROFILING, key=lambda each: each.debug)

UNFETCHABLE = "this cannot be fetched at the hit: its address "

# Each group is one kind of reason, which docs/stap-families.md counts.
REFUSALS = {
    "program": [
        *refused("no program matches", "apps/libguestfs_log", "general/tcl-funtop", "general/tcl-trace",
                 "io/capture_ssl_master_secrets", "memory/glibc-malloc", "memory/last_100_frees",
                 "process/mutex-contention"),
        *refused("cannot find the program", "apps/php-trace", "general/floatingpoint"),
        *refused("there is no probe point glib.mem_alloc", "apps/gmalloc_watch"),
        *refused("SystemTap's own translator", "apps/stap_time"),
    ],
    "kernel": [
        *refused("cannot find function 'lock_kernel'", "locks/bkl", "locks/bkl_stats", args=["1"]),
        *refused("cannot find function '__vfs_read'", "lwtools/fslatency-nd", "lwtools/fsslower-nd"),
        *refused("cannot find function 'find_get_entry'", "memory/cachestat"),
        *refused("no tracepoint 'mm_anon_fault'", "memory/mmanonpage"),
        *refused("no tracepoint 'mm_pagereclaim_pgout'", "memory/mmwriteback"),
        *refused("no tracepoint 'kvm_exit'", "virtualization/kvm_service_time"),
        *refused("cannot find function 'autofs4_lookup'", "network/autofs4"),
        *refused("has no member 'inode'", "process/futexes2"),
        *refused("cannot find function 'split_huge_page'", "memory/hugepage_split"),
    ],
    "site": refused("allows no probe on its copy in __schedule", "profiling/latencytap", debug=True),
    # Its points are optional, so without -W this is a warning.
    "debug": refused("left out: the kernel has no debug information", "io/nfs_func_users", args=["-W"]),
    "read": [
        *refused(UNFETCHABLE + "changes in a loop", "general/grapher", "io/traceaio", "process/semop-watch",
                 "profiling/container_check"),
        *refused(UNFETCHABLE + "changes in a loop", "network/connect_stat", args=["127.0.0.1"]),
        *refused(UNFETCHABLE + "depends on a global", "interrupt/interrupts-by-dev", "profiling/periodic"),
        *refused(r"addr_to_node\(\) is not supported: it needs a search", "memory/numa_faults"),
    ],
    "injection": [
        *refused("it injects code", "general/pyexample", args=["python3"]),
    ],
    "lacking": [
        *refused("nfsd probes are not supported", "network/nfsd-recent", "network/nfsd-trace", "network/nfsd_unlink",
                 "network/nfsdtop"),
        *refused("tcpmib probes are not supported", "network/tcpipstat"),
        *refused("a hook needs a kernel module", "network/stp_dump"),
        *refused(r"\.plt is not supported", "process/ltrace"),
        *refused(r"switch_file\(\) is not supported", "io/switchfile"),
    ],
}
REFUSED = [example for group in REFUSALS.values() for example in group]
