#include "probe/sites/exits.h"

#include "base/text.h"
#include "probe/fetch/location.h"
#include "probe/sites/function_code.h"
#include "probe/spec/function_name.h"

struct exits {
    site_vec sites;
    bool tail_calls;
    bool incomplete; /* there is a way out that no probe can tell from staying */
};

static void exits_deinit(struct exits *exits)
{
    VEC_FREE(&exits->sites);
}

static bool frame_is_gone(struct probe_image *image, uint64_t address)
{
    struct frame_address cfa;
    return !frame_address_at(image, address, &cfa) || frame_address_is_initial(image->arch, &cfa);
}

static bool x86_jumps_by_table(struct probe_image *image, const struct function_code *code,
                               const struct instruction *jump)
{
    enum {
        NOTRACK = 0x3e,
        ADD = 0x01,
        REX_W = 0x48,
        THROUGH_INDEX = 0x24,
        NO_BASE = 0xc5
    };
    struct cursor bytes = image_bytes(image, jump->address);
    uint8_t first = cursor_u8(&bytes);
    if (first == NOTRACK)
        return true;
    if (first != 0xff)
        cursor_u8(&bytes);
    uint8_t operand = cursor_u8(&bytes);
    if (operand == THROUGH_INDEX && (cursor_u8(&bytes) & 0xc7) == NO_BASE) {
        struct cursor table = image_bytes(image, cursor_u32(&bytes));
        return function_code_at(code, cursor_u64(&table)) != NULL;
    }
    /* Position-independent tables hold offsets, which are added to the table's address. */
    for (const struct instruction *before = jump;
         operand >= 0xe0 && before > code->instructions.items && jump - before < 3;) {
        bytes = image_bytes(image, (--before)->address);
        if ((cursor_u8(&bytes) & 0xf8) == REX_W && cursor_u8(&bytes) == ADD &&
            (cursor_u8(&bytes) & 0xc7) == (operand & 0xc7))
            return true;
    }
    return false;
}

static bool jumps_by_table(struct probe_image *image, const struct function_code *code,
                           const struct instruction *jump)
{
    if (image->arch == ARCH_X86_64)
        return x86_jumps_by_table(image, code, jump);
    struct cursor before = image_bytes(image, jump->address - 4);
    return cursor_u32(&before) >> 24 == 0x8b; /* add, of two registers */
}

static bool is_return_thunk(struct probe_image *image, uint64_t address)
{
    const struct symbol_entry *symbol = image_function_at(image, address);
    return symbol && text_equals(symbol->name, "__x86_return_thunk");
}

static enum site_kind classify(struct probe_image *image, const struct function_code *code,
                               const struct instruction *instruction, struct exits *exits)
{
    if (instruction->kind == INSTRUCTION_RETURN)
        return SITE_RETURN;
    if (instruction->kind != INSTRUCTION_JUMP && instruction->kind != INSTRUCTION_BRANCH)
        return SITE_PLAIN;
    if (instruction->target_kind != TARGET_CODE)
        return frame_is_gone(image, instruction->address) &&
                       !jumps_by_table(image, code, instruction)
                   ? SITE_TAIL_CALL
                   : SITE_PLAIN;
    if (function_code_at(code, instruction->target))
        return SITE_PLAIN;
    if (instruction->kind == INSTRUCTION_JUMP && frame_is_gone(image, instruction->address))
        return is_return_thunk(image, instruction->target) ? SITE_RETURN : SITE_TAIL_CALL;
    exits->incomplete = true;
    return SITE_PLAIN;
}

