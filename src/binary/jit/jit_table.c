#include "binary/jit/jit_table.h"

#include "base/text.h"

#include <inttypes.h>

#define JITDUMP_MAGIC 0x4a695444
#define LARGEST_FUNCTION (UINT64_C(1) << 31)

enum {
    JIT_CODE_LOAD = 0,
    JIT_CODE_MOVE = 1,
    JIT_CODE_DEBUG_INFO = 2,
    RECORD_HEADER_SIZE = 16,
    FILE_HEADER_SIZE = 40,
    FLAG_ARCH_TIMESTAMP = 1,
};

void jit_table_deinit(struct jit_table *table)
{
    VEC_FREE(&table->functions);
    VEC_FREE(&table->alone);
    VEC_FREE(&table->overlapping);
    overlap_index_deinit(&table->overlaps);
    VEC_FREE(&table->contested);
    map_deinit(&table->listed_at);
    arena_deinit(&table->arena);
}

void jit_table_add(struct jit_table *table, struct jit_function function)
{
    function.order = (uint32_t)table->functions.count;
    if (function.size && function.size <= LARGEST_FUNCTION && function.address < JIT_CONTESTED / 2)
        VEC_PUSH(&table->functions, function);
}

static bool is_blank(char character)
{
    return character == ' ' || character == '\t' || character == '\r';
}

static bool read_hex(const char **text, const char *end, uint64_t *value)
{
    const char *at = *text;
    while (at < end && is_blank(*at))
        at++;
    if (end - at > 2 && at[0] == '0' && (at[1] | 32) == 'x')
        at += 2;
    const char *first = at;
    for (*value = 0; at < end && !is_blank(*at); at++) {
        unsigned digit = (unsigned)*at - '0', letter = (unsigned)(*at | 32) - 'a';
        if (digit > 9 && letter > 5)
            return false;
        *value = *value << 4 | (digit <= 9 ? digit : letter + 10);
    }
    *text = at;
    return at > first && at - first <= 16;
}

/* A map that is written anew lists the same code again. */
static bool is_repeat(struct jit_table *table, const struct jit_function *function)
{
    uint64_t *last = map_at(&table->listed_at, function->address);
    const struct jit_function *earlier =
        *last && *last <= table->functions.count ? &table->functions.items[*last - 1] : NULL;
    if (earlier && earlier->address == function->address && earlier->size == function->size &&
        text_equals(earlier->name, function->name))
        return true;
    *last = table->functions.count + 1;
    return false;
}

size_t jit_table_read_map(struct jit_table *table, const char *text, size_t size, size_t from,
                          uint64_t time)
{
    for (const char *end; from < size && (end = memchr(text + from, '\n', size - from));) {
        const char *at = text + from;
        from = (size_t)(end - text) + 1;
        struct jit_function function = {.time = time};
        if (!read_hex(&at, end, &function.address) || !read_hex(&at, end, &function.size))
            continue;
        while (at < end && is_blank(*at))
            at++;
        while (at < end && is_blank(end[-1]))
            end--;
        function.name = arena_copy(&table->arena, at, (size_t)(end - at));
        if (*function.name && !(time && is_repeat(table, &function)))
            jit_table_add(table, function);
    }
    return from;
}

void jit_history_deinit(struct jit_history *history)
{
    map_deinit(&history->lines_by_address);
    map_deinit(&history->load_by_index);
    VEC_FREE(&history->lines);
    VEC_FREE(&history->loads);
}

/* V8 calls a function "JS:*NAME SCRIPT:LINE:COLUMN". Older ones have other tags, and no column. */
static const char *script_of(const char *name, struct arena *arena)
{
    static const char *const tags[] = {"JS:", "LazyCompile:", "Function:", "Script:", "Eval:"};
    size_t tag = 0;
    while (tag < COUNT_OF(tags) && !text_after(name, tags[tag]))
        tag++;
    if (tag == COUNT_OF(tags))
        return NULL;
    const char *start = strstr(name, " /");
    start = start ? start : strrchr(name, ' ');
    char *script = arena_strdup(arena, start ? start + 1 : "");
    for (char *colon;
         (colon = strrchr(script, ':')) && !colon[1 + strspn(colon + 1, "0123456789")];)
        *colon = 0;
    return script;
}

static void read_load(struct jit_table *table, struct jit_history *history, struct cursor *in,
                      uint64_t time)
{
    cursor_bytes(in, 16); /* pid, tid, vma */
    struct jit_function function = {.time = time, .address = cursor_u64(in)};
    function.first_address = function.address;
    function.size = cursor_u64(in);
    uint64_t index = cursor_u64(in);
    function.name = cursor_string(in);
    function.code = cursor_bytes(in, function.size);
    uint64_t lines = map_get(&history->lines_by_address, function.address);
    if (lines) {
        function.lines = history->lines.items[lines - 1].at;
        function.lines_size = (uint32_t)cursor_left(&history->lines.items[lines - 1]);
        function.script = script_of(function.name, &table->arena);
        map_remove(&history->lines_by_address, function.address);
    }
    size_t count = table->functions.count;
    if (!in->overrun)
        jit_table_add(table, function);
    if (table->functions.count > count) {
        VEC_PUSH(&history->loads, (struct jit_load){table, count});
        *map_at(&history->load_by_index, index) = history->loads.count;
    }
}

