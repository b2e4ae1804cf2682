/* Copies a thread's Python frames, as python_copy_abi.h describes. It is compiled twice: as eBPF
 * for the thread that is being sampled, and as plain C for a thread that is blocked.
 *
 * The includer first defines PYTHON_PORT, the type of its own state, and PYTHON_STEP, which begins
 * a function that the verifier is to check by itself. Afterwards it defines what is only declared
 * here. No function trusts what it reads, and each loop has a bound. */
#pragma once

#include "python_copy_abi.h"

#include <stdbool.h>

#define PYTHON_INLINE static inline __attribute__((always_inline))

enum {
    PYTHON_CHUNK = 4096,
    PYTHON_MOST_STEPS = 1 << 15, /* over interpreters, threads and frames */
    PYTHON_CONTROL_BLOCK = 4096, /* no less than a C library's struct pthread */
    PYTHON_WINDOW = 2048,
    PYTHON_GIL_SIZE = 240,
    PYTHON_THREAD_SIZE = 512,
    PYTHON_FIRST_OWNER_WITHOUT_CODE = 3,
    PYTHON_REFERENCE_TAGS = 3,
};

enum python_phase {
    PYTHON_AT_INTERPRETER,
    PYTHON_AT_THREAD,
    PYTHON_AT_FRAME
};

struct python_walk {
    /* The includer sets these. */
    PYTHON_PORT port;
    struct python_process process;
    __u64 thread_pointer; /* or another address in its struct pthread; 0 for the first thread */
    __u64 futex;          /* that the thread waits on, or 0 */

    __u64 interpreter, thread, own_thread, frame;
    __u64 cframe, outer_cframe, outer_frame, next_cframe;
    __u64 window_start, window_end;
    __u64 code, bytecode, thread_bytecodes, frame_hash; /* of the last frame */
    __u64 code_type;                                    /* it is kept from walk to walk */
    struct python_item last_frame;
    __u64 slots[PYTHON_ROLE_COUNT][PYTHON_SLOTS];
    __u32 phase, frame_count;
    __u64 entered;        /* a _PyCFrame has been passed */
    __u32 failed, closed; /* the walk cannot go on; nothing more can be sent */
    __u64 used;           /* of `bytes` */
    __u64 sent;
    __u64 head[PYTHON_HEAD_SIZE / 8];
    __u64 window[(PYTHON_WINDOW + PYTHON_HEAD_SIZE) / 8];
    __u64 room_for_port[4];
    __u8 bytes[2 * PYTHON_CHUNK];
};

/* Up to PYTHON_CHUNK bytes. */
PYTHON_INLINE bool python_port_read(struct python_walk *walk, void *to, __u64 size, __u64 from);
/* Takes the bytes that are used. */
PYTHON_INLINE bool python_port_send(struct python_walk *walk);
/* A place that may still have the thread's state from an earlier walk, or NULL. */
PYTHON_INLINE __u64 *python_port_memo(struct python_walk *walk);
/* Calls python_step() until that returns 1, up to PYTHON_MOST_STEPS times. */
PYTHON_INLINE void python_port_repeat(struct python_walk *walk);

/* Reads a struct up to its word at `last`. */
PYTHON_STEP python_peek(struct python_walk *walk, __u64 address, __u64 last)
{
    return walk && python_port_read(walk, walk->head, (last & (PYTHON_HEAD_SIZE - 8)) + 8, address);
}

PYTHON_INLINE __u64 python_field_of(const __u64 *words, __u64 offset)
{
    return words[offset / 8 % (PYTHON_HEAD_SIZE / 8)] >> offset % 8 * 8;
}

PYTHON_INLINE __u64 python_field(const struct python_walk *walk, __u64 offset)
{
    return python_field_of(walk->head, offset);
}

PYTHON_INLINE __u64 python_word(struct python_walk *walk, __u64 address)
{
    return python_peek(walk, address, 0) ? walk->head[0] : 0;
}

PYTHON_INLINE __u64 python_greater(__u64 a, __u64 b)
{
    return a > b ? a : b;
}

