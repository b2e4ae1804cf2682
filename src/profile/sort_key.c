#include "profile/sort_key.h"

#include "base/clock.h"
#include "perfdata/data_source.h"
#include "perfdata/wait_mark.h"
#include "profile/fields.h"
#include "profile/sort_kind.h"

#include <inttypes.h>
#include <strings.h>

enum {
    DEFAULT_TIME_QUANTUM = 100 * NS_PER_MS,
    OF_TARGET = 1 << 16 /* a trait: looks at a branch's target */
};

static const struct code_function *function_of(const struct facet *facet)
{
    return facet->subject.function ? facet->subject.function
                                   : location_function(facet->profile->locations, facet->location);
}

static uint64_t cpu_value(const struct facet *facet)
{
    return (uint32_t)facet->subject.key->cpu;
}

static void cpu_text(const struct facet *facet, struct out *out)
{
    out_printf(out, "%.3d", facet->subject.key->cpu);
}

static uint64_t time_value(const struct facet *facet)
{
    return profile_time(facet->profile, facet->subject.key);
}

static void time_text(const struct facet *facet, struct out *out)
{
    uint64_t time = time_value(facet);
    bool fine = facet->profile->options.time_quantum % NS_PER_US;
    out_printf(out, "%" PRIu64 ".%0*" PRIu64, time / NS_PER_S, fine ? 9 : 6,
               time % NS_PER_S / (fine ? 1 : NS_PER_US));
}

static const char *dso_of(const struct facet *facet)
{
    const struct binary *binary =
        facet->location ? facet->location->binary : facet->subject.function->binary;
    const struct profile *profile = facet->profile;
    if (profile->options.identity == SAME_SYMBOL)
        return binary ? binary_name(binary) : "[unknown]";
    const char *name = binary_stable_name(binary);
    const char *earlier = map_get_pointer(&profile->renamed_binaries, hash_text(name));
    return earlier ? earlier : name;
}

static uint64_t dso_value(const struct facet *facet)
{
    return hash_text(dso_of(facet));
}

static void dso_text(const struct facet *facet, struct out *out)
{
    out_string(out, dso_of(facet));
}

static uint64_t symbol_value(const struct facet *facet)
{
    return function_of(facet)->id;
}

static void symbol_text(const struct facet *facet, struct out *out)
{
    const struct code_function *function = function_of(facet);
    const char mark[] = {'[', code_level_mark(function->level), ']', ' '};
    out_bytes(out, mark, sizeof mark);
    out_string(out, function_name(function));
    if (function->kind == FUNCTION_INLINED)
        out_string(out, " (inlined)");
}

static uint64_t symbol_size_value(const struct facet *facet)
{
    const struct symbol *symbol = function_of(facet)->symbol;
    return symbol ? symbol->end - symbol->start : 0;
}

void sort_number_text(const struct facet *facet, struct out *out)
{
    out_unsigned(out, facet->key->kind->value(facet), 0);
}

static uint64_t offset_in_symbol(const struct facet *facet)
{
    const struct code_location *location = facet->location;
    const struct symbol *symbol =
        location && location->binary ? binary_symbol(location->binary, location->offset) : NULL;
    return symbol ? location->offset - symbol->start : 0;
}

static uint64_t symoff_value(const struct facet *facet)
{
    return key_pair(function_of(facet)->id, (uint32_t)offset_in_symbol(facet));
}

static void symoff_text(const struct facet *facet, struct out *out)
{
    symbol_text(facet, out);
    if (function_of(facet)->symbol)
        out_printf(out, "+0x%" PRIx64, offset_in_symbol(facet));
}

static const struct code_frame *source_of(const struct facet *facet)
{
    return facet->subject.caller
               ? &facet->subject.caller->frame
               : &location_frames(facet->profile->locations, facet->location)->frames[0];
}

static const char *source_file(const struct facet *facet)
{
    const char *file = source_of(facet)->file;
    if (!file)
        return "[unknown]";
    return facet->profile->options.full_paths ? file : path_basename(file);
}

static uint64_t srcfile_value(const struct facet *facet)
{
    return hash_text(source_file(facet));
}

