#include "probe/fetch/btf_types.h"

#include "base/file.h"
#include "base/text.h"
#include "probe/spec/function_name.h"

#include <bpf/btf.h>
#include <bpf/libbpf.h>

enum {
    MOST_WRAPPERS = 64
};

struct btf_types {
    struct btf *kernel, *module; /* each may be NULL */
};

/* Since Linux 6.16 the file can be mapped, which saves a read of each page and a copy. */
static struct btf *parse_running(void)
{
    const char *path = "/sys/kernel/btf/vmlinux";
    AUTO(mapped_file_deinit) struct mapped_file file = {0};
    error_free(mapped_file_init(&file, path));
    return file.size ? btf__new(file.data, (uint32_t)file.size) : btf__parse_raw(path);
}

static const struct btf *types_of(struct probe_image *image)
{
    if (!image->btf) {
        struct btf_types *types = image->btf = NEW(struct btf_types);
        libbpf_set_print(NULL);
        if (image->running)
            types->kernel = parse_running();
        else if (image->kind == IMAGE_KERNEL)
            types->kernel = btf__parse_elf(image->elf->path, NULL);
        if (types->kernel && image->module)
            types->module = btf__parse_raw_split(
                arena_printf(&image->arena, "/sys/kernel/btf/%s", image->module), types->kernel);
    }
    return image->module ? image->btf->module : image->btf->kernel;
}

void btf_types_close(struct btf_types *types)
{
    if (types) {
        btf__free(types->module);
        btf__free(types->kernel);
    }
    free(types);
}

static struct ctype type_at(const struct btf *btf, uint32_t id)
{
    return (struct ctype){.btf = btf, .btf_id = id};
}

static const char *name_at(const struct btf *btf, uint32_t offset)
{
    const char *name = btf__name_by_offset(btf, offset);
    return name && *name ? name : NULL;
}

/* Searches backwards, so that a module's own come before the kernel's. */
static uint32_t find_named(const struct btf *btf, const char *name,
                           bool (*is_kind)(const struct btf_type *))
{
    for (uint32_t id = btf__type_cnt(btf); --id;) {
        const struct btf_type *type = btf__type_by_id(btf, id);
        if (is_kind(type) && text_equals(btf__name_by_offset(btf, type->name_off), name))
            return id;
    }
    return 0;
}

bool btf_prototype(struct probe_image *image, const struct probe_site *site,
                   struct function_prototype *prototype)
{
    /* BTF has one prototype for a name, which a clone or a namesake need not follow. */
    const struct btf *btf = image->kind == IMAGE_USER ? NULL : types_of(image);
    if (!btf || !site->symbol || symbol_name_suffix(site->symbol->name) ||
        !symbol_table_is_unique(&image->symbols, site->symbol))
        return false;
    return btf_named_prototype(image, site->function, prototype) ||
           btf_named_prototype(image, site->symbol->name, prototype);
}

bool btf_named_type(struct probe_image *image, const char *name, struct ctype *type)
{
    const struct btf *btf = image->kind == IMAGE_USER ? NULL : types_of(image);
    uint32_t id = btf ? find_named(btf, name, btf_is_composite) : 0;
    if (btf && !id)
        id = find_named(btf, name, btf_is_typedef);
    *type = type_at(btf, id);
    return id;
}

bool btf_named_prototype(struct probe_image *image, const char *name,
                         struct function_prototype *prototype)
{
    const struct btf *btf = image->kind == IMAGE_USER ? NULL : types_of(image);
    uint32_t id = btf ? find_named(btf, name, btf_is_func) : 0;
    const struct btf_type *type = id ? btf__type_by_id(btf, btf__type_by_id(btf, id)->type) : NULL;
    if (!type || !btf_is_func_proto(type))
        return false;
    prototype->result = type_at(btf, type->type);
    for (const struct btf_param *parameter = btf_params(type);
         parameter < btf_params(type) + btf_vlen(type) && parameter->type; parameter++)
        VEC_PUSH(&prototype->parameters,
                 (struct ctype_member){.name = name_at(btf, parameter->name_off),
                                       .type = type_at(btf, parameter->type)});
    return true;
}

/* Its entry in the section that is returned too, or NULL. */
static const struct btf_var_secinfo *find_variable(const struct btf *btf, const char *name,
                                                   const struct btf_type **section)
{
    for (uint32_t id = btf ? btf__type_cnt(btf) : 1; --id;) {
        *section = btf__type_by_id(btf, id);
        for (int i = 0; btf_is_datasec(*section) && i < btf_vlen(*section); i++) {
            const struct btf_var_secinfo *entry = btf_var_secinfos(*section) + i;
            const struct btf_type *variable = btf__type_by_id(btf, entry->type);
            if (variable && text_equals_nullable(name_at(btf, variable->name_off), name))
                return entry;
        }
    }
    return NULL;
}

