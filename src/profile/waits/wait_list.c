#include "profile/waits/wait_list.h"

#include "profile/table.h"
#include "profile/waits/idle_waits.h"
#include "profile/waits/wait_words.h"

enum {
    CLEAR_PERCENT = 90 /* with less of a row, an object or culprit is not told as the only one */
};

/* Sums by row and by a text. */
struct share_tally {
    struct interner keys;
    VEC(struct row_share {
        uint32_t row;
        struct wait_share share;
    })
    shares;
};

static void share_tally_deinit(struct share_tally *tally)
{
    interner_deinit(&tally->keys);
    VEC_FREE(&tally->shares);
}

static void tally_add(struct share_tally *tally, uint32_t row, uint64_t value,
                      struct wait_share share)
{
    const uint64_t key[] = {row, value};
    uint32_t id = intern(&tally->keys, key, sizeof key);
    if (id == tally->shares.count)
        VEC_PUSH(&tally->shares, (struct row_share){row, {share.wait}});
    tally->shares.items[id].share.weight += share.weight;
}

static void keep_heaviest(struct wait_share *heaviest, struct wait_share share)
{
    if (!heaviest->wait || share.weight > heaviest->weight)
        *heaviest = share;
}

static uint64_t place_value(const struct wait_place *place)
{
    const uint64_t key[] = {(uintptr_t)place->frame.function, (uintptr_t)place->frame.file,
                            place->frame.line, (uintptr_t)place->caller, (uintptr_t)place->label};
    return hash_bytes(key, sizeof key);
}

static uint64_t culprit_value(const struct profile_wait *wait)
{
    const struct wait_actor *culprit = wait_culprit(wait);
    return culprit->place ? place_value(culprit->place) : hash_text(culprit->name) + wait->ender;
}

/* Descriptors and unnamed futexes are many, so only their kind makes a row. A thread is preempted
 * on any line, so only the function does. */
static uint32_t intern_row(struct interner *rows, const struct profile_wait *wait, bool is_idle)
{
    bool is_runnable = wait->kind == WAIT_RUNNABLE;
    const uint64_t key[] = {
        is_runnable ? (uintptr_t)wait->place->frame.function : place_value(wait->place),
        key_pair(wait->kind, wait->object), key_pair(is_idle, wait->to_write),
        wait->object_is_variable && !is_idle ? (uintptr_t)wait->object_name : 0};
    return intern(rows, key, sizeof key);
}

static int compare_rows(const void *left, const void *right, void *rows)
{
    const struct wait_row *a = (struct wait_row *)rows + *(const uint32_t *)left;
    const struct wait_row *b = (struct wait_row *)rows + *(const uint32_t *)right;
    int order = COMPARE(a->is_idle, b->is_idle);
    order = order ? order : COMPARE(b->weight, a->weight);
    return order ? order : COMPARE(a, b);
}

static void sort_rows(struct wait_list *list, size_t entry_count)
{
    size_t count = list->rows.count;
    AUTO_VEC __auto_type unsorted = STEAL_VEC(&list->rows);
    AUTO_FREE uint32_t *order = NEW_ARRAY(uint32_t, count);
    AUTO_FREE uint32_t *numbers = NEW_ARRAY(uint32_t, count + 1);
    for (uint32_t i = 0; i < count; i++)
        order[i] = i;
    qsort_r(order, count, sizeof *order, compare_rows, unsorted.items);
    for (uint32_t i = 0; i < count; i++) {
        VEC_PUSH(&list->rows, unsorted.items[order[i]]);
        numbers[order[i] + 1] = i + 1;
    }
    for (size_t entry = 0; entry < entry_count; entry++)
        list->row_of_entry[entry] = numbers[list->row_of_entry[entry]];
}

