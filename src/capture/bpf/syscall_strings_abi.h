/* What the eBPF programs in syscall_strings.bpf.c and their loader agree on. */
#pragma once

#include <linux/types.h>

/* Where the running kernel keeps what leads from a task to the paths of its files. */
struct kernel_offsets {
    __u32 task_files, task_fs, fs_root, fs_pwd;
    __u32 files_table, table_size, table_files, file_path;
    __u32 dentry_parent, dentry_name, qstr_name, dentry_hash, dentry_inode, dentry_super;
    __u32 inode_number, super_magic;
    __u32 mount_public, mount_parent, mount_point, vfsmount_root;
};

/* The one element of the `settings` map. */
struct string_settings {
    __u64 namespace_device, namespace_inode; /* of our pid namespace; 0 in the first one */
    __u64 all_tasks;
    struct kernel_offsets offsets;
};

/* What lies behind an argument. */
enum copy_kind {
    COPY_NOTHING,
    COPY_TEXT,
    COPY_DESCRIPTOR,
    COPY_ARGV,
    COPY_ADDRESS,     /* a socket's, whose length is the next argument */
    COPY_ADDRESS_OUT, /* one that the call fills in; the next argument points to its length */
    COPY_MESSAGE,     /* a struct msghdr, which starts with an address and its length */
    COPY_MESSAGE_OUT,
};

/* An element of the `kinds` map, which has one for each call's number. */
struct copy_kinds {
    __u8 arguments[6];
    __u8 any;
};

/* What the bytes of a copy are. All but the first are spelled out as they leave the ring. */
enum copy_form {
    FORM_TEXT,
    FORM_PATH, /* its names, the last one first, each with a zero byte */
    FORM_DELETED_PATH,
    FORM_CUT_PATH, /* too long or too deep: its first names are missing */
    FORM_PSEUDO,   /* a struct pseudo_file */
    FORM_ARGV,     /* strings with their zero bytes; an unreadable one is "?" */
    FORM_CUT_ARGV,
    FORM_ADDRESS,
};

/* A file that is in no folder, such as a pipe. */
struct pseudo_file {
    __u64 magic, inode;
    char name[64];
};

enum copy_moment {
    COPIED_ON_ENTRY,
    COPIED_ON_EXIT,    /* its page was not in memory on entry, or the call fills it in */
    COPIED_AFTER_EXEC, /* from the new program's own arguments */
};

/* What the ring holds. A text ends after its zero byte. */
struct copied_string {
    __u64 time; /* of the call's entry */
    __u32 kernel_tid;
    __u8 argument, form;
    __u16 late; /* an enum copy_moment */
    char text[];
};
