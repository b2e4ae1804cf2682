#include "capture/synthesize.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/proc.h"
#include "base/text.h"
#include "binary/kernel/running_kernel.h"
#include "binary/live_process.h"
#include "capture/bpf/loaded_programs.h"
#include "capture/moved_text.h"
#include "capture/ring/ring_record.h"

#include <limits.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/utsname.h>

/* Where the kernel lies on both architectures, for when its address is hidden. */
#define UPPER_HALF UINT64_C(0xffff000000000000)

enum {
    LONGEST_NAME = 15
};

void synthesizer_deinit(struct synthesizer *synthesizer)
{
    out_deinit(&synthesizer->records);
    map_deinit(&synthesizer->build_id_by_file);
    arena_deinit(&synthesizer->arena);
}

static void set_build_id(struct mmap2_body *body, uint16_t *misc, const struct build_id *id)
{
    if (!id || !id->size)
        return;
    *misc |= PERF_RECORD_MISC_MMAP_BUILD_ID;
    body->major = 0;
    body->build_id_size = id->size;
    memcpy(body->build_id, id->bytes, sizeof body->build_id);
}

static void put_mapping(struct synthesizer *synthesizer, uint16_t misc, struct mmap2_body body,
                        const struct build_id *id, const char *path)
{
    set_build_id(&body, &misc, id);
    record_put(
        &synthesizer->records, PERF_RECORD_MMAP2, misc, &body, sizeof body, path,
        &(struct record_trailer){
            .pid = body.pid, .tid = body.tid, .time = synthesizer->time, .id = synthesizer->id});
}

static struct mmap2_body kernel_mapping(uint64_t start, uint64_t size, uint64_t offset)
{
    return (struct mmap2_body){.pid = -1,
                               .tid = 0,
                               .start = start,
                               .size = size,
                               .offset = offset,
                               .prot = PROT_READ | PROT_EXEC};
}

/* Lines of /proc/modules: NAME SIZE USERS DEPENDENTS STATE ADDRESS. */
static void list_modules(struct arena *arena, string_vec *names, u64_vec *ranges)
{
    AUTO_FREE char *text = file_read_trimmed("/proc/modules");
    AUTO_VEC string_vec lines = {0};
    text_split(text ? text : "", "\n", arena, &lines);
    VEC_FOREACH (line, &lines) {
        AUTO_VEC string_vec words = {0};
        text_split(*line, " ", arena, &words);
        uint64_t start, size;
        if (words.count < 6 || !parse_u64(words.items[1], &size) ||
            !parse_u64(words.items[5], &start) || !start)
            continue;
        VEC_PUSH(names, words.items[0]);
        VEC_PUSH(ranges, start);
        VEC_PUSH(ranges, start + size);
    }
}

/* Maps the hash of each installed module's name to its file, by which perf finds its symbols. */
static void list_module_files(struct arena *arena, struct map *files)
{
    struct utsname system;
    uname(&system);
    const char *root = arena_printf(arena, "/lib/modules/%s", system.release);
    AUTO_FREE char *list = file_read_trimmed("%s/modules.dep", root);
    if (!list)
        list = file_read_trimmed("%s/modules.order", root);
    for (char *rest = list; rest;) {
        char *line = strsep(&rest, "\n");
        const char *file = strsep(&line, ":");
        AUTO_FREE char *name = kernel_module_name(file);
        map_set_pointer(files, hash_bytes(name, strlen(name)),
                        arena_printf(arena, "%s/%s", root, file));
    }
}

static void put_bpf_function(void *context, uint64_t start, uint32_t size, const char *name)
{
    struct synthesizer *synthesizer = context;
    struct {
        uint64_t start;
        uint32_t size;
        uint16_t type, flags;
    } body = {.start = start, .size = size, .type = PERF_RECORD_KSYMBOL_TYPE_BPF};
    record_put(&synthesizer->records, PERF_RECORD_KSYMBOL, 0, &body, sizeof body, name,
               &(struct record_trailer){.pid = -1, .tid = 0, .id = synthesizer->id});
}

