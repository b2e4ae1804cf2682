#include "trace/stored.h"

#include "capture/ring/ring_record.h"
#include "trace/syscall_strings.h"

enum {
    USE_MARK = 0x31454e53, /* "SNE1", in the upper half of config1 */
    USE_IS_PROBE = 1 << 8,
    USE_RESTARTS = 1 << 9,
    USE_NESTS = 1 << 10,
    USE_SCOPE_SHIFT = 16,
};

struct stored_notes {
    struct lost_intervals *losses;
    struct syscall_strings *source; /* or NULL */
    /* Each a size, then a struct copied_string. Late ones are apart, as they come out of order. */
    struct out waiting, late;
    size_t written, late_written;
    struct record_trailer trailer; /* as of the last sample */
    struct out record;
};

/* FNV-1a, and never 0. Files hold it, so it must not change. */
static uint32_t name_digest(const char *name)
{
    uint32_t digest = 0x811c9dc5;
    for (; *name; name++)
        digest = (uint32_t)((digest ^ (uint8_t)*name) * UINT64_C(0x01000193));
    return digest | 1;
}

static struct span_match read_match(const struct recording_event *event)
{
    const struct perf_event_attr *attr = &event->attr.base;
    struct span_match match = {.scope =
                                   MIN((uint8_t)(attr->config1 >> USE_SCOPE_SHIFT), SPAN_ANYWHERE),
                               .field = attr->config2 >> 32 ? "?" : NULL,
                               .restarts = attr->config1 & USE_RESTARTS,
                               .nests = attr->config1 & USE_NESTS};
    VEC_FOREACH (field, &event->format->fields)
        if (name_digest(field->name) == attr->config2 >> 32)
            match.field = field->name;
    return match;
}

void stored_use_mark(struct perf_event_attr *attr, const struct event_use *use, bool is_probe)
{
    if (attr->type != PERF_TYPE_TRACEPOINT && !use->is_fault)
        return;
    attr->config1 = key_pair(USE_MARK, use->role | (is_probe ? USE_IS_PROBE : 0) |
                                           (use->match.restarts ? USE_RESTARTS : 0) |
                                           (use->match.nests ? USE_NESTS : 0) |
                                           use->match.scope << USE_SCOPE_SHIFT);
    attr->config2 = key_pair(use->match.field ? name_digest(use->match.field) : 0, use->function);
}

static bool is_marked(const struct recording_event *event)
{
    const struct perf_event_attr *attr = &event->attr.base;
    return event->format && attr->config1 >> 32 == USE_MARK &&
           (uint8_t)attr->config1 <= ROLE_EXEC_PATH;
}

bool stored_has_notes(const struct recording *recording)
{
    VEC_FOREACH (event, &recording->events)
        if (is_marked(*event))
            return true;
    return false;
}

/* Pairing needs the time of every hit, and the layout of a 64-bit kernel. */
static bool can_serve(const struct recording_event *event, enum event_role role)
{
    const struct perf_event_attr *attr = &event->attr.base;
    if (role == ROLE_HIT)
        return true;
    if (!(attr->sample_type & PERF_SAMPLE_TIME) || attr->freq || attr->sample_period > 1 ||
        !event->format->fields.count)
        return false;
    const struct tracepoint_field *first = event->format->fields.items;
    if (role == ROLE_EXEC_PATH)
        return first->kind == VALUE_TEXT && text_equals(first->name, "filename");
    return role < ROLE_SYSCALL_ENTRY || (first->size == sizeof(uint64_t) && !first->big_endian);
}

/* The first event that serves as one end of system calls, in a recording with or without marks. */
static struct event_use *find_syscall_end(const struct recording *recording, event_use_vec *uses,
                                          enum event_role role, const char *tracepoint)
{
    VEC_FOREACH (use, uses)
        if (use->role == role)
            return use;
    VEC_FOREACH (event, &recording->events)
        if ((*event)->format && !is_marked(*event) &&
            text_equals((*event)->tracepoint, tracepoint) && can_serve(*event, role))
            return &uses->items[(*event)->index];
    return NULL;
}

bool stored_use_as_fault(const struct recording_event *event, const struct fault_kind *kind,
                         struct event_use *use)
{
    const struct perf_event_attr *attr = &event->attr.base;
    if (!attr_is_software(attr, kind->config) || !(attr->sample_type & PERF_SAMPLE_ADDR))
        return false;
    *use = (struct event_use){.role = ROLE_HIT, .label = kind->label, .is_fault = true};
    return true;
}

