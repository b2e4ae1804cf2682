#include "capture/ring/ring_record.h"

enum {
    WORD = sizeof(uint64_t),
    BRANCH_SIZE = 3 * WORD,
    BRANCH_COUNTERS = 1 << 19 /* PERF_SAMPLE_BRANCH_COUNTERS, since Linux 6.8 */
};

uint64_t record_view_time(struct record_view view)
{
    struct perf_event_header header = record_view_header(view);
    return record_view_word(view, header.type == PERF_RECORD_SAMPLE
                                      ? offsetof(struct sample_head, time)
                                      : header.size - sizeof(struct record_trailer) +
                                            offsetof(struct record_trailer, time));
}

void record_view_copy(struct record_view view, size_t from, size_t to, struct out *out)
{
    if (from == to)
        return;
    uint64_t start = (view.start + from) & view.mask;
    size_t before_wrap = MIN(to - from - 1, view.mask - start) + 1;
    out_bytes(out, view.base + start, before_wrap);
    out_bytes(out, view.base, to - from - before_wrap);
}

static size_t words(uint64_t bits)
{
    return WORD * (size_t)__builtin_popcountll(bits);
}

static size_t read_size(uint64_t format, uint64_t first_word)
{
    size_t times =
        words(format & (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING));
    size_t each = WORD + words(format & (PERF_FORMAT_ID | PERF_FORMAT_LOST));
    return times + (format & PERF_FORMAT_GROUP ? WORD + first_word * each : each);
}

static size_t branches_size(uint64_t type, uint64_t count)
{
    return WORD + words(type & PERF_SAMPLE_BRANCH_HW_INDEX) +
           count * (BRANCH_SIZE + words(type & BRANCH_COUNTERS));
}

struct sample_layout sample_layout(const struct perf_event_attr *attr, struct record_view view)
{
    uint64_t type = attr->sample_type;
    struct sample_layout layout = {.cpu =
                                       sizeof(struct sample_head) + words(type & PERF_SAMPLE_ADDR)};
    size_t at = layout.cpu + WORD + words(type & PERF_SAMPLE_PERIOD);
    if (type & PERF_SAMPLE_READ)
        at += read_size(attr->read_format, record_view_word(view, at));
    layout.chain = at;
    if (type & PERF_SAMPLE_CALLCHAIN)
        at += WORD + WORD * record_view_word(view, at);
    layout.raw = at;
    if (type & PERF_SAMPLE_RAW)
        at += sizeof(uint32_t) + (uint32_t)record_view_word(view, at);
    if (type & PERF_SAMPLE_BRANCH_STACK)
        at += branches_size(attr->branch_sample_type, record_view_word(view, at));
    layout.registers = at;
    if (type & PERF_SAMPLE_REGS_USER)
        at += WORD + (record_view_word(view, at) ? words(attr->sample_regs_user) : 0);
    layout.stack = at;
    if (type & PERF_SAMPLE_STACK_USER)
        at += WORD + (record_view_word(view, at) ? record_view_word(view, at) + WORD : 0);
    layout.rest = at;
    return layout;
}

void record_put(struct out *out, uint32_t type, uint16_t misc, const void *body, size_t size,
                const char *text, const struct record_trailer *trailer)
{
    size_t start = record_begin(out, type, misc);
    out_bytes(out, body, size);
    if (text) {
        out_string(out, text);
        out_repeat(out, '\0', WORD - (ptrdiff_t)((out->length - start) % WORD));
    }
    out_bytes(out, trailer, sizeof *trailer);
    record_set_size(out, start);
}

void ring_put_mark(struct out *out, const struct perf_event_attr *attr,
                   const struct sample_head *head, uint32_t cpu, uint64_t period)
{
    size_t start = out->length;
    uint64_t type = attr->sample_type;
    struct sample_head marked = *head;
    marked.header =
        (struct perf_event_header){.type = PERF_RECORD_SAMPLE, .misc = PERF_RECORD_MISC_USER};
    out_bytes(out, &marked, sizeof marked);
    if (type & PERF_SAMPLE_ADDR)
        put_u64(out, 0);
    put_u64(out, cpu);
    if (type & PERF_SAMPLE_PERIOD)
        put_u64(out, period);
    const uint64_t chain[] = {2, PERF_CONTEXT_USER, head->ip};
    if (type & PERF_SAMPLE_CALLCHAIN)
        out_bytes(out, chain, sizeof chain);
    if (type & PERF_SAMPLE_RAW)
        put_u64(out, sizeof(uint32_t));
    /* The other fields are each one word when they are empty. */
    type &= ~(uint64_t)(RING_SAMPLE_TYPE | PERF_SAMPLE_ADDR | PERF_SAMPLE_PERIOD |
                        PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_RAW);
    out_repeat(out, '\0', (ptrdiff_t)words(type));
    record_set_size(out, start);
}