void synthesize_kernel(struct synthesizer *synthesizer, bool with_modules)
{
    AUTO_VEC string_vec names = {0};
    AUTO_VEC u64_vec ranges = {0};
    if (with_modules)
        list_modules(&synthesizer->arena, &names, &ranges);

    /* Finding _etext would mean reading all of kallsyms, so the image runs to what comes next. */
    const char *reference = "_text";
    uint64_t text = kernel_symbol_address(reference);
    if (!text && (text = kernel_symbol_address("_stext")))
        reference = "_stext";
    uint64_t start = text ? text : UPPER_HALF, end = UINT64_MAX;
    for (size_t i = 0; i < ranges.count; i += 2)
        end = ranges.items[i] > start ? MIN(end, ranges.items[i]) : end;
    struct build_id id = kernel_build_id();
    put_mapping(synthesizer, PERF_RECORD_MISC_KERNEL, kernel_mapping(start, end - start, text), &id,
                arena_printf(&synthesizer->arena, "[kernel.kallsyms]%s", reference));

    AUTO(map_deinit) struct map files = {0};
    if (names.count)
        list_module_files(&synthesizer->arena, &files);
    for (size_t i = 0; i < names.count; i++) {
        /* Since Linux 6.4 a module's size includes data that lies elsewhere. */
        start = ranges.items[2 * i];
        end = ranges.items[2 * i + 1];
        for (size_t other = 0; other < ranges.count; other += 2)
            end = ranges.items[other] > start ? MIN(end, ranges.items[other]) : end;
        const char *name = names.items[i];
        const char *file = map_get_pointer(&files, hash_bytes(name, strlen(name)));
        id = kernel_module_build_id(name);
        put_mapping(synthesizer, PERF_RECORD_MISC_KERNEL, kernel_mapping(start, end - start, 0),
                    &id, file ? file : arena_printf(&synthesizer->arena, "[%s]", name));
    }
}

void synthesize_bpf_programs(struct synthesizer *synthesizer)
{
    loaded_programs_visit(put_bpf_function, synthesizer);
}

void synthesize_comm(struct synthesizer *synthesizer, struct target_thread thread, const char *name)
{
    AUTO_FREE char *shortened = xstrndup(name, LONGEST_NAME);
    record_put(&synthesizer->records, PERF_RECORD_COMM, 0, &thread, sizeof thread, shortened,
               &(struct record_trailer){.pid = thread.pid,
                                        .tid = thread.tid,
                                        .time = synthesizer->time,
                                        .id = synthesizer->id});
}

void synthesize_namespaces(struct synthesizer *synthesizer, struct target_thread thread)
{
    static const char *const names[NR_NAMESPACES] = {
        [NET_NS_INDEX] = "net",      [UTS_NS_INDEX] = "uts",   [IPC_NS_INDEX] = "ipc",
        [PID_NS_INDEX] = "pid",      [USER_NS_INDEX] = "user", [MNT_NS_INDEX] = "mnt",
        [CGROUP_NS_INDEX] = "cgroup"};
    if (!synthesizer->namespaces)
        return;
    struct {
        struct target_thread thread;
        uint64_t count;
        struct perf_ns_link_info links[NR_NAMESPACES];
    } body = {.thread = thread, .count = NR_NAMESPACES};
    for (size_t i = 0; i < NR_NAMESPACES; i++) {
        AUTO_FREE char *path = xasprintf("/proc/%d/ns/%s", thread.tid, names[i]);
        struct stat status;
        if (stat(path, &status) == 0)
            body.links[i] = (struct perf_ns_link_info){status.st_dev, status.st_ino};
    }
    record_put(&synthesizer->records, PERF_RECORD_NAMESPACES, 0, &body, sizeof body, NULL,
               &(struct record_trailer){.pid = thread.pid,
                                        .tid = thread.tid,
                                        .time = synthesizer->time,
                                        .id = synthesizer->id});
}

static void describe_thread(struct synthesizer *synthesizer, struct target_thread thread)
{
    struct proc_stat task;
    if (!proc_stat_read(thread.pid, thread.tid, &task))
        return;
    pid_t parent = thread.tid == thread.pid ? task.parent : thread.pid;
    struct {
        int32_t pid, parent_pid, tid, parent_tid;
        uint64_t time;
    } fork = {.pid = thread.pid, .parent_pid = parent, .tid = thread.tid, .parent_tid = parent};
    record_put(&synthesizer->records, PERF_RECORD_FORK, PERF_RECORD_MISC_FORK_EXEC, &fork,
               sizeof fork, NULL,
               &(struct record_trailer){.pid = thread.pid,
                                        .tid = thread.tid,
                                        .time = synthesizer->time,
                                        .id = synthesizer->id});
    synthesize_comm(synthesizer, thread, task.name);
    synthesize_namespaces(synthesizer, thread);
}

