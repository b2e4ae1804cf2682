#include "query/summary.h"

void summary_clear(struct hit_summary *summary)
{
    VEC_FOREACH (row, &summary->rows) {
        if (row->spread)
            histogram_deinit(row->spread);
        free(row->spread);
    }
    VEC_FREE(&summary->rows);
    interner_deinit(&summary->row_by_keys);
    out_deinit(&summary->packed);
    *summary = (struct hit_summary){.query = summary->query};
}

static struct summary_row *row_for(struct hit_summary *summary, struct key_reader *reader,
                                   const struct hit *hit)
{
    const struct task *task = &hit->task;
    struct recent_row *recent =
        &summary
             ->recent[hash_u64((uintptr_t)hit->type + (uint32_t)task->tid) % SUMMARY_RECENT_ROWS];
    if (recent->type == hit->type && recent->task.tid == task->tid &&
        recent->task.pid == task->pid && recent->task.comm == task->comm)
        return &summary->rows.items[recent->row];
    bool by_task = true;
    struct out *packed = &summary->packed;
    packed->length = 0;
    VEC_FOREACH (key, &summary->query.keys) {
        struct value value = key_read(reader, key, hit);
        value_pack(&value, packed);
        by_task &= key->kind == KEY_COMM || key->kind == KEY_PID || key->kind == KEY_TID ||
                   key->kind == KEY_EVENT;
    }
    uint32_t id = intern(&summary->row_by_keys, out_peek(packed), packed->length);
    if (id == summary->rows.count) {
        struct summary_row *row = VEC_ADD(&summary->rows);
        row->keys = interner_key(&summary->row_by_keys, id);
        row->spread = summary->query.spread.name ? NEW(struct histogram) : NULL;
    }
    if (by_task)
        *recent = (struct recent_row){.type = hit->type, .task = *task, .row = id};
    return &summary->rows.items[id];
}

static bool read_number(struct key_reader *reader, const struct query_key *key,
                        const struct hit *hit, wide_number *number)
{
    struct value value = key->name ? key_read(reader, key, hit) : (struct value){0};
    *number = value_number(&value);
    return kind_is_number(value.kind);
}

void summary_add(struct hit_summary *summary, struct key_reader *reader, const struct hit *hit)
{
    const struct summary_query *query = &summary->query;
    const struct value *result =
        hit->type->shape == HIT_SYSCALL ? &hit->values[hit->type->fields.count - 2] : NULL;
    if (query->per_thread && (!result || result[0].kind == VALUE_ABSENT))
        return;
    struct summary_row *row = row_for(summary, reader, hit);
    wide_number number;
    row->count++;
    row->errors += result && result[1].kind != VALUE_ABSENT;
    if (read_number(reader, &query->sum, hit, &number))
        row->sum += number;
    if (read_number(reader, &query->spread, hit, &number))
        histogram_add(row->spread, number);
}

void summary_adopt(struct hit_summary *summary, struct location_set *locations)
{
    memset(summary->recent, 0, sizeof summary->recent);
    bool has_stacks = false;
    VEC_FOREACH (key, &summary->query.keys)
        has_stacks |= key->kind == KEY_STACK;
    if (!has_stacks)
        return;
    AUTO(interner_deinit) struct interner earlier = summary->row_by_keys;
    summary->row_by_keys = (struct interner){0};
    VEC_FOREACH (packed, &earlier.keys) {
        AUTO_FREE char *keys = xmemdup(packed->bytes, packed->size);
        for (const char *at = keys; at < keys + packed->size;) {
            struct value value = value_unpack(&at);
            const struct code_function **stack = (void *)value.stack;
            for (size_t i = 0; value.kind == VALUE_STACK && i < value.number; i++)
                stack[i] =
                    locations_adopt_frame(locations, (struct code_frame){.function = stack[i]})
                        .function;
        }
        uint32_t id = intern(&summary->row_by_keys, keys, packed->size);
        summary->rows.items[id].keys = interner_key(&summary->row_by_keys, id);
    }
}

int summary_compare_keys(const struct summary_row *a, const struct summary_row *b, size_t count)
{
    const char *left = a->keys, *right = b->keys;
    int order = 0;
    while (count-- && !order) {
        struct value mine = value_unpack(&left), theirs = value_unpack(&right);
        order = value_compare(&mine, &theirs);
    }
    return order;
}

static int compare_rows(const void *left, const void *right, void *context)
{
    const struct summary_row *a = left, *b = right;
    const struct summary_query *query = context;
    int order = query->per_thread ? summary_compare_keys(a, b, query->keys.count - 1) : 0;
    if (!order && query->spread.kind == KEY_DURATION && !query->sum.name)
        order = COMPARE(b->spread->sum, a->spread->sum);
    if (!order)
        order = a->sum != b->sum ? COMPARE(b->sum, a->sum) : COMPARE(b->count, a->count);
    return order ? order : summary_compare_keys(a, b, query->keys.count);
}

void summary_sort(struct hit_summary *summary)
{
    if (summary->rows.count)
        qsort_r(summary->rows.items, summary->rows.count, sizeof *summary->rows.items, compare_rows,
                &summary->query);
}
