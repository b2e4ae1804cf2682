#include "probe/fetch/convention.h"

#include "base/text.h"
#include "binary/elf/go_table.h"

enum {
    WORD = 8,
    MOST_IN_REGISTERS = 2 * WORD,
    FLOAT_REGISTERS = 8,
    MOST_NESTING = 16,
};

struct passing {
    enum {
        PASS_UNKNOWN,
        PASS_REGISTERS,
        PASS_MEMORY
    } how;
    size_t words;
    bool is_integer[2]; /* by word */
    bool has_integer, odd;
};

const char *convention_register(enum arch arch, size_t index)
{
    static const uint8_t x86_64[] = {5, 4, 1, 2, 8, 9};
    if (arch == ARCH_X86_64)
        return index < COUNT_OF(x86_64) ? register_fetch(arch, x86_64[index]) : NULL;
    return index < 8 ? register_fetch(arch, index) : NULL;
}

const char *convention_register_at(const struct probe_image *image, const struct probe_site *site,
                                   size_t index)
{
    static const uint8_t x86_64[] = {0, 3, 2, 5, 4, 8, 9, 10, 11};
    struct go_table table = image->elf ? go_table_of(image->elf) : (struct go_table){0};
    struct symbol function;
    /* Go's linker also lists the C functions that it links, which are in no package. */
    if (!go_table_function(&table, site->address, &function) || !strchr(function.raw_name, '.'))
        return convention_register(image->arch, index);
    if (!table.has_register_abi || (site->symbol && text_ends_with(site->symbol->name, ".abi0")))
        return NULL;
    if (image->arch == ARCH_X86_64)
        return index < COUNT_OF(x86_64) ? register_fetch(image->arch, x86_64[index]) : NULL;
    return index < 16 ? register_fetch(image->arch, index) : NULL;
}

static void classify_part(struct probe_image *image, struct ctype type, uint64_t offset, int depth,
                          struct passing *passing)
{
    struct ctype_shape shape = ctype_shape(image, type);
    if (depth > MOST_NESTING || shape.incomplete || shape.kind == CTYPE_OTHER ||
        shape.kind == CTYPE_VOID) {
        passing->odd = true;
    } else if (shape.kind == CTYPE_RECORD) {
        AUTO_VEC ctype_member_vec members = {0};
        ctype_members(&shape, &members);
        VEC_FOREACH (member, &members) {
            if (!member->bit_size)
                classify_part(image, member->type, offset + member->bit_offset / 8, depth + 1,
                              passing);
            else if (offset + member->bit_offset / 8 < MOST_IN_REGISTERS)
                passing->has_integer =
                    passing->is_integer[(offset + member->bit_offset / 8) / WORD] = true;
        }
    } else if (shape.kind == CTYPE_ARRAY) {
        uint64_t stride = ctype_shape(image, shape.element).size;
        for (uint64_t at = 0; stride && at < MIN(shape.size, MOST_IN_REGISTERS); at += stride)
            classify_part(image, shape.element, offset + at, depth + 1, passing);
    } else {
        /* Wide and unaligned scalars have rules of their own. */
        passing->odd |= !shape.size || shape.size > WORD || offset % shape.size;
        passing->has_integer |= shape.kind != CTYPE_FLOAT;
        if (shape.kind != CTYPE_FLOAT && offset < MOST_IN_REGISTERS)
            passing->is_integer[offset / WORD] = true;
    }
}

static struct passing classify(struct probe_image *image, struct ctype type, bool plain_records)
{
    struct ctype_shape shape = ctype_shape(image, type);
    struct passing passing = {.words = ALIGN_UP(shape.size, WORD) / WORD};
    bool record = shape.kind == CTYPE_RECORD;
    classify_part(image, type, 0, 0, &passing);
    bool arm64 = image->arch == ARCH_AARCH64;
    if (passing.odd || !shape.size ||
        (record && (!plain_records || (arm64 && !passing.has_integer))))
        return passing;
    passing.how = shape.size > MOST_IN_REGISTERS ? PASS_MEMORY : PASS_REGISTERS;
    if (record && arm64)
        passing.is_integer[0] = passing.is_integer[1] = true;
    return passing;
}

