#include "view/script/script_records.h"

#include <inttypes.h>
#include <sys/mman.h>

bool shows_any_record(const struct shown_records *shown)
{
    return memcmp(shown, &(struct shown_records){0}, sizeof *shown) != 0;
}

bool shows_record(const struct shown_records *shown, uint32_t type)
{
    switch (type) {
    case PERF_RECORD_COMM:
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        return shown->tasks;
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
        return shown->mappings;
    case PERF_RECORD_SWITCH:
    case PERF_RECORD_SWITCH_CPU_WIDE:
        return shown->switches;
    case PERF_RECORD_NAMESPACES:
        return shown->namespaces;
    case PERF_RECORD_CGROUP:
        return shown->cgroups;
    case PERF_RECORD_LOST:
        return shown->losses;
    case RECORD_FINISHED_ROUND:
        return shown->rounds;
    case PERF_RECORD_KSYMBOL:
        return shown->bpf || shown->text_pokes;
    case PERF_RECORD_BPF_EVENT:
        return shown->bpf;
    case PERF_RECORD_TEXT_POKE:
        return shown->text_pokes;
    default:
        return false;
    }
}

bool record_passes(const struct sample_filter *filter, const struct pipeline_worker *worker,
                   const struct sideband *record)
{
    return !record->time || (sample_filter_in_scope(filter, record->time, record->cpu) &&
                             sample_filter_passes_task(filter, resolver_task(worker->resolver)));
}

struct cursor sideband_body(const struct sideband *record)
{
    struct cursor body = cursor_over(record->record, record_header(record->record).size, NULL, 0);
    cursor_bytes(&body, sizeof(struct perf_event_header));
    return body;
}

struct mapping_rights mapping_rights_of(const struct sideband *record)
{
    uint32_t prot = record->mmap.prot;
    return (struct mapping_rights){{prot & PROT_READ ? 'r' : '-', prot & PROT_WRITE ? 'w' : '-',
                                    prot & PROT_EXEC ? 'x' : '-',
                                    record->mmap.flags & MAP_SHARED ? 's' : 'p'}};
}

const char *namespace_name(uint64_t index)
{
    static const char *const names[] = {"net", "uts", "ipc", "pid", "user", "mnt", "cgroup"};
    return index < COUNT_OF(names) ? names[index] : "UNKNOWN";
}

static void put_mapping(struct out *out, const struct sideband *record)
{
    const __typeof__(record->mmap) *map = &record->mmap;
    out_printf(out, " %d/%d: [%#" PRIx64 "(%#" PRIx64 ") @ %#" PRIx64, record->pid, record->tid,
               map->start, map->size, map->offset);
    if (record->type == PERF_RECORD_MMAP) {
        out_printf(out, "]: %c ", map->prot & PROT_EXEC ? 'x' : 'r');
    } else {
        if (record->misc & PERF_RECORD_MISC_MMAP_BUILD_ID)
            out_printf(out, " <%s>", build_id_text(&map->build_id).text);
        else
            out_printf(out, " %02x:%02x %" PRIu64 " %" PRIu64, map->major, map->minor, map->inode,
                       map->inode_generation);
        out_printf(out, "]: %s ", mapping_rights_of(record).text);
    }
    out_text(out, map->path);
}

static void put_switch(struct out *out, const struct sideband *record)
{
    bool leaves = record->misc & PERF_RECORD_MISC_SWITCH_OUT;
    bool preempted = record->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT;
    out_printf(out, " %-4s%-7s", leaves ? "OUT" : "IN", leaves && preempted ? "preempt" : "");
    if (record->type == PERF_RECORD_SWITCH_CPU_WIDE)
        out_printf(out, "  %s pid/tid: %5d/%-5d", leaves ? "next" : "prev", record->other.pid,
                   record->other.tid);
}

static void put_namespaces(struct out *out, const struct sideband *record, struct cursor *body)
{
    cursor_u64(body);
    uint64_t count = cursor_u64(body);
    out_printf(out, " %d/%d - nr_namespaces: %" PRIu64 "\n\t\t[", record->pid, record->tid, count);
    for (uint64_t i = 0; i < count && cursor_left(body); i++) {
        uint64_t device = cursor_u64(body), inode = cursor_u64(body);
        out_printf(out, "%s%" PRIu64 "/%s: %" PRIu64 "/%#" PRIx64 "%s",
                   i && i % 4 == 0 ? "\n\t\t " : "", i, namespace_name(i), device, inode,
                   i + 1 < count ? ", " : "");
    }
    out_char(out, ']');
}

static void put_code_bytes(struct out *out, const char *label, struct cursor bytes)
{
    for (size_t i = 0; cursor_left(&bytes); i++) {
        if (i % 16 == 0)
            out_printf(out, "\n            %s bytes:", label);
        out_printf(out, " %02x", cursor_u8(&bytes));
    }
}

static void put_text_poke(struct out *out, struct cursor *body)
{
    uint64_t address = cursor_u64(body);
    uint16_t old_size = cursor_u16(body), new_size = cursor_u16(body);
    out_printf(out, " %" PRIx64 " old len %u new len %u", address, old_size, new_size);
    put_code_bytes(out, "Old", cursor_take(body, old_size));
    put_code_bytes(out, "New", cursor_take(body, new_size));
}

void script_put_record(struct out *out, const struct sideband *record)
{
    struct cursor body = sideband_body(record);
    out_string(out, "PERF_RECORD_");
    out_string(out, record_type_name(record->type));
    switch (record->type) {
    case PERF_RECORD_COMM:
        out_textf(out, "%s: %s:%d/%d", record->misc & PERF_RECORD_MISC_COMM_EXEC ? " exec" : "",
                  record->comm, record->pid, record->tid);
        break;
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        out_printf(out, "(%d:%d):(%d:%d)", record->pid, record->tid, record->parent.pid,
                   record->parent.tid);
        break;
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
        put_mapping(out, record);
        break;
    case PERF_RECORD_SWITCH:
    case PERF_RECORD_SWITCH_CPU_WIDE:
        put_switch(out, record);
        break;
    case PERF_RECORD_NAMESPACES:
        put_namespaces(out, record, &body);
        break;
    case PERF_RECORD_CGROUP:
        out_textf(out, " cgroup: %" PRIu64 " %s", record->cgroup.id, record->cgroup.path);
        break;
    case PERF_RECORD_LOST:
        out_printf(out, " lost %" PRIu64, record->lost);
        break;
    case PERF_RECORD_KSYMBOL:
        out_printf(out, " addr %" PRIx64 " len %u type %u flags 0x%x name ", record->ksymbol.start,
                   record->ksymbol.size, record->ksymbol.type, record->ksymbol.flags);
        out_text(out, record->ksymbol.name);
        break;
    case PERF_RECORD_BPF_EVENT: {
        uint16_t type = cursor_u16(&body), flags = cursor_u16(&body);
        out_printf(out, " type %u, flags %u, id %u", type, flags, cursor_u32(&body));
        break;
    }
    case PERF_RECORD_TEXT_POKE:
        put_text_poke(out, &body);
        break;
    default:
        break;
    }
    out_char(out, '\n');
}
