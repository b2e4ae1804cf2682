/* The kernel's structures, for wait_notes.bpf.c. libbpf ignores what follows "___" in a name. */
#pragma once

#include "stack_copy_kernel.h"

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct pt_regs___x86 {
    unsigned long di, si, dx, orig_ax, cs;
};
struct pt_regs___arm64 {
    __u64 regs[31], pstate, orig_x0;
    __s32 syscallno;
};
enum bpf_func_id___waits {
    BPF_FUNC_task_pt_regs___waits
};
struct pid_namespace {
    struct {
        unsigned inum;
    } ns;
};
struct upid {
    int nr;
    struct pid_namespace *ns;
};
struct pid {
    unsigned level;
    struct upid numbers[1];
};
struct rq {
    __u64 clock;
};
struct cfs_rq {
    struct rq *rq;
};
struct dentry {
    struct dentry *d_parent;
    struct {
        __u32 hash;
        const char *name;
    } d_name;
};
struct vfsmount {
    struct dentry *mnt_root;
};
struct mount {
    struct mount *mnt_parent;
    struct dentry *mnt_mountpoint;
    struct vfsmount mnt;
};
struct path {
    struct vfsmount *mnt;
    struct dentry *dentry;
};
struct fs_struct {
    struct path root;
};
struct inode {
    unsigned short i_mode;
    unsigned long i_ino;
};
struct file___waits {
    struct path f_path;
    struct inode *f_inode;
    void *private_data;
};
struct fdtable___waits {
    unsigned max_fds;
    struct file___waits **fd;
};
struct sock {
    struct {
        __u32 skc_daddr, skc_rcv_saddr;
        __u16 skc_dport, skc_num;
        unsigned short skc_family;
        unsigned char skc_state;
        struct {
            __u8 unused;
        } skc_v6_daddr, skc_v6_rcv_saddr;
    } __sk_common;
    struct {
        __u32 qlen;
    } sk_receive_queue;
    __u32 sk_ack_backlog, sk_max_ack_backlog;
};
struct socket {
    short type;
    struct sock *sk;
};
struct unix_address {
    int len;
    struct {
        __u16 sun_family;
    } name[0];
};
struct unix_sock {
    struct unix_address *addr;
    struct unix_sock *peer;
};
struct pipe_inode_info {
    unsigned head, tail, writers;
};
struct eventfd_ctx {
    __u64 count;
};
struct timerfd_ctx {
    __u64 ticks;
};
struct list_head___waits {
    void *prev;
};
struct epitem {
    struct list_head___waits rdllink;
    struct {
        int fd;
    } ffd;
};
struct eventpoll {
    struct list_head___waits rdllist;
};
struct task_struct___waits {
    unsigned flags;
    void *stack, *mm;
    int pid;
    __u64 start_time;
    struct perf_event_context *perf_event_ctxp;
    unsigned in_iowait : 1;
    char comm[16];
    struct task_struct___waits *group_leader;
    struct pid *thread_pid;
    struct fs_struct *fs;
    struct files_struct *files;
    unsigned __state;
    struct {
        struct cfs_rq *cfs_rq;
    } se;
    struct {
        __u64 run_delay, last_queued;
    } sched_info;
};
struct task_struct___before_5_14 {
    long state;
};
#pragma clang attribute pop

/* Not typedefs, which libbpf would look for by their own names. */
#define kernel_task struct task_struct___waits
#define kernel_file struct file___waits
