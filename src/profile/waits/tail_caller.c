#include "profile/waits/tail_caller.h"

#include "arch/instruction.h"
#include "base/text.h"
#include "binary/elf/elf_file.h"

/* `call` is at the last byte of its instruction. Other bytes hardly ever decode as a call to just
 * where a function starts. */
static const struct symbol *called_by(const struct code_location *call, enum arch arch)
{
    size_t length = arch == ARCH_AARCH64 ? 4 : 5;
    uint64_t start = call->offset + 1 - length;
    struct cursor code = binary_code(call->binary, start, length);
    if (cursor_left(&code) != length)
        return NULL;
    struct instruction instruction = instruction_decode(arch, code.at, length, start);
    if (instruction.kind != INSTRUCTION_CALL || instruction.target_kind != TARGET_CODE ||
        instruction.length != length)
        return NULL;
    const struct symbol *symbol = binary_symbol(call->binary, instruction.target);
    return symbol && symbol->start == instruction.target ? symbol : NULL;
}

/* 0 if it has none. */
static uint64_t last_jump_out(struct binary *binary, const struct symbol *symbol, enum arch arch)
{
    uint64_t size = symbol->end - symbol->start, found = 0;
    struct cursor code = binary_code(binary, symbol->start, size);
    for (uint64_t at = symbol->start; cursor_left(&code);) {
        struct instruction instruction = instruction_decode(arch, code.at, cursor_left(&code), at);
        if (instruction.kind == INSTRUCTION_JUMP && instruction.target_kind != TARGET_NONE &&
            instruction.target - symbol->start >= size) {
            const struct symbol *target = binary_symbol(binary, instruction.target);
            found = target && strstr(target->raw_name, ".cold") ? found : at;
        }
        cursor_bytes(&code, instruction.length);
        at += instruction.length;
    }
    return found;
}

const struct code_location *tail_caller_between(struct location_set *locations,
                                                const struct code_location *call,
                                                const struct code_location *callee)
{
    if (call->level != LEVEL_USER || callee->level != LEVEL_USER ||
        !binary_traits(call->binary)->is_file || !binary_elf(call->binary))
        return NULL;
    enum arch arch = binary_elf(call->binary)->arch;
    const struct symbol *symbol = arch != ARCH_OTHER ? called_by(call, arch) : NULL;
    if (!symbol || symbol->nameless || text_ends_with(symbol->raw_name, "@plt"))
        return NULL;
    /* A cold part has its function's name, and more. */
    const struct code_function *inner = location_function(locations, callee);
    const char *rest = inner->raw_name ? text_after(inner->raw_name, symbol->raw_name) : NULL;
    if (rest && (!*rest || *rest == '.'))
        return NULL;
    uint64_t jump = last_jump_out(call->binary, symbol, arch);
    return jump ? locations_get(locations, call->binary, jump, LEVEL_USER) : NULL;
}
