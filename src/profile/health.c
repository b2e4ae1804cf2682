#include "profile/health.h"

#include "base/parallel.h"
#include "base/text.h"
#include "perfdata/reader.h"
#include "profile/system/parked_tasks.h"
#include "profile/table.h"
#include "profile/verdict/runtime_survey.h"
#include "profile/verdict/sample_selection.h"
#include "profile/wait_sites.h"

#include <math.h>

#define FULLEST_COPIES "eBPF, up to 1048576 bytes" /* see FEATURE_SONDE_STACKS */

enum {
    ENTRIES_PER_TASK = 1024,
    FULL_TIME_PERCENT = 99,
    CALLERLESS_PERCENT = 25,
    LEAST_CALLERLESS = 10,
    DOUBTFUL_PERCENT = 5,
    DEFAULT_MAX_STACK = 127 /* the kernel's, which perf writes down as if it were asked for */
};

/* What the frames of a stack say, from its root on. */
struct stack_traits {
    const struct code_function *unnamed; /* the innermost that hides a part of the program */
    struct binary
        *outermost; /* of machine code if there is any: an interpreter's frames go past a cut */
    const char *parked_tasks;
    const struct runtime *runtime; /* the innermost whose own code is among them */
    bool has_language;             /* see function_is_of_language() */
    enum unwind_end end;
    uint32_t user_frames; /* in mapped code */
};

struct health_survey {
    const struct profile *profile;
    const struct event_health *all;
    struct stack_traits *stacks;
    struct runtime_survey runtimes;
    bool unwound_here;   /* by sonde, while it recorded */
    struct map modules;  /* by event and binary: an index plus one */
    struct map cuts;     /* likewise: the weight that ran out of rules there */
    uint64_t callerless; /* samples whose frame pointers led to no caller */
    uint64_t doubtful;   /* samples in code for which binary_name_is_doubtful() */
};

static enum unwind_end end_of(const struct code_function *root)
{
    for (enum unwind_end end = UNWIND_DUMP_ENDED; end < UNWIND_END_COUNT; end++)
        if (root->kind == FUNCTION_LABEL && text_equals(root->raw_name, unwind_end_name(end)))
            return end;
    return UNWIND_WHOLE;
}

/* A runtime's own code hides nothing of a program whose functions are seen. */
static void note_runtime(struct runtime_survey *runtimes, struct stack_traits *stack,
                         const struct code_function *function,
                         const struct code_function *unnamed_before)
{
    const struct runtime *owner = runtime_survey_owner(runtimes, function->binary);
    stack->runtime = owner ? owner : stack->runtime;
    stack->has_language |= function_is_of_language(function);
    if (stack->has_language && stack->unnamed &&
        runtime_survey_owner(runtimes, stack->unnamed->binary))
        stack->unnamed = stack->unnamed == function ? unnamed_before : NULL;
}

static struct stack_traits *survey_stacks(const struct profile *profile,
                                          struct runtime_survey *runtimes)
{
    struct stack_traits *stacks = NEW_ARRAY(struct stack_traits, MAX(profile->stacks.count, 1));
    AUTO(map_deinit) struct map looked_at = {0}; /* functions that park nothing */
    bool has_waits = false;
    VEC_FOREACH (event, &profile->events)
        has_waits |= event->waits > 0;
    for (uint32_t i = 1; i < profile->stacks.count; i++) {
        const struct code_function *function = profile_stack_function(profile, i);
        uint32_t caller = profile->stacks.items[i].caller;
        stacks[i] = stacks[caller];
        if (caller == EMPTY_STACK)
            stacks[i].end = end_of(function);
        else if (function_lacks_name(function) && !function_is_system_code(function))
            stacks[i].unnamed = function;
        if (caller == EMPTY_STACK ||
            function->binary != profile_stack_function(profile, caller)->binary ||
            stacks[i].runtime)
            note_runtime(runtimes, &stacks[i], function, stacks[caller].unnamed);
        stacks[i].user_frames +=
            function->binary && function->level == LEVEL_USER && function->kind != FUNCTION_INLINED;
        if (has_waits && !stacks[i].parked_tasks && !map_get(&looked_at, function->id) &&
            !(stacks[i].parked_tasks = function_parked_tasks(function)))
            *map_at(&looked_at, function->id) = 1;
        if (!stacks[i].outermost || (function->binary && function->level == LEVEL_USER &&
                                     binary_traits(stacks[i].outermost)->is_made_up))
            stacks[i].outermost = function->binary;
    }
    return stacks;
}