void stored_uses_read(const struct recording *recording, event_use_vec *uses)
{
    VEC_FOREACH (slot, &recording->events) {
        const struct recording_event *event = *slot;
        const struct perf_event_attr *attr = &event->attr.base;
        struct event_use use = {.role = ROLE_HIT, .label = event->name};
        if (attr_is_software(attr, PERF_COUNT_SW_DUMMY))
            use.role = ROLE_UNUSED;
        if (is_marked(event) && can_serve(event, (uint8_t)attr->config1)) {
            use.role = (uint8_t)attr->config1;
            if (attr->config1 & USE_IS_PROBE)
                use.label = strchr(event->format->name, ':') + 1;
            use.function = (uint32_t)attr->config2;
            use.match = read_match(event);
        }
        if (attr->config1 >> 32 == USE_MARK &&
            !stored_use_as_fault(event, request_fault_kind(REQUEST_MINOR_FAULTS), &use))
            stored_use_as_fault(event, request_fault_kind(REQUEST_MAJOR_FAULTS), &use);
        VEC_PUSH(uses, use);
    }
    struct event_use *entry =
        find_syscall_end(recording, uses, ROLE_SYSCALL_ENTRY, "raw_syscalls:sys_enter");
    struct event_use *exit =
        find_syscall_end(recording, uses, ROLE_SYSCALL_EXIT, "raw_syscalls:sys_exit");
    if (entry && exit && recording->origin.arch == ARCH_HOST) {
        entry->role = ROLE_SYSCALL_ENTRY;
        exit->role = ROLE_SYSCALL_EXIT;
        return;
    }
    if (entry && exit)
        notice("%s is from another architecture, so its system calls are not named or paired",
               recording->name);
    VEC_FOREACH (use, uses)
        use->role = use->role >= ROLE_SYSCALL_ENTRY ? ROLE_HIT : use->role;
}

static void store_declarations(const hit_type_vec *types, struct recording *file)
{
    AUTO(out_deinit) struct out text = {0};
    VEC_FOREACH (type, types)
        if (syscall_type_of(*type)->declarations)
            out_printf(&text, "\n%s:%s", (*type)->name, syscall_type_of(*type)->declarations);
    recording_set_feature(file, FEATURE_SONDE_SYSCALLS, out_peek(&text), text.length);
}

struct stored_notes *stored_notes_create(const struct trace_plan *plan, struct live_capture *live,
                                         struct recording *file)
{
    AUTO(syscall_table_deinit) struct syscall_table table = {0};
    AUTO_VEC hit_type_vec types = {0};
    syscall_table_list(&table, &plan->syscalls, &types);
    store_declarations(&types, file);
    struct stored_notes *stored = NEW(struct stored_notes);
    stored->losses = live_lost_intervals(live);
    for (uint32_t i = 0; i < live_source(live)->recording->events.count; i++) {
        struct event_use use = trace_plan_use(plan, live, i);
        const struct counter_set *set = live_counter_set(live, i);
        trace_plan_filter_in_kernel(plan, &use, NULL, set, 0);
        if (use.role == ROLE_SYSCALL_ENTRY && set->attr.clockid != CLOCK_MONOTONIC)
            notice("paths are recorded as addresses: copying them needs the monotonic clock");
        else if (use.role == ROLE_SYSCALL_ENTRY)
            stored->source = syscall_strings_create(&types, set, true);
    }
    return stored;
}

void stored_notes_destroy(struct stored_notes *stored)
{
    if (!stored)
        return;
    if (stored->source)
        syscall_strings_destroy(stored->source);
    out_deinit(&stored->waiting);
    out_deinit(&stored->late);
    out_deinit(&stored->record);
    free(stored);
}

static void hold(void *context, const void *copy, size_t size)
{
    struct stored_notes *stored = context;
    struct out *out = ((const struct copied_string *)copy)->late ? &stored->late : &stored->waiting;
    put_u64(out, ALIGN_UP(size, 8));
    out_bytes(out, copy, size);
    out_repeat(out, 0, (ptrdiff_t)(-size % 8));
}

/* Takes the first string that is held, unless it is newer than `time`. */
static const struct copied_string *take_due(struct out *held, size_t *written, uint64_t time)
{
    if (*written > held->length / 2) {
        held->length -= *written;
        memmove(held->data, held->data + *written, held->length);
        *written = 0;
    }
    if (*written == held->length)
        return NULL;
    const uint64_t *size = (const void *)(held->data + *written);
    const struct copied_string *copy = (const void *)(size + 1);
    if (copy->time > time)
        return NULL;
    *written += sizeof *size + *size;
    return copy;
}

static const void *put_note(struct stored_notes *stored, uint64_t mark, const void *contents,
                            size_t size, const char *text)
{
    struct trace_note_head head = {
        .pid = stored->trailer.pid, .tid = stored->trailer.tid, .mark = mark};
    char body[sizeof head + sizeof(struct copied_string)];
    memcpy(body, &head, sizeof head);
    memcpy(body + sizeof head, contents, size);
    stored->record.length = 0;
    record_put(&stored->record, PERF_RECORD_ITRACE_START, 0, body, sizeof head + size, text,
               &stored->trailer);
    return stored->record.data;
}

/* A note goes out just ahead of the sample that follows it, not as soon as it is known, so that it
 * is in the same file of a series, or the same stretch of a flight recorder, as its calls. */
const void *stored_notes_next(struct stored_notes *stored, const struct sample *sample)
{
    uint64_t previous = stored->trailer.time, time = sample ? sample->time : UINT64_MAX;
    if (sample) {
        stored->trailer = (struct record_trailer){
            .pid = sample->pid, .tid = sample->tid, .time = time, .cpu = (uint32_t)sample->cpu};
        if (previous < time && lost_intervals_overlap(stored->losses, previous, time))
            return put_note(stored, NOTE_LOSS, &previous, sizeof previous, NULL);
    }
    if (!stored->source)
        return NULL;
    syscall_strings_drain(stored->source, hold, stored);
    const struct copied_string *copy = take_due(&stored->waiting, &stored->written, time);
    if (!copy)
        copy = take_due(&stored->late, &stored->late_written, time);
    return copy ? put_note(stored, NOTE_STRING, copy, sizeof *copy, copy->text) : NULL;
}
