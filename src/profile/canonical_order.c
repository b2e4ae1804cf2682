#include "profile/canonical_order.h"

#include "base/sort.h"

static int compare_tasks(const void *left, const void *right, void *tasks)
{
    const struct profile_task *a = (struct profile_task *)tasks + *(const uint32_t *)left;
    const struct profile_task *b = (struct profile_task *)tasks + *(const uint32_t *)right;
    int order = COMPARE(a->input, b->input);
    order = order ? order : COMPARE(a->pid, b->pid);
    order = order ? order : COMPARE(a->tid, b->tid);
    return order ? order : strcmp(a->comm, b->comm);
}

/* This and the next return the new numbers, by the old. */
static uint32_t *order_tasks(struct profile *profile)
{
    size_t count = profile->tasks.count;
    uint32_t *numbers = NEW_ARRAY(uint32_t, count);
    AUTO_FREE uint32_t *order = NEW_ARRAY(uint32_t, count);
    AUTO_FREE struct profile_task *tasks = NEW_ARRAY(struct profile_task, count);
    for (uint32_t i = 0; i < count; i++) {
        order[i] = i;
        tasks[i] = profile->tasks.items[i];
    }
    qsort_r(order, count, sizeof *order, compare_tasks, tasks);
    for (uint32_t i = 0; i < count; i++) {
        numbers[order[i]] = i;
        profile->tasks.items[i] = tasks[order[i]];
    }
    return numbers;
}

/* Binaries are numbered in the order of their records, by one thread, but for those that are
 * made up, whose offsets are unique. */
static uint64_t hash_place(const struct binary *binary, enum code_level level, uint64_t offset)
{
    bool is_numbered = binary && !binary_traits(binary)->is_made_up;
    return hash_u64(key_pair(is_numbered ? binary_id(binary) + 1 : 0, level)) + offset;
}

static uint64_t hash_location(const struct code_location *location)
{
    return location->label ? hash_text(location->label)
                           : hash_place(location->binary, location->level, location->offset);
}

static uint64_t hash_frame(const struct profile_frame *frame)
{
    const struct code_function *function = frame->frame.function;
    uint64_t hash = hash_place(function->binary, function->level,
                               function->symbol ? function->symbol->start : function->offset);
    if (function->raw_name && !function->symbol)
        hash ^= hash_text(function->raw_name);
    if (frame->location)
        return hash_u64(hash_u64(hash) + hash_location(frame->location)) + frame->frame.line;
    return hash_u64(hash) + frame->frame.line +
           (frame->frame.file ? hash_text(frame->frame.file) : 0);
}

/* In preorder. Only the stacks that have siblings need sorting. */
static uint32_t *order_stacks(struct profile *profile)
{
    size_t count = profile->stacks.count;
    struct profile_stack *stacks = profile->stacks.items;
    AUTO_FREE uint32_t *descendants = NEW_ARRAY(uint32_t, count);
    for (size_t i = count; i-- > 1;)
        descendants[stacks[i].caller] += descendants[i] + 1;
    AUTO_FREE uint64_t *hashes = NEW_ARRAY(uint64_t, profile->frames.count);
    AUTO_VEC VEC(struct keyed) siblings = {0};
    for (size_t i = 1; i < count; i++) {
        if (descendants[stacks[i].caller] == descendants[i] + 1)
            continue;
        uint64_t *hash = &hashes[stacks[i].frame];
        *hash = *hash ? *hash : hash_frame(&profile->frames.items[stacks[i].frame]);
        VEC_PUSH(&siblings, (struct keyed){*hash, i});
    }
    sort_keyed(siblings.items, siblings.count);

    uint32_t *numbers = NEW_ARRAY(uint32_t, count); /* at first, from the caller's first child */
    AUTO_FREE uint32_t *placed = NEW_ARRAY(uint32_t, count);
    VEC_FOREACH (sibling, &siblings) {
        uint32_t caller = stacks[sibling->value].caller;
        numbers[sibling->value] = placed[caller];
        placed[caller] += descendants[sibling->value] + 1;
    }
    struct profile_stack *ordered = NEW_ARRAY(struct profile_stack, count);
    ordered[EMPTY_STACK] = stacks[EMPTY_STACK];
    for (size_t i = 1; i < count; i++) {
        uint32_t caller = numbers[stacks[i].caller];
        numbers[i] += caller + 1;
        ordered[numbers[i]] = (struct profile_stack){caller, stacks[i].frame};
    }
    free(stacks);
    profile->stacks = (profile_stack_vec){.items = ordered, .count = count, .capacity = count};
    return numbers;
}

static void break_ties(struct keyed *items, size_t count, const struct profile_entry *entries)
{
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && items[end].key == items[first].key)
            end++;
        if (end - first == 1)
            continue;
        for (struct keyed *item = items + first; item < items + end; item++) {
            const struct profile_key *key = &entries[item->value].key;
            item->key =
                hash_location(key->leaf) + hash_u64(key_pair(key->event, (uint32_t)key->cpu));
        }
        sort_keyed(items + first, end - first);
    }
}

static int compare_samples(const void *left, const void *right)
{
    const struct profile_sample *a = left, *b = right;
    int order = COMPARE(a->entry, b->entry);
    return order ? order : COMPARE(a->weight, b->weight);
}

static void order_timeline(profile_sample_vec *timeline, const uint32_t *numbers)
{
    struct profile_sample *samples = timeline->items;
    for (size_t first = 0, end = 0; first < timeline->count; first = end) {
        for (; end < timeline->count && samples[end].time == samples[first].time; end++)
            samples[end].entry = numbers[samples[end].entry];
        if (end - first > 1)
            qsort(samples + first, end - first, sizeof *samples, compare_samples);
    }
}

void profile_order_canonically(struct profile *profile)
{
    AUTO_FREE uint32_t *tasks = order_tasks(profile);
    AUTO_FREE uint32_t *stacks = order_stacks(profile);
    size_t count = profile->entries.count;
    struct profile_entry *entries = profile->entries.items;
    AUTO_FREE struct keyed *order = NEW_ARRAY(struct keyed, count);
    for (size_t i = 0; i < count; i++) {
        struct profile_key *key = &entries[i].key;
        key->task = tasks[key->task];
        key->stack = stacks[key->stack];
        order[i] = (struct keyed){key_pair(key->stack, key->task), i};
    }
    sort_keyed(order, count);
    break_ties(order, count, entries);

    AUTO_FREE uint32_t *numbers = NEW_ARRAY(uint32_t, count);
    struct profile_entry *ordered = NEW_ARRAY(struct profile_entry, count);
    for (uint32_t i = 0; i < count; i++) {
        numbers[order[i].value] = i;
        ordered[i] = entries[order[i].value];
    }
    free(entries);
    profile->entries = (profile_entry_vec){.items = ordered, .count = count, .capacity = count};
    order_timeline(&profile->timeline, numbers);
}
