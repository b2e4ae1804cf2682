#include "perfdata/swap.h"

#include "perfdata/sample.h"
#include "perfdata/sideband.h"

/* Swaps the next number and returns it. The cursor is over memory that we own. */
static uint64_t swap_number(struct cursor *cursor, size_t size)
{
    uint8_t *bytes = (uint8_t *)cursor_bytes(cursor, size);
    uint64_t value = 0;
    if (bytes) {
        memcpy(&value, bytes, size);
        value = bswap_64(value) >> (64 - 8 * size);
        memcpy(bytes, &value, size);
    }
    return value;
}

static void swap_words(struct cursor *cursor, uint64_t count)
{
    while (count-- && !cursor->overrun)
        swap_number(cursor, 8);
}

static const char *after_list(const char *layout)
{
    for (int depth = 1; depth; layout++)
        depth += (*layout == '[') - (*layout == ']');
    return layout;
}

/* A layout has 2, 4 or 8 for a number of that size, - for 8 bytes that are no number, s for a
 * string after its length, and [...] for a list after its count. */
static void swap_layout(struct cursor *cursor, const char *layout)
{
    while (*layout && *layout != ']') {
        char item = *layout++;
        if (item == '[') {
            for (uint64_t left = swap_number(cursor, 4); left && !cursor->overrun; left--)
                swap_layout(cursor, layout);
            layout = after_list(layout);
        } else if (item == 's') {
            cursor_bytes(cursor, swap_number(cursor, 4));
        } else if (item == '-') {
            cursor_bytes(cursor, 8);
        } else {
            swap_number(cursor, (size_t)(item - '0'));
        }
    }
}

/* Big-endian compilers lay bit-fields out from the top. Fields past `widths` have one bit. */
static uint64_t mirror_bit_fields(uint64_t word, const uint8_t *widths, size_t count)
{
    uint64_t result = 0;
    for (size_t bit = 0, index = 0; bit < 64; index++) {
        size_t width = index < count ? widths[index] : 1;
        result |= (word >> (64 - bit - width) & ((UINT64_C(1) << width) - 1)) << bit;
        bit += width;
    }
    return result;
}

static void swap_bit_fields(struct cursor *cursor, const uint8_t *widths, size_t count)
{
    uint64_t word = mirror_bit_fields(swap_number(cursor, 8), widths, count);
    if (!cursor->overrun)
        memcpy((uint8_t *)cursor->at - sizeof word, &word, sizeof word);
}

void swap_attr(struct event_attr *attr)
{
    static const uint8_t flags[] = {1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 2};
    struct cursor cursor = cursor_over(attr, sizeof *attr, NULL, 0);
    swap_layout(&cursor, "448888");
    swap_bit_fields(&cursor, flags, COUNT_OF(flags));
    swap_layout(&cursor, "44888844842244");
    swap_words(&cursor, UINT64_MAX);
}

static void swap_counts(struct cursor *body, uint64_t format)
{
    uint64_t first = swap_number(body, 8);
    uint64_t extras = !!(format & PERF_FORMAT_ID) + !!(format & PERF_FORMAT_LOST);
    swap_words(body, !!(format & PERF_FORMAT_TOTAL_TIME_ENABLED) +
                         !!(format & PERF_FORMAT_TOTAL_TIME_RUNNING));
    swap_words(body, format & PERF_FORMAT_GROUP ? first * (1 + extras) : extras);
}

static void swap_branches(struct cursor *body, uint64_t type)
{
    static const uint8_t flags[] = {1, 1, 1, 1, 16, 4, 2, 4, 3};
    uint64_t count = swap_number(body, 8);
    swap_words(body, !!(type & PERF_SAMPLE_BRANCH_HW_INDEX));
    for (uint64_t i = 0; i < count && !body->overrun; i++) {
        swap_words(body, 2);
        swap_bit_fields(body, flags, COUNT_OF(flags));
    }
    swap_words(body, type & BRANCH_SAMPLE_COUNTERS ? count : 0);
}

static const struct recording_event *event_with_id_at(const struct recording *recording,
                                                      struct cursor body, uint64_t offset)
{
    body.swap = true;
    cursor_bytes(&body, offset);
    const struct recording_event *event = recording_event_by_id(recording, cursor_u64(&body));
    return event ? event : recording->events.items[0];
}

static void swap_ids(struct cursor *body, uint64_t type, uint64_t between_time_and_id)
{
    swap_layout(body, type & PERF_SAMPLE_TID ? "44" : "");
    swap_words(body,
               (uint64_t)__builtin_popcountll(type & (PERF_SAMPLE_TIME | between_time_and_id |
                                                      PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID)));
    swap_layout(body, type & PERF_SAMPLE_CPU ? "44" : "");
}

static void swap_sample(const struct recording *recording, struct cursor body)
{
    int position = sample_id_position(recording->events.items[0]->attr.base.sample_type);
    const struct perf_event_attr *attr =
        &event_with_id_at(recording, body, (uint64_t)position * 8)->attr.base;
    uint64_t type = attr->sample_type;
    swap_words(&body, !!(type & PERF_SAMPLE_IDENTIFIER) + !!(type & PERF_SAMPLE_IP));
    swap_ids(&body, type, PERF_SAMPLE_ADDR);
    swap_words(&body, !!(type & PERF_SAMPLE_PERIOD));
    if (type & PERF_SAMPLE_READ)
        swap_counts(&body, attr->read_format);
    if (type & PERF_SAMPLE_CALLCHAIN)
        swap_words(&body, swap_number(&body, 8));
    if (type & PERF_SAMPLE_RAW)
        swap_layout(&body, "s");
    if (type & PERF_SAMPLE_BRANCH_STACK)
        swap_branches(&body, attr->branch_sample_type);
    /* The rest is words, and we unwind no big-endian stack. */
    swap_words(&body, UINT64_MAX);
}

