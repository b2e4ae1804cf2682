/* How wait_notes.bpf.c looks at a thread's open files. */
#pragma once

#include "wait_notes_abi.h"
#include "wait_notes_kernel.h"

#include <linux/bpf.h>
#include <stdbool.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

enum {
    MODE_TYPE = 0170000,
    MODE_SOCKET = 0140000,
    MODE_PIPE = 0010000,
    FAMILY_UNIX = 1,
    FAMILY_INET = 2,
    FAMILY_INET6 = 10,
    STATE_LISTEN = 10,
};

/* NULL unless it is open. */
static __always_inline kernel_file *file_of(kernel_task *task, __u32 fd)
{
    struct fdtable___waits *table = (void *)BPF_CORE_READ(task, files, fdt);
    kernel_file *file = 0;
    if (fd < BPF_CORE_READ(table, max_fds))
        bpf_probe_read_kernel(&file, sizeof file, BPF_CORE_READ(table, fd) + fd);
    return file;
}

static __always_inline __u32 type_of(kernel_file *file)
{
    return BPF_CORE_READ(file, f_inode, i_mode) & MODE_TYPE;
}

static __always_inline struct sock *sock_of(kernel_file *file)
{
    struct socket *socket = BPF_CORE_READ(file, private_data);
    return BPF_CORE_READ(socket, sk);
}

/* It changes whenever the description would: addresses are reused, and sockets get connected. */
static __always_inline __u64 key_of(kernel_file *file)
{
    struct inode *inode = BPF_CORE_READ(file, f_inode);
    __u64 key = (__u64)file + (BPF_CORE_READ(inode, i_ino) << 44);
    __u32 type = BPF_CORE_READ(inode, i_mode) & MODE_TYPE;
    if (type == MODE_PIPE)
        return key;
    if (type != MODE_SOCKET) {
        struct dentry *dentry = BPF_CORE_READ(file, f_path.dentry);
        return key + BPF_CORE_READ(dentry, d_name.hash) + ((__u64)dentry << 13);
    }
    struct sock *sock = sock_of(file);
    return key + BPF_CORE_READ(sock, __sk_common.skc_dport);
}

/* Whether it has something to read, for the kinds of file in which that can be seen. */
static __always_inline bool is_readable(kernel_file *file)
{
    __u32 type = type_of(file);
    void *data = BPF_CORE_READ(file, private_data);
    if (type == MODE_SOCKET) {
        struct sock *sock = sock_of(file);
        return BPF_CORE_READ(sock, sk_receive_queue.qlen) | BPF_CORE_READ(sock, sk_ack_backlog);
    }
    if (type == MODE_PIPE) {
        struct pipe_inode_info *pipe = data;
        return BPF_CORE_READ(pipe, head) != BPF_CORE_READ(pipe, tail) ||
               !BPF_CORE_READ(pipe, writers);
    }
    __u64 name = 0;
    bpf_probe_read_kernel(&name, sizeof name, BPF_CORE_READ(file, f_path.dentry, d_name.name));
    if (name == 0x6466746e6576655b && bpf_core_type_exists(struct eventfd_ctx)) /* "[eventfd" */
        return BPF_CORE_READ((struct eventfd_ctx *)data, count);
    if (name == 0x646672656d69745b && bpf_core_type_exists(struct timerfd_ctx)) /* "[timerfd" */
        return BPF_CORE_READ((struct timerfd_ctx *)data, ticks);
    return false;
}

/* The descriptor that became ready last, or -1. A thread sleeps only while there is none. */
static __always_inline int ready_in_epoll(kernel_file *file)
{
    struct eventpoll *epoll = BPF_CORE_READ(file, private_data);
    struct epitem *item = 0;
    if (!bpf_core_field_exists(epoll->rdllist) || !bpf_core_field_exists(item->ffd.fd))
        return -1;
    void *last = BPF_CORE_READ(epoll, rdllist.prev);
    if (!last || last == &epoll->rdllist)
        return -1;
    item = last - bpf_core_field_offset(struct epitem, rdllink);
    return BPF_CORE_READ(item, ffd.fd);
}

