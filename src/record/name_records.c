/* Notes are cheap and symbols are not, so a short recording that is finished in time opens none. */
#include "record/name_records.h"

#include "perfdata/feature_writer.h"
#include "perfdata/wait_cause.h"
#include "profile/system/resolver.h"

enum {
    LONGEST_NAME = 24 << 10,
    SHORTEST_RECORD = 80, /* of this type, for perf */
    FUNCTION_BYTES = 32,  /* at most, without its name */
};

/* Stands among the other records for a sample. */
struct sample_note {
    struct perf_event_header header;
    int32_t pid, tid;
    uint64_t time, ip, count;
    uint64_t words[]; /* of its chain, as far as they are new */
};

struct name_records {
    const struct recording *live;
    struct out notes;
    /* The last sample's chain, unless another record has come since. */
    u64_vec last_chain;
    int32_t last_pid;

    struct recorded_system system;
    struct sample_resolver *resolver;
    uint64_t position;
    VEC(bool) seen;   /* by a location's id */
    struct map named; /* symbols */
    VEC(const struct code_function *) fresh;
    bool keeps_written;
    struct names_section written;
};

struct name_records *name_records_create(const struct recording *live, bool keeps_written)
{
    struct name_records *names = NEW(struct name_records);
    names->live = live;
    names->keeps_written = keeps_written;
    system_init(&names->system, &(struct catalog_options){.spares_jit = true}, SAME_SYMBOL);
    system_begin_recording(&names->system, live);
    names->resolver = resolver_create(&names->system);
    return names;
}

void name_records_destroy(struct name_records *names)
{
    if (!names)
        return;
    resolver_destroy(names->resolver);
    system_deinit(&names->system);
    out_deinit(&names->notes);
    map_deinit(&names->named);
    names_section_deinit(&names->written);
    VEC_FREE(&names->last_chain);
    VEC_FREE(&names->seen);
    VEC_FREE(&names->fresh);
    free(names);
}

static void forget_named(struct name_records *names)
{
    names->seen.count = names->last_chain.count = 0;
    map_clear(&names->named);
}

struct names_section name_records_restart(struct name_records *names)
{
    if (!names)
        return (struct names_section){0};
    forget_named(names);
    struct names_section written = names->written;
    names->written = (struct names_section){0};
    return written;
}

bool name_records_any_written(const struct name_records *names)
{
    return names && names->written.binaries.count;
}

void name_records_add_record(struct name_records *names, const void *record)
{
    struct perf_event_header header = record_header(record);
    if (header.type == PERF_RECORD_SWITCH || header.type == PERF_RECORD_SWITCH_CPU_WIDE)
        return;
    out_bytes(&names->notes, record, header.size);
    names->last_chain.count = 0;
}

/* How many innermost words differ from the last chain's. Most samples share their callers. */
static size_t count_new_words(struct name_records *names, int32_t pid, const record_word *words,
                              size_t count)
{
    u64_vec *last = &names->last_chain;
    size_t kept = pid == names->last_pid ? last->count : 0;
    names->last_pid = pid;
    size_t shared = 0;
    while (shared < MIN(count, kept) && words[count - 1 - shared] == last->items[shared])
        shared++;
    VEC_RESERVE(last, count);
    for (size_t i = shared; i < count; i++)
        last->items[i] = words[count - 1 - i];
    last->count = count;
    return count - shared;
}

static void add_stack(struct name_records *names, const struct sample *sample,
                      const struct callchain *chain)
{
    const record_word *words = chain ? chain->words : sample->callchain;
    size_t all = chain ? chain->count : sample->callchain_count;
    size_t count = count_new_words(names, sample->pid, words, all);
    /* A runtime's frame stands for the sampled address. Java's would start a search for a map. */
    uint64_t ip = all > 1 && is_source_address(words[1]) ? words[1] : sample->ip;
    struct sample_note note = {.header = {.type = PERF_RECORD_SAMPLE, .misc = sample->misc},
                               .pid = sample->pid,
                               .tid = sample->tid,
                               .time = sample->time,
                               .ip = ip,
                               .count = count};
    out_bytes(&names->notes, &note, sizeof note);
    if (count)
        out_bytes(&names->notes, words, count * sizeof *words);
}

