#include "perfdata/feature_writer.h"

enum {
    STRING_UNIT = 64,
    HOST_PID = -1, /* a build-id's machine */
};

void put_feature_string(struct out *out, const char *text)
{
    size_t length = strlen(text), room = ALIGN_UP(length + 1, STRING_UNIT);
    put_u32(out, (uint32_t)room);
    out_bytes(out, text, length);
    out_repeat(out, 0, (ptrdiff_t)(room - length));
}

uint32_t smallest_attr_size(const struct recording *recording)
{
    size_t used = PERF_ATTR_SIZE_VER0;
    VEC_FOREACH (event, &recording->events) {
        const uint8_t *bytes = (const uint8_t *)&(*event)->attr;
        for (size_t end = used; end < sizeof(struct event_attr); end++)
            if (bytes[end])
                used = end + 1;
        /* Readers that go by the version want the fields that the samples depend on. */
        const struct perf_event_attr *attr = &(*event)->attr.base;
        if (attr->use_clockid || attr->sample_type & PERF_SAMPLE_BRANCH_STACK)
            used = MAX(used, PERF_ATTR_SIZE_VER3);
    }
    return used > PERF_ATTR_SIZE_VER2 ? (uint32_t)MAX(ALIGN_UP(used, 8), PERF_ATTR_SIZE_VER3)
                                      : (uint32_t)ALIGN_UP(used, 8);
}

void put_attr(struct out *out, const struct recording_event *event, uint32_t size)
{
    struct event_attr attr = event->attr;
    attr.base.size = size;
    out_bytes(out, &attr, size);
}

void put_build_id_record(struct out *out, const struct recording_build_id *entry)
{
    uint16_t mode = entry->kernel ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER;
    size_t start = record_begin(out, RECORD_BUILD_ID, mode | MISC_BUILD_ID_SIZE);
    put_u32(out, (uint32_t)HOST_PID);
    out_bytes(out, entry->id.bytes, BUILD_ID_MAX);
    put_u32(out, entry->id.size);
    out_bytes(out, entry->path, strlen(entry->path) + 1);
    record_end(out, start);
}

static void put_event_names(struct out *out, const struct recording *recording, bool brief)
{
    uint32_t attr_size = smallest_attr_size(recording);
    put_u32(out, (uint32_t)recording->events.count);
    put_u32(out, attr_size);
    VEC_FOREACH (event, &recording->events) {
        size_t count = brief ? MIN((*event)->ids.count, 1) : (*event)->ids.count;
        put_attr(out, *event, attr_size);
        put_u32(out, (uint32_t)count);
        put_feature_string(out, (*event)->name);
        out_bytes(out, (*event)->ids.items, count * sizeof(uint64_t));
    }
}

static bool put_groups(struct out *out, const struct recording *recording)
{
    uint32_t count = 0;
    VEC_FOREACH (event, &recording->events)
        count += (*event)->member_count > 1;
    if (!count)
        return false;
    put_u32(out, count);
    VEC_FOREACH (event, &recording->events) {
        if ((*event)->member_count > 1) {
            put_feature_string(out, (*event)->group_name ? (*event)->group_name : "{anon_group}");
            put_u32(out, (*event)->index);
            put_u32(out, (*event)->member_count);
        }
    }
    return true;
}

bool put_feature(struct out *out, const struct recording *recording, enum feature_id id, bool brief)
{
    switch (id) {
    case FEATURE_BUILD_ID:
        VEC_FOREACH (entry, &recording->build_ids)
            put_build_id_record(out, entry);
        return recording->build_ids.count;
    case FEATURE_EVENT_DESC:
        put_event_names(out, recording, brief);
        return true;
    case FEATURE_GROUP_DESC:
        return put_groups(out, recording);
    case FEATURE_BRANCH_STACK:
        VEC_FOREACH (event, &recording->events)
            if ((*event)->attr.base.sample_type & PERF_SAMPLE_BRANCH_STACK &&
                !((*event)->attr.base.branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK))
                return true;
        return false;
    case FEATURE_DIR_FORMAT: /* these two describe the layout of a file that was read */
    case FEATURE_AUXTRACE:
        return false;
    default:
        out_bytes(out, recording->features[id].data, recording->features[id].size);
        return recording->features[id].size || (id == FEATURE_STAT && recording->features[id].data);
    }
}
