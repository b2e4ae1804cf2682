#include "profile/index.h"

/* Detail 0 is that of the entries that have none. */
static void intern_no_detail(struct profile_index *index, const struct profile_options *options)
{
    size_t size = sizeof(struct profile_detail) + access_size(options->access.parts) +
                  2 * options->fields.count;
    AUTO_FREE void *zeros = xcalloc(1, size);
    intern(&index->present.details, zeros, size);
}

struct profile_index *profile_index_create(struct profile *profile)
{
    struct profile_index *index = NEW(struct profile_index);
    pthread_mutex_init(&index->lock, NULL);
    store_init(&index->store, profile);
    intern_no_detail(index, &profile->options);
    return index;
}

static void interners_clear(struct profile_interners *interners)
{
    interner_deinit(&interners->comms);
    interner_deinit(&interners->tasks);
    interner_deinit(&interners->frames);
    interner_deinit(&interners->details);
    VEC_FOREACH (arena, &interners->own_details)
        arena_deinit(arena);
    VEC_FREE(&interners->own_details);
    *interners = (struct profile_interners){0};
}

void profile_index_destroy(struct profile_index *index)
{
    store_deinit(&index->store);
    interner_deinit(&index->cgroup_paths);
    map_deinit(&index->cgroups);
    interners_clear(&index->present);
    interners_clear(&index->past);
    pthread_mutex_destroy(&index->lock);
    free(index);
}

static uint64_t cgroup_key(uint64_t input, uint64_t id)
{
    return id ^ input << 48;
}

void profile_name_cgroup(struct profile *profile, uint64_t id, const char *path)
{
    struct profile_index *index = profile->index;
    LOCK_SCOPE(&index->lock);
    map_set_pointer(&index->cgroups, cgroup_key(profile->inputs.count - 1, id),
                    intern_copy(&index->cgroup_paths, path));
}

const char *profile_cgroup(const struct profile *profile, const struct profile_task *task)
{
    return map_get_pointer(&profile->index->cgroups, cgroup_key(task->input, task->cgroup));
}

uint32_t profile_intern_task(struct profile *profile, const struct task *task, uint32_t input,
                             uint64_t cgroup, uint64_t cgroup_namespace)
{
    struct profile_index *index = profile->index;
    char buffer[TASK_NAME_SIZE];
    LOCK_SCOPE(&index->lock);
    const char *comm = intern_copy(&index->present.comms, task_name(task, buffer));
    const uint64_t key[] = {(uintptr_t)comm, key_pair((uint32_t)task->pid, (uint32_t)task->tid),
                            input, cgroup, cgroup_namespace};
    uint32_t id = intern(&index->present.tasks, key, sizeof key);
    if (id == profile->tasks.count)
        VEC_PUSH(&profile->tasks, (struct profile_task){.comm = comm,
                                                        .pid = task->pid,
                                                        .tid = task->tid,
                                                        .input = input,
                                                        .cgroup = cgroup,
                                                        .cgroup_namespace = cgroup_namespace});
    return id;
}

uint32_t profile_intern_frame(struct profile *profile, struct code_frame frame,
                              const struct code_location *location)
{
    if (profile->options.stacks < STACKS_BY_ADDRESS)
        location = NULL;
    if (profile->options.stacks < STACKS_BY_LINE)
        frame = (struct code_frame){.function = frame.function};
    const uint64_t key[] = {key_pair(frame.function->id, frame.line), (uintptr_t)frame.file,
                            (uintptr_t)location};
    LOCK_SCOPE(&profile->index->lock);
    uint32_t id = intern(&profile->index->present.frames, key, sizeof key);
    if (id == profile->frames.count)
        VEC_PUSH(&profile->frames, (struct profile_frame){frame, location});
    return id;
}

uint32_t profile_intern_branch_end(struct profile *profile, const struct branch_end *end)
{
    LOCK_SCOPE(&profile->index->lock);
    uint32_t id = intern(&profile->index->present.frames, end, sizeof *end);
    if (id == profile->frames.count) {
        VEC_PUSH(&profile->frames, profile->frames.items[end->plain_frame]);
        VEC_EXTEND(&profile->branch_ends, id - profile->branch_ends.count);
        VEC_PUSH(&profile->branch_ends, *end);
    }
    return id;
}

uint32_t profile_intern_detail(struct profile *profile, const void *detail, size_t size)
{
    LOCK_SCOPE(&profile->index->lock);
    return intern(&profile->index->present.details, detail, size);
}

