/* A process's generated code. A jitdump goes before a perf map, and the copy that the recorder kept
 * before the file in /tmp, which may be a later process's. */
#include "base/clock.h"
#include "binary/cache/cache.h"
#include "binary/internal.h"
#include "binary/live_process.h"
#include "binary/remedies.h"
#include "binary/source/function_table.h"

#include <errno.h>
#include <sys/uio.h>
#include <unistd.h>

#define REFRESH_NS (50 * NS_PER_MS)
#define SPARING_NS_PER_LAYER (2 * NS_PER_MS)
#define LARGEST_JIT_FILE (INT64_C(4) << 30)

struct jit_layer {
    struct jit_table table;
    uint8_t *bytes;
    struct jit_layer *older;
};

static void jit_init(struct binary *binary)
{
    binary->path = arena_printf(&binary->arena, "/tmp/perf-%d.map", binary->key.pid);
    binary->name = arena_printf(&binary->arena, "[JIT] tid %d", binary->key.pid);
    const struct remedies *runtime =
        map_get_pointer(&binary->origin->runtime_by_pid, (uint64_t)binary->key.pid);
    binary->jit.links_stacks = runtime && runtime->links_stacks;
    binary->jit.is_timed =
        binary->recorded && binary->recorded->growth.count && binary->origin->facts.monotonic;
    if (binary->recorded && binary->origin->facts.monotonic)
        binary->jit.clock_shift = binary->recorded->clock_offset;
}

static void jit_deinit(struct binary *binary)
{
    jit_history_deinit(&binary->jit.history);
    for (struct jit_layer *layer = binary->jit.layers, *older; layer; layer = older) {
        older = layer->older;
        jit_table_deinit(&layer->table);
        free(layer->bytes);
        free(layer);
    }
}

static struct jit_layer *begin_layer(struct binary *binary)
{
    struct jit_layer *layer = NEW(struct jit_layer);
    layer->table.next_offset = binary->jit.next_offset;
    layer->older = binary->jit.layers;
    return layer;
}

static void publish(struct binary *binary, struct jit_layer *layer)
{
    jit_table_finish(&layer->table);
    binary->jit.next_offset = layer->table.next_offset;
    binary->jit.layers = layer;
    binary->jit.layer_count++;
}

/* Each line gets the time by which the recorder saw it in the file. */
static size_t read_map(const struct binary *binary, struct jit_table *table, const char *text,
                       size_t size)
{
    size_t done = 0;
    uint64_t time = 0;
    if (binary->recorded && binary->origin->facts.monotonic)
        VEC_FOREACH (growth, &binary->recorded->growth)
            done = jit_table_read_map(table, text, MIN(growth->size, size), done,
                                      time = growth->time + binary->jit.clock_shift);
    return jit_table_read_map(table, text, size, done, time);
}

/* Reads what the file has gained, and closes it. Its writer may truncate it, so it is not mapped.
 */
static void read_part(struct binary *binary, int given_fd, bool is_dump, uint64_t most)
{
    struct jit_state *jit = &binary->jit;
    AUTO_CLOSE int fd = given_fd;
    jit->refused |= fd < 0 && errno == EPERM;
    jit->has_file |= fd >= 0;
    size_t *done = is_dump ? &jit->dump_read : &jit->map_read;
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0 || MIN((uint64_t)status.st_size, most) <= *done)
        return;
    status.st_size = (off_t)MIN((uint64_t)status.st_size, most);
    if (status.st_size > LARGEST_JIT_FILE) {
        notice("not reading the %s of process %d: it is over the limit of 4 GB",
               is_dump ? "jitdump" : "perf map", binary->key.pid);
        *done = SIZE_MAX;
        return;
    }

    /* The new part goes after the file's header, which a jitdump cannot be read without. */
    size_t head = MIN(*done, is_dump ? (size_t)256 : 0), size = head;
    size_t room = (size_t)status.st_size - *done + head;
    struct jit_layer *layer = begin_layer(binary);
    layer->bytes = xmalloc(room + 1);
    ssize_t got = pread(fd, layer->bytes, head, 0);
    while (got >= 0 && size < room &&
           (got = pread(fd, layer->bytes + size, room - size, (off_t)(*done + size - head))) > 0)
        size += (size_t)got;
    if (is_dump) {
        *done += jit_table_read_dump(&layer->table, &jit->history, layer->bytes, size, head) - head;
    } else {
        if (!binary->origin->facts.live)
            layer->bytes[size++] = '\n';
        *done += read_map(binary, &layer->table, (char *)layer->bytes, size);
        free(STEAL(layer->bytes));
    }
    /* On another clock, the moment at which the runtime mapped the file lines the two up. */
    if (!head && layer->table.began && jit->dump_mapped_at && !binary->origin->facts.monotonic)
        jit->clock_shift = layer->table.began - jit->dump_mapped_at;
    publish(binary, layer);
}