/* What lies before it in `rest` is text, or else words. */
static void swap_trailer(const struct recording *recording, struct cursor rest, bool after_words)
{
    const struct recording_event *event = recording->events.items[0];
    if (event->attr.base.sample_type & PERF_SAMPLE_IDENTIFIER)
        event = event_with_id_at(recording, rest, cursor_left(&rest) - 8);
    size_t size = sideband_trailer_size(&event->attr.base);
    struct cursor before = cursor_take(&rest, cursor_left(&rest) - size);
    swap_words(&before, after_words ? UINT64_MAX : 0);
    swap_ids(&rest, event->attr.base.sample_type, 0);
    swap_words(&rest, 1);
}

void swap_record(const struct recording *recording, uint8_t *record, size_t size)
{
    static const char *const layouts[RECORD_KERNEL_END] = {
        [PERF_RECORD_MMAP] = "44888",
        [PERF_RECORD_LOST] = "88",
        [PERF_RECORD_COMM] = "44",
        [PERF_RECORD_EXIT] = "44448",
        [PERF_RECORD_THROTTLE] = "888",
        [PERF_RECORD_UNTHROTTLE] = "888",
        [PERF_RECORD_FORK] = "44448",
        [PERF_RECORD_READ] = "448",
        [PERF_RECORD_MMAP2] = "44888448844",
        [PERF_RECORD_AUX] = "888",
        [PERF_RECORD_ITRACE_START] = "44",
        [PERF_RECORD_LOST_SAMPLES] = "8",
        [PERF_RECORD_SWITCH_CPU_WIDE] = "44",
        [PERF_RECORD_NAMESPACES] = "44888888888888888",
        [PERF_RECORD_KSYMBOL] = "8422",
        [PERF_RECORD_BPF_EVENT] = "224",
        [PERF_RECORD_CGROUP] = "8",
        [PERF_RECORD_TEXT_POKE] = "822",
        [PERF_RECORD_AUX_OUTPUT_HW_ID] = "8",
        [RECORD_CALLCHAIN_DEFERRED] = "8",
    };
    struct cursor body = cursor_over(record, size, NULL, 0);
    swap_layout(&body, "422");
    struct perf_event_header header = record_header(record);
    if (header.type >= RECORD_KERNEL_END || !recording->events.count)
        return;
    if (header.type == PERF_RECORD_SAMPLE) {
        swap_sample(recording, body);
        return;
    }
    if (header.type == PERF_RECORD_MMAP2 && header.misc & PERF_RECORD_MISC_MMAP_BUILD_ID)
        swap_layout(&body, "44888---44");
    else if (layouts[header.type])
        swap_layout(&body, layouts[header.type]);
    if (header.type == RECORD_CALLCHAIN_DEFERRED)
        swap_words(&body, swap_number(&body, 8));
    swap_trailer(recording, body, header.type == PERF_RECORD_READ);
}

bool swap_feature(enum feature_id id, uint8_t *data, size_t *size)
{
    static const char *const layouts[FEATURE_PERF_END] = {
        [FEATURE_HOSTNAME] = "s",
        [FEATURE_OSRELEASE] = "s",
        [FEATURE_VERSION] = "s",
        [FEATURE_ARCH] = "s",
        [FEATURE_NRCPUS] = "44",
        [FEATURE_CPUDESC] = "s",
        [FEATURE_CPUID] = "s",
        [FEATURE_TOTAL_MEM] = "8",
        [FEATURE_CMDLINE] = "[s]",
        [FEATURE_CPU_TOPOLOGY] = "[s][s]",
        [FEATURE_NUMA_TOPOLOGY] = "[488s]",
        [FEATURE_BRANCH_STACK] = "",
        [FEATURE_PMU_MAPPINGS] = "[4s]",
        [FEATURE_GROUP_DESC] = "[s44]",
        [FEATURE_AUXTRACE] = "",
        [FEATURE_STAT] = "",
        [FEATURE_CACHE] = "4[4444sss]",
        [FEATURE_SAMPLE_TIME] = "88",
        [FEATURE_CLOCKID] = "8",
        [FEATURE_DIR_FORMAT] = "8",
        [FEATURE_COMPRESSED] = "44444",
        [FEATURE_CPU_PMU_CAPS] = "[ss]",
        [FEATURE_CLOCK_DATA] = "4488",
        [FEATURE_HYBRID_TOPOLOGY] = "[ss]",
        [FEATURE_PMU_CAPS] = "[[ss]s]",
        [FEATURE_E_MACHINE] = "44",
        [FEATURE_CLN_SIZE] = "4",
    };
    if (id == FEATURE_TRACING_DATA) /* it states its own order */
        return true;
    if (id >= FEATURE_PERF_END || !layouts[id])
        return false;
    struct cursor cursor = cursor_over(data, *size, NULL, 0);
    swap_layout(&cursor, layouts[id]);
    *size = (size_t)cursor_offset(&cursor);
    return true;
}