static void find_exits(struct probe_image *image, struct probe_site *entry, struct exits *exits)
{
    AUTO(function_code_deinit) struct function_code code;
    function_code_init(&code, image, entry);
    exits->incomplete = !code.instructions.count;
    VEC_FOREACH (instruction, &code.instructions) {
        struct probe_site site = *entry;
        site.kind = classify(image, &code, instruction, exits);
        exits->incomplete |= instruction->kind == INSTRUCTION_INVALID;
        if (exits->incomplete && instruction->kind == INSTRUCTION_INVALID)
            return; /* what follows may be data */
        if (site.kind == SITE_PLAIN)
            continue;
        site.address = instruction->address;
        site.begins_scope = false;
        exits->tail_calls |= site.kind == SITE_TAIL_CALL;
        VEC_PUSH(&exits->sites, site);
    }
    /* Hand-written code may run on into the next function. */
    exits->incomplete |= !exits->sites.count;
}

bool image_is_go(const struct probe_image *image)
{
    return image->elf && (elf_file_section(image->elf, ".go.buildinfo") ||
                          elf_file_section(image->elf, ".gopclntab"));
}

static bool unwinds_stacks(const struct probe_image *image)
{
    VEC_FOREACH (symbol, &image->symbols) {
        if (symbol_is_code(symbol) && symbol_name_is_mangled(symbol->name))
            return true;
    }
    struct cursor imports = elf_file_contents(image->elf, elf_file_section(image->elf, ".dynstr"));
    return memmem(imports.at, cursor_left(&imports), "__gxx_personality", 17) ||
           memmem(imports.at, cursor_left(&imports), "__cxa_throw", 11);
}

static void append_all(site_vec *sites, const struct exits *exits)
{
    VEC_FOREACH (site, &exits->sites) {
        VEC_PUSH(sites, *site);
    }
}

static void append_kernel_return(site_vec *sites, const struct probe_site *entry)
{
    VEC_PUSH(sites, *entry);
    VEC_LAST(sites).kind = SITE_KERNEL_RETURN;
    /* The kernel wants the very first instruction, even if that is only there to be patched. */
    if (entry->symbol && entry->frame.addr)
        VEC_LAST(sites).address = entry->symbol->address;
}

struct error *exits_for_return(struct probe_image *image, struct probe_site *entry,
                               bool needs_value, site_vec *sites)
{
    AUTO(exits_deinit) struct exits exits = {.incomplete = true};
    if (image->kind == IMAGE_USER)
        find_exits(image, entry, &exits);
    if (!exits.incomplete && !exits.tail_calls) {
        append_all(sites, &exits);
        return NULL;
    }

    bool go = image->kind == IMAGE_USER && image_is_go(image);
    if (image->kind != IMAGE_USER || image->options->force || !(go || unwinds_stacks(image))) {
        append_kernel_return(sites, entry);
        return NULL;
    }
    if (exits.incomplete || needs_value)
        return error_new(
            "cannot probe the return of %s safely: %s, and the kernel's return probe %s\n"
            "%s-f uses the kernel's return probe anyway",
            entry->function,
            exits.incomplete ? "not all its ways out are return instructions"
                             : "it ends in a tail call, where there is no return value yet",
            go ? "crashes Go programs" : "aborts the program if an exception passes through it",
            exits.incomplete ? "" : "leave out $retval, or probe the function that it calls; ");
    IMAGE_NOTICE(image, "%s ends in a tail call; there the event comes before the call",
                 entry->function);
    append_all(sites, &exits);
    return NULL;
}

struct error *exits_for_latency(struct probe_image *image, struct probe_site *entry,
                                site_vec *sites)
{
    if (image->kind != IMAGE_USER) {
        append_kernel_return(sites, entry);
        return NULL;
    }
    AUTO(exits_deinit) struct exits exits = {0};
    find_exits(image, entry, &exits);
    if (!exits.sites.count)
        return error_context(exits_for_return(image, entry, false, sites),
                             "found no return instruction");
    if (exits.tail_calls)
        IMAGE_NOTICE(image,
                     "%s can end in a tail call; the time of the function that it jumps to is left "
                     "out\ntime that function too, or build with -fno-optimize-sibling-calls",
                     entry->function);
    if (exits.incomplete)
        IMAGE_NOTICE(image, "%s can also be left by a branch; calls that take it may not be timed",
                     entry->function);
    append_all(sites, &exits);
    return NULL;
}
