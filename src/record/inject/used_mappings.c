#include "record/inject/used_mappings.h"

#include "base/parallel.h"
#include "perfdata/wait_mark.h"
#include "profile/pipeline.h"
#include "profile/system/mapping_kind.h"

#include <sys/mman.h>

struct mapping_finder {
    struct map positions;
    struct map whole_spaces; /* a hash of each space and version that is used whole */
    struct space_hint hint;
    const struct mapping *last;
} __attribute__((aligned(CACHE_LINE)));

static void use_mapping(struct mapping_finder *finder, const struct mapping *mapping)
{
    if (mapping && mapping != finder->last)
        *map_at(&finder->positions, mapping->since.position) = 1;
    finder->last = mapping;
}

static void use_address(struct mapping_finder *finder, const struct task_view *view,
                        uint64_t address)
{
    use_mapping(finder, space_find(view->space, address, view->moment, &finder->hint));
}

static void use_space(struct mapping_finder *finder, const struct task_view *view)
{
    uint64_t key = hash_u64((uintptr_t)view->space) + space_version(view->space, view->moment);
    if ((*map_at(&finder->whole_spaces, key))++)
        return;
    uint64_t next = 0;
    for (const struct mapping *mapping; (mapping = space_next(view->space, view->moment, &next));)
        use_mapping(finder, mapping);
}

static void use_sample(void *finders, struct pipeline_worker *worker, const struct sample *sample)
{
    struct mapping_finder *finder = (struct mapping_finder *)finders + worker->index;
    const struct task_view *view = resolver_view(worker->resolver);
    if (!view->space)
        return;
    const struct sample_stack *stack = resolver_stack(worker->resolver);
    /* A variable is named by way of its file's code. A stack may go on where the files are. */
    if (sample->addr || (sample->user_stack_size && stack->end != UNWIND_WHOLE)) {
        use_space(finder, view);
        return;
    }
    use_address(finder, view, sample->ip);
    for (size_t i = 0; i < stack->count; i++)
        use_address(finder, view, stack->frames[i].address - stack->frames[i].returns);
    for (uint32_t i = 0; i < sample->branch_count; i++) {
        use_address(finder, view, sample->branches[i].from);
        use_address(finder, view, sample->branches[i].to);
    }
}

struct error *used_mappings_find(struct used_mappings *used, struct perfdata_reader *reader,
                                 const struct catalog_options *search)
{
    *used = (struct used_mappings){0};
    struct record_source *source = reader_source(reader);
    /* The causes of waits hold addresses in other processes. */
    used->all = recording_has_waits(source->recording);
    if (used->all)
        return NULL;
    AUTO(system_deinit) struct recorded_system system;
    system_init(&system, search, SAME_SYMBOL);
    system.frames = FRAMES_ALL;
    struct mapping_finder finders[MOST_WORKERS] = {0};
    struct error *error = pipeline_run(
        &(struct pipeline){.source = source, .system = &system},
        &(struct pipeline_sink){.as_recorded = true, .context = finders, .sample = use_sample});
    for (struct mapping_finder *finder = finders; finder < finders + MOST_WORKERS; finder++) {
        MAP_FOREACH (slot, &finder->positions)
            *map_at(&used->positions, slot->key) = 1;
        map_deinit(&finder->positions);
        map_deinit(&finder->whole_spaces);
    }
    return error;
}

void used_mappings_deinit(struct used_mappings *used)
{
    map_deinit(&used->positions);
}

bool used_mappings_has(const struct used_mappings *used, const struct sideband *record,
                       uint64_t position)
{
    struct binary_key key = mapping_key(record, NULL);
    bool is_host_code = (record->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_USER &&
                        key.kind == BINARY_FILE && record->mmap.prot & PROT_EXEC;
    return used->all || !is_host_code || mapping_is_jitdump(&key) ||
           map_get(&used->positions, position);
}
