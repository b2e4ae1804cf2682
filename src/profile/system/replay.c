#include "profile/system/replay.h"

#include "base/parallel.h"

void replay_init(struct replay *replay, struct record_source *source,
                 const struct catalog_options *names)
{
    replay->catalog = catalog_create(names);
    replay->pipeline =
        (struct pipeline){.source = source,
                          .history = history_create(source->recording, replay->catalog),
                          .locations = locations_create(false)};
}

void replay_deinit(struct replay *replay)
{
    locations_destroy(replay->pipeline.locations);
    history_destroy(replay->pipeline.history);
    catalog_destroy(replay->catalog);
}

static void note_hit(struct map *hits, const struct code_location *location)
{
    if (location->binary)
        map_set_pointer(hits, (uintptr_t)location->binary, location->binary);
}

static void note_sample(void *context, struct pipeline_worker *worker, const struct sample *sample)
{
    struct map *hits = (struct map *)context + worker->index;
    const struct sample_stack *stack = resolver_stack(worker->resolver);
    for (size_t i = 0; i < stack->count; i++)
        note_hit(hits, resolver_frame(worker->resolver, stack->frames[i]));
    for (uint32_t i = 0; i < sample->branch_count; i++) {
        note_hit(hits, resolver_address(worker->resolver, sample->branches[i].from));
        note_hit(hits, resolver_address(worker->resolver, sample->branches[i].to));
    }
}

static int compare_paths(const void *a, const void *b)
{
    struct binary *const *first = a, *const *second = b;
    int order = strcmp(binary_path(*first), binary_path(*second));
    return order ? order : COMPARE(binary_id(*first), binary_id(*second));
}

struct error *replay_find_hit_binaries(struct replay *replay, binary_vec *binaries)
{
    struct map hits[MOST_WORKERS] = {0};
    struct error *error = pipeline_run(
        &replay->pipeline,
        &(struct pipeline_sink){.as_recorded = true, .context = hits, .sample = note_sample});
    AUTO(map_deinit) struct map seen = {0};
    for (struct map *found = hits; found < hits + MOST_WORKERS; found++) {
        for (size_t i = 0; i < found->capacity; i++)
            if (found->slots[i].value && !(*map_at(&seen, found->slots[i].key))++)
                VEC_PUSH(binaries, (struct binary *)map_get_pointer(found, found->slots[i].key));
        map_deinit(found);
    }
    VEC_SORT(binaries, compare_paths);
    return error;
}
