/* Copies the strings, paths and addresses behind the arguments of the target's system calls, while
 * the calls run. It is told where the kernel's fields lie, so that all but paths work without BTF.
 *
 * The copying functions are global, so that the verifier goes through each only once. */
#include "ebpf_map.h"
#include "syscall_strings_abi.h"

#include <linux/bpf.h>
#include <linux/limits.h>
#include <stdbool.h>

#include <bpf/bpf_helpers.h>

/* The kernel lets only programs under a GPL-compatible licence read memory. */
char LICENSE[] SEC("license") = "Dual MIT/GPL";

enum {
    ARGUMENTS = 6,
    MOST_TASKS = 32768, /* beyond these, the longest idle ones are forgotten */
    MOST_UNREAD = 8192,
    MOST_PATH_STEPS = 64, /* names and mounts */
    MOST_WORDS = 128,     /* of an argv */
    LONGEST_ADDRESS = 128,
    CURRENT_FOLDER = -100, /* AT_FDCWD */
};

/* What is still to be read of a call's arguments. */
struct unread_strings {
    __u64 time;
    __u64 pointers[ARGUMENTS];
    __u64 length_at; /* where the call leaves the length of its address */
    __u32 length;    /* the room for that address, or the number of words in an argv */
    struct copy_kinds kinds;
};

struct string_room {
    __u32 used, words; /* here, not in registers, the verifier need not follow their values */
    __u64 head[sizeof(struct copied_string) / sizeof(__u64)];
    char text[2 * PATH_MAX]; /* a last piece may start just short of PATH_MAX */
};

struct kernel_path {
    __u64 mount, dentry;
};

MAP(settings, ARRAY, __u32, struct string_settings, 1);
MAP(kinds, ARRAY, __u32, struct copy_kinds, 1);
MAP(roots, HASH, __u32, __u8, 1);                    /* the pids that are traced from the start */
MAP(descendants, LRU_HASH, __u64, __u8, MOST_TASKS); /* the addresses of the tasks that they made */
MAP(unread, LRU_HASH, __u32, struct unread_strings, MOST_UNREAD); /* by the kernel's tid */
MAP(scratch, PERCPU_ARRAY, __u32, struct string_room, 2);         /* for entries and for exits */

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
} ring SEC(".maps");

/* A bit for each enum copy_kind that a traced call has. It is a constant to the verifier, which
 * then skips the loops of the others: they take most of its time. */
const volatile __u32 used_kinds SEC(".rodata.kinds") = ~0U;

#ifdef FOR_aarch64
#define STACK_POINTER_WORD 31
#else
#define STACK_POINTER_WORD 19
#endif

/* The word of struct pt_regs that holds an argument. */
static __always_inline int argument_word(int index)
{
#ifdef FOR_aarch64
    return index;
#else
    const int di = 14, si = 13, dx = 12, r10 = 7, r8 = 9, r9 = 8;
    return (const int[]){di, si, dx, r10, r8, r9}[index];
#endif
}

static __always_inline bool is_traced(void)
{
    __u32 zero = 0;
    const struct string_settings *wanted = bpf_map_lookup_elem(&settings, &zero);
    if (!wanted)
        return false;
    __u64 task = bpf_get_current_task();
    if (wanted->all_tasks || bpf_map_lookup_elem(&descendants, &task))
        return true;
    struct bpf_pidns_info ids = {.tgid = bpf_get_current_pid_tgid() >> 32};
    if (wanted->namespace_inode) /* this gives zeros for a task in another namespace */
        bpf_get_ns_current_pid_tgid(wanted->namespace_device, wanted->namespace_inode, &ids,
                                    sizeof ids);
    return bpf_map_lookup_elem(&roots, &ids.tgid);
}

#define ONCE(field) (*(volatile __u32 *)&(field))

static __always_inline struct string_room *room_for(__u32 late)
{
    __u32 slot = late != COPIED_ON_ENTRY;
    return bpf_map_lookup_elem(&scratch, &slot);
}

