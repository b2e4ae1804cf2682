#include "cli/alternatives.h"

#include "base/text.h"

struct alternative {
    const char *command; /* or a subcommand's last word; NULL for any */
    const char *options; /* split by spaces */
    const char *advice;
};

#define NEAREST(text) "the nearest is: " text
#define NEEDLESS(text) "leave it out: " text

/* The first row that fits is taken. A test checks the commands and options that the advice names.
 */
static const struct alternative alternatives[] = {
    {"", "--debug-file", NEAREST("-v after the command, with 2>FILE")},
    {"", "--exec-path --html-path", NEAREST("sonde manual; there are no helper programs")},
    {"", "-vv", NEAREST("sonde doctor")},

    {"data convert", "--to-ctf", NEAREST("--to-json, or sonde script --json")},
    {"data convert", "--all", NEAREST("sonde script --json --show-task-events --show-mmap-events")},
    {"data convert", "--tod", NEAREST("sonde script --json -F +tod")},
    {"mem", "--phys-data", NEAREST("sonde mem record --phys-data")},
    {"mem", "--field-separator", NEAREST("sonde mem report --field-separator")},
    {"mem report", "--data-page-size", NEAREST("--sort data_page_size")},
    {"mem report", "--phys-data", NEAREST("--sort phys_daddr")},
    {"mem report", "--type", NEAREST("sonde mem record --type")},
    {"c2c report", "--call-graph", NEAREST("sonde mem report --sort dcacheline --call-graph")},
    {"c2c report", "--disassembler-style", NEAREST("sonde annotate --disassembler-style")},
    {"c2c report", "--node-info", NEAREST("--coalesce tid, or sonde mem report --sort cpu")},
    {NULL, "--dump-raw-samples", NEAREST("sonde script -F +addr,+data_src,+weight")},
    {NULL, "--code-with-type --data-type --insn-stat --type-profile --type-stat",
     NEAREST("sonde c2c report, which names variables and members, or sonde mem report --sort "
             "symbol_daddr")},

    {"lock", "--combine-locks --map", NEAREST("sonde lock contention, also with --lock-addr")},
    {NULL, "--cgroup-filter --lock-cgroup", NEAREST("--threads, or --pid for some processes")},
    {NULL, "--inject-delay", NEAREST("--lock-owner; sonde never slows what it watches on purpose")},
    {NULL, "--map-nr-entries", NEAREST("--mmap-pages, if events are lost")},
    {"sched", "--repeat", NEAREST("sonde sched timehist; sonde replays nothing")},
    {"sched latency", "--verbose", NEAREST("sonde sched timehist")},

    {NULL, "--gtk", NEAREST("--tui, or sonde export --format html --source")},
    {"archive", "--exclude-buildids", NEEDLESS("only the recording's binaries are bundled")},
    {"buildid-list", "--kernel-maps", NEAREST("--kernel")},
    {"list", "--debug", NEAREST("--details")},
    {"version", "--build-options", NEAREST("sonde doctor; every build has every feature")},
    {"diff", "--formula", NEAREST("--period, which shows the figures that were compared")},
    {"diff", "--cycles-hist --stream", NEAREST("sonde report --branch-stack on each recording")},

    {"inject", "--aslr", NEAREST("sonde export --format folded, which holds no addresses")},
    {"inject", "--convert-callchain", NEAREST("sonde record -g, which stores unwound stacks")},
    {"inject", "--known-build-ids", NEAREST("--build-ids with --symfs")},

    {"record", "--affinity", NEAREST("running sonde under taskset")},
    {"record", "--clang-opt --clang-path --setup-filter",
     NEAREST("sonde record --filter, or sonde stap")},
    {"record", "--exclude-perf", NEAREST("a command or --pid as the target")},
    {"record", "--latency", NEAREST("--switch-events, or sonde record --latency")},
    {"record", "--mmap-flush", NEAREST("--mmap-pages or --no-buffering")},
    {"record", "--off-cpu-thresh", NEEDLESS("--wall counts waits of every length")},
    {"record", "--switch-output-event", NEAREST("--switch-output, and SIGUSR2 at that moment")},
    {"record", "--vmlinux", NEAREST("sonde report --vmlinux")},
    {NULL, "--debuginfod", NEAREST("sonde report --debuginfod")},
    {NULL, "--kcore", NEAREST("sonde archive, and sonde annotate --vmlinux")},
    {NULL, "--group", NEAREST("braces, as in -e '{cycles,instructions}'")},
    {NULL, "--pfm-events", NEAREST("-e, which takes libpfm4's names")},
    {NULL, "--num-thread-synthesize --proc-map-timeout",
     NEEDLESS("the maps of running processes are always read whole")},

    {"stat", "--affinity --no-affinity", NEAREST("running sonde under taskset")},
    {"stat", "--bpf-counters --bpf-attr-map", NEEDLESS("the counts are the same without it")},
    {"stat", "--bpf-prog", NEAREST("sonde record -a, whose samples name eBPF programs")},
    {"stat report", "--metrics --topdown --td-level",
     NEAREST("sonde stat with that option, and -j -o FILE")},
    {"stat", "--iostat", NEAREST("-M io_bandwidth_read,io_bandwidth_write")},
    {"stat", "--percore-show-thread", NEAREST("--per-core or --no-aggr")},
    {"stat", "--pmu-filter", NEAREST("-e PMU/EVENT/, or --no-merge")},
    {"stat", "--record-tpebs --tpebs-mode", NEAREST("sonde mem report --sort retire_lat")},
    {"stat", "--smi-cost", NEAREST("-M smi")},
    {"stat", "--transaction", NEAREST("-M transaction")},

    {"top", "--branch-any --branch-filter", NEAREST("sonde record --branch-any")},
    {"top", "--count-filter", NEAREST("--percent-limit or --entries")},
    {"top", "--dump-symtab", NEAREST("sonde probe --funcs")},
    {"top", "--force", NEAREST("sonde report --force, on a recording")},
    {"top", "--overwrite --realtime", NEAREST("--mmap-pages, if samples are lost")},
    {"top", "--sym-annotate", NEAREST("--tui, which annotates the chosen row")},

    {"trace", "--errno-summary", NEAREST("--failure --by syscall,errno")},
    {"trace", "--filter-pids", NEAREST("--filter 'pid != PID'")},
    {"trace", "--force-btf --libtraceevent_print --print-sample", NEAREST("--json")},
    {"trace", "--kernel-syscall-graph", NEAREST("-g")},
    {"trace", "--map-dump", NEAREST("sonde stap, whose scripts have arrays")},
    {"trace", "--max-summary", NEAREST("--by syscall with --limit")},
    {"trace", "--show-cpu", NEAREST("--json, or --by cpu")},
    {"trace", "--sched", NEAREST("sonde sched latency")},
    {"trace", "--tool_stats", NEAREST("--verbose")},

    {"script", "--list", NEAREST("sonde script report, which has flamegraph and gecko")},
    {"script", "--script --gen-script --dlfilter --dlarg --list-dlfilters",
     NEAREST("--json for a program of your own to read, --filter, or sonde stap -i")},
    {"script report", "--colorscheme --kernel-color --template --user-color",
     NEEDLESS("the output has colours of its own, and needs no template")},
    {"script", "--all-cpus", NEAREST("sonde trace -a")},
    {"script", "--addr-range", NEAREST("--symbols")},
    {"script", "--Latency", NEAREST("-F +misc")},
    {"script", "--debug-mode", NEAREST("sonde report --health")},
    {"script", "--max-blocks", NEAREST("-F +brstacksym")},
    {"script", "--merge-callchains", NEAREST("sonde record -g, which stores whole stacks")},
    {"script", "--per-event-dump", NEAREST("--filter 'event == \"NAME\"' for each event")},
    {"script", "--show-kernel-path", NEAREST("--verbose")},

    {NULL, "--disable-order", NEAREST("sonde script --dump-unsorted-raw-trace")},
    {NULL, "--ns", NEAREST("--time-quantum, or sonde script --ns")},
    {NULL, "--raw-trace", NEAREST("--sort trace_fields")},
    {NULL, "--samples", NEAREST("sonde script --symbols")},
    {NULL, "--show-ref-call-graph", NEAREST("sonde record -g, for stacks on every event")},
    {NULL, "--skip-empty", NEAREST("--stats, which shows the events that have samples")},
    {NULL, "--socket-filter", NEAREST("--cpu with the CPUs of that socket")},
    {NULL, "--switch-on --switch-off --show-on-off-events",
     NEAREST("sonde script --switch-on --switch-off")},
    {NULL, "--branch-history --total-cycles",
     NEAREST("sonde report --branch-history or --branch-stack")},
    {NULL, "--stitch-lbr", NEAREST("sonde record -g, whose stacks have no such limit")},
    {NULL,
     "--aux-sample --call-ret-trace --call-trace --graph-function --insn-trace --itrace --snapshot "
     "--strip --xed",
     NEAREST("sonde record --branch-any, or sonde trace --latency; sonde decodes no instruction "
             "traces")},
    {NULL,
     "--guest-code --guest-data --guestkallsyms --guestmodules --guestmount --guestvmlinux "
     "--vm-time-correlation",
     NEAREST("sonde record, run inside the guest")},
    {NULL, "--demangle-kernel", NEAREST("sonde probe --demangle-kernel")},
    {NULL, "--ignore-vmlinux", NEAREST("--kallsyms")},
    {NULL, "--modules", NEEDLESS("the symbols of modules are always loaded")},
};

static bool is_for(const struct alternative *row, const char *command)
{
    const char *space = strchr(command, ' ');
    return !row->command || text_equals(row->command, command) ||
           (space &&
            (text_equals(row->command, space + 1) || text_after(command, row->command) == space));
}

const char *option_alternative(const char *command, const char *option)
{
    AUTO(arena_deinit) struct arena arena = {0};
    for (size_t i = 0; i < COUNT_OF(alternatives); i++) {
        if (!is_for(&alternatives[i], command) || (!*command && !alternatives[i].command))
            continue;
        AUTO_VEC string_vec names = {0};
        text_split(alternatives[i].options, " ", &arena, &names);
        VEC_FOREACH (name, &names)
            if (text_equals(*name, option))
                return alternatives[i].advice;
    }
    return NULL;
}
