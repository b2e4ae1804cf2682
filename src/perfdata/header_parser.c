#include "perfdata/header_parser.h"

#include "base/text.h"
#include "event/attr_text.h"
#include "perfdata/sample.h"
#include "perfdata/swap.h"
#include "perfdata/tracing_data.h"

#include <time.h>

struct named_config {
    uint64_t config;
    const char *name;
};

void header_parser_deinit(struct header_parser *parser)
{
    VEC_FREE(&parser->old_names);
}

const char *feature_string(struct cursor *cursor)
{
    struct cursor room = cursor_take(cursor, cursor_u32(cursor));
    const char *text = cursor_left(&room) ? cursor_string(&room) : "";
    if (room.overrun)
        cursor_bytes(cursor, UINT64_MAX);
    return text;
}

const char *recording_feature_string(const struct recording *recording, enum feature_id id)
{
    struct cursor cursor = recording_feature(recording, id);
    const char *text = feature_string(&cursor);
    return *text ? text : NULL;
}

/* A string that fills the rest of a record, perhaps without a zero. */
static const char *copy_rest(struct recording *recording, struct cursor rest)
{
    return arena_copy(&recording->arena, rest.at,
                      strnlen((const char *)rest.at, cursor_left(&rest)));
}

struct error *header_parser_add_event(struct header_parser *parser, struct cursor attr,
                                      struct cursor ids)
{
    struct recording *recording = parser->recording;
    if (cursor_left(&attr) < PERF_ATTR_SIZE_VER0)
        return cursor_error(&attr, "an event's attributes have the impossible size %zu",
                            cursor_left(&attr));
    if (recording->events.count == EVENTS_MAX)
        return cursor_error(&attr, "the recording has more events than the limit of %d",
                            EVENTS_MAX);
    struct cursor start = attr;
    cursor_u32(&start);
    size_t stated = cursor_u32(&start);
    struct event_attr decoded = {0};
    memcpy(&decoded, attr.at,
           MIN(MIN(cursor_left(&attr), sizeof decoded), MAX(stated, PERF_ATTR_SIZE_VER0)));
    if (attr.swap)
        swap_attr(&decoded);
    struct recording_event *event = recording_add_event(recording, &decoded, "");
    while (cursor_left(&ids) >= sizeof(uint64_t))
        recording_add_id(recording, event, cursor_u64(&ids));
    return NULL;
}

static struct error *add_build_id(struct recording *recording, uint16_t misc, struct cursor body)
{
    cursor_u32(&body);
    const uint8_t *bytes = cursor_bytes(&body, BUILD_ID_MAX + 4);
    const char *path = cursor_string(&body);
    if (body.overrun)
        return cursor_check(&body, "a build-id");
    size_t size = misc & MISC_BUILD_ID_SIZE ? MIN(bytes[BUILD_ID_MAX], BUILD_ID_MAX) : BUILD_ID_MAX;
    struct build_id id = build_id_from(bytes, size);
    unsigned mode = misc & PERF_RECORD_MISC_CPUMODE_MASK;
    recording_add_build_id(recording, path, &id,
                           mode == PERF_RECORD_MISC_KERNEL ||
                               mode == PERF_RECORD_MISC_GUEST_KERNEL);
    return NULL;
}

static struct error *add_build_ids(struct recording *recording, struct cursor list)
{
    while (cursor_left(&list)) {
        cursor_u32(&list);
        uint16_t misc = cursor_u16(&list);
        uint64_t size = cursor_u16(&list);
        TRY(add_build_id(recording, misc, cursor_take(&list, size - 8)));
    }
    return NULL;
}

bool header_parser_wants_feature(uint64_t id)
{
    return (id > 0 && id < FEATURE_PERF_END) ||
           (id >= FEATURE_SONDE_NAMES && id <= FEATURE_SONDE_SYSCALLS);
}