static void srcfile_text(const struct facet *facet, struct out *out)
{
    out_string(out, source_file(facet));
}

static uint64_t srcline_value(const struct facet *facet)
{
    const struct code_frame *source = source_of(facet);
    return source->file ? srcfile_value(facet) + source->line : symoff_value(facet);
}

static void srcline_text(const struct facet *facet, struct out *out)
{
    const struct code_function *function = function_of(facet);
    if (source_of(facet)->file)
        out_printf(out, "%s:%u", source_file(facet), source_of(facet)->line);
    else if (function->kind == FUNCTION_UNNAMED)
        out_printf(out, "%s[%" PRIx64 "]", dso_of(facet), function->offset);
    else if (function->symbol && facet->location)
        out_printf(out, "%s+%" PRIu64, function_name(function), offset_in_symbol(facet));
    else
        out_string(out, function_name(function));
}

static uint64_t branch_flags(const struct facet *facet)
{
    return profile_branch(facet->profile, facet->subject.key)->flags & facet->key->kind->flag;
}

static void mispredict_text(const struct facet *facet, struct out *out)
{
    uint64_t flags = branch_flags(facet);
    if (flags)
        out_char(out, flags & BRANCH_PREDICTED ? 'N' : 'Y');
    else
        out_string(out, "N/A");
}

static void flag_text(const struct facet *facet, struct out *out)
{
    char mark = facet->key->kind->flag == BRANCH_ABORTED ? 'A' : 'T';
    out_char(out, branch_flags(facet) ? mark : '.');
}

static void cycles_text(const struct facet *facet, struct out *out)
{
    if (branch_flags(facet))
        out_unsigned(out, branch_flags(facet) >> BRANCH_CYCLES_SHIFT, 0);
    else
        out_char(out, '-');
}

static const char *parent_of(const struct facet *facet)
{
    const struct code_function *parent =
        profile_context(facet->profile, facet->subject.key)->parent;
    return parent ? function_name(parent) : "[other]";
}

/* By name, so that a function is one parent with its inlined copies. */
static uint64_t parent_value(const struct facet *facet)
{
    return hash_text(parent_of(facet));
}

static void parent_text(const struct facet *facet, struct out *out)
{
    out_string(out, parent_of(facet));
}

static uint64_t parallelism_value(const struct facet *facet)
{
    return profile_context(facet->profile, facet->subject.key)->parallelism;
}

static const char *field_of(const struct facet *facet)
{
    const char *text = profile_field(facet->profile, facet->subject.key, facet->key->field);
    return text ? text : "N/A";
}

static uint64_t field_value(const struct facet *facet)
{
    return hash_text(field_of(facet));
}

static void field_text(const struct facet *facet, struct out *out)
{
    out_string(out, field_of(facet));
}

#define SYMBOL (SORT_BY_CODE | SORT_SYMBOLS)
#define LINE (SYMBOL | SORT_LINES)
#define TARGET (SORT_BRANCHES | OF_TARGET)
#define BRANCH_CYCLES (BRANCH_KNOWN_FLAGS >> BRANCH_CYCLES_SHIFT << BRANCH_CYCLES_SHIFT)

