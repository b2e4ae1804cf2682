#include "capture/bpf/kernel_offsets.h"

#include "base/text.h"

#include <bpf/btf.h>
#include <bpf/libbpf.h>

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

/* Negative if neither the type nor a member of it without a name has it. */
static long member_offset(const struct btf *btf, int id, const char *name)
{
    id = id > 0 ? btf__resolve_type(btf, (__u32)id) : id;
    const struct btf_type *type = id > 0 ? btf__type_by_id(btf, (__u32)id) : NULL;
    for (__u32 i = 0; type && btf_is_composite(type) && i < btf_vlen(type); i++) {
        const struct btf_member *member = &btf_members(type)[i];
        const char *own = btf__name_by_offset(btf, member->name_off);
        long offset = btf_member_bit_offset(type, i) / 8;
        if (text_equals(own, name))
            return offset;
        long inner = *own ? -1 : member_offset(btf, (int)member->type, name);
        if (inner >= 0)
            return offset + inner;
    }
    return -1;
}

struct error *kernel_offsets_read(struct kernel_offsets *offsets)
{
    libbpf_print_fn_t printer = libbpf_set_print(NULL);
    struct btf *btf = btf__load_vmlinux_btf();
    libbpf_set_print(printer);
    if (!btf)
        return error_new("the kernel has no BTF that can be read (CONFIG_DEBUG_INFO_BTF)");
    struct error *error = NULL;
    int id = 0;
    for (size_t i = 0; i < COUNT_OF(fields) && !error; i++) {
        if (!i || !text_equals(fields[i].type, fields[i - 1].type))
            id = btf__find_by_name_kind(btf, fields[i].type, BTF_KIND_STRUCT);
        long offset = member_offset(btf, id, fields[i].member);
        if (offset < 0)
            error =
                error_new("this kernel's struct %s has no %s", fields[i].type, fields[i].member);
        memcpy((char *)offsets + fields[i].ours, &(__u32){(__u32)offset}, sizeof(__u32));
    }
    btf__free(btf);
    return error;
}
