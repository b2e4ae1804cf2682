#include "probe/sites/exits.h"

#include "base/text.h"
#include "probe/fetch/location.h"
#include "probe/sites/function_code.h"
#include "probe/sites/return_safety.h"

#include <errno.h>
#include <sys/utsname.h>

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
                       !function_code_jumps_by_table(code, image, instruction)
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

/* From Linux 6.11 a return probe makes the program issue a system call of its own, and before
 * 6.12.14 and 6.13.3 a seccomp filter kills it for that. Trying would take a victim. */
static bool kernel_return_upsets_seccomp(void)
{
    struct utsname system;
    BUG_UNLESS(uname(&system) == 0);
    const char *release = system.release;
    return strverscmp(release, "6.11") >= 0 && strverscmp(release, "6.13.3") < 0 &&
           !(strverscmp(release, "6.12.14") >= 0 && strverscmp(release, "6.13") < 0);
}

/* x86 steps a return instruction, which costs several times as much as the kernel's return probe.
 * That one's hits have the caller's address and stack. */
static bool prefers_kernel_return(struct probe_image *image, struct probe_site *entry)
{
    return image->arch == ARCH_X86_64 && image->options->addresses_unused &&
           !kernel_return_upsets_seccomp() && !kernel_return_hazard(image, entry);
}

struct error *exits_refuse_kernel_return(const struct probe_site *entry, const char *why_needed,
                                         const char *hazard)
{
    struct error *error = error_new(
        "cannot probe the return of %s safely: %s\n"
        "the kernel's return probe kills the program if an exception passes or the stack moves, "
        "and misses deep recursion; here %s\n"
        "'sonde probe -f' and 'sonde trace -f' use it anyway",
        entry->function, why_needed, hazard);
    error->code = ENOEXEC;
    return error;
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

    const char *hazard = image->kind == IMAGE_USER && !image->options->force
                             ? kernel_return_hazard(image, entry)
                             : NULL;
    if (!hazard) {
        append_kernel_return(sites, entry);
        return NULL;
    }
    if (exits.incomplete)
        return exits_refuse_kernel_return(entry, "not all its ways out are return instructions",
                                          hazard);
    if (needs_value)
        return error_hint(
            exits_refuse_kernel_return(
                entry, "it ends in a tail call, where there is no return value yet", hazard),
            "to do without it, leave out $retval, or probe the function that it calls");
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
    if (!exits.tail_calls && !exits.incomplete && prefers_kernel_return(image, entry)) {
        append_kernel_return(sites, entry);
        return NULL;
    }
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
