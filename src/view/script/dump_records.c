/* A record may be shorter than its type needs. What it lacks is then shown as zeros, and a list
 * ends with the record, whatever its count says. */
#include "view/script/dump_fields.h"

#include "event/attr_text.h"
#include "perfdata/swap.h"
#include "view/script/script_records.h"
#include "view/text/header.h"

#include <inttypes.h>

struct dumped_record {
    struct out *out;
    const struct sideband *record;
    const struct recording *recording;
    struct cursor body;
};

/* A text in a field of `size` bytes, which need not hold a zero. */
static void put_text(struct dumped_record *dumped, size_t size)
{
    size = MIN(size, cursor_left(&dumped->body));
    const char *text = cursor_bytes(&dumped->body, size);
    out_text_bytes(dumped->out, text, strnlen(text, size));
}

/* Prints `layout`, in which these stand for the record's next field: %u and %d for 4 bytes, %U, %D
 * and %X (as %#x) for 8. %- and %= skip 4 and 8. */
static void put_fields(struct dumped_record *dumped, const char *layout)
{
    struct cursor *body = &dumped->body;
    for (; *layout; layout++) {
        if (*layout != '%') {
            out_char(dumped->out, *layout);
            continue;
        }
        char kind = *++layout;
        uint64_t value = strchr("ud-", kind) ? cursor_u32(body) : cursor_u64(body);
        if (kind == 'u' || kind == 'U')
            out_unsigned(dumped->out, value, 0);
        else if (kind == 'd' || kind == 'D')
            out_signed(dumped->out, kind == 'd' ? (int32_t)value : (int64_t)value, 0);
        else if (kind == 'X')
            dump_put_hex(dumped->out, value);
    }
}

static void put_read(struct dumped_record *dumped)
{
    const struct recording_event *event = dumped->record->event;
    if (!event && dumped->recording->events.count)
        event = dumped->recording->events.items[0];
    uint64_t format = event ? event->attr.base.read_format : 0;
    put_fields(dumped, ": %d %d ");
    out_text(dumped->out, event ? event->name : "unknown");
    if (format & PERF_FORMAT_GROUP) {
        out_char(dumped->out, '\n');
        dump_put_counts(dumped->out, dumped->body, format);
        return;
    }
    put_fields(dumped, " %U\n");
    put_fields(dumped, format & PERF_FORMAT_TOTAL_TIME_ENABLED ? "... time enabled : %U\n" : "");
    put_fields(dumped, format & PERF_FORMAT_TOTAL_TIME_RUNNING ? "... time running : %U\n" : "");
    put_fields(dumped, format & PERF_FORMAT_ID ? "... id           : %U\n" : "");
    put_fields(dumped, format & PERF_FORMAT_LOST ? "... lost         : %U\n" : "");
}

static void put_aux(struct dumped_record *dumped)
{
    put_fields(dumped, " offset: %X size: %X");
    uint64_t flags = cursor_u64(&dumped->body);
    out_printf(dumped->out, " flags: %#" PRIx64 " [%s%s%s%s]\n", flags,
               flags & PERF_AUX_FLAG_TRUNCATED ? "T" : "",
               flags & PERF_AUX_FLAG_OVERWRITE ? "O" : "", flags & PERF_AUX_FLAG_PARTIAL ? "P" : "",
               flags & PERF_AUX_FLAG_COLLISION ? "C" : "");
}

static void put_lost_samples(struct dumped_record *dumped)
{
    enum {
        MISC_DROPPED_BY_BPF = 1 << 15
    };
    const struct sideband *record = dumped->record;
    out_printf(dumped->out, ": id:%" PRIu64 ": lost samples :%" PRIu64 "%s\n", record->id,
               record->lost, record->misc & MISC_DROPPED_BY_BPF ? " (BPF)" : "");
}

