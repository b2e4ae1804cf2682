#include "probe/fetch/text.h"

#include "base/text.h"
#include "event/probe_fields.h"
#include "probe/dwarf/dies.h"
#include "probe/fetch/fetch.h"
#include "probe/fetch/window.h"

enum {
    WORD = 8,
    MOST_WRAPPERS = 16
};

/* Rust wraps bytes in structs of one member, as in Path. */
static bool is_byte(struct probe_image *image, struct ctype type, int depth)
{
    struct ctype_shape shape = ctype_shape(image, type);
    AUTO_VEC ctype_member_vec members = {0};
    if (shape.kind != CTYPE_RECORD)
        return shape.size == 1 && (shape.kind == CTYPE_SIGNED || shape.kind == CTYPE_UNSIGNED);
    ctype_members(&shape, &members);
    return members.count == 1 && depth < MOST_WRAPPERS && shape.bare.die.addr &&
           die_language(&shape.bare.die) == DW_LANG_Rust &&
           is_byte(image, members.items->type, depth + 1);
}

static bool find_pointer(struct probe_image *image, struct ctype type, int depth, int64_t *offset)
{
    struct ctype_shape shape = ctype_shape(image, type);
    AUTO_VEC ctype_member_vec members = {0};
    if (shape.kind == CTYPE_RECORD && depth < MOST_WRAPPERS)
        ctype_members(&shape, &members);
    VEC_FOREACH (member, &members) {
        if (find_pointer(image, member->type, depth + 1, offset)) {
            *offset += (int64_t)member->bit_offset / 8;
            return true;
        }
    }
    *offset = 0;
    return shape.kind == CTYPE_POINTER;
}

static bool layout_by_members(struct probe_image *image, const ctype_member_vec *members,
                              bool is_rust_vector, struct text_layout *layout)
{
    unsigned pointers = 0, lengths = 0, others = 0;
    VEC_FOREACH (member, members) {
        struct ctype_shape shape = ctype_shape(image, member->type);
        const char *name = member->name ? member->name : "";
        int64_t offset = (int64_t)member->bit_offset / 8, inner = 0;
        bool is_count = (shape.kind == CTYPE_SIGNED || shape.kind == CTYPE_UNSIGNED) &&
                        !member->bit_size && shape.size <= WORD;
        if (is_count && (strcasestr(name, "len") || strcasestr(name, "size"))) {
            layout->length = offset;
            layout->length_size = (unsigned)shape.size;
            lengths++;
        } else if (is_rust_vector
                       ? find_pointer(image, member->type, 0, &inner)
                       : shape.kind == CTYPE_POINTER && is_byte(image, shape.element, 0)) {
            layout->pointer = offset + inner;
            pointers++;
        } else {
            others += !(is_count && strcasestr(name, "cap"));
        }
    }
    return pointers == 1 && lengths == 1 && !others;
}

/* The libraries' ABIs fix these, so they serve where clang only declares the class. */
static bool layout_of_standard(const struct ctype_shape *shape, const char *path,
                               struct text_layout *layout)
{
    static const struct {
        const char *prefix;
        struct text_layout layout;
    } classes[] = {
        {"std::__cxx11::basic_string<", {.kind = TEXT_PLAIN, .pointer = 0, .length = WORD}},
        {"std::basic_string<", {.kind = TEXT_COPY_ON_WRITE, .pointer = 0, .length = -3L * WORD}},
        {"std::__1::basic_string<", {.kind = TEXT_LIBCXX, .pointer = 2L * WORD, .length = WORD}},
        {"std::basic_string_view<", {.kind = TEXT_PLAIN, .pointer = WORD, .length = 0}},
        {"std::__1::basic_string_view<", {.kind = TEXT_PLAIN, .pointer = 0, .length = WORD}},
    };
    for (size_t i = 0; i < COUNT_OF(classes); i++) {
        const char *arguments = text_after(path, classes[i].prefix);
        if (!arguments || !(text_after(arguments, "char,") || text_after(arguments, "char8_t,")))
            continue;
        *layout = classes[i].layout;
        layout->length_size = WORD;
        layout->is_string = true;
        layout->is_view = strstr(classes[i].prefix, "_view<");
        if (layout->is_view || strstr(arguments, " std::allocator<") ||
            strstr(arguments, " std::__1::allocator<"))
            return true;
        /* Another allocator may have state. libstdc++ keeps that first, and libc++ last. */
        if (layout->kind != TEXT_PLAIN)
            return layout->kind == TEXT_LIBCXX && strstr(arguments, "polymorphic_allocator<");
        int64_t pointer = shape->size ? (int64_t)shape->size - 4L * WORD : WORD;
        layout->pointer += pointer;
        layout->length += pointer;
        return shape->size || strstr(arguments, "polymorphic_allocator<");
    }
    return false;
}