bool btf_variable(struct probe_image *image, const char *name, struct ctype *type, bool *is_per_cpu)
{
    const struct btf *btf = image->kind == IMAGE_USER ? NULL : types_of(image);
    const struct btf_type *section;
    const struct btf_var_secinfo *entry = find_variable(btf, name, &section);
    if (!entry)
        return false;
    const char *place = name_at(btf, section->name_off);
    *type = type_at(btf, btf__type_by_id(btf, entry->type)->type);
    *is_per_cpu = place && text_after(place, ".data..percpu");
    return true;
}

bool btf_variable_offset(struct probe_image *image, const char *name, uint32_t *offset)
{
    const struct btf_type *section;
    const struct btf_var_secinfo *entry = find_variable(types_of(image), name, &section);
    *offset = entry ? entry->offset : 0;
    return entry;
}

struct ctype_shape btf_type_shape(struct ctype type)
{
    const struct btf *btf = type.btf;
    const struct btf_type *entry = btf__type_by_id(btf, type.btf_id);
    for (int i = 0; i < MOST_WRAPPERS && entry && (btf_is_mod(entry) || btf_is_typedef(entry)); i++)
        entry = btf__type_by_id(btf, type.btf_id = entry->type);
    if (!entry || btf_is_void(entry))
        return (struct ctype_shape){.kind = CTYPE_VOID};
    if (btf_is_fwd(entry)) {
        uint32_t whole =
            find_named(btf, btf__name_by_offset(btf, entry->name_off), btf_is_composite);
        return whole ? btf_type_shape(type_at(btf, whole))
                     : (struct ctype_shape){.kind = CTYPE_RECORD, .bare = type, .incomplete = true};
    }

    int64_t size = btf__resolve_size(btf, type.btf_id);
    struct ctype_shape shape = {.kind = CTYPE_OTHER, .size = (uint64_t)MAX(size, 0), .bare = type};
    if (btf_is_int(entry)) {
        shape.kind = btf_int_encoding(entry) & BTF_INT_SIGNED ? CTYPE_SIGNED : CTYPE_UNSIGNED;
    } else if (btf_is_any_enum(entry)) {
        shape.kind = btf_kflag(entry) ? CTYPE_SIGNED : CTYPE_UNSIGNED;
    } else if (btf_is_float(entry)) {
        shape.kind = CTYPE_FLOAT;
    } else if (btf_is_composite(entry)) {
        shape.kind = CTYPE_RECORD;
    } else if (btf_is_ptr(entry) || btf_is_array(entry)) {
        shape.kind = btf_is_ptr(entry) ? CTYPE_POINTER : CTYPE_ARRAY;
        shape.element = type_at(btf, btf_is_ptr(entry) ? entry->type : btf_array(entry)->type);
    }
    return shape;
}

void btf_type_members(struct ctype record, ctype_member_vec *members)
{
    const struct btf_type *entry = btf__type_by_id(record.btf, record.btf_id);
    for (uint32_t i = 0; btf_is_composite(entry) && i < btf_vlen(entry); i++) {
        const struct btf_member *member = btf_members(entry) + i;
        VEC_PUSH(members, (struct ctype_member){.name = name_at(record.btf, member->name_off),
                                                .type = type_at(record.btf, member->type),
                                                .bit_offset = btf_member_bit_offset(entry, i),
                                                .bit_size = btf_member_bitfield_size(entry, i)});
    }
}

void btf_type_constants(struct ctype type, ctype_constant_vec *constants)
{
    const struct btf_type *entry = btf__type_by_id(type.btf, type.btf_id);
    for (int i = 0; entry && btf_is_any_enum(entry) && i < btf_vlen(entry); i++) {
        bool is_wide = btf_is_enum64(entry);
        struct ctype_constant constant = {name_at(type.btf, is_wide ? btf_enum64(entry)[i].name_off
                                                                    : btf_enum(entry)[i].name_off),
                                          is_wide ? btf_enum64_value(btf_enum64(entry) + i)
                                                  : (uint64_t)btf_enum(entry)[i].val};
        if (constant.name)
            VEC_PUSH(constants, constant);
    }
}

static const char *keyword_of(const struct btf_type *entry)
{
    if (btf_is_union(entry))
        return "union ";
    if (btf_is_struct(entry) || btf_is_fwd(entry))
        return "struct ";
    return btf_is_any_enum(entry) ? "enum " : "";
}

const char *btf_type_name(struct ctype type, struct arena *arena)
{
    const char *suffixes = "";
    const struct btf_type *entry = btf__type_by_id(type.btf, type.btf_id);
    for (int i = 0; i < MOST_WRAPPERS && entry &&
                    (btf_is_mod(entry) || btf_is_ptr(entry) || btf_is_array(entry));
         i++) {
        if (!btf_is_mod(entry))
            suffixes = arena_printf(arena, "%s%s", btf_is_ptr(entry) ? "*" : "[]", suffixes);
        entry =
            btf__type_by_id(type.btf, btf_is_array(entry) ? btf_array(entry)->type : entry->type);
    }
    if (!entry || btf_is_void(entry))
        return arena_printf(arena, "void%s", suffixes);
    const char *name =
        btf_is_func_proto(entry) ? "(function_type)" : name_at(type.btf, entry->name_off);
    return arena_printf(arena, "%s%s%s", keyword_of(entry), name ? name : "(anonymous)", suffixes);
}