static __always_inline void describe_unix_socket(struct noted_file *noted, struct unix_sock *sock)
{
    struct unix_address *address = BPF_CORE_READ(sock, addr);
    if (!address)
        address = BPF_CORE_READ(sock, peer, addr);
    if (!address)
        return;
    noted->name_size = BPF_CORE_READ(address, len);
    bpf_probe_read_kernel(noted->names[0], NOTED_NAME_SIZE, &address->name);
}

static __always_inline void describe_socket(struct noted_file *noted, kernel_file *file)
{
    struct sock *sock = sock_of(file);
    struct socket *socket = BPF_CORE_READ(file, private_data);
    noted->type = BPF_CORE_READ(socket, type);
    noted->family = BPF_CORE_READ(sock, __sk_common.skc_family);
    noted->listens = BPF_CORE_READ(sock, __sk_common.skc_state) == STATE_LISTEN;
    noted->local_port = BPF_CORE_READ(sock, __sk_common.skc_num);
    noted->peer_port = BPF_CORE_READ(sock, __sk_common.skc_dport);
    noted->name_size = 0;
    /* An accepted connection keeps its listener's backlog, or else its address. */
    noted->was_accepted = BPF_CORE_READ(sock, sk_max_ack_backlog) != 0;
    if (noted->family == FAMILY_INET) {
        bpf_core_read(noted->local, 4, &sock->__sk_common.skc_rcv_saddr);
        bpf_core_read(noted->peer, 4, &sock->__sk_common.skc_daddr);
    } else if (noted->family == FAMILY_INET6 &&
               bpf_core_field_exists(sock->__sk_common.skc_v6_daddr)) {
        bpf_core_read(noted->local, 16, &sock->__sk_common.skc_v6_rcv_saddr);
        bpf_core_read(noted->peer, 16, &sock->__sk_common.skc_v6_daddr);
    } else if (noted->family == FAMILY_UNIX && bpf_core_type_exists(struct unix_sock)) {
        struct unix_sock *local = (void *)sock;
        noted->was_accepted = BPF_CORE_READ(local, addr) != 0;
        describe_unix_socket(noted, local);
    }
}

/* Walks up to the thread's own root. Returns the number of steps. */
static __always_inline __u32 describe_path(struct noted_file *noted, kernel_task *task,
                                           struct vfsmount *public, struct dentry *dentry)
{
    struct dentry *root = BPF_CORE_READ(task, fs, root.dentry);
    __u32 step;
    for (step = 0; step < NOTED_PATH_STEPS && dentry != root; step++) {
        noted->names[step][0] = 0;
        if (dentry != BPF_CORE_READ(public, mnt_root)) {
            bpf_probe_read_kernel_str(noted->names[step], NOTED_NAME_SIZE,
                                      BPF_CORE_READ(dentry, d_name.name));
            dentry = BPF_CORE_READ(dentry, d_parent);
            continue;
        }
        struct mount *mount = (void *)public - bpf_core_field_offset(struct mount, mnt);
        struct mount *above = BPF_CORE_READ(mount, mnt_parent);
        if (above == mount)
            break;
        dentry = BPF_CORE_READ(mount, mnt_mountpoint);
        public = &above->mnt;
    }
    noted->file_kind = step < NOTED_PATH_STEPS ? NOTED_PATH : NOTED_CUT_PATH;
    return step;
}

/* Returns the number of names that it filled in. */
static __always_inline __u32 describe_file(struct noted_file *noted, kernel_task *task,
                                           kernel_file *file)
{
    __u32 type = type_of(file);
    struct dentry *dentry = BPF_CORE_READ(file, f_path.dentry);
    noted->inode = BPF_CORE_READ(file, f_inode, i_ino);
    if (type == MODE_SOCKET) {
        noted->file_kind = NOTED_SOCKET;
        describe_socket(noted, file);
        return 1;
    }
    if (BPF_CORE_READ(dentry, d_parent) != dentry)
        return describe_path(noted, task, BPF_CORE_READ(file, f_path.mnt), dentry);
    noted->file_kind = type == MODE_PIPE ? NOTED_PIPE : NOTED_ANONYMOUS;
    bpf_probe_read_kernel_str(noted->names[0], NOTED_NAME_SIZE, BPF_CORE_READ(dentry, d_name.name));
    return 1;
}