static void read_file(struct binary *binary, int fd, bool is_dump)
{
    read_part(binary, fd, is_dump, UINT64_MAX);
}

static int open_told(const struct binary *binary, const char *path, time_t not_before)
{
    struct stat status;
    bool forced = binary->catalog->options.force && lstat(path, &status) == 0;
    int fd = jit_file_open(path, forced ? status.st_uid : geteuid(), not_before), code = errno;
    const char *fault = code == EPERM ? "another user's" : "not there";
    if (binary->catalog->options.verbose > 0)
        notice("looking at %s: %s", path, fd >= 0 ? "found" : fault);
    errno = code;
    return fd;
}

static const char *const kept_files[] = {CACHE_PERF_MAP, CACHE_JITDUMP};

static bool read_kept(struct binary *binary)
{
    const struct named_binary *recorded = binary->recorded;
    const uint64_t *sizes = recorded && recorded->is_prefix ? recorded->kept_sizes : NULL;
    /* The bundle of an earlier file of the series has less of them. */
    for (size_t i = 0; sizes && i < COUNT_OF(kept_files); i++)
        if (sizes[i] && !cache_holds(binary_cache_id(binary), kept_files[i], sizes[i]))
            return false;
    for (size_t i = 0; i < COUNT_OF(kept_files); i++) {
        AUTO_FREE char *path = cache_find(binary_cache_id(binary), kept_files[i]);
        if (path)
            read_part(binary, open_told(binary, path, 0), i == 1, sizes ? sizes[i] : UINT64_MAX);
    }
    cache_touch(binary_cache_id(binary));
    return binary->jit.has_file;
}

static bool read_recorded(struct binary *binary)
{
    if (!binary->recorded || !binary->recorded->functions.count || binary->origin->names_in_pieces)
        return false;
    binary->jit.clock_shift = 0; /* it was taken off these times */
    struct jit_layer *layer = begin_layer(binary);
    VEC_FOREACH (function, &binary->recorded->functions) {
        const struct symbol *symbol = &function->symbol;
        jit_table_add(&layer->table, (struct jit_function){.address = symbol->start,
                                                           .size = symbol->end - symbol->start,
                                                           .time = function->time,
                                                           .name = symbol->raw_name});
    }
    publish(binary, layer);
    return binary->jit.has_file = true;
}

/* False if a later process has taken the pid, and with it the name of the map. */
static bool read_from_process(struct binary *binary)
{
    const struct binary_origin *facts = &binary->origin->facts;
    if (!binary->origin->this_host || binary->catalog->options.symfs)
        return true;
    AUTO(live_jit_deinit) struct live_jit process;
    if (!live_jit_init(&process, binary->key.pid))
        return true;
    if (facts->finished && process.started > facts->finished) {
        AUTO_CLOSE int fd = live_jit_open_map(&process);
        return fd < 0;
    }
    read_file(binary, live_jit_open_map(&process), false);
    if (!binary->jit.dump_path)
        return true;
    if (facts->monotonic && !binary->jit.dump_read)
        binary->jit.clock_shift = process.clock_offset;
    read_file(binary, live_jit_open_dump(&process, binary->jit.dump_path), true);
    return true;
}

static void read_by_path(struct binary *binary, const char *path, bool is_dump)
{
    /* If the recorder saw that there was none, only a later file can be this process's. */
    bool was_absent = binary->recorded && !binary->recorded->kept.size &&
                      !binary->recorded->growth.count && !binary->recorded->clock_offset &&
                      !binary->origin->names_in_pieces;
    const char *symfs = binary->catalog->options.symfs;
    AUTO_FREE char *moved = symfs ? xasprintf("%s%s", symfs, path) : NULL;
    int fd = moved ? open_told(binary, moved, 0) : -1;
    if (!moved || (fd < 0 && errno != EPERM && !binary->origin->other_host))
        fd = open_told(binary, path, was_absent ? binary->origin->facts.finished : 0);
    read_file(binary, fd, is_dump);
}

