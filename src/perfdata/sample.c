#include "perfdata/sample.h"

static inline struct cursor record_body(const void *record)
{
    size_t header = sizeof(struct perf_event_header);
    return cursor_over((const uint8_t *)record + header, record_header(record).size - header, NULL,
                       0);
}

static inline int count_of(uint64_t bits, uint64_t a, uint64_t b, uint64_t c)
{
    return !!(bits & a) + !!(bits & b) + !!(bits & c);
}

static inline int time_position(uint64_t type)
{
    return count_of(type, PERF_SAMPLE_IDENTIFIER, PERF_SAMPLE_IP, PERF_SAMPLE_TID);
}

int sample_id_position(uint64_t type)
{
    if (type & PERF_SAMPLE_IDENTIFIER)
        return 0;
    if (!(type & PERF_SAMPLE_ID))
        return -1;
    return time_position(type) + count_of(type, PERF_SAMPLE_TIME, PERF_SAMPLE_ADDR, 0);
}

static inline uint64_t word_at(struct cursor body, int position)
{
    cursor_array(&body, (uint64_t)position, sizeof(uint64_t));
    return cursor_u64(&body);
}

/* The events of one recording agree on where the id is. An id of 0 is in a made-up record. */
static inline const struct recording_event *find_event(const struct recording *recording,
                                                       struct cursor body)
{
    if (UNLIKELY(!recording->events.count))
        return NULL;
    const struct recording_event *first = recording->events.items[0];
    if (recording->events.count == 1)
        return first;
    int position = sample_id_position(first->attr.base.sample_type);
    uint64_t id = position < 0 ? 0 : word_at(body, position);
    return id ? map_get_pointer(&recording->event_by_id, id) : first;
}

static inline void decode_counts(struct cursor *body, uint64_t format, struct sample *sample)
{
    size_t extras = count_of(format, PERF_FORMAT_ID, PERF_FORMAT_LOST, 0);
    bool group = format & PERF_FORMAT_GROUP;
    const record_word *start = (const void *)body->at;
    uint64_t first = cursor_u64(body);
    if (format & PERF_FORMAT_TOTAL_TIME_ENABLED)
        sample->time_enabled = cursor_u64(body);
    if (format & PERF_FORMAT_TOTAL_TIME_RUNNING)
        sample->time_running = cursor_u64(body);
    if (group) {
        sample->read = cursor_array(body, first, (1 + extras) * sizeof(uint64_t));
        sample->read_count = (uint32_t)first;
    } else {
        cursor_array(body, extras, sizeof(uint64_t));
        sample->read = start;
        sample->read_count = 1;
    }
}

struct sample_count sample_count_at(const struct sample *sample, uint32_t index)
{
    uint64_t format = sample->event->attr.base.read_format;
    const record_word *value = sample->read, *id = value + 1;
    if (format & PERF_FORMAT_GROUP) {
        value += (size_t)index * (1 + count_of(format, PERF_FORMAT_ID, PERF_FORMAT_LOST, 0));
        id = value + 1;
    } else {
        id += count_of(format, PERF_FORMAT_TOTAL_TIME_ENABLED, PERF_FORMAT_TOTAL_TIME_RUNNING, 0);
    }
    return (struct sample_count){.id = format & PERF_FORMAT_ID ? *id : sample->id, .value = *value};
}

static inline void decode_branches(struct cursor *body, uint64_t type, struct sample *sample)
{
    uint64_t count = cursor_u64(body);
    if (type & PERF_SAMPLE_BRANCH_HW_INDEX)
        cursor_u64(body);
    sample->branches = cursor_array(body, count, sizeof(struct sample_branch));
    sample->branch_count = (uint32_t)count;
    if (type & BRANCH_SAMPLE_COUNTERS)
        cursor_array(body, count, sizeof(uint64_t));
}

static inline const record_word *decode_registers(struct cursor *body, uint64_t mask, uint64_t *abi)
{
    *abi = cursor_u64(body);
    return *abi ? cursor_array(body, (uint64_t)__builtin_popcountll(mask), sizeof(uint64_t)) : NULL;
}

static inline uint64_t optional_word(struct cursor *body, uint64_t present)
{
    return present ? cursor_u64(body) : 0;
}