static __always_inline struct copied_string *copy_in(struct string_room *room)
{
    return (void *)room->head;
}

static __always_inline void send(struct string_room *room, enum copy_form form, __u64 size)
{
    copy_in(room)->form = form;
    if (size <= sizeof room->text)
        bpf_ringbuf_output(&ring, room->head, sizeof room->head + size, BPF_RB_NO_WAKEUP);
}

static __always_inline __u64 kernel_word(__u64 address)
{
    __u64 word = 0;
    bpf_probe_read_kernel(&word, sizeof word, (void *)address);
    return word;
}

static __always_inline void send_pseudo(struct string_room *room, const struct kernel_offsets *at,
                                        __u64 dentry)
{
    struct pseudo_file *file = (void *)room->text;
    file->magic = kernel_word(kernel_word(dentry + at->dentry_super) + at->super_magic);
    file->inode = kernel_word(kernel_word(dentry + at->dentry_inode) + at->inode_number);
    bpf_probe_read_kernel_str(file->name, sizeof file->name,
                              (void *)kernel_word(dentry + at->dentry_name + at->qstr_name));
    send(room, FORM_PSEUDO, sizeof *file);
}

/* 0 unless it is open. */
static __always_inline __u64 file_of(const struct kernel_offsets *at, __u64 task, __u32 fd)
{
    __u64 table = kernel_word(kernel_word(task + at->task_files) + at->files_table);
    if (fd >= (__u32)kernel_word(table + at->table_size))
        return 0;
    return kernel_word(kernel_word(table + at->table_files) + (__u64)fd * sizeof(__u64));
}

/* Walks up to the task's own root, so the path is the one that the program would use. */
__noinline int send_descriptor(int fd)
{
    __u32 zero = 0;
    const struct string_settings *wanted = bpf_map_lookup_elem(&settings, &zero);
    struct string_room *room = room_for(COPIED_ON_ENTRY);
    if (!wanted || !room || !(used_kinds & 1 << COPY_DESCRIPTOR))
        return 0;
    const struct kernel_offsets *at = &wanted->offsets;
    __u64 task = bpf_get_current_task(), fs = kernel_word(task + at->task_fs);
    __u64 file = file_of(at, task, fd);
    if (!file && fd != CURRENT_FOLDER)
        return 0;
    struct kernel_path root, path;
    bpf_probe_read_kernel(&root, sizeof root, (void *)(fs + at->fs_root));
    bpf_probe_read_kernel(&path, sizeof path,
                          (void *)(file ? file + at->file_path : fs + at->fs_pwd));
    __u64 top = kernel_word(path.mount + at->vfsmount_root);
    bool is_orphan = kernel_word(path.dentry + at->dentry_parent) == path.dentry;
    if (is_orphan && path.dentry != top) {
        send_pseudo(room, at, path.dentry);
        return 0;
    }
    bool is_listed = is_orphan || kernel_word(path.dentry + at->dentry_hash + sizeof(__u64));
    ONCE (room->words)
        = is_listed ? FORM_PATH : FORM_DELETED_PATH;
    ONCE (room->used)
        = 0;
    for (int step = 0; step < MOST_PATH_STEPS; step++) {
        __u64 used = ONCE (room->used);
        if (used >= PATH_MAX)
            break;
        __u64 mount = path.mount - at->mount_public;
        __u64 above = path.dentry == top ? kernel_word(mount + at->mount_parent) : 0;
        if (above == mount || (path.dentry == root.dentry && path.mount == root.mount)) {
            send(room, ONCE (room->words), used);
            return 0;
        }
        if (above) {
            path = (struct kernel_path){above + at->mount_public,
                                        kernel_word(mount + at->mount_point)};
            top = kernel_word(path.mount + at->vfsmount_root);
            continue;
        }
        __u64 name = kernel_word(path.dentry + at->dentry_name + at->qstr_name);
        __u64 parent = kernel_word(path.dentry + at->dentry_parent);
        long size = bpf_probe_read_kernel_str(room->text + used, NAME_MAX + 1, (void *)name);
        if (size <= 0 || parent == path.dentry)
            break;
        ONCE (room->used)
            = used + size;
        path.dentry = parent;
    }
    send(room, FORM_CUT_PATH, ONCE (room->used));
    return 0;
}

