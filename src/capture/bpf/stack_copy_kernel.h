/* The kernel's structures, for stack_copy.bpf.c and target_tag.h. */
#pragma once

#include <linux/types.h>

/* The fields that we use. libbpf finds where the running kernel has them. */
#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct list_head {
    struct list_head *next;
};
struct mm_struct {
    unsigned long start_stack, start_brk, brk, end_code;
};
struct vm_area_struct {
    unsigned long vm_start, vm_end;
};
struct file {
    void *private_data;
};
struct fdtable {
    struct file **fd;
};
struct files_struct {
    struct fdtable *fdt;
};
struct perf_buffer {
    struct {
        long unused; /* clang 19 crashes on a member of an empty type */
    } head;
};
enum perf_event_state {
    PERF_EVENT_STATE_ACTIVE = 1
};
struct perf_event_attr {
    __u64 config1;
};
struct perf_event {
    struct perf_event_attr attr;
    struct list_head event_entry;
    enum perf_event_state state;
    struct perf_buffer *rb;
};
struct perf_event_context {
    struct list_head event_list;
};
struct thread_struct {
    unsigned long fsbase;
    struct {
        unsigned long tp_value;
    } uw;
};
struct return_instance {
    unsigned long stack, orig_ret_vaddr;
    struct return_instance *next;
};
struct uprobe_task {
    unsigned long vaddr, xol_vaddr;
    struct return_instance *return_instances;
};
struct task_struct {
    int pid, tgid;
    struct mm_struct *mm;
    struct files_struct *files;
    unsigned long sas_ss_sp, sas_ss_size;
    struct perf_event_context *perf_event_ctxp;
    struct uprobe_task *utask;
    struct thread_struct thread;
};
struct task_struct___before_6_2 {
    struct perf_event_context *perf_event_ctxp[2];
};
#pragma clang attribute pop

/* The member of struct task_struct. */
#ifdef FOR_aarch64
#define THREAD_POINTER thread.uw.tp_value
#else
#define THREAD_POINTER thread.fsbase
#endif