void wait_list_init(struct wait_list *list, const struct profile *profile, uint32_t event)
{
    *list = (struct wait_list){
        .row_of_entry = NEW_ARRAY(uint32_t, profile->entries.count),
        .has_causes = profile->events.items[event].recorded->attr.base.config1 & WALL_HAS_CAUSES};
    AUTO_FREE bool *idle = idle_waits_find(profile, event);
    AUTO(interner_deinit) struct interner rows = {0};
    AUTO(map_deinit) struct map threads = {0};
    AUTO(share_tally_deinit) struct share_tally objects = {0}, culprits = {0};
    for (size_t i = 0; i < profile->entries.count; i++) {
        const struct profile_entry *entry = &profile->entries.items[i];
        const struct profile_wait *wait = wait_table_get(profile->waits, entry->key.wait);
        if (!wait || entry->key.event != event)
            continue;
        uint32_t index = intern_row(&rows, wait, idle[i]);
        if (index == list->rows.count)
            VEC_PUSH(&list->rows, (struct wait_row){.is_idle = idle[i]});
        struct wait_row *row = &list->rows.items[index];
        uint32_t tid = (uint32_t)profile->tasks.items[entry->key.task].tid;
        list->row_of_entry[i] = index + 1;
        row->weight += entry->weight;
        row->count += wait->is_last_part ? entry->samples : 0;
        row->threads += !(*map_at(&threads, key_pair(index, tid)))++;
        list->idle_threads += idle[i] && !(*map_at(&threads, key_pair(NO_ID, tid)))++;
        list->idle_weight += idle[i] ? entry->weight : 0;
        list->runnable_weight += wait->kind == WAIT_RUNNABLE ? entry->weight : 0;
        struct wait_share share = {wait, entry->weight};
        tally_add(&objects, index, hash_text(wait->object_name), share);
        tally_add(&culprits, index, culprit_value(wait), share);
    }
    VEC_FOREACH (each, &objects.shares) {
        keep_heaviest(&list->rows.items[each->row].object, each->share);
        list->rows.items[each->row].objects++;
    }
    VEC_FOREACH (each, &culprits.shares)
        keep_heaviest(&list->rows.items[each->row].culprit, each->share);
    sort_rows(list, profile->entries.count);
}

void wait_list_deinit(struct wait_list *list)
{
    VEC_FREE(&list->rows);
    free(list->row_of_entry);
}

/* The brackets that set sonde's words apart in a table are in the way in a sentence. */
static void write_unbracketed(struct out *out, struct out *text)
{
    size_t bracket = *out_peek(text) == '[' && text->data[text->length - 1] == ']';
    out_bytes(out, text->data + bracket, text->length - 2 * bracket);
}

static bool is_clear(const struct wait_row *row, struct wait_share share)
{
    return share.weight == row->weight || percent_of(share.weight, row->weight) >= CLEAR_PERCENT;
}

void wait_row_write_waiter(const struct wait_row *row, struct out *out)
{
    const struct profile_wait *wait = row->object.wait;
    const struct wait_place *place = wait->place;
    if (!place->frame.function) {
        out_string(out, wait_mark_label(WAIT_MARK + wait->kind));
        return;
    }
    if (wait->kind == WAIT_RUNNABLE) {
        out_printf(out, "%s waits for a CPU", function_name(place->frame.function));
        return;
    }
    wait_place_write(place, out);
    if (place->label) {
        out_printf(out, " %s", function_name(place->label));
    } else if (wait->object == WAIT_ON_TIME) {
        out_string(out, " sleeps");
    } else if (wait->object == WAIT_ON_UNKNOWN) {
        const struct code_function *under = place->callee ? place->callee : place->in_kernel;
        out_string(out, " is blocked");
        if (under && under != place->frame.function)
            out_printf(out, " in %s", function_name(under));
    } else {
        AUTO(out_deinit) struct out object = {0};
        wait_write_object(wait, &object);
        if (wait->object == WAIT_ON_PIPE && wait->to_write)
            out_string(out, " waits for room in ");
        else
            out_string(out, *wait->object_name ? " waits on " : " waits for ");
        write_unbracketed(out, &object);
        if (!is_clear(row, row->object))
            out_printf(out, " or %zu more", row->objects - 1);
    }
}

void wait_row_write_culprit(const struct wait_row *row, struct out *out)
{
    const struct profile_wait *wait = row->culprit.wait;
    if (wait->kind != WAIT_BLOCKED || (wait->ender == WAIT_NOT_ENDED && !wait->object) ||
        (wait->object == WAIT_ON_TIME && wait->ender == WAIT_ENDED_BY_TIMER))
        return;
    AUTO(out_deinit) struct out actor = {0};
    wait_write_actor(wait, wait_culprit(wait), &actor);
    if (wait->ender == WAIT_NOT_ENDED) {
        out_string(out, "to the end");
    } else {
        out_string(out, wait->holder.stack ? "which " : "woken by ");
        write_unbracketed(out, &actor);
        out_string(out, wait->holder.stack ? " held" : "");
    }
    if (!is_clear(row, row->culprit))
        out_printf(out, " (%.0f%%)", percent_of(row->culprit.weight, row->weight));
}
