#include "probe/sites/exits.h"

#include "base/text.h"
#include "event/probe_fields.h"
#include "probe/fetch/location.h"
#include "probe/sites/function_code.h"
#include "probe/sites/return_safety.h"
#include "probe/sites/shadow_stack.h"

#include <errno.h>
#include <sys/utsname.h>

enum {
    MOST_FOLLOWED = 16 /* functions that one timed function may reach by tail calls */
};

struct exits {
    site_vec sites;
    site_vec branches;  /* conditional tail calls, which also make it incomplete */
    bool has_other_way; /* it is incomplete for more than that */
    bool tail_calls;
    bool incomplete; /* there is a way out that no probe can tell from staying */
};

static void exits_deinit(struct exits *exits)
{
    VEC_FREE(&exits->sites);
    VEC_FREE(&exits->branches);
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
    if (frame_is_gone(image, instruction->address))
        VEC_PUSH(&exits->branches,
                 (struct probe_site){.address = instruction->address, .kind = SITE_TAIL_CALL});
    else
        exits->has_other_way = true;
    return SITE_PLAIN;
}

static void find_exits(struct probe_image *image, struct probe_site *entry, struct exits *exits)
{
    AUTO(function_code_deinit) struct function_code code;
    function_code_init(&code, image, entry);
    exits->has_other_way = exits->incomplete = !code.instructions.count;
    VEC_FOREACH (instruction, &code.instructions) {
        struct probe_site site = *entry;
        site.kind = classify(image, &code, instruction, exits);
        if (instruction->kind == INSTRUCTION_INVALID) {
            exits->has_other_way = exits->incomplete = true;
            return; /* what follows may be data */
        }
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

/* These reach memset and the kernel through pointers and system calls, but never throw, call back
 * or cancel a thread. glibc has had this file name, and no hooks in them, since 2.34. */
static bool is_libc_allocator(const struct probe_image *image, const struct probe_site *entry)
{
    static const char *const names[] = {
        "malloc", "calloc",  "realloc", "reallocarray", "memalign",      "aligned_alloc",
        "valloc", "pvalloc", "strdup",  "strndup",      "posix_memalign"};
    const char *name = entry->function + strspn(entry->function, "_");
    name =
        text_after(name, "GI_") ? name + strlen("GI_") + strspn(name + strlen("GI_"), "_") : name;
    name = text_after(name, "libc_") ? name + strlen("libc_") : name;
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (text_equals(name, names[i]))
            return text_equals(path_basename(image->path), "libc.so.6") &&
                   !shadow_stack_is_likely(image->elf);
    return false;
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
    if (!hazard || (needs_value && is_libc_allocator(image, entry))) {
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
    IMAGE_CAVEAT(image, "%s ends in a tail call; there the event comes before the call",
                 entry->function);
    append_all(sites, &exits);
    return NULL;
}

struct tail_calls {
    struct probe_image *image;
    struct probe_site *entry;
    site_vec *sites;
    u64_vec followed; /* the targets of jumps */
    bool stops_at_jump, misses_branch;
};

/* A stub or a thunk only leads on to code that is not known. */
static bool can_follow(const struct tail_calls *calls, const struct instruction *jump)
{
    if (jump->target_kind != TARGET_CODE || calls->followed.count >= MOST_FOLLOWED)
        return false;
    const struct elf_section *section = elf_file_section_at(calls->image->elf, jump->target);
    const struct symbol_entry *symbol = image_function_at(calls->image, jump->target);
    if ((section && strstr(section->name, "plt")) ||
        (symbol && (strstr(symbol->name, "_indirect_thunk") || strstr(symbol->name, "_retpoline"))))
        return false;
    AUTO(function_code_deinit) struct function_code code;
    function_code_init_at(&code, calls->image, jump->target);
    return function_code_at(&code, jump->target);
}

static void add_exit(struct tail_calls *calls, struct probe_site site, bool in_callee)
{
    VEC_FOREACH (other, calls->sites)
        if (other->address == site.address)
            return;
    struct instruction jump = image_decode(calls->image, site.address, NULL);
    site.function = calls->entry->function;
    site.exit = in_callee ? EXIT_IN_CALLEE : 0;
    if (site.kind == SITE_TAIL_CALL && can_follow(calls, &jump)) {
        bool comes_back = jump.target == calls->entry->frame_entry, is_known = comes_back;
        VEC_FOREACH (target, &calls->followed)
            is_known |= *target == jump.target;
        if (!is_known)
            VEC_PUSH(&calls->followed, jump.target);
        site.exit |= comes_back ? EXIT_JUMP_BACK : EXIT_JUMP;
    } else if (jump.kind == INSTRUCTION_BRANCH) {
        calls->misses_branch = true;
        return;
    } else {
        calls->stops_at_jump |= site.kind == SITE_TAIL_CALL;
    }
    if (site.exit != (EXIT_IN_CALLEE | EXIT_JUMP)) /* that tells nothing new */
        VEC_PUSH(calls->sites, site);
}

static void add_exits(struct tail_calls *calls, const struct probe_site *function,
                      const struct exits *exits)
{
    calls->misses_branch |= exits->has_other_way;
    VEC_FOREACH (site, &exits->sites)
        add_exit(calls, *site, function != calls->entry);
    VEC_FOREACH (branch, &exits->branches) {
        struct probe_site site = *function;
        site.address = branch->address;
        site.kind = branch->kind;
        site.begins_scope = false;
        add_exit(calls, site, function != calls->entry);
    }
}

/* The function that a tail call jumps to returns in its place, at the same stack pointer. */
static void follow_tail_calls(struct probe_image *image, struct probe_site *entry,
                              const struct exits *own, site_vec *sites)
{
    struct tail_calls calls = {.image = image, .entry = entry, .sites = sites};
    add_exits(&calls, entry, own);
    for (size_t i = 0; i < calls.followed.count; i++) {
        struct probe_site callee = site_at(image, calls.followed.items[i]);
        AUTO(exits_deinit) struct exits exits = {0};
        find_exits(image, &callee, &exits);
        add_exits(&calls, &callee, &exits);
    }
    entry->follows_jumps = calls.followed.count;
    VEC_FREE(&calls.followed);
    if (calls.stops_at_jump)
        IMAGE_CAVEAT(image,
                     "%s can end in a tail call that cannot be followed, as through a pointer or "
                     "into a library; the time after that jump is left out\n"
                     "time its target too, or build with -fno-optimize-sibling-calls",
                     entry->function);
    if (calls.misses_branch)
        IMAGE_CAVEAT(image, "%s can also be left by a branch; calls that take it may not be timed",
                     entry->function);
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
    follow_tail_calls(image, entry, &exits, sites);
    return NULL;
}
