#include "cli/memory_record.h"

#include "base/text.h"
#include "cli/capture_options.h"
#include "record/memory_events.h"

#include <strings.h>

const struct memory_record_settings memory_record_defaults = {.least_latency = LATENCY_NOT_CHOSEN};

#define SETTINGS struct memory_record_settings
const struct option memory_record_options[] = {
    {OPTION(STRING, 0, "type", types), "TYPES", "sample load, store or load,store (the default)"},
    {OPTION(U64, 'l', "ldlat", least_latency), "CYCLES",
     "sample only loads that take this long; 30 by default on Intel"},
    {OPTION(STRINGS, 'e', "event", events), "EVENTS",
     "ldlat-loads, ldlat-stores, mem-ldst, or other events than the machine's usual ones"},
    {OPTION(FLAG, 'U', NULL, record.recorder.live.sampling.user_only), NULL,
     "the same as --all-user"},
    {OPTION(FLAG, 'K', NULL, record.recorder.live.sampling.kernel_only), NULL,
     "the same as --all-kernel"},
    {OPTIONS_OF(record, recording_options)},
    {0},
};

/* Adds to the choice if all the words are kinds of access. */
static bool choose(struct memory_event_choice *choice, const char *text)
{
    AUTO(arena_deinit) struct arena arena = {0};
    AUTO_VEC string_vec words = {0};
    text_split(text, ", ", &arena, &words);
    struct memory_event_choice chosen = *choice;
    VEC_FOREACH (word, &words) {
        bool both = !strcasecmp(*word, "mem-ldst");
        bool loads = both || !strcasecmp(*word, "load") || !strcasecmp(*word, "ldlat-loads");
        bool stores = both || !strcasecmp(*word, "store") || !strcasecmp(*word, "ldlat-stores");
        if (!loads && !stores)
            return false;
        chosen.loads |= loads;
        chosen.stores |= stores;
    }
    *choice = chosen;
    return words.count;
}

static struct error *choose_events(struct memory_record_settings *settings)
{
    struct capture_selection *selection = &settings->record.selection;
    const struct sampling_options *sampling = &settings->record.recorder.live.sampling;
    struct memory_event_choice choice = {.least_latency = settings->least_latency,
                                         .one_level = sampling->user_only || sampling->kernel_only};
    if (settings->types && !choose(&choice, settings->types))
        return error_usage("--type: expected load, store or load,store, not '%s'", settings->types);
    /* In perf, -t is --type here and --tid elsewhere. */
    if (selection->tids.count == 1 && choose(&choice, selection->tids.items[0]))
        selection->tids.count = 0;
    VEC_FOREACH (text, &settings->events)
        if (!choose(&choice, *text))
            TRY(event_list_parse(&selection->events, *text));
    if (!choice.loads && !choice.stores) {
        if (settings->events.count && choice.least_latency != LATENCY_NOT_CHOSEN)
            return error_usage("--ldlat is for the usual events; give your own the term ldlat=");
        if (settings->events.count)
            return NULL;
        choice.loads = choice.stores = true;
    }
    return memory_events_add(&selection->events, &choice, &settings->record.fields.latencies);
}

struct error *memory_record_run(void *parsed, struct invocation *invocation)
{
    struct memory_record_settings *settings = parsed;
    if (invocation->argument_count && invocation->arguments[0][0] == '-')
        return error_usage("give '%s' and the other options of record before the --",
                           invocation->arguments[0]);
    TRY(choose_events(settings));
    settings->record.fields.data = settings->record.fields.weight = true;
    settings->record.fields.cpu = true;
    return record_run(&settings->record, invocation);
}

struct error *memory_ask_for_subcommand(void *settings, struct invocation *invocation)
{
    return error_usage("expected record or report, and then the options");
}