static void put_deferred_chain(struct dumped_record *dumped)
{
    const struct sideband *record = dumped->record;
    out_printf(dumped->out, "(IP, 0x%x): %d/%d: ", record->misc, record->pid, record->tid);
    put_fields(dumped, "%X\n");
    uint64_t count = cursor_u64(&dumped->body);
    dump_put_chain(dumped->out, (const void *)dumped->body.at,
                   MIN(count, cursor_left(&dumped->body) / sizeof(uint64_t)));
}

static void put_attr(struct dumped_record *dumped)
{
    struct cursor start = dumped->body;
    cursor_u32(&start);
    size_t size = cursor_u32(&start);
    struct event_attr attr = {0};
    memcpy(&attr, dumped->body.at, MIN(MIN(size, sizeof attr), cursor_left(&dumped->body)));
    if (dumped->body.swap)
        swap_attr(&attr);
    out_string(dumped->out, ", ");
    attr_put_fields(dumped->out, &attr.base, ATTR_HEADER);
    out_char(dumped->out, '\n');
}

static void put_build_id(struct dumped_record *dumped)
{
    const struct sideband *record = dumped->record;
    out_textf(dumped->out, " <%s> %s\n", build_id_text(&record->mmap.build_id).text,
              record->mmap.path);
}

static void put_id_index(struct dumped_record *dumped)
{
    enum {
        ENTRY_SIZE = 32,
        GUEST_SIZE = 16
    };
    uint64_t count = cursor_u64(&dumped->body);
    out_printf(dumped->out, " nr: %" PRIu64 "\n", count);
    count = MIN(count, cursor_left(&dumped->body) / ENTRY_SIZE);
    struct dumped_record guests = *dumped;
    cursor_array(&guests.body, count, ENTRY_SIZE);
    for (; count; count--) {
        put_fields(dumped, " ... id: %U  idx: %U  cpu: %D  tid: %D");
        if (cursor_left(&guests.body) >= GUEST_SIZE)
            put_fields(&guests, "  machine_pid: %D  vcpu: %D");
        out_char(dumped->out, '\n');
    }
}

static void put_trace_error(struct dumped_record *dumped)
{
    enum {
        MESSAGE_SIZE = 64
    };
    put_fields(dumped, " type %u code %u cpu %d pid %d tid %d");
    bool has_time = cursor_u32(&dumped->body);
    put_fields(dumped, has_time ? " ip %X time %U: " : " ip %X: ");
    put_text(dumped, MESSAGE_SIZE);
    out_char(dumped->out, '\n');
}

static void put_thread_map(struct dumped_record *dumped)
{
    uint64_t count = cursor_u64(&dumped->body);
    out_printf(dumped->out, " nr: %" PRIu64 " thread%s: ", count, count > 1 ? "s" : "");
    for (uint64_t i = 0; i < count && cursor_left(&dumped->body); i++)
        put_fields(dumped, i ? ", %D%=%=" : "%D%=%=");
    out_char(dumped->out, '\n');
}

static void read_cpu_mask(struct cursor *body, int_vec *cpus)
{
    uint16_t words = cursor_u16(body);
    int bits = cursor_u16(body) == sizeof(uint64_t) ? 64 : 32;
    cursor_bytes(body, bits == 64 ? sizeof(uint32_t) : 0);
    for (int word = 0; word < words; word++)
        for (uint64_t mask = bits == 64 ? cursor_u64(body) : cursor_u32(body); mask;
             mask &= mask - 1)
            VEC_PUSH(cpus, word * bits + __builtin_ctzll(mask));
}

static void put_range(struct out *out, int first, int last)
{
    out_signed(out, first, 0);
    if (last > first)
        out_printf(out, "-%d", last);
}