/* What follows the raw data, which most recordings lack. */
static bool decode_tail(struct cursor body, const struct perf_event_attr *attr,
                        struct sample *sample)
{
    uint64_t type = attr->sample_type;
    if (type & PERF_SAMPLE_BRANCH_STACK)
        decode_branches(&body, attr->branch_sample_type, sample);
    if (type & PERF_SAMPLE_REGS_USER)
        sample->user_registers = decode_registers(&body, attr->sample_regs_user, &sample->user_abi);
    uint64_t stack_size = optional_word(&body, type & PERF_SAMPLE_STACK_USER);
    if (stack_size) {
        sample->user_stack = cursor_bytes(&body, stack_size);
        sample->user_stack_size = cursor_u64(&body);
        if (sample->user_stack_size > stack_size)
            return false;
        if (sample->event->has_stack_overflow && sample->user_stack)
            sample->stack_overflow = sample->user_stack + sample->user_stack_size;
    }
    sample->weight = optional_word(&body, type & PERF_SAMPLE_WEIGHT_TYPE);
    if (type & PERF_SAMPLE_WEIGHT_STRUCT) {
        sample->instruction_latency = (uint16_t)(sample->weight >> 32);
        sample->retire_latency = (uint16_t)(sample->weight >> 48);
        sample->weight = (uint32_t)sample->weight;
    }
    sample->data_src = optional_word(&body, type & PERF_SAMPLE_DATA_SRC);
    sample->transaction = optional_word(&body, type & PERF_SAMPLE_TRANSACTION);
    if (type & PERF_SAMPLE_REGS_INTR)
        sample->interrupt_registers =
            decode_registers(&body, attr->sample_regs_intr, &sample->interrupt_abi);
    sample->physical_address = optional_word(&body, type & PERF_SAMPLE_PHYS_ADDR);
    sample->cgroup = optional_word(&body, type & PERF_SAMPLE_CGROUP);
    sample->data_page_size = optional_word(&body, type & PERF_SAMPLE_DATA_PAGE_SIZE);
    sample->code_page_size = optional_word(&body, type & PERF_SAMPLE_CODE_PAGE_SIZE);
    return !body.overrun;
}

bool sample_decode(const struct recording *recording, const void *record, struct sample *sample)
{
    struct cursor body = record_body(record);
    const struct recording_event *event = find_event(recording, body);
    if (UNLIKELY(!event))
        return false;
    const struct perf_event_attr *attr = &event->attr.base;
    uint64_t type = attr->sample_type;

    /* Compilers clear small pieces in line, which is faster than their call for the whole. */
    enum {
        PIECE = 64
    };
#pragma GCC unroll 8
    for (size_t at = 0; at < sizeof *sample; at += PIECE)
        memset((char *)sample + at, 0, MIN(sizeof *sample - at, (size_t)PIECE));
    sample->pid = sample->tid = sample->cpu = -1;
    sample->record = record;
    sample->event = event;
    sample->misc = record_header(record).misc;
    sample->id = optional_word(&body, type & PERF_SAMPLE_IDENTIFIER);
    sample->ip = optional_word(&body, type & PERF_SAMPLE_IP);
    if (type & PERF_SAMPLE_TID) {
        sample->pid = (int32_t)cursor_u32(&body);
        sample->tid = (int32_t)cursor_u32(&body);
    }
    sample->time = optional_word(&body, type & PERF_SAMPLE_TIME);
    sample->addr = optional_word(&body, type & PERF_SAMPLE_ADDR);
    if (type & PERF_SAMPLE_ID)
        sample->id = cursor_u64(&body);
    sample->stream_id = optional_word(&body, type & PERF_SAMPLE_STREAM_ID);
    if (type & PERF_SAMPLE_CPU) {
        sample->cpu = (int32_t)cursor_u32(&body);
        cursor_u32(&body);
    }
    sample->period = type & PERF_SAMPLE_PERIOD ? cursor_u64(&body) : attr->sample_period;
    if (type & PERF_SAMPLE_READ)
        decode_counts(&body, attr->read_format, sample);
    if (type & PERF_SAMPLE_CALLCHAIN) {
        uint64_t count = cursor_u64(&body);
        sample->callchain = cursor_array(&body, count, sizeof(uint64_t));
        sample->callchain_count = (uint32_t)count;
    }
    if (type & PERF_SAMPLE_RAW) {
        sample->raw_size = cursor_u32(&body);
        sample->raw = cursor_bytes(&body, sample->raw_size);
    }
    if ((type & ~(uint64_t)PERF_SAMPLE_IDENTIFIER) >= PERF_SAMPLE_BRANCH_STACK)
        return decode_tail(body, attr, sample);
    return !body.overrun;
}

struct error *sample_error(const struct recording *recording, const void *record,
                           uint64_t file_offset)
{
    struct cursor place = cursor_over(record, 0, recording->name, file_offset);
    const struct recording_event *event = find_event(recording, record_body(record));
    struct error *error;
    if (!event)
        error = cursor_error(&place, "a sample belongs to none of the recording's events");
    else
        error = cursor_error(&place, "a sample of %u bytes is too short for the fields of %s",
                             record_header(record).size, event->name);
    return error_hint(error, "`sonde repair` makes a copy without the damaged records");
}

const struct recording_event *sample_event(const struct recording *recording, const void *record)
{
    return find_event(recording, record_body(record));
}

struct sample_glance sample_glance(const struct recording *recording, const void *record)
{
    struct cursor body = record_body(record);
    struct sample_glance head = {.event = find_event(recording, body)};
    uint64_t type = head.event ? head.event->attr.base.sample_type : 0;
    optional_word(&body, type & PERF_SAMPLE_IDENTIFIER);
    head.ip = optional_word(&body, type & PERF_SAMPLE_IP);
    if (type & PERF_SAMPLE_TID) {
        head.pid = (int32_t)cursor_u32(&body);
        head.tid = (int32_t)cursor_u32(&body);
    }
    head.time = optional_word(&body, type & PERF_SAMPLE_TIME);
    return head;
}