static uint64_t key_of(const struct event_health *event, const struct binary *binary, bool flag)
{
    return hash_u64((uintptr_t)event) ^ ((uintptr_t)binary + flag);
}

static void add_unnamed(struct health_survey *survey, struct event_health *event,
                        const struct profile_key *key, struct health_amount amount)
{
    const struct code_function *leaf = location_function(survey->profile->locations, key->leaf);
    const struct code_function *function =
        function_lacks_name(leaf) ? leaf : survey->stacks[key->stack].unnamed;
    if (!function)
        return;
    bool in_kernel = function->level == LEVEL_KERNEL;
    uint64_t *number = map_at(&survey->modules, key_of(event, function->binary, in_kernel));
    if (!*number) {
        VEC_PUSH(&event->unnamed,
                 (struct unnamed_module){.binary = function->binary, .in_kernel = in_kernel});
        *number = event->unnamed.count;
    }
    struct unnamed_module *module = &event->unnamed.items[*number - 1];
    if (function == leaf)
        health_amount_add(&module->self, amount);
    health_amount_add(&module->in_stack, amount);
}

static bool has_stack_limit(const struct perf_event_attr *attr)
{
    return attr->sample_max_stack && attr->sample_max_stack != DEFAULT_MAX_STACK;
}

bool health_expects_frame_pointers(const struct perf_event_attr *attr)
{
    return (attr->sample_type & PERF_SAMPLE_CALLCHAIN) && !attr->sample_stack_user &&
           !has_stack_limit(attr) && !attr_has_branch_calls(attr);
}

void health_add_callerless(struct profile_health *health, uint64_t callerless, uint64_t stacks)
{
    if (callerless >= LEAST_CALLERLESS && percent_of(callerless, stacks) >= CALLERLESS_PERCENT)
        VEC_PUSH(&health->caveats,
                 arena_printf(&health->arena,
                              "%.1f%% of the stacks have no caller, as the code keeps no frame "
                              "pointers (use 'sonde record -g', which needs none)",
                              percent_of(callerless, stacks)));
}

static void add_stack(struct health_survey *survey, struct event_health *event,
                      const struct profile_key *key, struct health_amount amount)
{
    const struct stack_traits *stack = &survey->stacks[key->stack];
    const struct perf_event_attr *attr =
        &survey->profile->events.items[key->event].recorded->attr.base;
    bool has_limit = has_stack_limit(attr);
    bool checked = attr->sample_stack_user || (has_limit && survey->unwound_here);
    if (stack->end == UNWIND_TOO_DEEP && has_limit)
        health_amount_add(&event->limited, amount);
    else if (stack->end == UNWIND_WHOLE && !checked)
        health_amount_add(&event->unchecked, amount);
    else
        health_amount_add(&event->stacks[stack->end], amount);
    if (event == survey->all && health_expects_frame_pointers(attr) &&
        !survey->profile->options.max_stack && stack->end == UNWIND_WHOLE &&
        stack->user_frames == 1)
        survey->callerless += amount.samples;
    if (stack->end != UNWIND_NO_RULES || !stack->outermost)
        return;
    uint64_t here = *map_at(&survey->cuts, key_of(event, stack->outermost, false)) += amount.weight;
    if (here > map_get(&survey->cuts, key_of(event, event->cut_in, false)))
        event->cut_in = stack->outermost;
}