/* Its size with the zero byte, or an error. Many kernels give 0 for an empty one. */
static __always_inline long read_text(char *text, __u64 pointer)
{
    long size = bpf_probe_read_user_str(text, PATH_MAX, (void *)pointer);
    return size ? size : 1;
}

/* These three return whether they could read all of it. */
__noinline int send_text(__u64 pointer, __u32 late)
{
    struct string_room *room = room_for(late);
    __u64 size = room ? read_text(room->text, pointer) : -1;
    if (!room || size > PATH_MAX) /* an error, seen as unsigned */
        return false;
    send(room, FORM_TEXT, size);
    return true;
}

__noinline int send_address(__u64 pointer, __u64 length, __u32 late)
{
    struct string_room *room = room_for(late);
    if (length > LONGEST_ADDRESS)
        length = LONGEST_ADDRESS;
    if (!room || bpf_probe_read_user(room->text, length, (void *)pointer))
        return false;
    send(room, FORM_ADDRESS, length);
    return true;
}

/* It leaves the number of words in the room, or 0 if their list cannot be read. */
__noinline int send_argv(__u64 list, __u32 late)
{
    struct string_room *room = room_for(late);
    if (!room || !(used_kinds & 1 << COPY_ARGV))
        return false;
    ONCE (room->used)
        = ONCE (room->words) = 0;
    volatile __u8 *is_whole = &copy_in(room)->form;
    *is_whole = true;
    enum copy_form form = FORM_CUT_ARGV;
    for (int i = 0; i < MOST_WORDS; i++) {
        __u64 word, used = ONCE (room->used);
        if (bpf_probe_read_user(&word, sizeof word, (void *)(list + i * sizeof word))) {
            ONCE (room->words)
                = 0;
            return false;
        }
        if (used >= PATH_MAX)
            break;
        if (!word) {
            form = FORM_ARGV;
            break;
        }
        long size = read_text(room->text + used, word);
        if (size < 0) {
            __builtin_memcpy(room->text + used, "?", size = sizeof "?");
            *is_whole = false;
        }
        ONCE (room->used)
            = used + size;
        ONCE (room->words)
            ++;
    }
    if (form == FORM_CUT_ARGV)
        ONCE (room->words)
            = 0;
    int result = *is_whole;
    send(room, form, ONCE (room->used));
    return result;
}

static __always_inline __u32 user_length(__u64 address)
{
    __u32 length = 0;
    bpf_probe_read_user(&length, sizeof length, (void *)address);
    return length;
}

/* Returns whether the argument is done with. `next` is the one after it. */
static __always_inline bool take_argument(struct unread_strings *strings, int index, __u64 next,
                                          const struct string_room *room)
{
    __u64 *pointer = &strings->pointers[index];
    enum copy_kind kind = strings->kinds.arguments[index];
    if (kind == COPY_DESCRIPTOR)
        return send_descriptor(*pointer) == 0;
    if (*pointer && kind >= COPY_MESSAGE) {
        next = *pointer + sizeof *pointer;
        bpf_probe_read_user(pointer, sizeof *pointer, (void *)*pointer);
    }
    if (!*pointer)
        return true;
    if (kind == COPY_TEXT)
        return send_text(*pointer, COPIED_ON_ENTRY);
    if (kind == COPY_ARGV) {
        bool is_whole = send_argv(*pointer, COPIED_ON_ENTRY);
        strings->length = room->words;
        return is_whole;
    }
    strings->length = kind == COPY_ADDRESS ? next : user_length(next);
    if (kind == COPY_ADDRESS || kind == COPY_MESSAGE)
        return send_address(*pointer, strings->length, COPIED_ON_ENTRY);
    strings->length_at = next;
    return false;
}

