#include "view/text/evlist.h"
#include "cli/input.h"
#include "perfdata/reader.h"

struct evlist_settings {
    struct input_settings input;
    struct event_list_style style;
};

#define SETTINGS struct evlist_settings

static const struct option options[] = {
    {OPTIONS_OF(input, file_options)},
    {OPTION(FLAG, 'F', "freq", style.frequency), NULL, "show each event's frequency or period"},
    {OPTION(FLAG, 'v', "verbose", style.attributes), NULL, "show each event's attributes"},
    {OPTION(FLAG, 'g', "group", style.groups), NULL, "show a group on one line"},
    {OPTION(FLAG, 0, "trace-fields", style.trace_fields), NULL, "show the tracepoints' fields"},
    {0},
};

static struct error *run(void *argument, struct invocation *invocation)
{
    struct evlist_settings *settings = argument;
    const struct event_list_style *style = &settings->style;
    if (style->groups && (style->frequency || style->attributes || style->trace_fields))
        return error_usage("--group shows names only: leave out -F, -v and --trace-fields");
    AUTO_PTR(reader_close) struct perfdata_reader *reader = NULL;
    TRY(input_open(&settings->input, &reader));
    event_list_write(&invocation->out, reader_source(reader)->recording, style);
    return NULL;
}

const struct command evlist_command = {
    .name = "evlist",
    .summary = "list the events in a recording",
    .usage = "[OPTIONS]",
    .description = "Prints the name of each event that a recording holds.",
    .examples = "# the events, with the attributes that they were opened with\n"
                "sonde evlist -v -i perf.data",
    .options = options,
    .settings_size = sizeof(struct evlist_settings),
    .run = run,
};