PYTHON_INLINE __u64 python_lesser(__u64 a, __u64 b)
{
    return a < b ? a : b;
}

PYTHON_INLINE __u64 python_slot(__u64 address)
{
    return (address * 0x9e3779b97f4a7c15ULL >> 32) % PYTHON_SLOTS;
}

PYTHON_STEP python_flush(struct python_walk *walk)
{
    if (!walk)
        return 0;
    walk->closed = walk->closed || walk->sent >= PYTHON_LARGEST_COPY || !python_port_send(walk);
    walk->failed |= walk->closed;
    walk->sent += walk->used;
    walk->used = 0;
    return 0;
}

PYTHON_INLINE void *python_room(struct python_walk *walk)
{
    return walk->bytes + (walk->used & (PYTHON_CHUNK - 8));
}

PYTHON_INLINE void python_advance(struct python_walk *walk, __u64 size)
{
    walk->used += (size + 7) & ~7ULL;
    if (walk->used >= PYTHON_CHUNK)
        python_flush(walk);
}

PYTHON_INLINE void python_put(struct python_walk *walk, struct python_item item)
{
    *(struct python_item *)python_room(walk) = item;
    python_advance(walk, sizeof item);
}

PYTHON_STEP python_put_mark(struct python_walk *walk, __u64 kind, __u64 address)
{
    if (walk)
        python_put(walk, (struct python_item){.kind = kind, .address = address});
    return 0;
}

PYTHON_STEP python_fill_room(struct python_walk *walk, __u64 address, __u64 size)
{
    return walk && size <= PYTHON_CHUNK && python_port_read(walk, python_room(walk), size, address);
}

/* Describes the object whose start is in `words`. Strings that are not compact are instances of
 * subclasses, which no compiler makes, and are given no width. */
PYTHON_INLINE void python_measure(const struct python_layout *layout, const __u64 *words,
                                  struct python_item *item)
{
    __u64 state = python_field_of(words, layout->string_state) >> layout->string_kind_shift % 32;
    if (item->role == PYTHON_LINES) {
        item->width = 1;
        item->skip = layout->bytes_contents;
    } else {
        item->width = state & 8 ? state & 7 : 0;
        item->skip = state & 16 ? layout->ascii_characters : layout->other_characters;
    }
    item->size = python_field_of(words, layout->object_type + 8) * item->width;
    item->size = item->skip + python_lesser(item->size, PYTHON_LARGEST_OBJECT);
}

/* A read costs more than its bytes do, so the first takes what most objects need, before their size
 * is known. It stays within the page, unless the object is sure to go on. */
PYTHON_STEP python_put_object(struct python_walk *walk, __u64 role, __u64 address, __u64 code)
{
    if (!walk)
        return 0;
    const struct python_layout *layout = &walk->process.layout;
    __u64 slot = python_slot(address), is_text = role != PYTHON_LINES;
    struct python_item *item = python_room(walk);
    *item = (struct python_item){
        .kind = PYTHON_ITEM_OBJECT, .role = role, .slots = {slot, slot, slot}, .address = address};
    __u64 at =
        python_lesser(role == PYTHON_NAME ? 128 : 512, PYTHON_CHUNK - address % PYTHON_CHUNK);
    at = python_greater(at, is_text ? layout->string_state + 8 : layout->bytes_contents) &
         (1024 - 8);
    bool is_read = python_port_read(walk, item + 1, at, address);
    if (is_read) {
        python_measure(layout, (const __u64 *)(item + 1), item);
        __u64 end = item->size;
        python_advance(walk, sizeof *item + python_lesser(at, end));
        for (int i = 0; i <= PYTHON_LARGEST_OBJECT / PYTHON_CHUNK && at < end; i++) {
            __u64 size = python_lesser(end - at, PYTHON_CHUNK);
            is_read &= python_fill_room(walk, address + at, size);
            python_advance(walk, size);
            at += size;
        }
    }
    if (!is_read)
        python_put(walk, (struct python_item){.kind = PYTHON_ITEM_UNREADABLE,
                                              .role = role,
                                              .slots = {slot, slot, slot},
                                              .address = address,
                                              .size = code});
    return 0;
}

