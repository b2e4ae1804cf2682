#include "probe/fetch/fetch.h"

#include "probe/dwarf/dies.h"
#include "probe/fetch/convention.h"
#include "probe/fetch/go_parameters.h"
#include "probe/fetch/text.h"
#include "probe/sites/function_code.h"

/* Whether the first result register, as it is, would be a wrong value of the argument's type. */
static bool needs_type(struct probe_image *image, const struct ctype_shape *shape,
                       const struct probe_argument *argument)
{
    struct text_layout layout;
    if (argument->step_count || !argument->type || !argument->type[1] || shape->kind == CTYPE_FLOAT)
        return true;
    return argument_wants_text(argument) &&
           (shape->kind == CTYPE_RECORD || text_layout_of(image, shape->element, &layout));
}

static bool locate(struct probe_value *value, const struct ctype_shape *shape)
{
    struct probe_image *image = value->image;
    struct probe_site *site = value->site;
    const char *first = fetch_of_result(image, site);
    bool as_in_c = !site_frame(site) || die_is_c(&site->frame);
    struct text_layout layout;
    bool is_string = !as_in_c && text_layout_of(image, value->type, &layout) && layout.is_string;
    /* A view is returned as C returns two words. C++ returns a string's address on x86-64. */
    if (is_string && layout.is_view) {
        value->location = convention_two_words(image, first, register_fetch(image->arch, 1));
        return true;
    }
    if (is_string && die_is_cxx(&site->frame) && image->arch == ARCH_X86_64) {
        value->location = location_whole(
            image, (struct value_storage){.kind = PLACE_MEMORY, .operand = {.fetch = first}});
        return true;
    }
    return convention_result(image, value->type, as_in_c, first, &value->location);
}

static struct error *fetch_typed(struct probe_image *image, struct probe_site *site,
                                 const struct probe_argument *argument,
                                 struct fetch_result *fetched)
{
    struct probe_value value = {
        .image = image, .site = site, .name = "$retval", .user_memory = argument->user_memory};
    bool described = site_result_type(image, site, &value.type);
    struct ctype_shape shape = ctype_shape(image, value.type);
    if (site_frame(site) && die_language(&site->frame) == DW_LANG_Go) {
        bool needs_place = argument_wants_text(argument) || !go_uses_registers(site);
        bool is_cast = argument->type && argument->type[1] && !argument->step_count;
        if ((needs_place || !is_cast) && go_result(image, site, &value.type, &value.location))
            return fetch_value(&value, argument, fetched);
        if (needs_place)
            return value_unavailable(&value, "absent, or returned in a way that is not known");
    }
    if (described ? !needs_type(image, &shape, argument) : !argument->step_count)
        return fetch_raw(image, site, argument, fetched);
    if (!described)
        return image_lacks_dwarf(image, "a member of $retval");
    if (shape.kind == CTYPE_VOID)
        return value_unavailable(&value, "absent, since the function returns nothing");
    if (!locate(&value, &shape))
        return error_hint(value_unavailable(&value, shape.kind == CTYPE_FLOAT
                                                        ? WHY_FLOAT
                                                        : "returned in a way that is not known"),
                          "$retval:x64 gives the first integer result register as it is");
    return fetch_value(&value, argument, fetched);
}

/* A compiler that sees all the callers drops a result that they ignore, or that is a constant. */
static bool may_lack_result(struct probe_site *site)
{
    return site->symbol && !site->symbol->global &&
           (strstr(site->symbol->name, ".isra.") ||
            (site_frame(site) && die_may_have_new_signature(&site->frame)));
}

/* On arm64, the first argument may be the result as it stands. */
static bool never_sets_result(struct probe_image *image, const struct probe_site *site)
{
    AUTO(function_code_deinit) struct function_code code;
    function_code_init_at(&code, image, site->symbol->address);
    VEC_FOREACH (instruction, &code.instructions) {
        struct instruction_effects effects;
        image_decode(image, instruction->address, &effects);
        bool jumps =
            instruction->kind == INSTRUCTION_JUMP || instruction->kind == INSTRUCTION_BRANCH;
        if (effects.incomplete || effects.enters_kernel || instruction->kind == INSTRUCTION_CALL ||
            instruction->kind == INSTRUCTION_INVALID ||
            (jumps && !function_code_at(&code, instruction->target)))
            return false;
        for (unsigned i = 0; i < effects.count; i++)
            if (effects.list[i].kind != EFFECT_STORE && effects.list[i].reg == 0)
                return false;
    }
    return image->arch == ARCH_X86_64 && code.instructions.count;
}

struct error *fetch_retval(struct probe_image *image, struct probe_site *site,
                           const struct probe_argument *argument, struct fetch_result *fetched)
{
    TRY(fetch_typed(image, site, argument, fetched));
    if (!may_lack_result(site))
        return NULL;
    if (never_sets_result(image, site))
        return error_hint(
            value_unavailable(&(struct probe_value){.name = "$retval"}, "optimized out"),
            "no caller needs the result of %s, so it is not computed", site->function);
    fetched->remark = arena_printf(&image->arena,
                                   "$retval of %s may be wrong: the compiler drops a local "
                                   "function's result if no caller needs it",
                                   site->function);
    return NULL;
}
