#include "probe/sites/go_prologue.h"

#include "base/text.h"
#include "probe/sites/function_code.h"

enum {
    LONGEST_CHECK = 12, /* instructions */
    LONGEST_SPILL = 80,
};

/* The registers are saved first. */
static bool leads_to_morestack(struct probe_image *image, uint64_t address)
{
    for (int i = 0; i < LONGEST_SPILL; i++) {
        struct instruction instruction = image_decode(image, address, NULL);
        if (instruction.kind == INSTRUCTION_CALL && instruction.target_kind == TARGET_CODE) {
            const struct symbol_entry *callee = image_function_at(image, instruction.target);
            return callee && text_after(callee->name, "runtime.morestack");
        }
        if (instruction.kind != INSTRUCTION_OTHER && instruction.kind != INSTRUCTION_NOP)
            return false;
        address += instruction.length;
    }
    return false;
}

uint64_t go_past_stack_check(struct probe_image *image, const struct probe_site *site)
{
    uint64_t body = site->frame_entry, address = body;
    for (int i = 0; i < LONGEST_CHECK; i++) {
        struct instruction instruction = image_decode(image, address, NULL);
        address += instruction.length;
        if (instruction.kind == INSTRUCTION_BRANCH && leads_to_morestack(image, instruction.target))
            body = address;
        else if (instruction.kind != INSTRUCTION_OTHER && instruction.kind != INSTRUCTION_NOP)
            break;
    }
    return body;
}
