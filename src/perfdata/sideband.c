#include "perfdata/sideband.h"

#include <sys/mman.h>

size_t sideband_trailer_size(const struct perf_event_attr *attr)
{
    uint64_t type = attr->sample_type;
    size_t words = !!(type & PERF_SAMPLE_TID) + !!(type & PERF_SAMPLE_TIME) +
                   !!(type & PERF_SAMPLE_ID) + !!(type & PERF_SAMPLE_STREAM_ID) +
                   !!(type & PERF_SAMPLE_CPU) + !!(type & PERF_SAMPLE_IDENTIFIER);
    return attr->sample_id_all ? words * sizeof(uint64_t) : 0;
}

static struct cursor last_bytes(const struct cursor *rest, size_t size)
{
    struct cursor last = *rest;
    cursor_bytes(&last, cursor_left(rest) - size);
    return last;
}

/* Made-up records have an id of 0 and the first event's layout. */
static const struct recording_event *trailer_event(const struct recording *recording,
                                                   const struct cursor *rest)
{
    const struct recording_event *first = recording->events.items[0];
    uint64_t type = first->attr.base.sample_type;
    if (recording->events.count == 1 || !(type & (PERF_SAMPLE_ID | PERF_SAMPLE_IDENTIFIER)))
        return first;
    size_t words = 1;
    if (!(type & PERF_SAMPLE_IDENTIFIER))
        words += !!(type & PERF_SAMPLE_CPU) + !!(type & PERF_SAMPLE_STREAM_ID);
    struct cursor id = last_bytes(rest, words * sizeof(uint64_t));
    const struct recording_event *event = recording_event_by_id(recording, cursor_u64(&id));
    return event ? event : first;
}

/* `rest` starts after the body's known fields. Other recorders leave some trailers out. */
static void decode_trailer(const struct recording *recording, const struct cursor *rest,
                           bool has_task, struct sideband *sideband)
{
    if (!recording->events.count || !recording->events.items[0]->attr.base.sample_id_all)
        return;
    const struct recording_event *event = trailer_event(recording, rest);
    uint64_t type = event->attr.base.sample_type;
    size_t size = sideband_trailer_size(&event->attr.base);
    if (!size || size > cursor_left(rest))
        return;
    struct cursor trailer = last_bytes(rest, size);
    sideband->event = event;
    if (type & PERF_SAMPLE_TID) {
        int32_t pid = (int32_t)cursor_u32(&trailer), tid = (int32_t)cursor_u32(&trailer);
        sideband->writer_pid = pid;
        sideband->writer_tid = tid;
        sideband->pid = has_task ? sideband->pid : pid;
        sideband->tid = has_task ? sideband->tid : tid;
    }
    if (type & PERF_SAMPLE_TIME)
        sideband->time = cursor_u64(&trailer);
    if (type & PERF_SAMPLE_ID)
        sideband->id = cursor_u64(&trailer);
    if (type & PERF_SAMPLE_STREAM_ID)
        cursor_u64(&trailer);
    if (type & PERF_SAMPLE_CPU)
        sideband->cpu = (int32_t)cursor_u64(&trailer); /* and a reserved half */
    if (type & PERF_SAMPLE_IDENTIFIER)
        sideband->id = cursor_u64(&trailer);
}

static void decode_task(struct cursor *body, struct sideband *sideband)
{
    sideband->pid = (int32_t)cursor_u32(body);
    sideband->tid = (int32_t)cursor_u32(body);
}