struct error *header_parser_add_feature(struct header_parser *parser, uint64_t id,
                                        struct cursor data)
{
    struct recording *recording = parser->recording;
    if (!header_parser_wants_feature(id))
        return NULL;
    size_t size = cursor_left(&data);
    uint8_t *copy = arena_copy(&recording->arena, data.at, size);
    struct cursor kept = cursor_over(copy, size, recording->name, cursor_offset(&data));
    kept.swap = data.swap;
    if (id == FEATURE_BUILD_ID)
        TRY(add_build_ids(recording, kept));
    else if (id == FEATURE_EVENT_DESC)
        parser->event_names = kept;
    else if (data.swap && !swap_feature((enum feature_id)id, copy, &size))
        return NULL;
    recording->features[id] =
        (struct recording_feature){.data = copy, .size = size, .file_offset = kept.origin};
    return NULL;
}

void header_parser_add_event_type(struct header_parser *parser, struct cursor entry)
{
    uint64_t config = cursor_u64(&entry);
    if (parser->old_names.count < EVENTS_MAX)
        VEC_PUSH(&parser->old_names,
                 (struct named_config){config, copy_rest(parser->recording, entry)});
}

static void update_event(struct recording *recording, struct cursor body)
{
    uint64_t kind = cursor_u64(&body);
    struct recording_event *event = map_get_pointer(&recording->event_by_id, cursor_u64(&body));
    if (event && kind == EVENT_UPDATE_NAME)
        event->name = copy_rest(recording, body);
}

struct error *header_parser_add_record(void *context, struct perf_event_header header,
                                       struct cursor body)
{
    struct header_parser *parser = context;
    switch (header.type) {
    case RECORD_ATTR: {
        struct cursor start = body;
        cursor_u32(&start);
        uint32_t size = cursor_u32(&start);
        struct cursor attr = cursor_take(&body, size ? size : PERF_ATTR_SIZE_VER0);
        TRY(cursor_check(&body, "an event's attributes"));
        return header_parser_add_event(parser, attr, body);
    }
    case RECORD_FEATURE: {
        uint64_t id = cursor_u64(&body);
        /* The end of the features is marked by an empty one with the writer's first unused id. */
        bool is_flag = id == FEATURE_BRANCH_STACK || id == FEATURE_AUXTRACE || id == FEATURE_STAT;
        return cursor_left(&body) || is_flag ? header_parser_add_feature(parser, id, body) : NULL;
    }
    case RECORD_TRACING_DATA:
        return header_parser_add_feature(parser, FEATURE_TRACING_DATA, body);
    case RECORD_BUILD_ID:
        return add_build_id(parser->recording, header.misc, body);
    case RECORD_EVENT_TYPE:
        header_parser_add_event_type(parser, body);
        return NULL;
    case RECORD_EVENT_UPDATE:
        update_event(parser->recording, body);
        return NULL;
    default:
        return NULL;
    }
}

static struct error *apply_event_names(struct recording *recording, struct cursor list)
{
    uint32_t count = cursor_u32(&list), attr_size = cursor_u32(&list);
    for (uint32_t i = 0; i < count && !list.overrun; i++) {
        cursor_bytes(&list, attr_size);
        uint64_t id_count = cursor_u32(&list);
        const char *name = feature_string(&list);
        struct cursor ids = cursor_take(&list, id_count * sizeof(uint64_t));
        struct recording_event *event =
            id_count ? map_get_pointer(&recording->event_by_id, cursor_u64(&ids)) : NULL;
        if (!event && count == recording->events.count)
            event = recording->events.items[i];
        if (event && !*event->name)
            event->name = name;
    }
    return cursor_check(&list, "the events' names");
}

static void name_by_attr(const struct header_parser *parser, struct recording_event *event)
{
    if (event->attr.base.type == PERF_TYPE_TRACEPOINT) {
        VEC_FOREACH (old, &parser->old_names)
            if (old->config == event->attr.base.config && *old->name)
                event->name = old->name;
        if (event->tracepoint)
            event->name = event->tracepoint;
        if (*event->name)
            return;
    }
    AUTO(out_deinit) struct out name = {0};
    attr_put_name(&name, &event->attr.base);
    event->name = arena_strdup(&parser->recording->arena, out_peek(&name));
}