static enum gap_cause gap_cause_of(const struct code_location *leaf)
{
    enum gap_cause cause = leaf->label ? 0 : GAP_CAUSE_COUNT;
    while (cause < GAP_CAUSE_COUNT && !text_equals(leaf->label, gap_mark_label(GAP_MARK + cause)))
        cause++;
    return cause;
}

static void add_runtime(struct health_survey *survey, const struct profile_entry *entry)
{
    const struct stack_traits *stack = &survey->stacks[entry->key.stack];
    if (!stack->has_language)
        runtime_survey_add_unseen(
            &survey->runtimes,
            stack->runtime ? stack->runtime
                           : runtime_survey_owner(&survey->runtimes, entry->key.leaf->binary),
            entry->samples);
}

static void add_entry(struct health_survey *survey, struct event_health *event,
                      const struct profile_key *key, struct health_amount amount)
{
    const struct profile_options *options = &survey->profile->options;
    enum gap_cause cause = gap_cause_of(key->leaf);
    if (cause != GAP_CAUSE_COUNT) {
        event->gaps[cause] += amount.weight;
        return;
    }
    const char *label = profile_machine_leaf(survey->profile, key)->label;
    health_amount_add(label ? &event->waits : &event->sampled, amount);
    if (label && text_equals(label, wait_mark_label(WAIT_MARK + WAIT_BLOCKED_UNSEEN)))
        event->blind_waits += amount.weight;
    if (!event->parked_tasks)
        event->parked_tasks = survey->stacks[key->stack].parked_tasks;
    if (options->stacks != STACKS_NONE && !options->branches &&
        survey->profile->events.items[key->event].has_stacks)
        add_stack(survey, event, key, amount);
    if (!options->no_symbols)
        add_unnamed(survey, event, key, amount);
}

static int compare_modules(const void *left, const void *right)
{
    const struct unnamed_module *a = left, *b = right;
    int order = COMPARE(b->self.weight, a->self.weight);
    order = order ? order : COMPARE(b->in_stack.weight, a->in_stack.weight);
    return order ? order : strcmp(health_module_name(a), health_module_name(b));
}

void health_sort_unnamed(struct event_health *event)
{
    VEC_SORT(&event->unnamed, compare_modules);
}

static bool was_unwound_live(const struct profile *profile)
{
    VEC_FOREACH (event, &profile->events) {
        const struct perf_event_attr *attr = &event->recorded->attr.base;
        if (attr->sample_stack_user && (!(attr->sample_type & PERF_SAMPLE_STACK_USER) ||
                                        profile->inputs.items[event->input].recording->origin.live))
            return true;
    }
    return false;
}

static void add_doubtful(struct profile_health *health, uint64_t samples)
{
    double percent = percent_of(samples, health_observed(&health->all).samples);
    if (percent >= DOUBTFUL_PERCENT)
        VEC_PUSH(&health->caveats,
                 arena_printf(&health->arena,
                              "%.1f%% of the samples may have a later function's name, as the JIT "
                              "used their addresses again "
                              "(use 'sonde record' without -k, which times a perf map's lines)",
                              percent));
}

