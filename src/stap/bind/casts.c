#include "probe/dwarf/dies.h"
#include "probe/dwarf/globals.h"
#include "stap/bind/objects.h"

static bool defines_type(Dwarf_Die *die)
{
    int tag = dwarf_tag(die);
    return (tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type ||
            tag == DW_TAG_typedef || tag == DW_TAG_base_type || tag == DW_TAG_enumeration_type) &&
           !dwarf_hasattr(die, DW_AT_declaration);
}

/* Each search walks many types, and tapsets ask for the same few. */
static bool find_type(struct stap_session *session, struct probe_image *image, const char *name,
                      struct ctype *type)
{
    uint64_t key = hash_text(name) + hash_u64((uintptr_t)image);
    const struct ctype *known = map_get_pointer(&session->by_name, key);
    const char *colon = strrchr(name, ':');
    *type = known ? *known : (struct ctype){0};
    if (known)
        return true;
    struct global_query query = {
        .qualified = name, .base = colon ? colon + 1 : name, .accept = defines_type};
    if (image_dwarf(image) ? !global_find_in_any_unit(image, &query, &type->die)
                           : !btf_named_type(image, name, type))
        return false;
    map_set_pointer(&session->by_name, key, arena_copy(&session->arena, type, sizeof *type));
    return true;
}

/* A header cannot be compiled, and the kernel's types are in its BTF anyway. */
static struct error *find_in(struct stap_session *session, const char *where, const char *name,
                             struct stap_binding *binding)
{
    bool is_kernel = text_after(where, "kernel<") || text_equals(where, "kernel") || *where == '<';
    bool is_file = !is_kernel && strchr(where, '/');
    const char *module = is_kernel ? NULL : where;
    if (!is_file &&
        find_type(session, binding->image = session_btf(session, module), name, &binding->type))
        return NULL;
    bool is_program = is_file && !strstr(where, ".ko");
    TRY(session_image(session, is_program ? where : NULL, is_program ? NULL : module,
                      &binding->image));
    if (find_type(session, binding->image, name, &binding->type))
        return NULL;
    if (is_program && !image_dwarf(binding->image))
        return image_lacks_dwarf(binding->image, "@cast");
    return error_new("%s has no type '%s'", binding->image->name, name);
}

static struct error *find_anywhere(struct stap_binder *binder, const char *places, const char *name,
                                   struct stap_binding *binding)
{
    struct probe_image *own = binder->origin->image;
    if (own && (places ? *places == '<' : own->kind != IMAGE_KERNEL) &&
        find_type(binder->session, binding->image = own, name, &binding->type))
        return NULL;
    if (!places && own && own->kind == IMAGE_USER)
        return image_dwarf(own) ? error_new("%s has no type '%s'", own->name, name)
                                : image_lacks_dwarf(own, "@cast");
    AUTO_VEC string_vec list = {0};
    text_split(places && *places ? places : "kernel", ":", &binder->session->arena, &list);
    AUTO_PTR(error_free) struct error *error = NULL;
    VEC_FOREACH (where, &list) {
        struct error *failure = find_in(binder->session, *where, name, binding);
        if (!failure)
            return NULL;
        error = error_first(error, failure);
    }
    return error ? STEAL(error) : error_new("'%s' names no module", places);
}

struct error *cast_bind(struct stap_binder *binder, const struct stap_read *read,
                        struct stap_binding *binding)
{
    static const char *const keywords[] = {"struct ", "union ", "class ", "enum "};
    const struct stap_site_origin *origin = binder->origin;
    const char *name = read->name;
    for (size_t i = 0; i < COUNT_OF(keywords); i++)
        name = text_after(name, keywords[i]) ? name + strlen(keywords[i]) : name;
    if (binder->session->recording)
        return binder_check_program(binder);
    struct stap_binding cast = {.term = binder_term(binder->terms, read->operands[0]),
                                .is_address = true,
                                .user_memory =
                                    origin->kind == ORIGIN_SYSCALL ||
                                    (origin->image && origin->image->kind == IMAGE_USER)};
    TRY(find_anywhere(binder, read->module, name, &cast));
    enum ctype_kind kind = ctype_shape(cast.image, cast.type).kind;
    cast.is_address = kind != CTYPE_POINTER;
    /* The operand is a pointer to the type, so an index counts whole objects of it. */
    struct stap_read rest = *read;
    if (rest.step_count && rest.steps->index && kind != CTYPE_ARRAY && cast.is_address) {
        const struct hit_term *index = binder_term(binder->terms, rest.steps->index);
        int64_t size = (int64_t)ctype_shape(cast.image, cast.type).size;
        cast.term = term_binary(binder->terms, cast.term, STAP_ADD,
                                term_with(binder->terms, index, STAP_MULTIPLY, size));
        rest.steps++;
        rest.step_count--;
    }
    rest.address_of |= !read->step_count && cast.is_address;
    return object_bind(binder, object_of_term(binder, name, &cast), &rest, binding);
}

struct error *kernel_member(struct stap_session *session, const char *type, const char *member,
                            int32_t *offset, unsigned *size)
{
    struct probe_value object = {.image = session_btf(session, NULL), .name = type};
    if (!find_type(session, object.image, type, &object.type))
        return error_new("this kernel has no BTF, which tells where the fields of %s are", type);
    TRY(value_step(&object, &(struct access_step){.kind = STEP_DOT, .member = member}));
    *offset = (int32_t)(object.bit_offset / 8);
    *size = (unsigned)ctype_shape(object.image, object.type).size;
    return NULL;
}
