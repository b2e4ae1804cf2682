#include "capture/bpf/kernel_offsets.h"

#include "base/cursor.h"
#include "base/file.h"
#include "base/text.h"

#include <bpf/btf.h>

enum {
    DEEPEST_MEMBER = 16
};

#define FIELD(ours, type, member)                                                                  \
    {                                                                                              \
        offsetof(struct kernel_offsets, ours), #type, #member                                      \
    }

/* Those of one struct are together. */
static const struct {
    size_t ours;
    const char *type, *member;
} fields[] = {
    FIELD(task_files, task_struct, files),     FIELD(task_fs, task_struct, fs),
    FIELD(fs_root, fs_struct, root),           FIELD(fs_pwd, fs_struct, pwd),
    FIELD(files_table, files_struct, fdt),     FIELD(table_size, fdtable, max_fds),
    FIELD(table_files, fdtable, fd),           FIELD(file_path, file, f_path),
    FIELD(dentry_parent, dentry, d_parent),    FIELD(dentry_name, dentry, d_name),
    FIELD(dentry_hash, dentry, d_hash),        FIELD(dentry_inode, dentry, d_inode),
    FIELD(dentry_super, dentry, d_sb),         FIELD(qstr_name, qstr, name),
    FIELD(inode_number, inode, i_ino),         FIELD(super_magic, super_block, s_magic),
    FIELD(mount_public, mount, mnt),           FIELD(mount_parent, mount, mnt_parent),
    FIELD(mount_point, mount, mnt_mountpoint), FIELD(vfsmount_root, vfsmount, mnt_root),
};

struct kernel_types {
    struct mapped_file mapped; /* since Linux 6.16 */
    char *copy;                /* before */
    struct cursor names;
    VEC(const struct btf_type *) by_id;
};

static void kernel_types_deinit(struct kernel_types *types)
{
    mapped_file_deinit(&types->mapped);
    free(types->copy);
    VEC_FREE(&types->by_id);
}

/* What follows a struct btf_type. More than any file has, for a kind that is not known. */
static uint64_t size_of_rest(const struct btf_type *type)
{
    static const struct {
        uint8_t fixed, each;
    } sizes[] = {[BTF_KIND_INT] = {.fixed = sizeof(__u32)},
                 [BTF_KIND_ARRAY] = {.fixed = sizeof(struct btf_array)},
                 [BTF_KIND_STRUCT] = {.each = sizeof(struct btf_member)},
                 [BTF_KIND_UNION] = {.each = sizeof(struct btf_member)},
                 [BTF_KIND_ENUM] = {.each = sizeof(struct btf_enum)},
                 [BTF_KIND_FUNC_PROTO] = {.each = sizeof(struct btf_param)},
                 [BTF_KIND_VAR] = {.fixed = sizeof(struct btf_var)},
                 [BTF_KIND_DATASEC] = {.each = sizeof(struct btf_var_secinfo)},
                 [BTF_KIND_DECL_TAG] = {.fixed = sizeof(struct btf_decl_tag)},
                 [BTF_KIND_ENUM64] = {.each = sizeof(struct btf_enum64)}};
    unsigned kind = btf_kind(type);
    return kind < COUNT_OF(sizes) ? sizes[kind].fixed + sizes[kind].each * (uint64_t)btf_vlen(type)
                                  : UINT32_MAX;
}

static struct error *kernel_types_init(struct kernel_types *types)
{
    const char *path = "/sys/kernel/btf/vmlinux";
    error_free(mapped_file_init(&types->mapped, path));
    size_t size = types->mapped.size;
    if (!size)
        error_free(file_read(path, &types->copy, &size));
    struct cursor file =
        cursor_over(types->copy ? (void *)types->copy : types->mapped.data, size, path, 0);
    struct cursor front = file;
    const struct btf_header *header = cursor_bytes(&front, sizeof *header);
    if (!header || header->magic != BTF_MAGIC || (header->hdr_len | header->type_off) % 4)
        return error_new("the kernel has no BTF that can be read (CONFIG_DEBUG_INFO_BTF)");
    uint64_t start = header->hdr_len;
    types->names = cursor_slice(&file, start + header->str_off, header->str_len);
    struct cursor rest = cursor_slice(&file, start + header->type_off, header->type_len);
    VEC_PUSH(&types->by_id, NULL);
    for (const struct btf_type *type;
         (type = cursor_bytes(&rest, sizeof *type)) && cursor_bytes(&rest, size_of_rest(type));)
        VEC_PUSH(&types->by_id, type);
    return NULL;
}

static bool name_is(const struct kernel_types *types, __u32 offset, const char *name)
{
    struct cursor text = cursor_slice(&types->names, offset, strlen(name) + 1);
    return cursor_left(&text) && memcmp(text.at, name, cursor_left(&text)) == 0;
}

/* Its id, or 0. */
static size_t struct_named(const struct kernel_types *types, const char *name)
{
    for (size_t id = 1; id < types->by_id.count; id++) {
        const struct btf_type *type = types->by_id.items[id];
        if (btf_is_struct(type) && name_is(types, type->name_off, name))
            return id;
    }
    return 0;
}

/* Negative if neither the type nor a member of it without a name has it. */
static long member_offset(const struct kernel_types *types, size_t id, const char *name, int depth)
{
    if (!id || id >= types->by_id.count || depth > DEEPEST_MEMBER)
        return -1;
    const struct btf_type *type = types->by_id.items[id];
    if (btf_is_mod(type) || btf_is_typedef(type))
        return member_offset(types, type->type, name, depth + 1);
    for (__u32 i = 0; btf_is_composite(type) && i < btf_vlen(type); i++) {
        const struct btf_member *member = &btf_members(type)[i];
        long offset = btf_member_bit_offset(type, i) / 8;
        if (name_is(types, member->name_off, name))
            return offset;
        long inner = member->name_off ? -1 : member_offset(types, member->type, name, depth + 1);
        if (inner >= 0)
            return offset + inner;
    }
    return -1;
}

static struct error *find_offset(const struct kernel_types *types, size_t id, const char *type,
                                 const char *member, __u32 *offset)
{
    long found = member_offset(types, id, member, 0);
    *offset = (__u32)found;
    return found < 0 ? error_new("this kernel's struct %s has no %s", type, member) : NULL;
}

struct error *kernel_offset_of(const char *type, const char *member, __u32 *offset)
{
    AUTO(kernel_types_deinit) struct kernel_types types = {0};
    TRY(kernel_types_init(&types));
    return find_offset(&types, struct_named(&types, type), type, member, offset);
}

struct error *kernel_offsets_read(struct kernel_offsets *offsets)
{
    AUTO(kernel_types_deinit) struct kernel_types types = {0};
    TRY(kernel_types_init(&types));
    for (size_t i = 0, id = 0; i < COUNT_OF(fields); i++) {
        if (!i || !text_equals(fields[i].type, fields[i - 1].type))
            id = struct_named(&types, fields[i].type);
        TRY(find_offset(&types, id, fields[i].type, fields[i].member,
                        (__u32 *)((char *)offsets + fields[i].ours)));
    }
    return NULL;
}