static void jit_read(struct binary *binary)
{
    struct jit_state *jit = &binary->jit;
    ONCE (&jit->read) {
        LOCK_SCOPE(&binary->lock);
        jit->is_complete = (binary->catalog->options.spares_files && read_recorded(binary)) ||
                           read_kept(binary) || read_recorded(binary);
        if (!jit->is_complete && read_from_process(binary) && !jit->has_file)
            read_by_path(binary, binary->path, false);
        if (!jit->is_complete && jit->dump_path && !jit->dump_read)
            read_by_path(binary, jit->dump_path, true);
    }
}

void binary_add_jitdump(struct binary *binary, const char *path, uint64_t time)
{
    struct jit_state *jit = &binary->jit;
    LOCK_SCOPE(&binary->lock);
    if (jit->dump_path)
        return;
    jit->dump_path = arena_strdup(&binary->arena, path);
    jit->dump_mapped_at = time;
    jit->is_timed = !binary->catalog->options.spares_jit;
    if (jit->read.done && !jit->is_complete && !binary->origin->facts.live)
        read_by_path(binary, path, true); /* an agent was attached after code had been sampled */
}

bool binary_has_jitdump(struct binary *binary)
{
    LOCK_SCOPE(&binary->lock);
    return binary->jit.dump_path;
}

/* A running process keeps adding code. */
static bool refresh(struct binary *binary)
{
    if (!binary->origin->facts.live)
        return false;
    LOCK_SCOPE(&binary->lock);
    uint64_t now = clock_ns(CLOCK_MONOTONIC);
    uint64_t pause = binary->jit.has_file ? 0 : REFRESH_NS;
    if (binary->catalog->options.spares_jit)
        pause += (MAX(binary->jit.layer_count, 1) - 1) * SPARING_NS_PER_LAYER;
    if (now - binary->jit.refreshed_at < pause)
        return false;
    binary->jit.refreshed_at = now;
    const struct jit_layer *newest = binary->jit.layers;
    read_from_process(binary);
    return binary->jit.layers != newest;
}

static const struct jit_function *jit_find(struct binary *binary, uint64_t offset,
                                           const struct jit_table **table)
{
    jit_read(binary);
    for (int attempt = 0; attempt == 0 || (attempt == 1 && refresh(binary)); attempt++) {
        for (const struct jit_layer *layer = binary->jit.layers; layer; layer = layer->older) {
            const struct jit_function *function = jit_table_at_offset(&layer->table, offset);
            *table = &layer->table;
            if (function)
                return function;
        }
    }
    return NULL;
}

bool binary_offset_at_time(struct binary *binary, uint64_t time, uint64_t *offset)
{
    if (!binary->jit.is_timed)
        return false;
    jit_read(binary);
    time = time ? time + binary->jit.clock_shift : UINT64_MAX;
    for (const struct jit_layer *layer = binary->jit.layers; layer; layer = layer->older) {
        const struct jit_function *function =
            layer->table.contested.count ? jit_table_at_time(&layer->table, *offset, time) : NULL;
        if (function && function->offset != function->address) {
            *offset += function->offset - function->address;
            return true;
        }
    }
    return false;
}

static bool find_function(struct binary *binary, uint64_t offset, struct symbol *function,
                          uint64_t *identity)
{
    const struct jit_table *table;
    const struct jit_function *code = jit_find(binary, offset, &table);
    if (code)
        *function = (struct symbol){
            .start = code->offset, .end = code->offset + code->size, .raw_name = code->name};
    *identity = (uintptr_t)code;
    return code;
}

bool binary_name_is_doubtful(struct binary *binary, uint64_t offset)
{
    if (!binary_traits(binary)->is_generated || binary->origin->facts.live)
        return false;
    const struct jit_table *table;
    const struct jit_function *last = jit_find(binary, offset, &table);
    return last && !last->time && jit_table_has_rival(table, last, offset);
}

static bool jit_address(struct binary *binary, uint64_t offset, uint64_t *address)
{
    const struct jit_table *table;
    const struct jit_function *function = jit_find(binary, offset, &table);
    if (function)
        *address = offset - function->offset + function->address;
    return true;
}