static struct error *apply_groups(struct recording *recording)
{
    struct cursor list = recording_feature(recording, FEATURE_GROUP_DESC);
    uint64_t first_free = 0;
    for (uint32_t left = cursor_left(&list) ? cursor_u32(&list) : 0; left; left--) {
        const char *name = feature_string(&list);
        uint64_t leader = cursor_u32(&list), members = cursor_u32(&list);
        TRY(cursor_check(&list, "the groups of events"));
        if (!members || leader < first_free || leader + members > recording->events.count)
            return cursor_error(&list, "a group names events that the recording lacks");
        first_free = leader + members;
        recording->events.items[leader]->member_count = (uint32_t)members;
        if (*name && !text_equals(name, "{anon_group}"))
            recording->events.items[leader]->group_name = name;
        for (uint64_t i = leader; i < first_free; i++)
            recording->events.items[i]->leader = (uint32_t)leader;
    }
    return NULL;
}

/* Without a name for it, the registers in the samples tell the architecture. */
static enum arch find_arch(const struct recording *recording)
{
    const char *name = recording_feature_string(recording, FEATURE_ARCH);
    if (name && text_equals(name, "x86_64"))
        return ARCH_X86_64;
    if (name)
        return text_equals(name, "aarch64") || text_equals(name, "arm64") ? ARCH_AARCH64
                                                                          : ARCH_OTHER;
    VEC_FOREACH (event, &recording->events) {
        uint64_t registers = (*event)->attr.base.sample_regs_user;
        if (registers >> 31)
            return ARCH_AARCH64;
        if (registers >> 16)
            return ARCH_X86_64;
    }
    return ARCH_HOST;
}

static void describe_origin(struct recording *recording)
{
    struct binary_origin *origin = &recording->origin;
    origin->arch = find_arch(recording);
    origin->hostname = recording->hostname = recording_feature_string(recording, FEATURE_HOSTNAME);
    origin->kernel_release = recording_feature_string(recording, FEATURE_OSRELEASE);
    origin->names = recording->features[FEATURE_SONDE_NAMES].data;
    origin->names_size = recording->features[FEATURE_SONDE_NAMES].size;
    const struct perf_event_attr *attr = &recording->events.items[0]->attr.base;
    origin->monotonic = attr->use_clockid && attr->clockid == CLOCK_MONOTONIC;
    VEC_FOREACH (entry, &recording->build_ids)
        if (text_after(entry->path, "[kernel.kallsyms]") ||
            (entry->kernel && text_after(path_basename(entry->path), "vmlinux")))
            origin->kernel_build_id = entry->id;
    struct cursor times = recording_feature(recording, FEATURE_SAMPLE_TIME);
    recording->first_time = cursor_u64(&times);
    recording->last_time = cursor_u64(&times);
}

static struct error *check_id_positions(const struct recording *recording)
{
    int position = sample_id_position(recording->events.items[0]->attr.base.sample_type);
    VEC_FOREACH (event, &recording->events)
        if (sample_id_position((*event)->attr.base.sample_type) != position)
            return error_new("%s: the events keep their ids in different places, so their samples "
                             "cannot be told apart",
                             recording->name);
    return NULL;
}

struct error *header_parser_complete(struct header_parser *parser)
{
    struct recording *recording = parser->recording;
    if (!recording->events.count)
        return error_new("%s: the recording ends before it describes any event", recording->name);
    TRY(check_id_positions(recording));
    if (parser->event_names.start)
        TRY(apply_event_names(recording, parser->event_names));
    TRY(recording_parse_formats(recording));
    VEC_FOREACH (event, &recording->events)
        if (!*(*event)->name)
            name_by_attr(parser, *event);
    TRY(apply_groups(recording));
    describe_origin(recording);
    return NULL;
}
