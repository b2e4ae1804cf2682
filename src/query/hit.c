#include "query/hit.h"

/* This runs for each key of each hit. Names are short or differ early, so a loop beats strcmp(). */
const struct hit_field *hit_type_field(const struct hit_type *type, const char *name)
{
    VEC_FOREACH (field, &type->fields)
        for (size_t i = 0; field->name[i] == name[i]; i++)
            if (!name[i])
                return field;
    return NULL;
}

void places_resolve(location_vec *places, struct sample_resolver *resolver, bool whole_stack)
{
    places->count = 0;
    if (!whole_stack) {
        VEC_PUSH(places, resolver_leaf(resolver));
        return;
    }
    const struct sample_stack *stack = resolver_stack(resolver);
    for (size_t i = 0; i < stack->count; i++)
        VEC_PUSH(places, resolver_frame(resolver, stack->frames[i]));
    if (stack->verified && stack->end != UNWIND_WHOLE)
        VEC_PUSH(places, resolver_cut(resolver, stack->end));
}
