#include "stap/bind/objects.h"

#include "stap/fetch/pt_regs.h"

#include <inttypes.h>

enum {
    WORD = sizeof(uint64_t)
};

static struct value_location location_of(struct probe_image *image, const struct hit_term *term,
                                         enum storage_kind kind, bool user_memory)
{
    return location_whole(
        image, (struct value_storage){
                   .kind = kind,
                   .operand = {.fetch = arena_printf(&image->arena, "#%" PRIu32, term->id)},
                   .user_memory = user_memory});
}

struct probe_value object_of_term(struct stap_binder *binder, const char *name,
                                  const struct stap_binding *binding)
{
    return (struct probe_value){.image = binding->image,
                                .site = &binder->origin->site,
                                .name = name,
                                .type = binding->type,
                                .location =
                                    location_of(binding->image, binding->term,
                                                binding->is_address ? PLACE_MEMORY : PLACE_VALUE,
                                                binding->user_memory),
                                .user_memory = binding->user_memory};
}

enum stap_space object_space(const struct probe_value *object)
{
    if (object->image->kind == IMAGE_USER)
        return SPACE_USER;
    return object->user_memory ? SPACE_EITHER : SPACE_KERNEL;
}

/* A user's probe knows its file's place by its own: the register holds where the site's `entry` is.
 */
static struct error *address_in_file(struct stap_binder *binder, uint64_t offset,
                                     const struct hit_term **term)
{
    const struct stap_site_origin *origin = binder->origin;
    uint64_t site_offset;
    if (!origin->image || !origin->image->elf ||
        !elf_file_address_to_offset(origin->image->elf, origin->site.address, &site_offset))
        return error_new("the variable can be read only by a probe in its own file");
    const struct hit_term *ip = term_leaf(binder->terms, TERM_REGISTER, WORD_IP);
    if (origin->is_return && !binder->on_entry)
        ip = term_on_entry(binder->terms, ip);
    uint64_t distance = offset - site_offset + origin->site.address - origin->entry.address;
    *term = term_with(binder->terms, ip, STAP_ADD, (int64_t)distance);
    return NULL;
}

static struct error *parse_global(struct stap_binder *binder, const char *text,
                                  const struct hit_term **term)
{
    if (*text == '+')
        return address_in_file(binder, strtoull(text + 1, NULL, 0), term);
    char *end;
    uint64_t address = strtoull(text, &end, 0);
    if (end == text) {
        size_t length = strcspn(text, "+-)");
        const char *name = arena_copy(&binder->session->arena, text, length);
        address = session_symbol(binder->session, name);
        const struct symbol_entry *in_module =
            address ? NULL : symbol_table_named(scene_kallsyms(&binder->session->scene), name);
        address = in_module ? in_module->address : address;
        if (!address && !binder->session->options->only_resolves)
            return error_new("the kernel does not tell where '%s' is", name);
        address += (uint64_t)strtoll(text + length, NULL, 0);
    }
    *term = term_leaf(binder->terms, TERM_NUMBER, (int64_t)address);
    return NULL;
}

static struct error *parse(struct stap_binder *binder, const char *text, enum stap_space space,
                           const struct hit_term **term)
{
    struct hit_terms *terms = binder->terms;
    if (*text == '+' || *text == '-') {
        bool is_user = text[1] == 'u';
        char *end;
        uint64_t offset = strtoull(text + 1 + is_user, &end, 0);
        TRY(parse(binder, end + 1, space, term));
        *term = term_with(terms, *term, STAP_ADD, (int64_t)(*text == '-' ? -offset : offset));
        *term = term_load(terms, *term, WORD, is_user ? SPACE_EITHER : space);
        return NULL;
    }
    if (*text == '@') {
        TRY(parse_global(binder, text + 1, term));
        *term = term_load(terms, *term, WORD, space);
        return NULL;
    }
    int word = pt_regs_word(arena_copy(&terms->arena, text + 1, strcspn(text + 1, ")")));
    if (*text == '#')
        *term = terms->all.items[strtoul(text + 1, NULL, 10)];
    else if (*text == '\\')
        *term = term_leaf(terms, TERM_NUMBER, (int64_t)strtoull(text + 1, NULL, 0));
    else if (*text == '%' && word >= 0)
        *term = term_leaf(terms, TERM_REGISTER, word);
    else
        return error_new("a script cannot fetch '%s'", text);
    return NULL;
}

struct error *object_parse_fetch(struct stap_binder *binder, const char *fetch,
                                 const struct hit_term **term)
{
    return parse(binder, fetch, SPACE_USER, term);
}

static struct error *parse_in(struct stap_binder *binder, const struct probe_value *object,
                              const char *fetch, const struct hit_term **term)
{
    return parse(binder, fetch, object->image->kind == IMAGE_USER ? SPACE_USER : SPACE_KERNEL,
                 term);
}

