#include "profile/sampled_binaries.h"

#include "base/parallel.h"
#include "binary/cache/names_section.h"
#include "perfdata/reader.h"
#include "perfdata/wait_cause.h"
#include "profile/verdict/runtime_survey.h"
#include "profile/wait_sites.h"

struct binary_tally {
    _Alignas(CACHE_LINE) VEC(struct sampled_binary) by_id;
    struct sampled_binary *last; /* a caller is mostly in the same binary */
    uint64_t callerless;
    bool has_runtime;
};

struct sample_visit {
    struct binary_tally tallies[MOST_WORKERS];
    struct location_set *locations;
    enum sampled_lookup lookup;
};

static inline struct sampled_binary *tally_of(struct binary_tally *tally, struct binary *binary)
{
    if (tally->last && tally->last->binary == binary)
        return tally->last;
    size_t id = binary_id(binary);
    if (id >= tally->by_id.count)
        VEC_EXTEND(&tally->by_id, id + 1 - tally->by_id.count);
    struct sampled_binary *counts = &tally->by_id.items[id];
    if (UNLIKELY(!counts->binary)) {
        counts->binary = binary;
        counts->is_runtime = binary_traits(binary)->is_file && runtime_of_file(binary_name(binary));
        tally->has_runtime |= counts->is_runtime;
    }
    return tally->last = counts;
}

/* Returns its function if that has no name. */
static inline const struct code_function *visit_location(struct sample_visit *visit,
                                                         const struct pipeline_worker *worker,
                                                         const struct code_location *location,
                                                         bool is_leaf)
{
    if (!location->binary)
        return NULL;
    struct sampled_binary *counts = tally_of(&visit->tallies[worker->index], location->binary);
    counts->weight += is_leaf ? STACK_CAPACITY : 1;
    if (visit->lookup == LOOK_UP_BRANCHES)
        return NULL;
    const struct code_function *function = location_function(visit->locations, location);
    if (visit->lookup == LOOK_UP_LINES)
        location_frames(visit->locations, location);
    return function_lacks_name(function) ? function : NULL;
}

/* A function of the program's language is mostly among the innermost few. */
static bool has_language(const struct sample_visit *visit, struct sample_resolver *resolver)
{
    const struct sample_stack *stack = resolver_stack(resolver);
    for (size_t i = 0; i < stack->count && visit->lookup != LOOK_UP_BRANCHES; i++)
        if (function_is_of_language(
                location_function(visit->locations, resolver_frame(resolver, stack->frames[i]))))
            return true;
    return false;
}

/* A runtime's own code hides nothing of a program whose functions are seen. */
static const struct code_function *unless_only_runtime(struct binary_tally *tally, bool is_seen,
                                                       const struct code_function *unnamed)
{
    return is_seen && unnamed && tally_of(tally, unnamed->binary)->is_runtime ? NULL : unnamed;
}

/* The stacks of a wait's waker and holder. It leaves the wait no longer selected. */
static void visit_parties(struct sample_visit *visit, struct pipeline_worker *worker,
                          const struct sample *wait)
{
    struct sample parties[WAIT_PARTIES];
    for (size_t count = wait_party_samples(wait, parties); count--;) {
        resolver_select(worker->resolver, &parties[count],
                        resolver_view(worker->resolver)->moment.position);
        const struct sample_stack *stack = resolver_stack(worker->resolver);
        for (size_t i = 0; i < stack->count; i++)
            visit_location(visit, worker, resolver_frame(worker->resolver, stack->frames[i]),
                           false);
    }
}