static const struct sort_kind kinds[] = {
    {"cpu", NULL, "CPU", SORT_NUMERIC, cpu_value, cpu_text},
    {"time", NULL, "Time", SORT_NUMERIC, time_value, time_text},
    {"parent", NULL, "Parent symbol", SORT_CONTEXT, parent_value, parent_text},
    {"parallelism", NULL, "Parallelism", SORT_CONTEXT | SORT_NUMERIC | SORT_RIGHT,
     parallelism_value, sort_number_text},
    {"dso", NULL, "Shared Object", SORT_BY_CODE, dso_value, dso_text},
    {"symbol", "sym", "Symbol", SYMBOL, symbol_value, symbol_text},
    {"symbol_size", NULL, "Symbol size", SYMBOL | SORT_NUMERIC | SORT_RIGHT, symbol_size_value,
     sort_number_text},
    {"symoff", NULL, "Symbol Offset", SYMBOL | SORT_ADDRESS, symoff_value, symoff_text},
    {"srcline", NULL, "Source:Line", LINE, srcline_value, srcline_text},
    {"srcfile", NULL, "Source File", LINE, srcfile_value, srcfile_text},
    {"dso_from", NULL, "Source Shared Object", SORT_BRANCHES, dso_value, dso_text},
    {"dso_to", NULL, "Target Shared Object", TARGET, dso_value, dso_text},
    {"symbol_from", "sym_from", "Source Symbol", SORT_BRANCHES | SYMBOL, symbol_value, symbol_text},
    {"symbol_to", "sym_to", "Target Symbol", TARGET | SYMBOL, symbol_value, symbol_text},
    {"srcline_from", NULL, "From Source:Line", SORT_BRANCHES | LINE, srcline_value, srcline_text},
    {"srcline_to", NULL, "To Source:Line", TARGET | LINE, srcline_value, srcline_text},
    {"mispredict", NULL, "Branch Mispredicted", SORT_BRANCHES, branch_flags, mispredict_text,
     BRANCH_MISPREDICTED | BRANCH_PREDICTED},
    {"in_tx", NULL, "Branch in transaction", SORT_BRANCHES, branch_flags, flag_text,
     BRANCH_IN_TRANSACTION},
    {"abort", NULL, "Transaction abort", SORT_BRANCHES, branch_flags, flag_text, BRANCH_ABORTED},
    {"cycles", NULL, "Basic Block Cycles", SORT_BRANCHES | SORT_NUMERIC, branch_flags, cycles_text,
     BRANCH_CYCLES},
    {WHOLE_TRACE_FIELD, NULL, "Trace output", 0, field_value, field_text},
    {0},
};

static const struct sort_kind *const kind_tables[] = {thread_sort_kinds, kinds, access_sort_kinds,
                                                      wait_sort_kinds};

static const struct sort_kind field_kind = {
    .name = "field", .traits = SORT_RIGHT, .value = field_value, .text = field_text};

static const struct sort_kind *find_kind(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(kind_tables); i++)
        for (const struct sort_kind *kind = kind_tables[i]; kind->name; kind++)
            if (strcasecmp(name, kind->name) == 0 ||
                (kind->alias && !strcasecmp(name, kind->alias)))
                return kind;
    return &field_kind;
}

static void raise_options(const struct sort_key *key, struct profile_options *options)
{
    options->access.parts |= key->kind->access;
    if (key->kind->access & ACCESS_SOURCE)
        options->access.source_mask |= source_part_mask((enum source_part)key->kind->flag);
    if (key->kind->access & ACCESS_CODE)
        options->functions_only = false;
    options->waits |= sort_key_has(key, SORT_WAITS);
    options->merges_threads &= !sort_key_has(key, SORT_ANY_COMM | SORT_WAITS);
    options->by_cpu |= key->kind->value == cpu_value;
    options->namespaces |= text_equals(key->kind->name, "cgroup_id");
    options->parallelism |= key->kind->value == parallelism_value;
    if (key->kind->value == parent_value) {
        options->stacks = MAX(options->stacks, STACKS_BY_FUNCTION);
        options->no_symbols = false;
        if (!options->patterns.parent)
            options->patterns.parent = DEFAULT_PARENT_PATTERN;
    }
    if (key->kind->value == time_value && !options->time_quantum)
        options->time_quantum = DEFAULT_TIME_QUANTUM;
    if (sort_key_has(key, SORT_SYMBOLS))
        options->no_symbols = false;
    if (sort_key_has(key, SORT_LINES | SORT_ADDRESS)) {
        options->functions_only = false;
        enum stack_detail needed =
            sort_key_has(key, SORT_ADDRESS) ? STACKS_BY_ADDRESS : STACKS_BY_LINE;
        if (options->stacks != STACKS_NONE)
            options->stacks = MAX(options->stacks, needed);
    }
}

void sort_keys_require(const sort_key_vec *keys, struct arena *arena,
                       struct profile_options *options)
{
    options->fields = (string_vec){.items = ARENA_ARRAY(arena, const char *, keys->count)};
    VEC_FOREACH (key, keys) {
        raise_options(key, options);
        if (key->field_name)
            options->fields.items[options->fields.count++] = key->field_name;
    }
}