/* The load of the first word of a part in memory, or of what an operand points to. */
static struct error *load_of(struct stap_binder *binder, const struct probe_value *object,
                             const struct value_slice *part, const struct hit_term **load)
{
    const char *fetch;
    TRY(value_load(object, part, &fetch));
    return parse_in(binder, object, fetch, load);
}

struct error *object_address(struct stap_binder *binder, const struct probe_value *object,
                             const struct hit_term **term)
{
    struct value_slice part;
    TRY(value_part(object, 8, &part));
    if (object->bit_size)
        return error_new("'%s' is a bit-field, which has no address", object->name);
    if (part.place.kind != PLACE_MEMORY)
        return value_unavailable(object, WHY_NOT_IN_MEMORY);
    TRY(load_of(binder, object, &part, term));
    *term = (*term)->a;
    return NULL;
}

struct error *object_number(struct stap_binder *binder, const struct probe_value *object,
                            const struct hit_term **term)
{
    struct ctype_shape shape = ctype_shape(object->image, object->type);
    unsigned size = shape.size ? (unsigned)MIN(shape.size, WORD) : WORD;
    unsigned bits = object->bit_size ? object->bit_size : size * 8;
    struct value_slice part;
    TRY(value_part(object, bits, &part));
    if (part.shift + bits > 64)
        return value_unavailable(object, "spread over more than 8 bytes");
    const struct fetch_operand *operand = &part.place.operand;
    if (part.place.kind == PLACE_POINTS)
        return value_unavailable(object, "optimized out, though what it points to may not be");
    TRY(load_of(binder, object, &part, term));
    if (part.place.kind == PLACE_MEMORY)
        *term = term_load(binder->terms, (*term)->a, (unsigned)(part.shift + bits + 7) / 8,
                          (*term)->space);
    else if (operand->fetch || operand->in_image)
        *term = (*term)->a;
    else
        *term = term_leaf(binder->terms, TERM_NUMBER, (int64_t)operand->offset);
    *term = term_bits(binder->terms, *term, (unsigned)part.shift, bits, shape.kind == CTYPE_SIGNED);
    return NULL;
}

static struct error *take_index(struct stap_binder *binder, struct probe_value *object,
                                const struct hit_term *index)
{
    bool is_fixed = index->kind == TERM_NUMBER;
    TRY(value_step(
        object, &(struct access_step){.kind = STEP_INDEX, .index = is_fixed ? index->number : 0}));
    if (is_fixed)
        return NULL;
    const struct hit_term *first;
    TRY(object_address(binder, object, &first));
    int64_t stride = (int64_t)ctype_shape(object->image, object->type).size;
    const struct hit_term *address = term_binary(
        binder->terms, first, STAP_ADD, term_with(binder->terms, index, STAP_MULTIPLY, stride));
    object->location = location_of(object->image, address, PLACE_MEMORY, object->user_memory);
    object->bit_offset = 0;
    return NULL;
}

static struct error *take_step(struct stap_binder *binder, struct probe_value *object,
                               const struct stap_step *step)
{
    if (!step->member)
        return take_index(binder, object, binder_term(binder->terms, step->index));
    /* A script writes -> for both of C's operators. */
    bool is_record = ctype_shape(object->image, object->type).kind == CTYPE_RECORD;
    return value_step(object, &(struct access_step){.kind = is_record ? STEP_DOT : STEP_ARROW,
                                                    .member = step->member});
}

struct error *object_bind(struct stap_binder *binder, struct probe_value object,
                          const struct stap_read *read, struct stap_binding *binding)
{
    for (size_t i = 0; i < read->step_count; i++)
        TRY(take_step(binder, &object, &read->steps[i]));
    struct ctype_shape shape = ctype_shape(object.image, object.type);
    if (shape.kind == CTYPE_REFERENCE) {
        TRY(value_follow(&object));
        shape = ctype_shape(object.image, object.type);
    }
    if (read->pretty) {
        *binding = (struct stap_binding){.term = object_pretty(binder, object, read->pretty)};
        return NULL;
    }
    *binding = (struct stap_binding){.image = object.image,
                                     .type = object.type,
                                     .is_address = read->address_of || shape.kind == CTYPE_RECORD ||
                                                   shape.kind == CTYPE_ARRAY,
                                     .user_memory = object.user_memory};
    return (binding->is_address ? object_address : object_number)(binder, &object, &binding->term);
}

const struct hit_term *object_string(struct stap_binder *binder, const struct hit_term *address,
                                     const struct hit_term *size, enum stap_space space)
{
    int64_t most = MIN(binder->session->options->limits.string_size, LAYOUT_LONGEST_TEXT);
    if (size && size->kind == TERM_NUMBER && size->number >= 0)
        most = MIN(most, size->number);
    return term_make(
        binder->terms,
        (struct hit_term){.kind = TERM_STRING,
                          .space = space,
                          .number = most,
                          .a = address,
                          .b = size ? size : term_leaf(binder->terms, TERM_NUMBER, most)});
}