/* `numbers` has the index in `health` plus one of each event that is judged. */
static void add_entries(struct profile_health *health, const struct profile *profile,
                        const uint32_t *numbers, bool callers)
{
    AUTO(sample_selection_deinit) struct sample_selection selection;
    sample_selection_init(&selection, profile, profile->options.filter, callers);
    struct health_survey survey = {
        .profile = profile, .all = &health->all, .unwound_here = health->stack_method};
    survey.stacks = survey_stacks(profile, &survey.runtimes);
    VEC_FOREACH (entry, &profile->entries) {
        uint32_t number = numbers[entry->key.event];
        if (!number || !entry->samples || !sample_selection_has(&selection, &entry->key))
            continue;
        add_entry(&survey, &health->events.items[number - 1], &entry->key,
                  (struct health_amount){entry->samples, MAX(entry->weight, entry->samples)});
        add_entry(&survey, &health->all, &entry->key,
                  (struct health_amount){entry->samples, entry->samples});
        add_runtime(&survey, entry);
        const struct code_location *leaf = entry->key.leaf;
        if (!profile->options.no_symbols && leaf->binary &&
            binary_name_is_doubtful(leaf->binary, leaf->offset))
            survey.doubtful += entry->samples;
    }
    add_doubtful(health, survey.doubtful);
    runtime_survey_conclude(&survey.runtimes, catalog_functions(profile->system.catalog),
                            was_unwound_live(profile), health);
    runtime_survey_deinit(&survey.runtimes);
    health_add_callerless(health, survey.callerless, health_stacks(&health->all).samples);
    free(survey.stacks);
    map_deinit(&survey.modules);
    map_deinit(&survey.cuts);
    VEC_FOREACH (event, &health->events)
        health_sort_unnamed(event);
    health_sort_unnamed(&health->all);
}

struct event_health *health_add_event(struct profile_health *health,
                                      const struct recording_event *recorded, const char *name,
                                      bool is_partial)
{
    const struct perf_event_attr *attr = &recorded->attr.base;
    bool counts_all = !attr->freq && attr->sample_period == 1;
    VEC_PUSH(&health->events,
             (struct event_health){
                 .name = name,
                 .is_precise = attr->precise_ip,
                 .has_fullest_copies =
                     health->stack_method && text_equals(health->stack_method, FULLEST_COPIES),
                 .by_branch_records = attr_has_branch_calls(attr),
                 .counts_all = counts_all,
                 .is_expected = attr->sample_period && !counts_all && !is_partial});
    return &VEC_LAST(&health->events);
}

void health_read_stack_method(struct profile_health *health, const struct recording *recording)
{
    struct cursor method = recording_feature(recording, FEATURE_SONDE_STACKS);
    if (cursor_left(&method))
        health->stack_method = cursor_string(&method);
}

void health_add_input(struct profile_health *health, const struct profile_input *input)
{
    health_read_stack_method(health, input->recording);
    bool hides_run_queue = false;
    VEC_FOREACH (event, &input->recording->events)
        hides_run_queue |= (*event)->name && text_after((*event)->name, WALL_CLOCK_NAME) &&
                           !((*event)->attr.base.config1 & WALL_SPLITS_WAKEUPS);
    if (hides_run_queue)
        VEC_PUSH(&health->caveats, "[blocked] includes the wait for a CPU after each wake-up "
                                   "(record again, on a kernel that has /proc/PID/schedstat)");
    health->lost += pipeline_lost(&input->totals);
    health->throttles += input->totals.throttles;
    loss_counts_add(&health->loss_counts, &input->totals.loss_counts);
    cpu_time_add(&health->cpu_time, &input->totals.cpu_time);
    if (!input->reader)
        return;
    if (reader_caveat(input->reader))
        VEC_PUSH(&health->caveats, reader_caveat(input->reader));
    else if (reader_layout(input->reader)->pipe && input->totals.awaits_more)
        VEC_PUSH(&health->caveats, arena_printf(&health->arena,
                                                "%s: the recording was cut: its recorder did not "
                                                "finish it",
                                                input->recording->name));
}

static void find_functions(void *context, size_t stretch, unsigned worker)
{
    const struct profile *profile = context;
    size_t end = MIN((stretch + 1) * ENTRIES_PER_TASK, profile->entries.count);
    for (size_t i = stretch * ENTRIES_PER_TASK; i < end; i++)
        location_function(profile->locations, profile->entries.items[i].key.leaf);
}