static bool layout_of(struct probe_image *image, struct ctype type, int depth,
                      struct text_layout *layout)
{
    struct ctype_shape shape = ctype_shape(image, type);
    if (shape.kind != CTYPE_RECORD || depth > MOST_WRAPPERS)
        return false;
    Dwarf_Die *die = &shape.bare.die;
    const char *path = die->addr ? die_qualified_name(die, &image->arena) : NULL;
    path = path ? path : "";
    if (layout_of_standard(&shape, path, layout))
        return true;
    AUTO_VEC ctype_member_vec members = {0};
    ctype_members(&shape, &members);
    *layout = (struct text_layout){0};
    if (members.count != 1) {
        if (!layout_by_members(image, &members, text_after(path, "alloc::vec::Vec<u8,"), layout))
            return false;
    } else if (members.items->bit_offset ||
               !layout_of(image, members.items->type, depth + 1, layout)) {
        return false;
    }
    layout->is_view = text_equals(path, "&str");
    /* Go names a defined string type as it does any other. */
    layout->is_string =
        (members.count == 2 && members.items->name && die->addr &&
         text_equals(members.items->name, "str") && die_language(die) == DW_LANG_Go) ||
        layout->is_view || text_equals(path, "alloc::string::String");
    return true;
}

bool text_layout_of(struct probe_image *image, struct ctype type, struct text_layout *layout)
{
    return layout_of(image, type, 0, layout);
}

static struct probe_value at_offset(const struct probe_value *object, int64_t offset)
{
    struct probe_value part = *object;
    part.bit_offset += (uint64_t)offset * 8;
    return part;
}

static struct error *fetch_window(const struct probe_value *start, size_t bytes,
                                  struct fetch_result *fetched)
{
    struct value_slice part;
    TRY(value_part(start, 8, &part));
    const char *why_not = part.place.kind == PLACE_MEMORY
                              ? window_fetch(start->image, start->site, part.place, bytes, fetched)
                              : WHY_NOT_IN_MEMORY;
    return why_not ? value_unavailable(start, why_not) : NULL;
}

struct error *text_fetch(const struct probe_value *object, const struct text_layout *layout,
                         size_t limit, struct fetch_result *fetched)
{
    struct probe_value text = at_offset(object, layout->pointer);
    TRY(value_dereference(&text));
    TRY(fetch_window(&text, limit ? limit : WINDOW_PART, fetched));
    fetched->is_elastic = !limit;

    struct probe_value length =
        at_offset(layout->kind == TEXT_COPY_ON_WRITE ? &text : object, layout->length);
    struct fetch_result part = {0};
    TRY(fetch_number(&length,
                     (struct ctype_shape){.kind = CTYPE_UNSIGNED, .size = layout->length_size}, "u",
                     &part));
    fetch_result_add(fetched, PROBE_LENGTH_SUFFIX, part.field.fetch, part.field.type);
    if (layout->kind == TEXT_LIBCXX) {
        TRY(fetch_window(object, 3UL * WORD, &part));
        fetch_result_add(fetched, PROBE_SHORT_SUFFIX, part.field.fetch, part.field.type);
    }
    return NULL;
}

struct error *text_fetch_bounded(const struct probe_value *start, size_t bound,
                                 struct fetch_result *fetched)
{
    fetch_result_add(fetched, PROBE_BOUND_SUFFIX,
                     arena_printf(&start->image->arena, "\\%zu", bound), "u16");
    return fetch_window(start, bound, fetched);
}
