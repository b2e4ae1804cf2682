#include "binary/cache/names_section.h"

#include "base/sort.h"
#include "base/text.h"

#define MAGIC "SONDENAM"

enum {
    MAGIC_SIZE = 8,
    VERSION = 1,
    FLAG_NAMELESS = 1,
};

void names_section_deinit(struct names_section *section)
{
    VEC_FOREACH (binary, &section->binaries) {
        VEC_FREE(&(*binary)->functions);
        VEC_FREE(&(*binary)->growth);
    }
    VEC_FREE(&section->binaries);
    map_deinit(&section->by_place);
    arena_deinit(&section->arena);
}

uint64_t names_number_of(const struct binary_key *key)
{
    switch (key->kind) {
    case BINARY_FILE:
        return key->build_id.size ? 0 : key->inode;
    case BINARY_JIT:
        return key_pair(key->pid_reuses, (uint32_t)key->pid);
    case BINARY_VDSO:
        return key->start <= UINT32_MAX; /* a 32-bit process has another one */
    case BINARY_OPAQUE:
        return *key->path == '[' || *key->path == '/' ? 0 : key->start;
    default:
        return key->start;
    }
}

/* A finished recording may list a build-id that the mapping records lack, and the other way round.
 */
static bool is_same_file(const struct named_binary *binary, const struct binary_key *key)
{
    if (binary->build_id.size)
        return build_id_equals(&binary->build_id, &key->build_id);
    return binary->number == key->inode &&
           (!key->build_id.size || build_id_equals(&binary->kept, &key->build_id));
}

static uint64_t place_of(enum binary_kind kind, const char *path, uint64_t number)
{
    return (kind == BINARY_JIT ? 0 : hash_bytes(path, strlen(path))) +
           (kind == BINARY_FILE ? 0 : number);
}

static void index_last(struct names_section *section)
{
    struct named_binary *binary = VEC_LAST(&section->binaries);
    uint64_t place = place_of(binary->kind, binary->path, binary->number);
    binary->same_place = map_get_pointer(&section->by_place, place);
    map_set_pointer(&section->by_place, place, binary);
}

struct named_binary *names_section_find(const struct names_section *section,
                                        const struct binary_key *key)
{
    uint64_t number = names_number_of(key);
    struct named_binary *binary =
        map_get_pointer(&section->by_place, place_of(key->kind, key->path, number));
    for (; binary; binary = binary->same_place) {
        if (binary->kind == key->kind &&
            (key->kind == BINARY_FILE ? is_same_file(binary, key) : binary->number == number) &&
            (key->kind == BINARY_JIT || text_equals(binary->path, key->path)))
            return binary;
    }
    return NULL;
}

struct named_binary *names_section_add(struct names_section *section, const struct binary_key *key)
{
    struct named_binary *binary = names_section_find(section, key);
    if (binary)
        return binary;
    binary = ARENA_NEW(&section->arena, struct named_binary);
    *binary = (struct named_binary){.kind = key->kind,
                                    .path = arena_strdup(&section->arena, key->path),
                                    .build_id = key->build_id,
                                    .number = names_number_of(key)};
    VEC_PUSH(&section->binaries, binary);
    index_last(section);
    return binary;
}

struct binary_key named_binary_key(const struct named_binary *binary)
{
    struct binary_key key = {.kind = binary->kind,
                             .path = binary->path,
                             .build_id = binary->build_id,
                             .inode = binary->number,
                             .pid = (int)(uint32_t)binary->number,
                             .pid_reuses = (uint32_t)(binary->number >> 32),
                             .start = binary->number};
    if (key.kind == BINARY_VDSO)
        key.start = binary->number ? 0 : UINT64_MAX;
    return key;
}

void names_section_merge(struct names_section *section, struct named_binary *into,
                         const struct named_binary *from)
{
    AUTO_VEC VEC(struct named_function) added = {0};
    size_t held = into->functions.count;
    VEC_FOREACH (function, &from->functions) {
        const struct named_function *items = into->functions.items;
        size_t before = count_at_most(items, held, sizeof *items, function->symbol.start);
        if (before && items[before - 1].symbol.start == function->symbol.start &&
            items[before - 1].symbol.end == function->symbol.end)
            continue;
        VEC_PUSH(&added, *function);
        VEC_LAST(&added).symbol.raw_name = arena_strdup(&section->arena, function->symbol.raw_name);
    }
    if (!added.count)
        return;
    VEC_EXTEND(&into->functions, added.count);
    for (struct named_function *items = into->functions.items; added.count;) {
        struct named_function *place = &items[held + added.count - 1];
        if (held && items[held - 1].symbol.start > VEC_LAST(&added).symbol.start)
            *place = items[--held];
        else
            *place = added.items[--added.count];
    }
}

void names_section_merge_files(struct names_section *into, const struct names_section *from)
{
    VEC_FOREACH (binary, &from->binaries) {
        struct binary_key key = named_binary_key(*binary);
        if (key.kind != BINARY_JIT)
            names_section_merge(into, names_section_add(into, &key), *binary);
    }
}

