/* A marker's arguments are assembler operands, each after its size: negative if it is signed. */
#include "probe/markers.h"

#include "base/text.h"
#include "event/probe_fields.h"
#include "probe/fetch/fetch.h"
#include "probe/fetch/global_variables.h"
#include "probe/fetch/window.h"

#include <ctype.h>
#include <inttypes.h>

struct marker_operand {
    struct probe_image *image;
    uint64_t address; /* of the marker */
    struct fetch_operand operand;
    bool in_memory;
    bool high_byte;                 /* %ah */
    const char *index, *index_type; /* a register that is added `step` times, or NULL */
    uint64_t step;
    const char *doubt; /* about a symbol */
};

/* Any of a register's widths: "%eax", "%r9d", "%sil". */
static const char *x86_register(const char *text, bool *high_byte)
{
    const char *name = text_after(text, "%");
    for (uint64_t i = 0; name && register_fetch(ARCH_X86_64, i); i++) {
        const char *fetch = register_fetch(ARCH_X86_64, i), *own = fetch + 1;
        const char *rest =
            text_after(*own != 'r' && *name && strchr("re", *name) ? name + 1 : name, own);
        if (rest && (!*rest || (!rest[1] && strchr("bwdl", *rest))))
            return fetch;
        if (own[1] == 'x' && name[0] == own[0] && (name[1] == 'l' || name[1] == 'h') && !name[2]) {
            *high_byte = name[1] == 'h';
            return fetch;
        }
    }
    return NULL;
}

static const struct symbol_entry *symbol_named(struct marker_operand *parsed, const char *name)
{
    const struct symbol_entry *symbol = image_symbol_named(parsed->image, name);
    if (!symbol || symbol_table_is_unique(&parsed->image->symbols, symbol))
        return symbol;
    struct probe_site site = site_at(parsed->image, parsed->address);
    return global_symbol_find(parsed->image, &site, name, &parsed->doubt);
}

/* A sum of numbers and at most one symbol. */
static bool parse_sum(struct marker_operand *parsed, const char *text)
{
    struct probe_image *image = parsed->image;
    struct fetch_operand *sum = &parsed->operand;
    while (*text) {
        bool negative = *text == '-';
        text += negative || *text == '+';
        size_t length = strcspn(text, "+-");
        const char *term = arena_copy(&image->arena, text, length);
        const struct symbol_entry *symbol =
            isdigit((unsigned char)*term) ? NULL : symbol_named(parsed, term);
        uint64_t number = symbol ? symbol->address : 0;
        if (symbol ? negative || sum->in_image || symbol->kind == SYMBOL_PER_THREAD
                   : !parse_u64(term, &number))
            return false;
        sum->in_image |= symbol != NULL;
        sum->offset += negative ? -number : number;
        text += length;
    }
    return true;
}

static bool parse_x86(char *text, struct marker_operand *parsed)
{
    struct fetch_operand *operand = &parsed->operand;
    if (*text == '%')
        return (operand->fetch = x86_register(text, &parsed->high_byte)) != NULL;
    if (*text == '$')
        return parse_sum(parsed, text + 1);
    parsed->in_memory = true;
    char *base = text;
    const char *displacement = strsep(&base, "(");
    if (!parse_sum(parsed, displacement))
        return false;
    if (!base || text_equals(base, "%rip)"))
        return operand->in_image;
    char *rest = strsep(&base, ")");
    const char *first = strsep(&rest, ","), *second = strsep(&rest, ",");
    bool unused;
    operand->fetch = x86_register(first, &unused);
    parsed->index = second ? x86_register(second, &unused) : NULL;
    parsed->index_type = "s64";
    /* A symbol beside a register is an absolute address, which only a fixed program has. */
    operand->in_image = false;
    return (operand->fetch || (!*first && second)) && (parsed->index || !second) &&
           (!rest || parse_u64(rest, &parsed->step));
}

static const char *arm64_register(const char *text)
{
    uint64_t number = 31;
    if (!text_equals(text, "sp") &&
        ((*text != 'x' && *text != 'w') || !parse_u64(text + 1, &number) || number > 30))
        return NULL;
    return register_fetch(ARCH_AARCH64, number);
}

static bool parse_arm64(char *text, struct marker_operand *parsed)
{
    struct fetch_operand *operand = &parsed->operand;
    if (text_equals(text, "xzr") || text_equals(text, "wzr"))
        return true;
    if (*text != '[')
        return (operand->fetch = arm64_register(text)) || parse_sum(parsed, text + (*text == '#'));
    char *rest = text + 1, *offset = strsep(&rest, "]");
    parsed->in_memory = true;
    operand->fetch = arm64_register(text_trim(strsep(&offset, ",")));
    offset = offset ? offset + strspn(offset, " #") : NULL;
    if (!operand->fetch || !offset || (*offset != 'x' && *offset != 'w'))
        return operand->fetch && (!offset || (parse_sum(parsed, offset) && !operand->in_image));
    /* "[x0, x1, lsl 2]", "[x0, w1, sxtw]" */
    const char *index = strsep(&offset, ","), *amount = offset ? strpbrk(offset, "01234") : NULL;
    parsed->index = arm64_register(index);
    parsed->index_type = "s64";
    if (*index == 'w')
        parsed->index_type = offset && strstr(offset, "sxtw") ? "s32" : "u32";
    parsed->step <<= amount ? *amount - '0' : 0;
    return parsed->index;
}