static void visit_sample(void *context, struct pipeline_worker *worker, const struct sample *sample)
{
    struct sample_visit *visit = context;
    struct sample_resolver *resolver = worker->resolver;
    const struct sample_stack *stack = resolver_stack(resolver);
    const struct code_location *leaf = resolver_leaf(resolver);
    const struct code_function *unnamed = visit_location(visit, worker, leaf, true);
    struct binary_tally *tally = &visit->tallies[worker->index];
    bool is_seen = tally->has_runtime && has_language(visit, resolver);
    if (tally->has_runtime && !is_seen && leaf->binary)
        tally_of(tally, leaf->binary)->languageless++;
    unnamed = unless_only_runtime(tally, is_seen, unnamed);
    struct health_amount amount = {1, MAX(sample->period, 1)};
    if (unnamed)
        health_amount_add(&tally_of(tally, unnamed->binary)->unnamed, amount);
    size_t user_frames = 0;
    for (size_t i = 0; i < stack->count; i++) {
        const struct code_location *frame = resolver_frame(resolver, stack->frames[i]);
        const struct code_function *caller = visit_location(visit, worker, frame, false);
        user_frames += frame->binary && frame->level == LEVEL_USER;
        if (caller && !unnamed && i + 1 < stack->count && !function_is_system_code(caller))
            unnamed = unless_only_runtime(tally, is_seen, caller);
    }
    if (unnamed)
        health_amount_add(&tally_of(tally, unnamed->binary)->unnamed_stacks, amount);
    tally->callerless +=
        user_frames == 1 && health_expects_frame_pointers(&sample->event->attr.base);
    for (uint32_t i = 0; visit->lookup == LOOK_UP_BRANCHES && i < sample->branch_count; i++) {
        visit_location(visit, worker, resolver_address(resolver, sample->branches[i].from), false);
        visit_location(visit, worker, resolver_address(resolver, sample->branches[i].to), false);
    }
    if (sample->raw)
        visit_parties(visit, worker, sample);
}

static int compare_weights(const void *a, const void *b)
{
    const struct sampled_binary *first = a, *second = b;
    int order = COMPARE(second->weight, first->weight);
    return order ? order : COMPARE(binary_id(first->binary), binary_id(second->binary));
}

struct error *sampled_binaries_find(struct sampled_binaries *sampled, struct record_source *source,
                                    const struct catalog_options *options,
                                    enum sampled_lookup lookup)
{
    system_init(&sampled->system, options, SAME_SYMBOL);
    sampled->system.frames = FRAMES_ALL;
    struct sample_visit visit = {.locations = sampled->system.locations, .lookup = lookup};
    struct error *error = pipeline_run(
        &(struct pipeline){.source = source, .system = &sampled->system},
        &(struct pipeline_sink){.as_recorded = true, .context = &visit, .sample = visit_sample});
    for (struct binary_tally *tally = visit.tallies + 1; tally < visit.tallies + MOST_WORKERS;
         tally++) {
        VEC_FOREACH (counts, &tally->by_id) {
            if (!counts->binary)
                continue;
            struct sampled_binary *total = tally_of(visit.tallies, counts->binary);
            total->weight += counts->weight;
            total->languageless += counts->languageless;
            health_amount_add(&total->unnamed, counts->unnamed);
            health_amount_add(&total->unnamed_stacks, counts->unnamed_stacks);
        }
        visit.tallies->callerless += tally->callerless;
        VEC_FREE(&tally->by_id);
    }
    sampled->callerless = visit.tallies->callerless;
    VEC_FOREACH (total, &visit.tallies->by_id)
        if (total->binary)
            VEC_PUSH(&sampled->list, *total);
    VEC_FREE(&visit.tallies->by_id);
    VEC_SORT(&sampled->list, compare_weights);
    return error;
}

struct error *sampled_binaries_read(struct sampled_binaries *sampled, const char *path,
                                    const struct catalog_options *options,
                                    enum sampled_lookup lookup)
{
    AUTO_PTR(reader_close) struct perfdata_reader *reader = NULL;
    TRY(reader_open(path, &reader));
    return sampled_binaries_find(sampled, reader_source(reader), options, lookup);
}

struct error *sampled_binaries_name(struct sampled_binaries *sampled, const char *path,
                                    const struct catalog_options *options, const void *names,
                                    size_t names_size, struct out *section)
{
    AUTO_PTR(reader_close) struct perfdata_reader *reader = NULL;
    TRY(reader_open(path, &reader));
    struct record_source *source = reader_source(reader);
    AUTO(names_section_deinit) struct names_section all = {0};
    if (names) {
        TRY(names_section_read(&all, names, names_size));
        VEC_FOREACH (binary, &all.binaries)
            (*binary)->functions.count = 0; /* those that were sampled come back below */
        source->recording->origin.names = names;
        source->recording->origin.names_size = names_size;
    }
    TRY(sampled_binaries_find(sampled, source, options, LOOK_UP_FUNCTIONS));
    VEC_FOREACH (each, &sampled->list)
        binary_record_names(each->binary, &all);
    names_section_write(&all, section);
    return NULL;
}

void sampled_binaries_deinit(struct sampled_binaries *sampled)
{
    system_deinit(&sampled->system);
    VEC_FREE(&sampled->list);
}