static size_t source_frames(struct binary *binary, uint64_t offset, struct source_frame *frames,
                            size_t capacity)
{
    const struct jit_table *table;
    const struct jit_function *function = jit_find(binary, offset, &table);
    return function && jit_table_line(table, function, offset, frames);
}

static struct cursor jit_code(struct binary *binary, uint64_t offset, size_t size)
{
    const struct jit_table *table;
    const struct jit_function *function = jit_find(binary, offset, &table);
    if (!function || !function->code)
        return cursor_over(NULL, 0, binary->path, 0);
    struct cursor code = cursor_over(function->code, function->size, binary->jit.dump_path, 0);
    cursor_bytes(&code, offset - function->offset);
    return code;
}

static uint64_t to_record(struct binary *binary, uint64_t identity, struct named_function *function)
{
    const struct jit_function *code = (const void *)(uintptr_t)identity;
    function->symbol.start = code->address;
    function->symbol.end = code->address + code->size;
    function->time = code->time ? code->time - binary->jit.clock_shift : 0;
    return code->order;
}

static const char *visit_files(struct binary *binary, struct file_export *visit)
{
    bool found = false;
    for (size_t i = 0; i < COUNT_OF(kept_files); i++) {
        AUTO_FREE char *path = cache_find(binary_cache_id(binary), kept_files[i]);
        found |= export_text(visit, binary, kept_files[i], path);
    }
    return found ? NULL : "the recorder kept no copy; take the file along and pass --symfs";
}

bool binary_links_stacks(const struct binary *binary)
{
    return binary->jit.links_stacks;
}

size_t binary_read_generated(struct binary *binary, uint64_t address, void *bytes, size_t size)
{
    if (binary->origin->facts.live) {
        ssize_t got = process_vm_readv(binary->key.pid, &(struct iovec){bytes, size}, 1,
                                       &(struct iovec){(void *)(uintptr_t)address, size}, 1, 0);
        if (got > 0)
            return (size_t)got;
    }
    struct cursor code =
        binary->jit.dump_path ? jit_code(binary, address, size) : (struct cursor){0};
    size = MIN(size, cursor_left(&code));
    if (size)
        memcpy(bytes, cursor_bytes(&code, size), size);
    return size;
}

void origin_note_runtime(struct catalog_origin *origin, const char *file_name, int pid)
{
    const struct remedies *remedies = remedies_for_generated_code(file_name);
    if (remedies)
        map_set_pointer(&origin->runtime_by_pid, (uint64_t)pid, remedies);
}

void binary_inherit_runtime(struct binary *binary, int ancestor)
{
    LOCK_SCOPE(&binary->catalog->lock);
    struct map *runtimes = &binary->origin->runtime_by_pid;
    const struct remedies *remedies = map_get_pointer(runtimes, (uint64_t)ancestor);
    if (remedies && !map_get(runtimes, (uint64_t)binary->key.pid))
        map_set_pointer(runtimes, (uint64_t)binary->key.pid, remedies);
}

static struct unnamed_cause jit_cause(struct binary *binary)
{
    jit_read(binary);
    const char *runtime = binary_remedies(binary)->read_as;
    if (runtime && function_table_has_runtime(catalog_functions(binary->catalog), runtime))
        return (struct unnamed_cause){"the runtime exited, or may have freed this code, before "
                                      "sonde had read it",
                                      "leave sonde more CPU time, or record for longer"};
    if (binary->jit.refused && !binary->jit.has_file)
        return (struct unnamed_cause){"its JIT map belongs to another user",
                                      "if you trust that user, pass --force"};
    if (binary->jit.has_file)
        return (struct unnamed_cause){"its JIT map does not list this code",
                                      "let the runtime exit normally before the recording ends; it "
                                      "may also have left this code out"};

    return (struct unnamed_cause){"generated code without a perf map or jitdump",
                                  binary_remedies(binary)->names};
}

const struct binary_ops jit_ops = {
    .traits = {.is_generated = true},
    .lacks_code = "a perf map holds no code: have the program write a jitdump file",
    .find_function = find_function,
    .address = jit_address,
    .source_frames = source_frames,
    .code = jit_code,
    .unnamed_cause = jit_cause,
    .init = jit_init,
    .deinit = jit_deinit,
    .load_symbols = jit_read,
    .visit_files = visit_files,
    .to_record = to_record,
};