struct allocator {
    size_t integers, floats;
    uint64_t stack;
};

static struct value_location in_words(struct probe_image *image, const struct passing *passing,
                                      const char *const registers[2])
{
    struct value_location location = {ARENA_ARRAY(&image->arena, struct location_piece, 2),
                                      passing->words};
    for (size_t i = 0, used = 0; i < passing->words; i++) {
        struct value_storage place = {.kind = PLACE_NONE, .why_not = WHY_FLOAT};
        if (passing->is_integer[i])
            place = (struct value_storage){.kind = PLACE_VALUE,
                                           .operand = {.fetch = registers[used++]}};
        location.pieces[i] =
            (struct location_piece){.first_bit = i * 64, .bits = 64, .shift = 0, .place = place};
    }
    return location;
}

static struct value_location allocate(struct probe_image *image, struct allocator *next,
                                      struct passing passing)
{
    enum arch arch = image->arch;
    bool by_reference = passing.how == PASS_MEMORY && arch == ARCH_AARCH64;
    if (by_reference)
        passing = (struct passing){.how = PASS_REGISTERS, .words = 1, .is_integer = {true}};
    size_t integers = passing.is_integer[0] + (passing.words > 1 && passing.is_integer[1]);
    size_t floats = passing.words - integers;
    if (passing.how == PASS_REGISTERS && next->floats + floats <= FLOAT_REGISTERS &&
        (!integers || convention_register(arch, next->integers + integers - 1))) {
        const char *registers[] = {convention_register(arch, next->integers),
                                   convention_register(arch, next->integers + 1)};
        next->integers += integers;
        next->floats += floats;
        return by_reference ? location_whole(
                                  image, (struct value_storage){.kind = PLACE_MEMORY,
                                                                .operand = {.fetch = registers[0]}})
                            : in_words(image, &passing, registers);
    }
    if (arch == ARCH_AARCH64 && integers)
        next->integers = 8;
    struct fetch_operand slot = {
        .fetch = "%sp", .offset = (uint64_t)frame_address_on_entry(arch).offset + next->stack};
    next->stack += passing.words * WORD;
    if (by_reference)
        slot = (struct fetch_operand){.fetch = operand_load(image, NULL, slot, false, NULL)};
    return location_whole(image, (struct value_storage){.kind = PLACE_MEMORY, .operand = slot});
}

bool convention_parameter(struct probe_image *image, const struct function_prototype *prototype,
                          size_t index, bool plain_records, struct value_location *location)
{
    struct allocator next = {0};
    /* On x86-64 the address of a result in memory is a hidden first parameter. */
    if (image->arch == ARCH_X86_64 && ctype_shape(image, prototype->result).kind == CTYPE_RECORD) {
        struct passing result = classify(image, prototype->result, plain_records);
        if (result.how == PASS_UNKNOWN)
            return false;
        next.integers = result.how == PASS_MEMORY;
    }
    for (size_t i = 0; i <= index; i++) {
        struct passing passing =
            classify(image, prototype->parameters.items[i].type, plain_records);
        if (passing.how == PASS_UNKNOWN)
            return false;
        *location = allocate(image, &next, passing);
    }
    return true;
}

bool convention_result(struct probe_image *image, struct ctype type, bool plain_records,
                       const char *first, struct value_location *location)
{
    struct passing passing = classify(image, type, plain_records);
    if (passing.how == PASS_REGISTERS)
        *location =
            in_words(image, &passing, (const char *[]){first, register_fetch(image->arch, 1)});
    else if (passing.how == PASS_MEMORY && image->arch == ARCH_X86_64)
        *location = location_whole(
            image, (struct value_storage){.kind = PLACE_MEMORY, .operand = {.fetch = first}});
    else
        return false;
    return true;
}

struct value_location convention_two_words(struct probe_image *image, const char *first,
                                           const char *second)
{
    return in_words(image, &(struct passing){.words = 2, .is_integer = {true, true}},
                    (const char *[]){first, second});
}