/* "0-3,8" and the end of the line. The CPU -1 is any. */
static void put_cpus(struct dumped_record *dumped)
{
    enum {
        AS_LIST,
        AS_MASK,
        AS_RANGE
    };
    struct cursor *body = &dumped->body;
    AUTO_VEC int_vec cpus = {0};
    uint16_t form = cursor_u16(body);
    if (form == AS_LIST) {
        for (uint16_t left = cursor_u16(body); left && cursor_left(body); left--)
            VEC_PUSH(&cpus, (int16_t)cursor_u16(body));
    } else if (form == AS_MASK) {
        read_cpu_mask(body, &cpus);
    } else if (form == AS_RANGE) {
        bool has_any = cursor_u8(body);
        cursor_u8(body);
        int first = cursor_u16(body), last = (int16_t)cursor_u16(body);
        out_string(dumped->out, has_any && first > 0 ? "-1," : "");
        put_range(dumped->out, has_any && first == 0 ? -1 : first, last);
    }
    for (size_t first = 0, last = 0; first < cpus.count; first = ++last) {
        while (last + 1 < cpus.count && cpus.items[last + 1] == cpus.items[last] + 1)
            last++;
        out_string(dumped->out, first ? "," : "");
        put_range(dumped->out, cpus.items[first], cpus.items[last]);
    }
    out_char(dumped->out, '\n');
}

static void put_stat_config(struct dumped_record *dumped)
{
    uint64_t terms[3] = {0}; /* by their tags */
    for (uint64_t left = cursor_u64(&dumped->body); left && cursor_left(&dumped->body); left--) {
        uint64_t tag = cursor_u64(&dumped->body), value = cursor_u64(&dumped->body);
        if (tag < COUNT_OF(terms))
            terms[tag] = value;
    }
    out_printf(dumped->out,
               "\n... aggr_mode %" PRIu64 "\n... scale     %" PRIu64 "\n... interval  %" PRIu64
               "\n",
               terms[0], terms[2], terms[1]);
}

static void put_stat_round(struct dumped_record *dumped)
{
    bool is_final = cursor_u64(&dumped->body);
    put_fields(dumped, "\n... time %U, type ");
    out_string(dumped->out, is_final ? "FINAL\n" : "INTERVAL\n");
}

static void put_event_update(struct dumped_record *dumped)
{
    enum {
        UPDATE_UNIT,
        UPDATE_SCALE,
        UPDATE_CPUS = 3
    };
    uint64_t kind = cursor_u64(&dumped->body);
    put_fields(dumped, "\n... id:    %U\n... ");
    if (kind == UPDATE_UNIT || kind == EVENT_UPDATE_NAME) {
        out_string(dumped->out, kind == UPDATE_UNIT ? "unit:  " : "name:  ");
        put_text(dumped, SIZE_MAX);
        out_char(dumped->out, '\n');
    } else if (kind == UPDATE_SCALE) {
        struct value scale = real_value(cursor_u64(&dumped->body), sizeof(double));
        out_printf(dumped->out, "scale: %f\n", value_real(&scale));
    } else if (kind == UPDATE_CPUS) {
        put_cpus(dumped);
    } else {
        out_string(dumped->out, "unknown type\n");
    }
}

static void put_time_conversion(struct dumped_record *dumped)
{
    put_fields(dumped,
               "\n... Time Shift      %U\n... Time Multiplier %U\n... Time Zero       %U\n");
    if (!cursor_left(&dumped->body))
        return;
    put_fields(dumped, "... Time Cycles     %U\n... Time Mask       %X\n");
    out_printf(dumped->out, "... Cap Time Zero   %u\n", cursor_u8(&dumped->body));
    out_printf(dumped->out, "... Cap Time Short  %u\n", cursor_u8(&dumped->body));
}

static void put_feature(struct dumped_record *dumped)
{
    uint64_t id = cursor_u64(&dumped->body);
    AUTO(out_deinit) struct out lines = {0};
    header_write_feature(&lines, dumped->recording, (enum feature_id)MIN(id, FEATURE_LIMIT));
    out_string(dumped->out, lines.length ? ", " : "\n");
    out_move(dumped->out, &lines);
}

