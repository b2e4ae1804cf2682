#include "probe/fetch/carry.h"

#include "base/text.h"
#include "event/probe_fields.h"
#include "probe/fetch/location.h"

#include <inttypes.h>

void machine_change_init(struct machine_change *change, enum arch arch)
{
    *change = (struct machine_change){.arch = arch};
    for (size_t reg = 0; reg < COUNT_OF(change->registers); reg++)
        change->registers[reg] = (struct register_content){.origin = (uint8_t)reg, .bits = 64};
}

static void access_memory(struct machine_change *change, const struct instruction_effect *effect,
                          struct register_content address)
{
    const struct register_roles *roles = register_roles(change->arch);
    uint8_t origin = address.bits == 64 ? address.origin : REGISTER_OTHER;
    change->may_fault |= origin != roles->sp && origin != REGISTER_FIXED &&
                         !(origin == roles->fp && change->has_frame);
    if (effect->kind != EFFECT_STORE)
        return;
    if (change->from_entry && origin == roles->sp && address.offset + effect->bits / 8 <= 0)
        change->built_frame = true;
    else
        change->wrote_memory = true;
}

void machine_change_add(struct machine_change *change, const struct instruction_effects *effects)
{
    change->is_incomplete |= effects->incomplete;
    change->may_fault |= effects->divides;
    for (unsigned i = 0; i < effects->count; i++) {
        const struct instruction_effect *effect = &effects->list[i];
        struct register_content content = change->registers[effect->base];
        content.offset = (int64_t)((uint64_t)content.offset + (uint64_t)effect->offset);
        if (effect->kind == EFFECT_SET) {
            content.bits = (uint8_t)MIN(content.bits, effect->bits);
        } else {
            access_memory(change, effect, content);
            content.origin = REGISTER_OTHER;
        }
        if (effect->kind != EFFECT_STORE && effect->reg != REGISTER_OTHER)
            change->registers[effect->reg] = content;
    }
}

bool machine_change_keeps(const struct machine_change *change, unsigned reg)
{
    const struct register_content *content = &change->registers[reg];
    return content->origin == reg && content->bits == 64 && !content->offset;
}

struct carrier {
    const struct machine_change *change;
    enum carry_direction direction;
    struct arena *arena;
};

/* The register that gives the low `bits` of `name`, once `offset` is added to it; or NULL. */
static const char *stand_in(const struct carrier *carrier, const char *name, unsigned bits,
                            bool may_add, int64_t *offset)
{
    enum arch arch = carrier->change->arch;
    const char *found = NULL;
    name = arch == ARCH_AARCH64 && text_equals(name, "%x30") ? "%lr" : name;
    for (unsigned reg = 0; register_fetch(arch, reg); reg++) {
        struct register_content content = carrier->change->registers[reg];
        const char *at_start = register_fetch(arch, content.origin),
                   *at_end = register_fetch(arch, reg);
        if (!at_start || content.bits < bits || (content.offset && !may_add))
            continue;
        bool forward = carrier->direction == CARRY_TO_END;
        if (text_equals(forward ? at_start : at_end, name) && (!found || content.origin == reg)) {
            found = forward ? at_end : at_start;
            *offset = forward ? -content.offset : content.offset;
        }
    }
    return found;
}

static unsigned bits_read(const char *type)
{
    const char *container = type && *type == 'b' ? strchr(type, '/') : type;
    unsigned long bits =
        container && strchr("usx/", *container) ? strtoul(container + 1, NULL, 10) : 0;
    return bits && bits < 64 ? (unsigned)bits : 64;
}

/* "$stack" and "$stack2" in terms of the register, or any other fetch as it is. */
static const char *without_stack_variable(const char *fetch, struct arena *arena)
{
    const char *start = strstr(fetch, "$stack");
    if (!start || *fetch == '\\')
        return fetch;
    const char *digits = start + strlen("$stack");
    char *end;
    unsigned long slot = strtoul(digits, &end, 10);
    return arena_printf(arena, "%.*s%s%s", (int)(start - fetch), fetch,
                        end == digits ? "%sp" : arena_printf(arena, "+%lu(%%sp)", slot * 8), end);
}

/* `open` is the last bracket of "+16(-8(%bp))". */
static const char *carry_load(const struct carrier *carrier, const char *fetch, const char *open)
{
    struct arena *arena = carrier->arena;
    const char *close = open + strcspn(open, ")"), *number = open;
    int64_t more;
    const char *name =
        stand_in(carrier, arena_copy(arena, open + 1, (size_t)(close - open - 1)), 64, true, &more);
    if (!name)
        return NULL;
    if (!more)
        return arena_printf(arena, "%.*s(%s%s", (int)(open - fetch), fetch, name, close);
    while (number > fetch && number[-1] != '(')
        number--;
    uint64_t distance = strtoull(number + strspn(number, "+-u"), NULL, 0);
    int64_t offset = (int64_t)((*number == '-' ? -distance : distance) + (uint64_t)more);
    return arena_printf(arena, "%.*s%+" PRId64 "(%s%s", (int)(number - fetch), fetch, offset, name,
                        close);
}

static const char *carry_fetch(const struct carrier *carrier, const struct probe_field *field)
{
    const char *fetch = without_stack_variable(field->fetch, carrier->arena);
    if (*fetch == '\\' || text_equals(fetch, "$comm") || text_equals(fetch, "$COMM"))
        return fetch;
    int64_t offset;
    if (*fetch == '%')
        return stand_in(carrier, fetch, bits_read(field->type), false, &offset);
    if (carrier->change->wrote_memory)
        return NULL;
    const char *open = strrchr(fetch, '(');
    if (open && open[1] == '%')
        return carry_load(carrier, fetch, open);
    /* "@+OFFSET" counts from the start of the file, wherever the probe is. */
    return strchr("@\\", open ? open[1] : *fetch) ? fetch : NULL;
}

/* These two fields stand for their sum. */
static bool carry_stack_pointer(const struct carrier *carrier, struct probe_field *pointer,
                                struct probe_field *delta)
{
    int64_t offset;
    pointer->fetch = stand_in(carrier, pointer->fetch, 64, true, &offset);
    if (pointer->fetch)
        delta->fetch = arena_printf(carrier->arena, "\\%" PRId64,
                                    (int64_t)strtoll(delta->fetch + 1, NULL, 10) + offset);
    return pointer->fetch;
}

static bool is_named(const struct probe_field *field, const char *name)
{
    return field->name && text_equals(field->name, name);
}

const char *fields_carry(struct probe_definition *definition, const struct machine_change *change,
                         enum carry_direction direction, struct arena *arena)
{
    size_t count = definition->field_count;
    if (!count)
        return NULL;
    struct carrier carrier = {.change = change, .direction = direction, .arena = arena};
    struct probe_field *fields = arena_copy(arena, definition->fields, count * sizeof *fields);
    for (size_t i = 0; i < count; i++) {
        struct probe_field *field = &fields[i];
        bool carried;
        if (i + 1 < count && is_named(field, PROBE_FIELD_SP) &&
            is_named(field + 1, PROBE_FIELD_SP_DELTA) && field[1].fetch[0] == '\\')
            carried = carry_stack_pointer(&carrier, field, field + 1);
        else
            carried = (field->fetch = carry_fetch(&carrier, field)) != NULL;
        if (!carried)
            return definition_field_name(definition, i, arena);
    }
    definition->fields = fields;
    return NULL;
}
