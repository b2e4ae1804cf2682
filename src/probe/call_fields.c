#include "probe/call_fields.h"

#include "base/text.h"
#include "event/probe_fields.h"
#include "probe/dwarf/dies.h"
#include "probe/fetch/location.h"
#include "probe/sites/exits.h"

#include <inttypes.h>

/* By DWARF's numbers. Go has kept the goroutine in a register on x86-64 since 1.17. */
enum {
    X86_GOROUTINE = 14,
    ARM64_GOROUTINE = 28,
    ARM64_LINK = 30,
    GOROUTINE_STACK_TOP = 8, /* the offset of g.stack.hi */
};

static void add(probe_field_vec *fields, const char *name, const char *fetch, const char *type)
{
    VEC_PUSH(fields, (struct probe_field){.name = name, .fetch = fetch, .type = type});
}

/* A Go program also holds C code, and assembly that is free to use the goroutine's register. */
static bool runs_in_goroutine(struct probe_image *image, struct probe_site *entry)
{
    if (image->kind != IMAGE_USER || !image_is_go(image) ||
        (entry->symbol && text_ends_with(entry->symbol->name, ".abi0")))
        return false;
    return site_frame(entry) ? die_language(&entry->frame) == DW_LANG_Go
                             : strchr(entry->function, '.') != NULL;
}

struct error *call_fields_add(struct probe_image *image, struct probe_site *entry,
                              const struct probe_site *site, probe_field_vec *fields)
{
    struct arena *arena = &image->arena;
    bool is_x86 = image->arch == ARCH_X86_64;
    struct frame_address initial = frame_address_on_entry(image->arch), cfa = initial;
    if (site->kind == SITE_KERNEL_RETURN)
        cfa.offset = 0;
    else if (site->kind == SITE_PLAIN && site->address != site->frame_entry &&
             !frame_address_at(image, site->address, &cfa))
        return error_new("the unwind tables do not locate the frame of %s\nleave out the arguments",
                         site->function);
    const char *base = register_fetch(image->arch, cfa.register_number);
    add(fields, PROBE_FIELD_SP, base, "u64");
    add(fields, PROBE_FIELD_SP_DELTA,
        arena_printf(arena, "\\%" PRId64, cfa.offset - initial.offset), "s32");
    if (runs_in_goroutine(image, entry)) {
        const char *goroutine =
            register_fetch(image->arch, is_x86 ? X86_GOROUTINE : ARM64_GOROUTINE);
        add(fields, PROBE_FIELD_GOROUTINE, goroutine, "x64");
        add(fields, PROBE_FIELD_STACK_TOP,
            arena_printf(arena, "+%d(%s)", GOROUTINE_STACK_TOP, goroutine), "x64");
    }
    if (!entry->follows_jumps)
        return NULL;
    add(fields, PROBE_FIELD_CALLEE, arena_printf(arena, "\\%" PRIu32, (uint32_t)entry->frame_entry),
        "u32");
    if (site->kind != SITE_PLAIN) {
        add(fields, PROBE_FIELD_EXIT, arena_printf(arena, "\\%u", site->exit), "u8");
        add(fields, PROBE_FIELD_CALLER,
            is_x86 ? arena_printf(arena, "+0(%s)", base) : register_fetch(image->arch, ARM64_LINK),
            "x64");
    }
    return NULL;
}
