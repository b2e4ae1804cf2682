#include "probe/fetch/fetch.h"

#include "base/text.h"
#include "probe/fetch/convention.h"
#include "probe/fetch/global_variables.h"
#include "probe/sites/exits.h"

#include <ctype.h>
#include <strings.h>

/* The innermost part of a raw fetch. */
struct core {
    const char *text;
    bool is_memory;
    uint64_t size; /* of what is there, in bytes; 0 if unknown */
};

const char *fetch_of_result(const struct probe_image *image, const struct probe_site *site)
{
    return site->kind == SITE_KERNEL_RETURN ? "$retval" : register_fetch(image->arch, 0);
}

static struct error *resolve_register(struct probe_image *image, struct core *core)
{
    static const char *const x86_64[] = {"%ip", "%flags", "%cs", "%ss", "%orig_ax", NULL};
    static const char *const arm64[] = {"%pc", "%pstate", "%x30", NULL};
    const char *name = NULL;
    for (uint64_t i = 0;
         (name = register_fetch(image->arch, i)) && strcasecmp(name, core->text) != 0;)
        i++;
    for (const char *const *other = image->arch == ARCH_X86_64 ? x86_64 : arm64; *other; other++)
        name = strcasecmp(*other, core->text) == 0 ? *other : name;
    if (!name)
        return error_new("the kernel cannot fetch a register named %s\nit takes %s", core->text,
                         image->arch == ARCH_X86_64 ? "the short names: %ax, %bx, %cx, %dx, %si, "
                                                      "%di, %bp, %sp, %r8 to %r15, %ip and %flags"
                                                    : "%x0 to %x30, %lr, %sp, %pc and %pstate");
    core->text = name;
    return NULL;
}

static struct error *resolve_symbol(struct probe_image *image, struct probe_site *site,
                                    struct core *core)
{
    core->is_memory = true;
    if (isdigit((unsigned char)core->text[1]) || core->text[1] == '+')
        return NULL;
    size_t length = strcspn(core->text + 1, "+-");
    const char *name = arena_copy(&image->arena, core->text + 1, length),
               *rest = core->text + 1 + length;
    const char *doubt;
    const struct symbol_entry *symbol = global_symbol_find(image, site, name, &doubt);
    struct ctype type = {0};
    bool is_per_cpu = false;
    if (doubt)
        return error_new("%s", doubt);
    if ((symbol && symbol->kind == SYMBOL_PER_THREAD) ||
        (!image->elf && btf_variable(image, name, &type, &is_per_cpu) && is_per_cpu))
        return error_new("'%s' is " WHY_PER_THREAD, name);
    if (!symbol && image->running && !image_kernel_lists_variables(image))
        return error_new("%s has no symbol '%s'\n" HINT_KALLSYMS_ALL, image->name, name);
    if (!symbol && image->kind == IMAGE_MODULE)
        return NULL; /* it may be the kernel's */
    if (!symbol)
        return error_new("%s has no symbol '%s'", image->name, name);
    core->size = *rest ? 0 : symbol_data_size(image, symbol);
    if (image->kind != IMAGE_USER && !(image->running && image->elf) &&
        symbol_table_is_unique(&image->symbols, symbol))
        return NULL;

    int64_t offset = 0;
    if (*rest && !parse_i64(rest + (*rest == '+'), &offset))
        return error_usage("'%s' is not an offset", rest);
    const char *why_not = NULL;
    core->text = operand_load(image, site,
                              (struct fetch_operand){.fetch = NULL,
                                                     .offset = symbol->address + (uint64_t)offset,
                                                     .in_image = true},
                              false, &why_not);
    return core->text ? NULL : error_new("'%s' is %s", name, why_not);
}

static struct error *resolve_special(struct probe_image *image, struct probe_site *site,
                                     struct core *core)
{
    const char *digits = text_after(core->text, "$arg");
    uint64_t position;
    if (text_equals(core->text, "$retval")) {
        if (site->kind == SITE_PLAIN)
            return error_usage("$retval needs a return probe, such as '%s%%return'",
                               site->function);
        core->text = fetch_of_result(image, site);
    } else if (digits && parse_u64(digits, &position) && image->kind == IMAGE_USER) {
        const char *name = position ? convention_register_at(image, site, position - 1) : NULL;
        /* In Go, a call's site is past the check of the stack, which keeps the registers. */
        bool on_entry = site->address == site->frame_entry ||
                        (image_is_go(image) && site->begins_scope && !site->by_address);
        if (!name || site->kind != SITE_PLAIN || !on_entry || site->inlined)
            return error_new("%s needs a parameter in a register, at the entry of a function that "
                             "is not inlined",
                             core->text);
        core->text = name;
    }
    core->is_memory = text_equals(core->text, "$comm");
    return NULL;
}

struct error *fetch_raw(struct probe_image *image, struct probe_site *site,
                        const struct probe_argument *argument, struct fetch_result *fetched)
{
    struct arena *arena = &image->arena;
    const char *text = argument->base, *open = *text == '\\' ? NULL : strrchr(text, '(');
    const char *start = open ? open + 1 : text,
               *end = start + (open ? strcspn(start, ")") : strlen(start));
    struct core core = {.text = arena_copy(arena, start, (size_t)(end - start)),
                        .is_memory = *start == '\\'};
    if (*start == '%')
        TRY(resolve_register(image, &core));
    else if (*start == '@')
        TRY(resolve_symbol(image, site, &core));
    else if (*start == '$')
        TRY(resolve_special(image, site, &core));
    else if (*start != '\\')
        return error_usage("'%s' is not a register, an @symbol, a $variable or a \\number\n"
                           "to reach into a variable, write VAR->MEMBER or VAR[INDEX]",
                           core.text);

    const char *fetch = arena_printf(arena, "%.*s%s%s", (int)(start - text), text, core.text, end);
    const char *type = argument->type;
    if (type && !open && !core.is_memory && (strstr(type, "string") || strchr(type, '[')))
        fetch = arena_printf(arena, "+0(%s)", fetch);
    if (argument->user_memory && image->kind != IMAGE_USER && strchr("+-", *fetch) &&
        fetch[1] != 'u')
        fetch = arena_printf(arena, "%cu%s", *fetch, fetch + 1);
    bool sized = !open && (core.size == 1 || core.size == 2 || core.size == 4);
    if (type ? !type[1] : sized)
        type =
            arena_printf(arena, "%c%u", type ? *type : 'x', sized ? (unsigned)core.size * 8 : 64);
    fetched->field.fetch = fetch;
    if (type)
        fetch_set_type(image, type, fetched);
    return NULL;
}