SEC("raw_tp/sys_enter")
int on_enter(const __u64 *arguments)
{
    const __u64 *registers = (const void *)arguments[0];
    __u32 number = arguments[1];
    const struct copy_kinds *wanted = bpf_map_lookup_elem(&kinds, &number);
    if (!wanted || !wanted->any || !is_traced())
        return 0;
    struct string_room *room = room_for(COPIED_ON_ENTRY);
    if (!room)
        return 0;
    __u32 tid = bpf_get_current_pid_tgid();
    struct unread_strings strings;
    __builtin_memset(&strings, 0, sizeof strings);
    strings.time = bpf_ktime_get_ns();
    strings.kinds = *wanted;
    *copy_in(room) = (struct copied_string){.time = strings.time, .kernel_tid = tid};
    __u64 left = 0;
#pragma unroll
    for (int i = 0; i < ARGUMENTS; i++) {
        if (!strings.kinds.arguments[i])
            continue;
        copy_in(room)->argument = i;
        strings.pointers[i] = kernel_word((__u64)(registers + argument_word(i)));
        __u64 next = 0;
        if (strings.kinds.arguments[i] >= COPY_ADDRESS)
            next = kernel_word((__u64)(registers + argument_word((i + 1) % ARGUMENTS)));
        if (take_argument(&strings, i, next, room))
            strings.pointers[i] = 0;
        left |= strings.pointers[i];
    }
    /* We cannot take a page fault, but the call will: try the rest again at its exit. */
    if (left)
        bpf_map_update_elem(&unread, &tid, &strings, BPF_ANY);
    return 0;
}

/* After an exec, the new program's stack starts with its argc and argv. They differ from the call's
 * if an interpreter was put before them. */
static __always_inline void send_new_argv(struct string_room *room, __u64 registers, __u32 words)
{
    __u64 stack = kernel_word(registers + STACK_POINTER_WORD * sizeof stack);
    copy_in(room)->late = COPIED_AFTER_EXEC;
    if (!words || user_length(stack) == words)
        send_argv(stack + sizeof stack, COPIED_AFTER_EXEC);
}

SEC("raw_tp/sys_exit")
int on_exit(const __u64 *arguments)
{
    __u32 tid = bpf_get_current_pid_tgid();
    const struct unread_strings *strings = bpf_map_lookup_elem(&unread, &tid);
    if (!strings)
        return 0;
    struct string_room *room = room_for(COPIED_ON_EXIT);
    bool failed = (long)arguments[1] < 0;
#pragma unroll
    for (int i = 0; i < ARGUMENTS; i++) {
        __u64 pointer = strings->pointers[i];
        if (!pointer || !room)
            continue;
        *copy_in(room) = (struct copied_string){
            .time = strings->time, .kernel_tid = tid, .argument = i, .late = COPIED_ON_EXIT};
        enum copy_kind kind = strings->kinds.arguments[i];
        __u32 length = strings->length_at ? user_length(strings->length_at) : strings->length;
        if (kind == COPY_TEXT)
            send_text(pointer, COPIED_ON_EXIT);
        else if (kind == COPY_ARGV && failed)
            send_argv(pointer, COPIED_ON_EXIT);
        else if (kind == COPY_ARGV)
            send_new_argv(room, arguments[0], strings->length);
        else if (!failed || !strings->length_at)
            send_address(pointer, length < strings->length ? length : strings->length,
                         COPIED_ON_EXIT);
    }
    bpf_map_delete_elem(&unread, &tid);
    return 0;
}

SEC("raw_tp/sched_process_fork")
int on_fork(const __u64 *arguments)
{
    __u64 child = arguments[1];
    __u8 present = 1;
    if (is_traced())
        bpf_map_update_elem(&descendants, &child, &present, BPF_ANY);
    else /* it may have the address of a traced task that has exited */
        bpf_map_delete_elem(&descendants, &child);
    return 0;
}
