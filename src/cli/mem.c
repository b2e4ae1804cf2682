#include "cli/memory_record.h"
#include "cli/report.h"

static const struct command record_subcommand = {
    .name = "mem record",
    .summary = "sample loads and stores, with their addresses and latencies",
    .usage = "[OPTIONS] [--] [COMMAND [ARGUMENT...]]",
    .description = "Records with Intel's PEBS or AMD's IBS, and takes the options of 'sonde "
                   "record'. Each sample has the data's address, what served it, and how long "
                   "that took.",
    .examples = "# the loads and stores of a command\n"
                "sonde mem record -- ./app\n"
                "# only its slow loads\n"
                "sonde mem record --type load --ldlat 200 -- ./app",
    .options = memory_record_options,
    .lacks = MEMORY_RECORD_LACKS,
    .arguments = ARGUMENTS_COMMAND,
    .settings_size = sizeof(struct memory_record_settings),
    .defaults = &memory_record_defaults,
    .run = memory_record_run,
};

const struct command mem_command = {
    .name = "mem",
    .summary = "find the loads and stores that wait for memory",
    .usage = "record|report [OPTIONS]",
    .description = "'sonde mem record' samples memory accesses, and 'sonde mem report' totals "
                   "their latencies. Each has its own --help.",
    .examples = "# which level of memory costs the most, and in which functions?\n"
                "sonde mem record -- ./app\n"
                "sonde mem report --sort mem,symbol",
    .options = (const struct option[]){{0}},
    .lacks = "-D,--dump-raw-samples -x,--field-separator -p,--phys-data",
    .subcommands = (const struct command *const[]){&record_subcommand, &mem_report_command, NULL},
    .arguments = ARGUMENTS_SUBCOMMAND,
    .run = memory_ask_for_subcommand,
};