/* Within one copy, an address stands for one object, which is sent once. */
PYTHON_INLINE void python_refer(struct python_walk *walk, const __u64 role, __u64 address,
                                __u64 code)
{
    __u64 slot = python_slot(address), *holder = walk->slots[role];
    __asm__ volatile("" : "+r"(holder)); /* the verifier of Linux 6.1 cannot follow an `or` */
    walk->last_frame.slots[role] = slot;
    if (holder[slot] != address)
        python_put_object(walk, role, address, code);
    holder[slot] = address;
}

/* The type is known by its name, since a program may have its own copy of the library's variable.
 */
PYTHON_INLINE bool python_is_code_type(struct python_walk *walk, __u64 type)
{
    if (type && type == walk->code_type)
        return true;
    __u64 name = python_word(walk, type + walk->process.layout.object_type + 16);
    __u64 spelling = 'c' | 'o' << 8 | 'd' << 16 | (__u64)'e' << 24;
    /* Constants of the file may never have been touched, and then cannot be read. */
    if (!name || (python_peek(walk, name, 0) && walk->head[0] << 24 != spelling << 24))
        return false;
    walk->code_type = type;
    return true;
}

PYTHON_INLINE bool python_peek_code(struct python_walk *walk, __u64 code)
{
    const struct python_layout *layout = &walk->process.layout;
    return python_peek(walk, code,
                       python_greater(layout->code_lines, layout->code_thread_bytecodes));
}

/* Makes `last_frame` describe the code that was peeked at. Returns 0 if that is no code object. */
PYTHON_INLINE int python_put_code(struct python_walk *walk, __u64 code)
{
    const struct python_layout *layout = &walk->process.layout;
    __u64 name = python_field(walk, layout->code_name),
          file = python_field(walk, layout->code_file),
          lines = python_field(walk, layout->code_lines);
    walk->code = 0;
    walk->bytecode = code + layout->code_bytecode;
    walk->thread_bytecodes = python_field(walk, layout->code_thread_bytecodes);
    walk->last_frame.first_line = (__s32)python_field(walk, layout->code_first_line);
    if (!name || !file || !lines ||
        !python_is_code_type(walk, python_field(walk, layout->object_type)))
        return 0;
    python_refer(walk, PYTHON_NAME, name, code);
    python_refer(walk, PYTHON_FILE, file, code);
    python_refer(walk, PYTHON_LINES, lines, code);
    walk->code = code;
    return 1;
}

/* From 3.11, most frames lie side by side, each below the one that it called. Once that shows, the
 * next ones are read together. Returns the frame's words, or NULL. */
PYTHON_INLINE const __u64 *python_peek_frame(struct python_walk *walk, __u64 frame)
{
    const struct python_layout *layout = &walk->process.layout;
    __u64 last = python_greater(layout->frame_instruction, layout->frame_owner),
          end = frame + (last & ~7ULL) + 8;
    __u64 gap = walk->last_frame.address - frame;
    if (frame < walk->window_start || end > walk->window_end) {
        if (layout->linkage == PYTHON_FRAME_OBJECTS || gap > PYTHON_WINDOW / 2 || frame % 8)
            return python_peek(walk, frame, last) ? walk->head : 0;
        __u64 start = python_greater(end - PYTHON_WINDOW + 8, frame - frame % PYTHON_CHUNK);
        __u64 size = end - start;
        __asm__ volatile("" : "+r"(size));
        walk->window_end = 0;
        if (!python_port_read(walk, walk->window, size % PYTHON_WINDOW, start))
            return 0;
        walk->window_start = start;
        walk->window_end = end;
    }
    return walk->window + (frame - walk->window_start) % PYTHON_WINDOW / 8;
}