static void read_move(struct jit_table *table, struct jit_history *history, struct cursor *in,
                      uint64_t time)
{
    cursor_bytes(in, 24); /* pid, tid, vma, the old address */
    uint64_t address = cursor_u64(in);
    cursor_u64(in);
    uint64_t loaded = map_get(&history->load_by_index, cursor_u64(in));
    if (in->overrun || !loaded)
        return;
    struct jit_load load = history->loads.items[loaded - 1];
    struct jit_function function = load.table->functions.items[load.position];
    function.address = address;
    function.time = time;
    jit_table_add(table, function);
}

static void read_record(struct jit_table *table, struct jit_history *history, uint32_t kind,
                        struct cursor *in, uint64_t time)
{
    if (kind == JIT_CODE_LOAD) {
        read_load(table, history, in, time);
    } else if (kind == JIT_CODE_MOVE) {
        read_move(table, history, in, time);
    } else if (kind == JIT_CODE_DEBUG_INFO) {
        uint64_t address = cursor_u64(in);
        VEC_PUSH(&history->lines, *in);
        *map_at(&history->lines_by_address, address) = history->lines.count;
    }
}

size_t jit_table_read_dump(struct jit_table *table, struct jit_history *history,
                           const uint8_t *data, size_t size, size_t from)
{
    struct cursor in = cursor_over(data, size, "jitdump", 0);
    uint32_t magic = cursor_u32(&in);
    table->swap = in.swap = magic == bswap_32(JITDUMP_MAGIC);
    cursor_u32(&in); /* version */
    uint32_t header_size = cursor_u32(&in);
    cursor_bytes(&in, 12); /* machine, padding, pid */
    uint64_t opened = cursor_u64(&in);
    bool counts_cycles = cursor_u64(&in) & FLAG_ARCH_TIMESTAMP;
    if ((magic != JITDUMP_MAGIC && !in.swap) || header_size < FILE_HEADER_SIZE || in.overrun)
        return from;

    cursor_bytes(&in, MAX(from, header_size) - FILE_HEADER_SIZE);
    while (!in.overrun) {
        from = cursor_offset(&in);
        uint32_t kind = cursor_u32(&in), record_size = cursor_u32(&in);
        uint64_t time = cursor_u64(&in);
        struct cursor record = cursor_take(&in, (uint64_t)record_size - RECORD_HEADER_SIZE);
        if (in.overrun)
            break;
        /* V8 puts the time of day in the header, so that is believed only if it fits. */
        if (!table->began && !counts_cycles)
            table->began = time - opened < 1000000000 ? opened : time;
        read_record(table, history, kind, &record, counts_cycles ? 0 : time);
    }
    return from;
}

static struct address_range range_of(const struct jit_table *table, size_t position)
{
    const struct jit_function *function = &table->functions.items[position];
    return (struct address_range){.start = function->address,
                                  .end = function->address + function->size,
                                  .owner = (uint32_t)position};
}

static void contest(struct jit_table *table, uint32_t position)
{
    struct jit_function *function = &table->functions.items[position];
    function->offset = JIT_CONTESTED + table->next_offset;
    table->next_offset += ALIGN_UP(function->size, 16);
    VEC_PUSH(&table->contested, (struct address_range){.start = function->offset,
                                                       .end = function->offset + function->size,
                                                       .owner = position});
}

static void index_overlaps(struct jit_table *table, const bool *overlaps)
{
    for (size_t i = 0; i < table->functions.count; i++)
        if (overlaps[i])
            VEC_PUSH(&table->overlapping, (struct keyed){table->functions.items[i].time, i});
    sort_keyed(table->overlapping.items, table->overlapping.count);
    AUTO_VEC address_range_vec ranges = {0};
    VEC_FOREACH (function, &table->overlapping)
        VEC_PUSH(&ranges, range_of(table, function->value));
    overlap_index_init(&table->overlaps, &ranges);
}

void jit_table_finish(struct jit_table *table)
{
    address_range_vec *ranges = &table->alone;
    map_deinit(&table->listed_at);
    table->listed_at = (struct map){0};
    VEC_RESERVE(ranges, table->functions.count);
    for (size_t i = 0; i < table->functions.count; i++) {
        table->functions.items[i].offset = table->functions.items[i].address;
        VEC_PUSH(ranges, range_of(table, i));
    }
    address_ranges_sort(ranges);
    AUTO_FREE bool *overlaps = NEW_ARRAY(bool, ranges->count);
    size_t alone = 0;
    for (size_t i = 0; i < ranges->count; i++) {
        const struct address_range *range = &ranges->items[i];
        overlaps[range->owner] =
            range->enclosing || (i + 1 < ranges->count && range[1].start < range->end);
        if (!overlaps[range->owner])
            ranges->items[alone++] = *range;
        else if (table->functions.items[range->owner].time)
            contest(table, range->owner);
    }
    ranges->count = alone;
    index_overlaps(table, overlaps);
}