uint32_t profile_reserve_details(struct profile *profile, size_t count)
{
    LOCK_SCOPE(&profile->index->lock);
    __auto_type keys = &profile->index->present.details.keys;
    VEC_EXTEND(keys, count);
    return (uint32_t)(keys->count - count);
}

void profile_set_details(struct profile *profile, uint32_t first, const struct interned *details,
                         size_t count)
{
    memcpy(profile->index->present.details.keys.items + first, details, count * sizeof *details);
}

static const struct profile_detail *detail_of(const struct profile *profile,
                                              const struct profile_key *key)
{
    static const struct profile_detail zeros;
    const struct interned *kept = &profile->index->present.details.keys.items[key->detail];
    size_t start = access_size(profile->options.access.parts);
    return kept->size > start ? (const void *)((const char *)kept->bytes + start) : &zeros;
}

const struct profile_branch *profile_branch(const struct profile *profile,
                                            const struct profile_key *key)
{
    return &detail_of(profile, key)->branch;
}

const struct profile_context *profile_context(const struct profile *profile,
                                              const struct profile_key *key)
{
    return &detail_of(profile, key)->context;
}

const struct code_location *profile_machine_leaf(const struct profile *profile,
                                                 const struct profile_key *key)
{
    const struct code_location *leaf = key->detail ? detail_of(profile, key)->machine_leaf : NULL;
    return leaf ? leaf : key->leaf;
}

const struct memory_access *profile_access(const struct profile *profile,
                                           const struct profile_key *key)
{
    return interner_key(&profile->index->present.details, key->detail);
}

uint64_t profile_time(const struct profile *profile, const struct profile_key *key)
{
    return detail_of(profile, key)->time;
}

const char *profile_field(const struct profile *profile, const struct profile_key *key,
                          size_t index)
{
    const char *field = detail_of(profile, key)->rest;
    for (; index; index--)
        field += strlen(field + 1) + 2;
    return *field ? field + 1 : NULL;
}

static uint32_t adopt_detail(struct profile *profile, uint32_t id)
{
    const struct interned *earlier = &profile->index->past.details.keys.items[id];
    size_t start = access_size(profile->options.access.parts);
    if (earlier->size == start)
        return profile_intern_detail(profile, earlier->bytes, earlier->size);
    AUTO_FREE char *copy = xmemdup(earlier->bytes, earlier->size);
    struct profile_detail *detail = (void *)(copy + start);
    if (profile->options.branches && detail->branch.target)
        detail->branch.target = locations_adopt(profile->locations, detail->branch.target);
    if (!profile->options.branches && detail->context.parent)
        detail->context.parent =
            locations_adopt_frame(profile->locations,
                                  (struct code_frame){.function = detail->context.parent})
                .function;
    if (detail->machine_leaf)
        detail->machine_leaf = locations_adopt(profile->locations, detail->machine_leaf);
    return profile_intern_detail(profile, copy, earlier->size);
}

void profile_forget(struct profile *profile)
{
    struct profile_index *index = profile->index;
    system_forget(&profile->system);
    struct location_set *locations = profile->locations = profile->system.locations;
    index->past = index->present;
    index->present = (struct profile_interners){0};
    intern_no_detail(index, &profile->options);

    AUTO_VEC __auto_type frames = STEAL_VEC(&profile->frames);
    for (size_t i = EMPTY_STACK + 1; i < profile->stacks.count; i++) {
        const struct profile_frame *frame = &frames.items[profile->stacks.items[i].frame];
        profile->stacks.items[i].frame = profile_intern_frame(
            profile, locations_adopt_frame(locations, frame->frame),
            frame->location ? locations_adopt(locations, frame->location) : NULL);
    }
    AUTO_VEC __auto_type tasks = STEAL_VEC(&profile->tasks);
    VEC_FOREACH (entry, &profile->entries) {
        const struct profile_task *task = &tasks.items[entry->key.task];
        entry->key.task = profile_intern_task(
            profile, &(struct task){.pid = task->pid, .tid = task->tid, .comm = task->comm},
            task->input, task->cgroup, task->cgroup_namespace);
        entry->key.leaf = locations_adopt(locations, entry->key.leaf);
        entry->key.detail = adopt_detail(profile, entry->key.detail);
    }
    store_rebuild(&index->store);
    index->generation++;
}

void profile_release_past(struct profile *profile)
{
    interners_clear(&profile->index->past);
    system_release_past(&profile->system);
}