static void put_bpf_metadata(struct dumped_record *dumped)
{
    enum {
        NAME_SIZE = 296,
        KEY_SIZE = 64,
        VALUE_SIZE = 256
    };
    put_text(dumped, NAME_SIZE);
    uint64_t count = cursor_u64(&dumped->body);
    for (uint64_t i = 0; i < count && cursor_left(&dumped->body); i++) {
        out_printf(dumped->out, "\n  entry %" PRIu64 ": ", i);
        put_text(dumped, KEY_SIZE);
        out_string(dumped->out, " = ");
        put_text(dumped, VALUE_SIZE);
    }
    out_char(dumped->out, '\n');
}

/* The counters of a line of /proc/schedstat. */
static void put_domain(struct dumped_record *dumped)
{
    cursor_u16(&dumped->body);
    out_printf(dumped->out, "\ndomain%u", cursor_u16(&dumped->body));
    while (cursor_left(&dumped->body))
        put_fields(dumped, " %u");
    out_char(dumped->out, '\n');
}

/* The `fields` come first. A type that is not here is shown as `script` shows it. */
static const struct record_layout {
    const char *fields;
    void (*put)(struct dumped_record *dumped);
} views[RECORD_PERF_END] = {
    [PERF_RECORD_LOST] = {": id:%U: lost:%U\n"},
    [PERF_RECORD_THROTTLE] = {"%=: id:%U: stream id:%U\n"},
    [PERF_RECORD_UNTHROTTLE] = {"%=: id:%U: stream id:%U\n"},
    [PERF_RECORD_READ] = {"", put_read},
    [PERF_RECORD_AUX] = {"", put_aux},
    [PERF_RECORD_ITRACE_START] = {" pid: %u tid: %u\n"},
    [PERF_RECORD_LOST_SAMPLES] = {"", put_lost_samples},
    [PERF_RECORD_AUX_OUTPUT_HW_ID] = {" hw_id: %X\n"},
    [RECORD_CALLCHAIN_DEFERRED] = {"", put_deferred_chain},
    [RECORD_ATTR] = {"", put_attr},
    [RECORD_BUILD_ID] = {"", put_build_id},
    [RECORD_ID_INDEX] = {"", put_id_index},
    [RECORD_AUXTRACE_INFO] = {" type: %u\n"},
    [RECORD_AUXTRACE] = {" size: %X  offset: %X  ref: %X  idx: %u  tid: %d  cpu: %d\n"},
    [RECORD_AUXTRACE_ERROR] = {"", put_trace_error},
    [RECORD_THREAD_MAP] = {"", put_thread_map},
    [RECORD_CPU_MAP] = {": ", put_cpus},
    [RECORD_STAT_CONFIG] = {"", put_stat_config},
    [RECORD_STAT] = {"\n... id %U, cpu %d, thread %d\n... value %U, enabled %U, running %U\n"},
    [RECORD_STAT_ROUND] = {"", put_stat_round},
    [RECORD_EVENT_UPDATE] = {"", put_event_update},
    [RECORD_TIME_CONV] = {"", put_time_conversion},
    [RECORD_FEATURE] = {"", put_feature},
    [RECORD_BPF_METADATA] = {" prog ", put_bpf_metadata},
    [RECORD_SCHEDSTAT_CPU] = {"%=\ncpu%u%- %u %u %u %u %u %u %U %U %U\n"},
    [RECORD_SCHEDSTAT_DOMAIN] = {"%=%-", put_domain},
};

void dump_put_other(struct out *out, const struct sideband *record, struct perfdata_reader *reader)
{
    const char *name = record_type_name(record->type);
    if (!name) {
        out_string(out, "PERF_RECORD_UNKNOWN\n");
        return;
    }
    const struct record_layout *view = &views[record->type];
    if (!view->fields) {
        script_put_record(out, record);
        return;
    }
    struct dumped_record dumped = {.out = out,
                                   .record = record,
                                   .recording = reader_source(reader)->recording,
                                   .body = sideband_body(record)};
    dumped.body.swap = record->type >= RECORD_ATTR && reader_layout(reader)->swapped;
    out_string(out, "PERF_RECORD_");
    out_string(out, name);
    put_fields(&dumped, view->fields);
    if (view->put)
        view->put(&dumped);
}
