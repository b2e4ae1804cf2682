/* What the copier of CPython's frames (python_walk.h) and its users agree on. */
#pragma once

#include <linux/types.h>

/* The address of a copy among the parts of a sample's stack. It counts as a note. */
#define PYTHON_COPY_ADDRESS 0x5000000000000000ULL

enum {
    PYTHON_MOST_PROCESSES = 8192, /* not counting forks */
    PYTHON_MOST_FRAMES = 4096,    /* counting the entries into the interpreter */
    PYTHON_LARGEST_OBJECT = 32 << 10,
    PYTHON_LARGEST_COPY = 512 << 10,
    PYTHON_SLOTS = 16,
    PYTHON_HEAD_SIZE = 256, /* holds all that we read of a struct, but of an interpreter's */
};

/* How a thread's frames are linked. */
enum python_linkage {
    PYTHON_FRAME_OBJECTS, /* to 3.10: each has a call of the interpreter's loop to itself */
    PYTHON_C_FRAMES,      /* to 3.12: each call of the loop keeps a _PyCFrame on the stack */
    PYTHON_ENTRY_FRAMES,  /* each call of the loop keeps a frame without code on the stack */
};

/* Offsets in CPython's structs. Those that a build lacks are 0. */
struct python_layout {
    __u16 minor, linkage;
    __u16 runtime_interpreters, runtime_gil;
    __u16 interpreter_next, interpreter_threads, interpreter_gil;
    __u16 thread_next, thread_interpreter, thread_id, thread_frame;
    __u16 cframe_frame, cframe_previous;
    __u16 frame_previous, frame_code, frame_instruction, frame_owner, frame_bytecode_index;
    __u16 code_name, code_file, code_lines, code_first_line, code_bytecode, code_thread_bytecodes;
    __u16 object_type; /* the size of a string or of bytes follows it */
    __u16 string_state, string_kind_shift, ascii_characters, other_characters;
    __u16 bytes_contents;
    __u16 padding[2];
};

/* These stay the same from one exec to the next, also in forks, and mean the same in every pid
 * namespace. The kernel randomises the first. */
struct python_process_key {
    __u64 stack_start, code_end;
};

struct python_process {
    __u64 runtime; /* the address of _PyRuntime */
    struct python_layout layout;
};

enum python_role {
    PYTHON_NAME,
    PYTHON_FILE,
    PYTHON_LINES,
    PYTHON_ROLE_COUNT
};

/* A copy is a series of items, innermost frame first. It needs nothing from earlier copies: code is
 * freed and its addresses are used again, and a process may be gone before its samples are read. */
enum python_item_kind {
    PYTHON_ITEM_PROCESS,    /* the first; `address` is _PyRuntime's, and `size` the minor version */
    PYTHON_ITEM_OBJECT,     /* fills a slot with the `size` bytes that follow, padded to 8 */
    PYTHON_ITEM_UNREADABLE, /* eBPF cannot read the object at `address`; `size` is its code's */
    PYTHON_ITEM_FRAME,      /* at `address` */
    PYTHON_ITEM_COLD_FRAME, /* eBPF cannot read its code; `size` is a hash of that and its place */
    PYTHON_ITEM_ENTRY,   /* the native frame that holds `address` runs the frames since the last */
    PYTHON_ITEM_RETRACT, /* the frames since the last entry are leftovers */
    PYTHON_ITEM_GIL_WAIT,
    PYTHON_ITEM_END, /* a copy without it is cut */
};

struct python_item {
    __u8 kind;
    __u8 role, width;              /* of an object; a character has `width` bytes */
    __u8 slots[PYTHON_ROLE_COUNT]; /* by role */
    __u8 skip;                     /* of its bytes, these are its header */
    __u8 padding;
    __u64 address;
    union {
        __u64 size;
        struct {
            __s32 instruction, first_line; /* the first in bytes; negative before the start */
        };
    };
};