/* Copies `frame` and moves on to its caller. Returns 0 if it is no frame. */
PYTHON_STEP python_put_frame(struct python_walk *walk)
{
    if (!walk)
        return 0;
    const struct python_layout *layout = &walk->process.layout;
    __u64 frame = walk->frame;
    const __u64 *words = python_peek_frame(walk, frame);
    if (!words)
        return 0;
    walk->frame = python_field_of(words, layout->frame_previous);
    if (layout->frame_owner &&
        (__u8)python_field_of(words, layout->frame_owner) >= PYTHON_FIRST_OWNER_WITHOUT_CODE) {
        if (layout->linkage == PYTHON_C_FRAMES)
            return walk->entered || walk->frame == walk->outer_frame;
        python_put_mark(walk, PYTHON_ITEM_ENTRY, frame);
        return 1;
    }
    __u64 code = python_field_of(words, layout->frame_code) & ~(__u64)PYTHON_REFERENCE_TAGS;
    __u64 instruction = python_field_of(words, layout->frame_instruction);
    __u64 index = (__u32)python_field_of(words, layout->frame_bytecode_index);
    walk->frame_hash = code ^ instruction * 0x9e3779b97f4a7c15ULL;
    if (!code)
        return 0;
    /* The innermost function runs, so its page is in use. */
    if (code != walk->code && !python_peek_code(walk, code)) {
        python_put(walk, (struct python_item){.kind = PYTHON_ITEM_COLD_FRAME,
                                              .address = frame,
                                              .size = walk->frame_hash});
        return walk->frame_count > 1;
    }
    if (code != walk->code && !python_put_code(walk, code))
        return 0;
    /* Without a GIL, each thread specialises its own copy of the bytecode. */
    if (layout->frame_bytecode_index && index)
        instruction -= python_word(walk, walk->thread_bytecodes + 8 + 8 * index);
    else if (layout->code_bytecode)
        instruction -= walk->bytecode;
    else if (layout->minor == 10)
        instruction *= 2;
    walk->last_frame.kind = PYTHON_ITEM_FRAME;
    walk->last_frame.address = frame;
    walk->last_frame.instruction = (__s32)instruction;
    python_put(walk, walk->last_frame);
    /* Where there are entry frames, this is a generator that has let go of its caller to yield. */
    if (layout->frame_owner && !walk->frame)
        walk->failed = 1;
    return 1;
}

/* Moves on to `outer_cframe`, and reads the one after it. */
PYTHON_STEP python_next_cframe(struct python_walk *walk)
{
    if (!walk)
        return 0;
    const struct python_layout *layout = &walk->process.layout;
    walk->cframe = walk->outer_cframe;
    walk->frame = walk->outer_frame;
    walk->outer_cframe = walk->next_cframe;
    walk->outer_frame = walk->next_cframe = 0;
    if (!walk->outer_cframe)
        return 1;
    /* The outermost lies in the thread's state, where it may have a page to itself. */
    if (!python_peek(walk, walk->outer_cframe, layout->cframe_previous))
        return walk->outer_cframe - walk->own_thread < PYTHON_THREAD_SIZE;
    walk->outer_frame = python_field(walk, layout->cframe_frame);
    walk->next_cframe = python_field(walk, layout->cframe_previous);
    return 1;
}

PYTHON_INLINE void python_leave_interpreter(struct python_walk *walk)
{
    walk->interpreter =
        python_word(walk, walk->interpreter + walk->process.layout.interpreter_next);
    walk->phase = PYTHON_AT_INTERPRETER;
}

PYTHON_INLINE void python_step_frame(struct python_walk *walk)
{
    if (!walk->frame && !walk->outer_cframe) {
        python_leave_interpreter(walk);
    } else if (++walk->frame_count > PYTHON_MOST_FRAMES) {
        walk->failed = 1;
    } else if (walk->outer_cframe && walk->frame == walk->outer_frame) {
        python_put_mark(walk, PYTHON_ITEM_ENTRY, walk->cframe);
        walk->entered = 1;
        if (!python_next_cframe(walk))
            walk->failed = 1;
    } else if (!python_put_frame(walk)) {
        /* The loop links its _PyCFrame before it has filled it in. */
        if (walk->entered || !walk->outer_cframe)
            walk->failed = 1;
        else
            python_put_mark(walk, PYTHON_ITEM_RETRACT, 0);
        walk->frame = walk->outer_frame;
    }
}