void synthesize_threads(struct synthesizer *synthesizer, const struct target_thread *threads,
                        size_t count)
{
    /* Readers hang the mappings on the main thread, whether it is measured or not. */
    describe_thread(synthesizer, (struct target_thread){threads->pid, threads->pid});
    for (size_t i = 0; i < count; i++)
        if (threads[i].tid != threads[i].pid)
            describe_thread(synthesizer, threads[i]);
}

struct known_file {
    struct build_id id;
    uint64_t written; /* the time of day */
};

static uint64_t time_written(const struct stat *status)
{
    /* The first may have been set to anything, and the second also follows links and modes. */
    return MIN(timespec_ns(status->st_mtim), timespec_ns(status->st_ctim));
}

static const struct known_file *find_file(struct synthesizer *synthesizer,
                                          const struct mmap2_body *body, pid_t tid,
                                          const char *path, uint64_t version)
{
    uint64_t identity[] = {key_pair(body->major, body->minor), body->inode, body->generation,
                           version};
    uint64_t key = hash_bytes(identity, sizeof identity);
    if (!map_get(&synthesizer->build_id_by_file, key)) {
        struct binary_key mapped = {.path = path,
                                    .inode = body->inode,
                                    .pid = tid,
                                    .start = body->start,
                                    .end = body->start + body->size};
        AUTO_PTR(elf_file_close) struct elf_file *file = live_open_binary(&mapped, NULL);
        if (!file)
            return NULL;
        struct known_file known = {file->build_id, time_written(&file->status)};
        map_set_pointer(&synthesizer->build_id_by_file, key,
                        arena_copy(&synthesizer->arena, &known, sizeof known));
    }
    return map_get_pointer(&synthesizer->build_id_by_file, key);
}

void synthesize_build_id(struct synthesizer *synthesizer, void *record, clockid_t clock)
{
    struct perf_event_header *header = record;
    if (header->type != PERF_RECORD_MMAP2 || header->misc & PERF_RECORD_MISC_MMAP_BUILD_ID)
        return;
    struct mmap2_body *body = (void *)(header + 1);
    const char *path = (const char *)(body + 1);
    if (!body->inode || !(body->prot & PROT_EXEC))
        return;
    /* A file may be overwritten in place between two mappings. */
    AUTO_FREE char *in_its_root = xasprintf("/proc/%d/root%s", body->pid, path);
    struct stat status;
    bool exists = stat(in_its_root, &status) == 0 || stat(path, &status) == 0;
    const struct known_file *file =
        find_file(synthesizer, body, body->pid, path, exists ? timespec_ns(status.st_ctim) : 0);
    uint64_t age = clock_ns(clock) - record_view_time(record_view_of(record));
    if (file && file->written <= clock_ns(CLOCK_REALTIME) - age)
        set_build_id(body, &header->misc, &file->id);
}

/* As the kernel spells it in its own records. */
static const char *recorded_path(const char *path)
{
    if (!*path || text_after(path, "[anon:"))
        return "//anon";
    return strlen(path) < PATH_MAX ? path : "//toolong";
}

void synthesize_mappings(struct synthesizer *synthesizer, pid_t pid, pid_t live_thread)
{
    AUTO_FREE char *maps = file_read_trimmed("/proc/%d/maps", live_thread);
    AUTO_VEC VEC(struct proc_mapping) lines = {0};
    struct proc_mapping line;
    for (char *rest = maps; proc_mapping_next(&rest, &line);)
        VEC_PUSH(&lines, line);
    moved_text_restore(lines.items, lines.count, live_thread);
    for (size_t i = 0; i < lines.count; i++) {
        line = lines.items[i];
        struct mmap2_body body = {.pid = pid,
                                  .tid = pid,
                                  .start = line.start,
                                  .size = line.end - line.start,
                                  .offset = line.offset,
                                  .major = line.major,
                                  .minor = line.minor,
                                  .inode = line.inode,
                                  .prot = line.prot,
                                  .flags = line.flags};
        const char *path = recorded_path(line.path);
        bool code = body.prot & PROT_EXEC;
        const struct known_file *file =
            code && body.inode ? find_file(synthesizer, &body, live_thread, path, 0) : NULL;
        if (code || (synthesizer->data_mappings && body.prot & PROT_READ))
            put_mapping(synthesizer,
                        PERF_RECORD_MISC_USER | (code ? 0 : PERF_RECORD_MISC_MMAP_DATA), body,
                        file ? &file->id : NULL, path);
    }
}