static void decode_mmap(struct cursor *body, struct sideband *sideband)
{
    decode_task(body, sideband);
    sideband->mmap.start = cursor_u64(body);
    sideband->mmap.size = cursor_u64(body);
    sideband->mmap.offset = cursor_u64(body);
    if (sideband->type == PERF_RECORD_MMAP) {
        sideband->mmap.prot =
            PROT_READ | (sideband->misc & PERF_RECORD_MISC_MMAP_DATA ? 0 : PROT_EXEC);
    } else {
        if (sideband->misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
            const uint8_t *id = cursor_bytes(body, 4 + BUILD_ID_MAX);
            if (id)
                sideband->mmap.build_id = build_id_from(id + 4, MIN(id[0], BUILD_ID_MAX));
        } else {
            sideband->mmap.major = cursor_u32(body);
            sideband->mmap.minor = cursor_u32(body);
            sideband->mmap.inode = cursor_u64(body);
            sideband->mmap.inode_generation = cursor_u64(body);
        }
        sideband->mmap.prot = cursor_u32(body);
        sideband->mmap.flags = cursor_u32(body);
    }
    sideband->mmap.path = cursor_string(body);
}

static void decode_build_id(struct cursor *body, struct sideband *sideband)
{
    sideband->pid = (int32_t)cursor_u32(body);
    const uint8_t *id = cursor_bytes(body, BUILD_ID_MAX + 4);
    if (id) {
        size_t size = sideband->misc & MISC_BUILD_ID_SIZE ? id[BUILD_ID_MAX] : BUILD_ID_MAX;
        sideband->mmap.build_id = build_id_from(id, MIN(size, BUILD_ID_MAX));
    }
    sideband->mmap.path = cursor_string(body);
}

/* Returns whether the body names the task. */
static bool decode_body(struct cursor *body, struct sideband *sideband)
{
    switch (sideband->type) {
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
        decode_mmap(body, sideband);
        return true;
    case PERF_RECORD_COMM:
        decode_task(body, sideband);
        sideband->comm = cursor_string(body);
        return true;
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        sideband->pid = (int32_t)cursor_u32(body);
        sideband->parent.pid = (int32_t)cursor_u32(body);
        sideband->tid = (int32_t)cursor_u32(body);
        sideband->parent.tid = (int32_t)cursor_u32(body);
        cursor_u64(body);
        return true;
    case PERF_RECORD_READ:
    case PERF_RECORD_NAMESPACES:
    case PERF_RECORD_ITRACE_START:
        decode_task(body, sideband);
        return true;
    case PERF_RECORD_LOST:
        cursor_u64(body);
        sideband->lost = cursor_u64(body);
        break;
    case PERF_RECORD_LOST_SAMPLES:
        sideband->lost = cursor_u64(body);
        break;
    case PERF_RECORD_SWITCH_CPU_WIDE:
        sideband->other.pid = (int32_t)cursor_u32(body);
        sideband->other.tid = (int32_t)cursor_u32(body);
        break;
    case PERF_RECORD_KSYMBOL:
        sideband->ksymbol.start = cursor_u64(body);
        sideband->ksymbol.size = cursor_u32(body);
        sideband->ksymbol.type = cursor_u16(body);
        sideband->ksymbol.flags = cursor_u16(body);
        sideband->ksymbol.name = cursor_string(body);
        break;
    case PERF_RECORD_CGROUP:
        sideband->cgroup.id = cursor_u64(body);
        sideband->cgroup.path = cursor_string(body);
        break;
    case RECORD_BUILD_ID:
        decode_build_id(body, sideband);
        break;
    default:
        break;
    }
    return false;
}

struct error *sideband_decode(const struct recording *recording, const void *record,
                              uint64_t file_offset, struct sideband *sideband)
{
    struct perf_event_header header = record_header(record);
    memset(sideband, 0, sizeof *sideband);
    sideband->record = record;
    sideband->type = header.type;
    sideband->misc = header.misc;
    sideband->cpu = sideband->pid = sideband->tid = -1;
    sideband->writer_pid = sideband->writer_tid = -1;

    struct cursor body = cursor_over(record, header.size, recording->name, file_offset);
    cursor_bytes(&body, sizeof header);
    bool has_task = decode_body(&body, sideband);
    if (body.overrun) {
        struct cursor place = cursor_over(record, header.size, recording->name, file_offset);
        return cursor_error(&place, "a %s record of %u bytes is too short for its fields",
                            record_type_name(header.type), header.size);
    }
    if (header.type < RECORD_ATTR)
        decode_trailer(recording, &body, has_task, sideband);
    return NULL;
}
