#include "profile/verdict/sample_selection.h"

#include "profile/entry_filter.h"

#include <inttypes.h>

enum {
    MOST_VALUES_NAMED = 8
};

void sample_selection_init(struct sample_selection *selection, const struct profile *profile,
                           const struct sample_filter *filter, bool callers)
{
    *selection = (struct sample_selection){.profile = profile};
    if (filter && (filter->comms.count || filter->pids.count || filter->tids.count)) {
        selection->tasks = NEW_ARRAY(bool, profile->tasks.count);
        for (size_t i = 0; i < profile->tasks.count; i++) {
            const struct profile_task *task = &profile->tasks.items[i];
            selection->tasks[i] = sample_filter_passes_task(
                filter, &(struct task){.pid = task->pid, .tid = task->tid, .comm = task->comm});
        }
    }
    if (filter && sample_filter_looks_at_contexts(filter))
        selection->context_filter = filter;
    if (!filter || !sample_filter_looks_at_functions(filter))
        return;
    selection->filter = filter;
    if (!callers)
        return;
    AUTO_FREE bool *frames = NEW_ARRAY(bool, profile->frames.count);
    for (size_t i = 0; i < profile->frames.count; i++) {
        const struct code_function *function = profile->frames.items[i].frame.function;
        frames[i] = function && sample_filter_passes_function(filter, function);
    }
    selection->stacks = NEW_ARRAY(bool, MAX(profile->stacks.count, 1));
    for (size_t i = 1; i < profile->stacks.count; i++) {
        const struct profile_stack *stack = &profile->stacks.items[i];
        selection->stacks[i] = selection->stacks[stack->caller] || frames[stack->frame];
    }
}

void sample_selection_deinit(struct sample_selection *selection)
{
    free(selection->tasks);
    free(selection->stacks);
}

bool sample_selection_has(const struct sample_selection *selection, const struct profile_key *key)
{
    if ((selection->tasks && !selection->tasks[key->task]) ||
        !profile_context_passes(selection->profile, selection->context_filter, key))
        return false;
    return !selection->filter || (selection->stacks && selection->stacks[key->stack]) ||
           sample_filter_passes_function(
               selection->filter, location_function(selection->profile->locations, key->leaf));
}

uint64_t sample_selection_count(const struct profile *profile, const struct sample_filter *filter,
                                uint32_t first, uint32_t count, bool callers)
{
    AUTO(sample_selection_deinit) struct sample_selection selection;
    sample_selection_init(&selection, profile, filter, callers);
    uint64_t samples = 0;
    if (!selection.tasks && !selection.filter && !selection.context_filter) {
        for (uint32_t i = first; i < first + count; i++)
            samples += profile->events.items[i].samples;
        return samples;
    }
    VEC_FOREACH (entry, &profile->entries)
        if (entry->key.event - first < count && sample_selection_has(&selection, &entry->key))
            samples += entry->samples;
    return samples;
}

static void put_names(struct out *out, const char *option, const string_vec *names)
{
    for (size_t i = 0; i < MIN(names->count, MOST_VALUES_NAMED); i++)
        out_printf(out, "%s%s", i ? "," : option, names->items[i]);
    if (names->count)
        out_string(out, names->count > MOST_VALUES_NAMED ? ",... " : " ");
}

static void put_numbers(struct out *out, const char *option, const int_vec *numbers)
{
    AUTO(arena_deinit) struct arena arena = {0};
    AUTO_VEC string_vec names = {0};
    for (size_t i = 0; i < MIN(numbers->count, MOST_VALUES_NAMED + 1); i++)
        VEC_PUSH(&names, arena_printf(&arena, "%d", numbers->items[i]));
    put_names(out, option, &names);
}

bool sample_selection_write(struct out *out, const struct profile *profile, uint32_t first,
                            uint32_t count, bool callers)
{
    const struct sample_filter *filter = profile->options.filter;
    if (!filter)
        return false;
    size_t start = out->length;
    put_names(out, "--comms ", &filter->comms);
    put_numbers(out, "--pid ", &filter->pids);
    put_numbers(out, "--tid ", &filter->tids);
    put_numbers(out, "--cpu ", &filter->cpus);
    put_numbers(out, "--parallelism ", &filter->parallelisms);
    put_names(out, "--dsos ", &filter->dsos);
    put_names(out, "--symbols ", &filter->symbols);
    if (filter->symbol_part)
        out_printf(out, "--symbol-filter %s ", filter->symbol_part);
    if (filter->time)
        out_printf(out, "--time %s ", filter->time);
    if (filter->test)
        out_printf(out, "--filter '%s' ", filter->test->text);
    out_string(out, filter->with_parent_only ? "-x " : "");
    out_string(out, filter->named_only ? "-U " : "");
    if (out->length == start)
        return false;
    uint64_t selected = sample_selection_count(profile, filter, first, count, callers), all = 0;
    for (uint32_t i = first; i < first + count; i++)
        all += profile->events.items[i].unfiltered_samples;
    out_printf(out, "selects %" PRIu64 " of %" PRIu64 " samples", selected, MAX(all, selected));
    return true;
}

char *sample_selection_title(const struct profile *profile, uint32_t event)
{
    AUTO(out_deinit) struct out text = {0};
    const char *name = profile->events.items[event].name;
    return sample_selection_write(&text, profile, event, 1, false)
               ? xasprintf("%s (%s)", name, out_peek(&text))
               : xstrdup(name);
}
