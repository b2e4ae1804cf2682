/* A marker's arguments are assembler operands, each after its size: negative if it is signed. */
#include "probe/markers.h"

#include "base/text.h"
#include "probe/fetch/location.h"

#include <ctype.h>
#include <inttypes.h>

struct parsed {
    struct fetch_operand operand;
    bool in_memory;
    bool high_byte; /* %ah */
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

/* A sum of numbers and at most one symbol. */
static bool parse_sum(struct probe_image *image, const char *text, struct fetch_operand *sum)
{
    while (*text) {
        bool negative = *text == '-';
        text += negative || *text == '+';
        size_t length = strcspn(text, "+-");
        const char *term = arena_copy(&image->arena, text, length);
        const struct symbol_entry *symbol =
            isdigit((unsigned char)*term) ? NULL : image_symbol_named(image, term);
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

static bool parse_x86(struct probe_image *image, char *text, struct parsed *parsed)
{
    struct fetch_operand *operand = &parsed->operand;
    if (*text == '%')
        return (operand->fetch = x86_register(text, &parsed->high_byte)) != NULL;
    if (*text == '$')
        return parse_sum(image, text + 1, operand);
    parsed->in_memory = true;
    char *base = text;
    const char *displacement = strsep(&base, "(");
    if (!parse_sum(image, displacement, operand))
        return false;
    if (!base || text_equals(base, "%rip)"))
        return operand->in_image;
    operand->fetch = x86_register(strsep(&base, ")"), &parsed->high_byte);
    /* A symbol beside a register is an absolute address, which only a fixed program has. */
    operand->in_image = false;
    return operand->fetch != NULL;
}

static const char *arm64_register(const char *text)
{
    uint64_t number = 31;
    if (!text_equals(text, "sp") &&
        ((*text != 'x' && *text != 'w') || !parse_u64(text + 1, &number) || number > 30))
        return NULL;
    return register_fetch(ARCH_AARCH64, number);
}

static bool parse_arm64(struct probe_image *image, char *text, struct parsed *parsed)
{
    struct fetch_operand *operand = &parsed->operand;
    if (text_equals(text, "xzr") || text_equals(text, "wzr"))
        return true;
    if (*text != '[')
        return (operand->fetch = arm64_register(text)) ||
               parse_sum(image, text + (*text == '#'), operand);
    char *rest = text + 1, *offset = strsep(&rest, "]");
    parsed->in_memory = true;
    operand->fetch = arm64_register(text_trim(strsep(&offset, ",")));
    offset = offset ? offset + strspn(offset, " #") : NULL;
    return operand->fetch && (!offset || (parse_sum(image, offset, operand) && !operand->in_image));
}

bool marker_operand_fetch(struct probe_image *image, uint64_t address, const char *operand,
                          struct probe_field *field)
{
    struct arena *arena = &image->arena;
    char *text = arena_strdup(arena, operand), *mark = text;
    long size = strtol(text, &mark, 10);
    bool is_float = *mark == 'f';
    if (mark[is_float] == '@')
        text = mark + is_float + 1;
    else
        size = sizeof(uint64_t);
    unsigned bits = size >= -8 && size <= 8 ? (unsigned)labs(size) * 8 : 0;
    struct parsed parsed = {0};
    if (__builtin_popcount(bits) != 1 ||
        !(image->arch == ARCH_X86_64 ? parse_x86 : parse_arm64)(image, text, &parsed))
        return false;

    const char *why_not;
    field->type = parsed.high_byte ? "b8@8/16"
                                   : arena_printf(arena, "%c%u",
                                                  is_float   ? 'x'
                                                  : size < 0 ? 's'
                                                             : 'u',
                                                  bits);
    if (parsed.in_memory)
        field->fetch = operand_load(image, &(struct probe_site){.address = address}, parsed.operand,
                                    false, &why_not);
    else if (parsed.operand.fetch)
        field->fetch = parsed.high_byte && size < 0 ? NULL : parsed.operand.fetch;
    else
        field->fetch = arena_printf(arena, "\\%" PRId64, (int64_t)parsed.operand.offset);
    return field->fetch != NULL;
}