/* A marker's indexed operands share the room in a hit. */
static size_t window_for(const struct sdt_marker *marker)
{
    size_t count = 0;
    for (const char *at = marker->arguments; (at = strchr(at, ',')); at += strcspn(at, "@"))
        count += at[1] == '%' || at[2] == 'x' || at[2] == 'w';
    return SPEC_MAX_TEXT / MAX(count, 1) & ~(sizeof(uint64_t) - 1);
}

/* The kernel cannot add two registers, so the start of the array is recorded with the index. */
static const char *fetch_indexed(const struct marker_operand *parsed, bool is_real, size_t window,
                                 struct fetch_result *fetched)
{
    struct probe_image *image = parsed->image;
    if (is_real)
        fetch_result_mark(fetched, PROBE_ITEM_SUFFIX PROBE_REAL_SUFFIX);
    fetch_result_add(fetched, PROBE_ITEM_SUFFIX,
                     arena_printf(&image->arena, "\\%" PRIu64, parsed->step), fetched->field.type);
    fetch_result_add(fetched, PROBE_INDEX_SUFFIX, parsed->index, parsed->index_type);
    fetched->remark = arena_printf(
        &image->arena, "%s is an element of an array, and is shown as ? beyond the first %zu bytes",
        fetched->field.name, window);
    return window_fetch(image, &(struct probe_site){.address = parsed->address},
                        (struct value_storage){.operand = parsed->operand}, window, fetched);
}

static const char *fetch_plain(const struct marker_operand *parsed)
{
    const char *why_not;
    if (parsed->in_memory)
        return operand_load(parsed->image, &(struct probe_site){.address = parsed->address},
                            parsed->operand, false, &why_not);
    if (parsed->operand.fetch)
        return parsed->operand.fetch;
    return arena_printf(&parsed->image->arena, "\\%" PRId64, (int64_t)parsed->operand.offset);
}

const char *marker_operand_fetch(struct probe_image *image, const struct sdt_marker *marker,
                                 const char *operand, const char *type,
                                 struct fetch_result *fetched)
{
    struct arena *arena = &image->arena;
    const char *beyond = arena_printf(arena, "the kernel cannot fetch '%s'", operand);
    char *text = arena_strdup(arena, operand), *mark = text;
    long size = strtol(text, &mark, 10);
    bool is_float = *mark == 'f';
    if (mark[is_float] == '@')
        text = mark + is_float + 1;
    else
        size = sizeof(uint64_t);
    unsigned bits = size >= -8 && size <= 8 ? (unsigned)labs(size) * 8 : 0;
    struct marker_operand parsed = {.image = image, .address = marker->address, .step = 1};
    if (__builtin_popcount(bits) != 1 ||
        !(image->arch == ARCH_X86_64 ? parse_x86 : parse_arm64)(text, &parsed))
        return parsed.doubt ? parsed.doubt : beyond;

    char letter = size < 0 ? 's' : 'u';
    if (is_float)
        letter = 'x';
    if (type && !type[1])
        letter = *type;
    fetched->field.type = parsed.high_byte ? "b8@8/16" : arena_printf(arena, "%c%u", letter, bits);
    if (parsed.high_byte && letter == 's')
        fetch_result_add(fetched, SIGNED_BITS_SUFFIX, "\\8", "u8");
    bool is_real = is_float && !type && bits >= 32 && image->options->for_trace;
    bool is_cast = type && type[1];
    if (is_cast && (parsed.high_byte || (parsed.index && !(isdigit((unsigned char)type[1]) &&
                                                           *type != 'b' && !strchr(type, '[')))))
        return arena_printf(arena, "%s as %s", beyond, type);
    if (is_cast)
        fetch_set_type(image, type, fetched);
    if (parsed.index)
        return fetch_indexed(&parsed, is_real, window_for(marker), fetched);
    if (is_real)
        fetch_result_mark(fetched, PROBE_REAL_SUFFIX);
    const char *fetch = fetch_plain(&parsed);
    bool points = type && (strstr(type, "string") || strchr(type, '['));
    fetched->field.fetch = fetch && points ? arena_printf(arena, "+0(%s)", fetch) : fetch;
    return fetch ? NULL : beyond;
}