void name_records_add_sample(struct name_records *names, const struct sample *sample,
                             const struct callchain *chain)
{
    add_stack(names, sample, chain);
    struct sample parties[WAIT_PARTIES];
    for (size_t count = wait_party_samples(sample, parties); count--;)
        add_stack(names, &parties[count], NULL);
}

static void name_frame(struct name_records *names, struct stack_frame frame)
{
    const struct code_location *location = resolver_frame(names->resolver, frame);
    if (location->id >= names->seen.count)
        VEC_EXTEND(&names->seen, location->id + 1 - names->seen.count);
    if (names->seen.items[location->id])
        return;
    names->seen.items[location->id] = true;
    if (binary_traits(location->binary)->name_only)
        return;
    const struct code_function *function = location_function(names->system.locations, location);
    if (function->symbol && !(*map_at(&names->named, (uintptr_t)function->symbol))++)
        VEC_PUSH(&names->fresh, function);
}

static void name_sample(struct name_records *names, const struct sample_note *note)
{
    resolver_select_task(names->resolver, note->pid, note->tid,
                         (struct record_moment){note->time, names->position});
    if (!is_source_address(note->ip))
        name_frame(names,
                   sampled_frame(&(struct sample){.ip = note->ip, .misc = note->header.misc}));
    bool returns = false;
    for (size_t i = 0; i < note->count; i++) {
        uint64_t word = note->words[i];
        enum code_level level = (int64_t)word < 0 ? LEVEL_KERNEL : LEVEL_USER;
        if (word < PERF_CONTEXT_MAX && !is_source_address(word))
            name_frame(names,
                       (struct stack_frame){.address = word, .level = level, .returns = returns});
        returns = word < PERF_CONTEXT_MAX;
    }
}

static int compare_functions(const void *left, const void *right)
{
    const struct code_function *a = *(const void *const *)left, *b = *(const void *const *)right;
    int order = COMPARE(binary_id(a->binary), binary_id(b->binary));
    return order ? order : COMPARE(a->symbol->start, b->symbol->start);
}

void name_records_put(struct out *records, const struct out *body)
{
    size_t start = record_begin(records, RECORD_NAMES, 0);
    out_bytes(records, body->data, body->length);
    out_repeat(records, 0, SHORTEST_RECORD - (ptrdiff_t)(records->length - start));
    record_end(records, start);
}

static void write_piece(struct name_records *names, struct names_section *piece,
                        struct out *records)
{
    if (names->keeps_written)
        names_section_merge_files(&names->written, piece);
    AUTO(out_deinit) struct out body = {0};
    names_section_write(piece, &body);
    name_records_put(records, &body);
    names_section_deinit(piece);
    *piece = (struct names_section){0};
}

static void write_fresh(struct name_records *names, struct out *records)
{
    AUTO(names_section_deinit) struct names_section piece = {0};
    size_t size = 0;
    VEC_SORT(&names->fresh, compare_functions);
    VEC_FOREACH (each, &names->fresh) {
        const struct code_function *function = *each;
        const struct binary_key *key = binary_key(function->binary);
        size_t length = strlen(function->raw_name);
        if (length > LONGEST_NAME)
            continue;
        struct named_binary *binary = names_section_add(&piece, key);
        if (!binary->functions.count)
            size += sizeof *binary + strlen(key->path);
        VEC_PUSH(&binary->functions, (struct named_function){*function->symbol});
        size += length + FUNCTION_BYTES;
        if (size >= NAMES_PIECE_SIZE) {
            write_piece(names, &piece, records);
            size = 0;
        }
    }
    if (size)
        write_piece(names, &piece, records);
    names->fresh.count = 0;
}

void name_records_write(struct name_records *names, struct out *records)
{
    for (size_t at = 0; at < names->notes.length;) {
        const struct sample_note *note = (const void *)(names->notes.data + at);
        if (note->header.type == PERF_RECORD_SAMPLE) {
            name_sample(names, note);
            at += sizeof *note + note->count * sizeof *note->words;
        } else {
            struct sideband record;
            BUG_UNLESS(!sideband_decode(names->live, note, 0, &record));
            history_apply(names->system.history, &record, names->position++);
            at += note->header.size;
        }
    }
    names->notes.length = 0;
    write_fresh(names, records);
    if (system_should_forget(&names->system)) {
        system_forget(&names->system);
        system_release_past(&names->system);
        forget_named(names);
    }
}