/* Of the lines that were written at one time, the last counts. */
static uint32_t last_overlap(const struct jit_table *table, uint64_t address, uint64_t time)
{
    return overlap_index_last(&table->overlaps, address,
                              count_at_most(table->overlapping.items, table->overlapping.count,
                                            sizeof(struct keyed), time));
}

const struct jit_function *jit_table_at_time(const struct jit_table *table, uint64_t address,
                                             uint64_t time)
{
    const struct address_range *range = address_ranges_next(&table->alone, address, NULL);
    if (range)
        return &table->functions.items[range->owner];
    uint32_t found = last_overlap(table, address, time);
    if (found == NO_OVERLAP) {
        uint32_t first = overlap_index_first(&table->overlaps, address);
        if (first == NO_OVERLAP)
            return NULL;
        found = last_overlap(table, address, table->overlapping.items[first].key);
    }
    return &table->functions.items[table->overlapping.items[found].value];
}

void jit_map_compact(const char *text, size_t size, struct out *compacted)
{
    AUTO(jit_table_deinit) struct jit_table table = {0};
    jit_table_read_map(&table, text, size, 0, 0);
    jit_table_finish(&table);
    AUTO_FREE bool *shows = NEW_ARRAY(bool, table.functions.count);
    VEC_FOREACH (range, &table.alone)
        shows[range->owner] = true;
    VEC_FOREACH (bound, &table.overlaps.bounds) {
        uint32_t last = last_overlap(&table, *bound, UINT64_MAX);
        if (last != NO_OVERLAP)
            shows[table.overlapping.items[last].value] = true;
    }
    VEC_FOREACH (function, &table.functions)
        if (shows[function->order])
            out_printf(compacted, "%" PRIx64 " %" PRIx64 " %s\n", function->address, function->size,
                       function->name);
}

const struct jit_function *jit_table_at_offset(const struct jit_table *table, uint64_t offset)
{
    if (offset < JIT_CONTESTED) {
        const struct jit_function *function = jit_table_at_time(table, offset, UINT64_MAX);
        return function && function->offset == function->address ? function : NULL;
    }
    const struct address_range *range = address_ranges_next(&table->contested, offset, NULL);
    return range ? &table->functions.items[range->owner] : NULL;
}

bool jit_table_has_rival(const struct jit_table *table, const struct jit_function *function,
                         uint64_t address)
{
    uint32_t first =
        table->overlapping.count ? overlap_index_first(&table->overlaps, address) : NO_OVERLAP;
    return first != NO_OVERLAP &&
           !text_equals(table->functions.items[table->overlapping.items[first].value].name,
                        function->name);
}

/* Node 18 and 20 write a script's name after freeing it, so that its first bytes are the
 * allocator's. */
static const char *read_file_name(struct cursor *in, const char *script)
{
    enum {
        CLOBBERED = 16
    };
    size_t size = script ? strlen(script) : 0, head = MIN(size, (size_t)CLOBBERED);
    if (size && size < cursor_left(in) && memcmp(in->at, "\xff", 2) != 0 &&
        !memcmp(in->at + head, script + head, size - head + 1)) {
        for (size_t i = 0; i < head; i++)
            if ((in->at[i] < ' ' || in->at[i] > '~'))
                return cursor_bytes(in, size + 1) ? script : "";
    }
    return cursor_string(in);
}

bool jit_table_line(const struct jit_table *table, const struct jit_function *function,
                    uint64_t offset, struct source_frame *frame)
{
    /* V8 adds the size of the ELF header that `perf inject` once put before the code. */
    enum {
        V8_SHIFT = 0x40
    };
    struct cursor in = cursor_over(function->lines, function->lines_size, "jitdump", 0);
    in.swap = table->swap;
    uint64_t address =
        offset - function->offset + function->first_address + (function->script ? V8_SHIFT : 0);
    const char *file = NULL;
    *frame = (struct source_frame){0};
    for (uint64_t left = cursor_u64(&in); left--;) {
        uint64_t start = cursor_u64(&in);
        uint32_t line = cursor_u32(&in);
        cursor_u32(&in); /* column */
        const char *name = read_file_name(&in, function->script);
        if (in.overrun || (start > address && frame->file))
            break;
        file = strcmp(name, "\xff") ? name : file; /* which stands for the one before */
        *frame = (struct source_frame){.raw_name = NULL, .file = file, .line = line};
    }
    return frame->file;
}