/* Whether a state is the thread's. If not, `thread` is the next. One without frames is passed over,
 * since that of a new thread has its creator's id for a while. */
PYTHON_STEP python_try_thread(struct python_walk *walk, __u64 thread)
{
    if (!walk)
        return 0;
    const struct python_layout *layout = &walk->process.layout;
    walk->thread = walk->outer_cframe = walk->entered = 0;
    if (!python_peek(walk, thread, layout->thread_id) ||
        python_field(walk, layout->thread_interpreter) != walk->interpreter)
        return 0;
    walk->thread = python_field(walk, layout->thread_next);
    walk->frame = python_field(walk, layout->thread_frame);
    __u64 distance = walk->thread_pointer - python_field(walk, layout->thread_id);
    if (walk->thread_pointer ? distance >= PYTHON_CONTROL_BLOCK : walk->thread)
        return 0;
    walk->own_thread = thread;
    if (layout->linkage == PYTHON_C_FRAMES) {
        walk->next_cframe = walk->frame;
        python_next_cframe(walk);
        python_next_cframe(walk);
    }
    return walk->frame || walk->outer_cframe;
}

PYTHON_INLINE void python_step_thread(struct python_walk *walk)
{
    __u64 thread = walk->thread, *memo;
    if (!thread) {
        python_leave_interpreter(walk);
    } else if (python_try_thread(walk, thread)) {
        walk->phase = PYTHON_AT_FRAME;
        if ((memo = python_port_memo(walk)))
            *memo = thread;
    }
}

/* A thread has a state in each interpreter that it has entered. */
PYTHON_STEP python_step_interpreter(struct python_walk *walk)
{
    if (!walk)
        return 0;
    const struct python_layout *layout = &walk->process.layout;
    if (walk->futex) {
        __u64 gil = layout->runtime_gil
                        ? walk->process.runtime + layout->runtime_gil
                        : python_word(walk, walk->interpreter + layout->interpreter_gil);
        if (walk->futex - gil < PYTHON_GIL_SIZE)
            python_put_mark(walk, PYTHON_ITEM_GIL_WAIT, 0);
    }
    __u64 first = python_word(walk, walk->interpreter + layout->interpreter_threads);
    __u64 *memo = python_port_memo(walk), known = memo ? *memo : 0;
    /* A state that was freed may look intact, but is not in the list. Its first word links back. */
    if (known &&
        (known == first ||
         python_word(walk, python_word(walk, known) + layout->thread_next) == known) &&
        python_try_thread(walk, known)) {
        walk->phase = PYTHON_AT_FRAME;
    } else {
        walk->phase = PYTHON_AT_THREAD;
        walk->thread = first;
    }
    return 0;
}

/* Returns 1 after the last. It is one flat loop, as eBPF allows only eight nested calls. */
PYTHON_STEP python_step(struct python_walk *walk)
{
    if (!walk || walk->failed || !walk->interpreter)
        return 1;
    if (walk->phase == PYTHON_AT_FRAME)
        python_step_frame(walk);
    else if (walk->phase == PYTHON_AT_THREAD)
        python_step_thread(walk);
    else
        python_step_interpreter(walk);
    return 0;
}

PYTHON_INLINE void python_copy(struct python_walk *walk)
{
    walk->code = walk->window_end = walk->last_frame.address = walk->sent = walk->used = 0;
    walk->frame_count = walk->failed = walk->closed = 0;
    __builtin_memset(walk->slots, 0, sizeof walk->slots);
    python_put(walk, (struct python_item){.kind = PYTHON_ITEM_PROCESS,
                                          .address = walk->process.runtime,
                                          .size = walk->process.layout.minor});
    walk->phase = PYTHON_AT_INTERPRETER;
    walk->interpreter =
        python_word(walk, walk->process.runtime + walk->process.layout.runtime_interpreters);
    python_port_repeat(walk);
    if (!walk->failed && !walk->interpreter)
        python_put_mark(walk, PYTHON_ITEM_END, 0);
    if (walk->used)
        python_flush(walk);
}