void health_init(struct profile_health *health, const struct profile *profile,
                 struct health_scope scope)
{
    struct profile_totals totals = profile_totals(profile);
    *health = (struct profile_health){0};
    VEC_FOREACH (input, &profile->inputs)
        health_add_input(health, input);
    catalog_debug_faults(profile->system.catalog, &health->arena, &health->caveats);
    uint32_t first = scope.one_event ? scope.event : 0;
    uint32_t count = scope.one_event ? 1 : (uint32_t)profile->events.count;
    AUTO_FREE uint32_t *numbers = NEW_ARRAY(uint32_t, profile->events.count);
    for (uint32_t i = first; i < first + count; i++) {
        const struct profile_event *event = &profile->events.items[i];
        if (event_only_tracks(event))
            continue;
        health_add_event(health, event->recorded, event->name, event->is_partial)->periods =
            event->periods;
        if (profile->options.identity == SAME_NAME)
            VEC_LAST(&health->events).recording =
                profile->inputs.items[event->input].recording->name;
        numbers[i] = (uint32_t)health->events.count;
        if (event->time_enabled &&
            percent_of(event->time_running, event->time_enabled) < FULL_TIME_PERCENT)
            VEC_PUSH(&health->multiplexed,
                     (struct multiplexed_event){event->name, (double)event->time_running /
                                                                 (double)event->time_enabled});
    }
    if (!scope.one_event && !profile->options.no_symbols && profile->options.stacks == STACKS_NONE)
        parallel_for(parallel_workers(), profile->entries.count / ENTRIES_PER_TASK + 1,
                     find_functions, (void *)profile);
    add_entries(health, profile, numbers, scope.callers);
    health->unshown = totals.samples - MIN(health_observed(&health->all).samples, totals.samples);
    AUTO(out_deinit) struct out text = {0};
    if (sample_selection_write(&text, profile, first, count, scope.callers))
        health->selection = arena_strdup(&health->arena, out_peek(&text));
}

void health_deinit(struct profile_health *health)
{
    VEC_FOREACH (event, &health->events)
        VEC_FREE(&event->unnamed);
    VEC_FREE(&health->events);
    VEC_FREE(&health->all.unnamed);
    VEC_FREE(&health->multiplexed);
    VEC_FREE(&health->caveats);
    arena_deinit(&health->arena);
}

struct health_amount health_observed(const struct event_health *event)
{
    struct health_amount sum = event->sampled;
    health_amount_add(&sum, event->waits);
    return sum;
}

uint64_t health_gap_weight(const struct event_health *event)
{
    uint64_t sum = 0;
    for (size_t cause = 0; cause < GAP_CAUSE_COUNT; cause++)
        sum += event->gaps[cause];
    return sum;
}

struct health_amount health_cut_stacks(const struct event_health *event)
{
    struct health_amount sum = {0};
    for (size_t end = UNWIND_DUMP_ENDED; end < UNWIND_END_COUNT; end++)
        health_amount_add(&sum, event->stacks[end]);
    return sum;
}

struct health_amount health_stacks(const struct event_health *event)
{
    struct health_amount sum = health_cut_stacks(event);
    health_amount_add(&sum, event->stacks[UNWIND_WHOLE]);
    health_amount_add(&sum, event->unchecked);
    health_amount_add(&sum, event->limited);
    return sum;
}

static double margin_of(uint64_t samples)
{
    return MIN(1.96 * 50 / sqrt((double)MAX(samples, 1)), 50);
}

double health_margin(const struct event_health *event)
{
    struct health_amount observed = health_observed(event);
    if (!observed.samples)
        return margin_of(0);
    if (event->counts_all)
        return 0;
    return margin_of(event->sampled.samples) * sqrt(period_unevenness(event->periods)) *
           (double)event->sampled.weight / (double)MAX(observed.weight, 1);
}

bool health_has_enough_samples(const struct event_health *event)
{
    return health_margin(event) <= margin_of(ENOUGH_SAMPLES) * (1 + 1e-9);
}

const struct event_health *health_weakest_event(const struct profile_health *health)
{
    const struct event_health *weakest = NULL;
    VEC_FOREACH (event, &health->events)
        if (health_observed(event).samples &&
            (!weakest || health_margin(event) > health_margin(weakest)))
            weakest = event;
    return weakest ? weakest : &health->all;
}
