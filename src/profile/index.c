#include "profile/index.h"

uint32_t profile_intern_task(struct profile *profile, const struct task *task, uint32_t input)
{
    struct profile_index *index = profile->index;
    char buffer[TASK_NAME_SIZE];
    LOCK_SCOPE(&index->lock);
    const char *comm = intern_copy(&index->comms, task_name(task, buffer));
    const uint64_t key[] = {(uintptr_t)comm, key_pair((uint32_t)task->pid, (uint32_t)task->tid),
                            input};
    uint32_t id = intern(&index->tasks, key, sizeof key);
    if (id == profile->tasks.count)
        VEC_PUSH(&profile->tasks, (struct profile_task){comm, task->pid, task->tid, input});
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
    uint32_t id = intern(&profile->index->frames, key, sizeof key);
    if (id == profile->frames.count)
        VEC_PUSH(&profile->frames, (struct profile_frame){frame, location});
    return id;
}

uint32_t profile_intern_detail(struct profile *profile, const void *detail, size_t size)
{
    LOCK_SCOPE(&profile->index->lock);
    return intern(&profile->index->details, detail, size);
}

static const struct profile_detail *detail_of(const struct profile *profile,
                                              const struct profile_key *key)
{
    return interner_key(&profile->index->details, key->detail);
}

const struct profile_branch *profile_branch(const struct profile *profile,
                                            const struct profile_key *key)
{
    return &detail_of(profile, key)->branch;
}

uint64_t profile_time(const struct profile *profile, const struct profile_key *key)
{
    return detail_of(profile, key)->time;
}

const char *profile_field(const struct profile *profile, const struct profile_key *key,
                          size_t index)
{
    const char *field = detail_of(profile, key)->fields;
    for (; index; index--)
        field += strlen(field + 1) + 2;
    return *field ? field + 1 : NULL;
}
