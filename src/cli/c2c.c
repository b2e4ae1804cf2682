#include "base/text.h"
#include "cli/input.h"
#include "cli/memory_record.h"
#include "perfdata/reader.h"
#include "view/text/contention_text.h"

#include <strings.h>

struct c2c_settings {
    struct input_settings input;
    struct contention_query query;
    bool no_source, always_so;
};

static struct error *parse_measure(void *field, const char *text)
{
    static const struct {
        const char *name;
        count_set counts;
    } measures[] = {{"tot", COUNTS_HITM},
                    {"lcl", COUNTS(LOCAL_HITM)},
                    {"rmt", COUNTS(REMOTE_HITM)},
                    {"peer", COUNTS_PEER}};
    for (size_t i = 0; i < COUNT_OF(measures); i++) {
        if (strcasecmp(text, measures[i].name) == 0) {
            *(count_set *)field = measures[i].counts;
            return NULL;
        }
    }
    return error_usage("expected tot, lcl, rmt or peer, not '%s'", text);
}

static struct error *parse_keys(void *field, const char *text)
{
    static const char *const names[] = {"pid", "tid", "iaddr", "dso"}; /* as enum sharer_key */
    unsigned *keys = field;
    AUTO(arena_deinit) struct arena arena = {0};
    AUTO_VEC string_vec words = {0};
    text_split(text, ", ", &arena, &words);
    *keys = 0;
    VEC_FOREACH (word, &words) {
        size_t bit = 0;
        while (bit < COUNT_OF(names) && strcasecmp(*word, names[bit]) != 0)
            bit++;
        if (bit == COUNT_OF(names))
            return error_usage("expected pid, tid, iaddr or dso, not '%s'", *word);
        *keys |= 1U << bit;
    }
    return NULL;
}

#define SETTINGS struct c2c_settings
static const struct option report_options[] = {
    {OPTIONS_OF(input, input_options)},
    {OPTION(CUSTOM, 'd', "display", query.measure), "KIND",
     "order lines by all HITMs (tot, the default), local ones (lcl), remote ones (rmt) or hits in "
     "a peer's cache (peer)",
     .parse = parse_measure},
    {OPTION(CUSTOM, 'c', "coalesce", query.keys), "KEYS",
     "keep the accesses to an offset apart by pid, tid, iaddr (the default) or dso",
     .parse = parse_keys},
    {OPTION(FLAG, 0, "double-cl", query.double_lines), NULL,
     "count pairs of lines as one, as a prefetcher of adjacent lines makes them"},
    {OPTION(FLAG, 0, "show-all", query.all_lines), NULL, "also show lines with under 0.05%"},
    {OPTION(FLAG, 0, "stats", query.only_totals), NULL, "print only the totals"},
    {OPTION(FLAG, 0, "no-source", no_source), NULL, "leave out source lines"},
    {OPTION(FLAG, 0, "stdio", always_so), NULL, "print text, as always"},
    {OPTION(FLAG, 0, "full-symbols", always_so), NULL, "print whole names, as always"},
    {0},
};

static struct error *run_report(void *parsed, struct invocation *invocation)
{
    struct c2c_settings *settings = parsed;
    struct input_settings *input = &settings->input;
    AUTO_PTR(reader_close) struct perfdata_reader *reader = NULL;
    TRY(input_open(input, &reader));
    contention_require(&input->profile);
    TRY(access_check(input->profile.access.parts, reader_source(reader)->recording, "c2c report"));
    input->profile.no_symbols = true; /* few lines are shown, and may have no code in the kernel */
    AUTO_PTR(profile_destroy) struct profile *profile = NULL;
    TRY(input_load_profile(input, STEAL(reader), &profile));
    input_warn_of_caveat(input, profile->inputs.items->reader);
    uint64_t lost = profile_totals(profile).lost;
    if (lost && !input->quiet)
        notice("%llu samples were lost, so the counts are too low", (unsigned long long)lost);

    AUTO(contention_deinit) struct contention contention;
    contention_init(&contention, profile, &settings->query);
    invocation->pager = pager_start();
    contention_write_text(&invocation->out, &contention, !settings->no_source);
    if (!contention.lines.count && !settings->query.only_totals && !input->quiet)
        notice("%s", contention.shared_count
                         ? "no line has enough of that kind; see --display and --show-all"
                         : "no sampled load found its line in another core's cache");
    return NULL;
}

static const struct command report_subcommand = {
    .name = "c2c report",
    .summary = "show the contended cache lines, and who touches which part of them",
    .usage = "[OPTIONS]",
    .description = "Lists the cache lines in which loads found data that another core had "
                   "modified (a HITM). For each, it shows the offsets, the variables and members "
                   "there, and the code that loads and stores them.",
    .examples = "# the contended lines\n"
                "sonde c2c report\n"
                "# which threads touch each offset?\n"
                "sonde c2c report --coalesce tid,iaddr",
    .options = report_options,
    .lacks = "-g,--call-graph -M,--disassembler-style -N,--node-info --stitch-lbr",
    .settings_size = sizeof(struct c2c_settings),
    .defaults =
        &(const struct c2c_settings){.query = {.measure = COUNTS_HITM, .keys = SHARER_CODE}},
    .run = run_report,
};

static const struct command record_subcommand = {
    .name = "c2c record",
    .summary = "sample loads and stores, for 'sonde c2c report'",
    .usage = "[OPTIONS] [--] [COMMAND [ARGUMENT...]]",
    .description = "The same as 'sonde mem record'. Either report reads either recording.",
    .examples = "# ten seconds of a running process\n"
                "sonde c2c record -p 1234 -- sleep 10",
    .options = memory_record_options,
    .lacks = MEMORY_RECORD_LACKS,
    .arguments = ARGUMENTS_COMMAND,
    .settings_size = sizeof(struct memory_record_settings),
    .defaults = &memory_record_defaults,
    .run = memory_record_run,
};

const struct command c2c_command = {
    .name = "c2c",
    .summary = "find the cache lines and variables that cores contend for",
    .usage = "record|report [OPTIONS]",
    .description = "'sonde c2c record' samples memory accesses, and 'sonde c2c report' shows the "
                   "lines that moved from cache to cache. Each has its own --help.",
    .examples = "# is there false sharing?\n"
                "sonde c2c record -- ./app\n"
                "sonde c2c report",
    .options = (const struct option[]){{0}},
    .subcommands = (const struct command *const[]){&record_subcommand, &report_subcommand, NULL},
    .arguments = ARGUMENTS_SUBCOMMAND,
    .run = memory_ask_for_subcommand,
};