struct error *sort_keys_parse(const char *text, bool has_branches, struct arena *arena,
                              sort_key_vec *keys)
{
    AUTO_VEC string_vec names = {0};
    text_split(text, ", ", arena, &names);
    VEC_FOREACH (name, &names) {
        const struct sort_kind *kind = find_kind(*name);
        struct sort_key key = {.kind = kind,
                               .header = kind->header ? kind->header : *name + (**name == '.')};
        bool repeated = false;
        VEC_FOREACH (known, keys) {
            repeated |= known->kind == kind && text_equals(known->header, key.header);
            key.field += known->field_name != NULL;
        }
        if (repeated)
            continue;
        if (sort_key_has(&key, SORT_BRANCHES) && !has_branches)
            return error_usage("the sort key '%s' needs branch records; record with -b and report "
                               "with -b",
                               *name);
        if (sort_key_has(&key, SORT_CONTEXT) && has_branches)
            return error_usage("the sort key '%s' is for samples, not branch records; report with "
                               "--no-branch-stack",
                               *name);
        if (kind->value == field_value)
            key.field_name = kind == &field_kind ? *name : kind->name;
        VEC_PUSH(keys, key);
    }
    return NULL;
}

static struct error *check_waits(const struct sort_key *key, const struct recording *recording,
                                 const char *what)
{
    if (!sort_key_has(key, SORT_WAITS))
        return NULL;
    bool has_waits = false, has_causes = false;
    VEC_FOREACH (event, &recording->events) {
        bool is_wall = (*event)->name && text_after((*event)->name, WALL_CLOCK_NAME);
        has_waits |= is_wall;
        has_causes |= is_wall && (*event)->attr.base.config1 & WALL_HAS_CAUSES;
    }
    if (!has_waits)
        return error_hint(error_new("%s needs waits, and %s has none", what, recording->name),
                          "record with --wall");
    if (!has_causes && sort_key_has(key, SORT_CAUSES))
        return error_hint(
            error_new("%s needs the causes of waits, and %s has none", what, recording->name),
            "record with --wall, as root or with CAP_BPF and CAP_PERFMON");
    return NULL;
}

struct error *sort_keys_check(const sort_key_vec *keys, const struct recording *recording)
{
    VEC_FOREACH (key, keys) {
        AUTO_FREE char *what = xasprintf("the sort key '%s'", key->kind->name);
        TRY(access_check(key->kind->access, recording, what));
        TRY(check_waits(key, recording, what));
    }
    return NULL;
}

const char *sort_key_name(const struct sort_key *key)
{
    return key->kind == &field_kind ? key->header : key->kind->name;
}

bool sort_key_has(const struct sort_key *key, enum sort_trait trait)
{
    return key->kind->traits & trait;
}

void sort_keys_suggest(struct nearest_name *nearest)
{
    for (size_t i = 0; i < COUNT_OF(kind_tables); i++)
        for (const struct sort_kind *kind = kind_tables[i]; kind->name; kind++)
            nearest_offer(nearest, kind->name);
}

static struct facet facet_of(const struct sort_key *key, const struct profile *profile,
                             const struct sort_subject *subject)
{
    if (key->kind->traits & OF_TARGET)
        return (struct facet){.key = key,
                              .profile = profile,
                              .subject = {.key = subject->key},
                              .location = profile_branch(profile, subject->key)->target};
    return (struct facet){.key = key,
                          .profile = profile,
                          .subject = *subject,
                          .location =
                              subject->caller ? subject->caller->location : subject->key->leaf};
}

uint64_t sort_key_value(const struct sort_key *key, const struct profile *profile,
                        const struct sort_subject *subject)
{
    struct facet facet = facet_of(key, profile, subject);
    return key->kind->value(&facet);
}

void sort_key_text(const struct sort_key *key, const struct profile *profile,
                   const struct sort_subject *subject, struct out *out)
{
    struct facet facet = facet_of(key, profile, subject);
    key->kind->text(&facet, out);
}