static struct build_id read_id(struct cursor *in)
{
    uint64_t size = cursor_uleb128(in);
    const void *bytes = cursor_bytes(in, size);
    return build_id_from(bytes, bytes ? size : 0);
}

static void read_binary(struct cursor *in, struct named_binary *binary)
{
    binary->kind = (enum binary_kind)cursor_u8(in);
    binary->path = cursor_string(in);
    binary->build_id = read_id(in);
    binary->number = cursor_uleb128(in);
    binary->kept = read_id(in);
    uint64_t start = 0;
    for (uint64_t left = cursor_uleb128(in); left-- && !in->overrun;) {
        struct named_function function = {.symbol.start = start += cursor_uleb128(in)};
        function.symbol.end = start + cursor_uleb128(in);
        function.time = cursor_uleb128(in);
        function.symbol.nameless = cursor_u8(in) & FLAG_NAMELESS;
        function.symbol.raw_name = cursor_string(in);
        if (!in->overrun)
            VEC_PUSH(&binary->functions, function);
    }
    if (!cursor_left(in))
        return;
    binary->since = cursor_uleb128(in);
    struct map_growth growth = {0};
    for (uint64_t left = cursor_uleb128(in); left-- && !in->overrun;) {
        growth.size += cursor_uleb128(in);
        growth.time += cursor_uleb128(in);
        VEC_PUSH(&binary->growth, growth);
    }
    if (cursor_left(in))
        binary->clock_offset = cursor_uleb128(in);
    binary->is_prefix = cursor_left(in);
    for (size_t i = 0; binary->is_prefix && i < JIT_FILE_COUNT; i++)
        binary->kept_sizes[i] = cursor_uleb128(in);
}

bool names_section_starts(const void *bytes, size_t size)
{
    return size >= MAGIC_SIZE && memcmp(bytes, MAGIC, MAGIC_SIZE) == 0;
}

struct error *names_section_read(struct names_section *section, const void *bytes, size_t size)
{
    struct cursor in =
        cursor_over(arena_copy(&section->arena, bytes, size), size, "the names section", 0);
    cursor_bytes(&in, MAGIC_SIZE);
    if (!names_section_starts(bytes, size))
        return cursor_error(&in, "it does not start with " MAGIC);
    uint64_t version = cursor_uleb128(&in);
    if (version != VERSION)
        return cursor_error(&in, "version %lu needs a later sonde", version);
    while (cursor_left(&in) && *in.at) { /* a record is padded with zeros */
        struct cursor entry = cursor_take(&in, cursor_uleb128(&in));
        VEC_PUSH(&section->binaries, ARENA_NEW(&section->arena, struct named_binary));
        read_binary(&entry, VEC_LAST(&section->binaries));
        TRY(cursor_check(&entry, "a binary's names"));
        index_last(section);
    }
    return NULL;
}

static void write_sized(struct out *out, const void *bytes, size_t size)
{
    out_uleb128(out, size);
    out_bytes(out, bytes, size);
}

static void write_binary(struct out *out, const struct named_binary *binary)
{
    out_char(out, (char)binary->kind);
    out_bytes(out, binary->path, strlen(binary->path) + 1);
    write_sized(out, binary->build_id.bytes, binary->build_id.size);
    out_uleb128(out, binary->number);
    write_sized(out, binary->kept.bytes, binary->kept.size);
    out_uleb128(out, binary->functions.count);
    uint64_t start = 0;
    VEC_FOREACH (function, &binary->functions) {
        out_uleb128(out, function->symbol.start - start);
        start = function->symbol.start;
        out_uleb128(out, function->symbol.end - start);
        out_uleb128(out, function->time);
        out_char(out, function->symbol.nameless ? FLAG_NAMELESS : 0);
        out_bytes(out, function->symbol.raw_name, strlen(function->symbol.raw_name) + 1);
    }
    if (!binary->since && !binary->growth.count && !binary->clock_offset && !binary->is_prefix)
        return;
    out_uleb128(out, binary->since);
    out_uleb128(out, binary->growth.count);
    struct map_growth last = {0};
    VEC_FOREACH (growth, &binary->growth) {
        out_uleb128(out, growth->size - last.size);
        out_uleb128(out, growth->time - last.time);
        last = *growth;
    }
    if (binary->clock_offset || binary->is_prefix)
        out_uleb128(out, binary->clock_offset);
    for (size_t i = 0; binary->is_prefix && i < JIT_FILE_COUNT; i++)
        out_uleb128(out, binary->kept_sizes[i]);
}

void names_section_write(const struct names_section *section, struct out *out)
{
    out_string(out, MAGIC);
    out_uleb128(out, VERSION);
    VEC_FOREACH (binary, &section->binaries) {
        AUTO(out_deinit) struct out entry = {0};
        write_binary(&entry, *binary);
        write_sized(out, entry.data, entry.length);
    }
}
