/* What the eBPF programs in wait_notes.bpf.c, their loader and the reader of their notes agree on.
 * A note is the raw data of a sample. */
#pragma once

#include <linux/types.h>

enum {
    NOTED_CALLS = 512,     /* system call numbers */
    NOTED_FILE_SLOTS = 64, /* on each CPU */
    NOTED_PATH_STEPS = 20, /* names and mounts */
    NOTED_NAME_SIZE = 112
};

/* What a system call waits on. */
enum noted_call {
    NOTED_OTHER_CALL,
    NOTED_FUTEX,
    NOTED_READ, /* this and the next two have a descriptor first */
    NOTED_WRITE,
    NOTED_EPOLL,
    NOTED_POLL,
    NOTED_SELECT,
    NOTED_CHILD,
    NOTED_SLEEP,
    NOTED_SIGNAL,
    NOTED_SEMAPHORE,
    NOTED_EXIT_GROUP, /* it waits on nothing, but wakes the other threads */
};

/* The one element of the `settings` map. */
struct note_settings {
    __u64 target_tag;      /* see target_tag.h; 0 for all tasks */
    __u64 namespace_inode; /* of the pid namespace whose ids are wanted; 0 for the first */
    __u8 calls[NOTED_CALLS];
};

enum note_kind {
    NOTE_SWITCH, /* it takes the place of two switch records */
    NOTE_WAKE,   /* the sample's thread is the one that was on the waking CPU */
    NOTE_FILE,   /* a struct noted_file, ahead of the first note with its key on that CPU */
};

/* Where a wake-up came from. */
enum noted_context {
    NOTED_IN_TASK,
    NOTED_IN_TIMER,
    NOTED_IN_NETWORK,
    NOTED_IN_BLOCK_LAYER,
    NOTED_IN_INTERRUPT,
};

enum {
    NOTED_IO_WAIT = 1,
    NOTED_SHARED_FUTEX = 2,
    NOTED_WAKER_IN_TARGET = 4,
    NOTED_WAKER_EXITS = 8,
    NOTED_WAKER_IN_FUTEX = 16,
    NOTED_WAKER_IS_PROGRAM = 32,
    NOTED_PREEMPTED = 64,
};

/* `queued_ns` is a thread's waits for a CPU so far, as its schedstat will have them. */
struct wait_note {
    __u8 kind, call, context, flags;
    __s32 tid;    /* 0 in a switch away from a thread that is not the target's */
    __u64 object; /* a futex's address, a file's key, or 0 */
    __s32 fd;
    __u32
        others; /* the descriptors that are polled besides, if this one is not known to be ready */
    union {
        struct {
            __u64 queued_ns;
            char name[16]; /* the waker's */
        } wake;
        struct noted_run {
            __u64 queued_ns;
            __s32 tid;        /* the target's thread that gets the CPU, or 0 */
            __u32 is_counted; /* the kernel keeps `queued_ns` */
        } run;
    };
};

enum noted_file_kind {
    NOTED_PATH,
    NOTED_CUT_PATH,
    NOTED_PIPE,
    NOTED_ANONYMOUS, /* such as "[eventfd]" */
    NOTED_SOCKET,
};

struct noted_file {
    __u8 kind; /* NOTE_FILE */
    __u8 file_kind;
    __u8 listens, was_accepted;
    __u16 family, type;
    __u64 key, inode;
    __u8 local[16], peer[16];
    __u16 local_port, peer_port; /* the peer's is big-endian */
    __u32 name_size;             /* of a Unix socket's address */
    /* A path's, from the last on; a mount leaves one empty. Other kinds have only one. */
    char names[NOTED_PATH_STEPS][NOTED_NAME_SIZE];
};

/* A CPU describes a file again once another has had its slot. */
static inline __u32 noted_file_slot(__u64 key)
{
    return key * 0x9e3779b97f4a7c15 >> 32 & (NOTED_FILE_SLOTS - 1);
}
