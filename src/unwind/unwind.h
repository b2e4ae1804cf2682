/* Registers and stack bytes in, frames out, and why there are no more. */
#pragma once

#include "arch/registers.h"
#include "binary/binary.h"
#include "perfdata/core_kinds.h"
#include "perfdata/sample.h"
#include "unwind/stack_memory.h"

/* These numbers are stored in recordings: only ever add to them. */
enum unwind_end {
    UNWIND_WHOLE = 0,
    UNWIND_DUMP_ENDED = 1,     /* the stack goes on past the copied bytes */
    UNWIND_NO_RULES = 2,       /* code without unwind information or a frame pointer */
    UNWIND_NO_BINARY = 3,      /* the recorded build of a binary is not at hand */
    UNWIND_UNMAPPED = 4,       /* an address outside every known mapping */
    UNWIND_BAD_FRAME = 5,      /* the rules gave an impossible frame */
    UNWIND_TOO_DEEP = 6,       /* more frames than a chain may hold */
    UNWIND_NO_STACK = 7,       /* the kernel copied no stack */
    UNWIND_OTHER_STACK = 8,    /* the caller is on a stack that was not copied */
    UNWIND_PROBED = 9,         /* only the kernel knew where a probe had taken the thread from */
    UNWIND_BRANCHES_FULL = 10, /* the CPU's branch records had no room for more calls */
    UNWIND_CODE_GONE = 11,     /* a runtime may have freed the code before it was read */
    UNWIND_FROZEN = 12,        /* a virtual thread's older frames are in the Java heap */
    UNWIND_END_COUNT
};

/* A stored chain that was cut ends with this address plus the reason. No CPU can run code there,
 * and other readers show it as one unknown frame. */
#define UNWIND_CUT_MARK UINT64_C(0x50dec07000000000)

/* The root that a cut stack is shown under: "[cut: stack deeper than its dump]". */
const char *unwind_end_name(enum unwind_end end);

/* A frame in generated code, offered to the runtime that made the code. A stack may be walked
 * several times, so a step must leave no trace but in here. */
struct unwind_step {
    uint64_t pc, sp, fp; /* the frame's; a step that is taken leaves its caller's */
    bool returning;      /* `pc` is a return address, and not where the thread was interrupted */
    bool sp_uncertain;   /* on arm64, `sp` is only a lower bound: the callee had no table */
    const struct registers *registers; /* the frame's others, as far as they are known */
    const struct stack_memory *memory;
    uint64_t time;   /* the sample's */
    uint64_t missed; /* with UNWIND_STEP_MISSED, the address that was not copied */
    uint64_t note;   /* anything, for the frame's `unwind_note` */
};

enum unwind_step_result {
    UNWIND_STEP_DECLINED, /* the frame pointer is followed instead */
    UNWIND_STEP_TAKEN,
    UNWIND_STEP_MISSED,
    UNWIND_STEP_ROOT,
    UNWIND_STEP_FAILED,
};

/* The sampled process's mappings. `find` returns NULL for an address that is not mapped. */
struct unwind_space {
    struct binary *(*find)(void *context, uint64_t address, uint64_t *offset);
    void *context;
    enum precise_registers precise_registers; /* on its machine */
    enum unwind_step_result (*step)(void *step_context, struct unwind_step *step); /* or NULL */
    void *step_context;
};

/* One thread's caches, for the binaries of one catalog. */
ALLOCATOR struct unwinder *unwinder_create(void);
void unwinder_destroy(struct unwinder *unwinder);
DEFINE_AUTO(struct unwinder, unwinder_destroy)

/* Of a frame that was offered to `step`; zeroed for the others. */
struct unwind_note {
    uint64_t fp, note;
};

/* The caller's room for a stack, innermost frame first. */
struct unwind_frames {
    /* The first is the sampled instruction. Each later one is one past a byte of the calling or
     * interrupted instruction, as return addresses are. */
    uint64_t *addresses;
    /* NULL, or gets the stack pointer that each frame has at its address. A frame's variables lie
     * between its own and the next one. It is 0 where it cannot be known: in frames that only the
     * kernel's chain gave, and in arm64 frames that were reached by a frame pointer alone. */
    uint64_t *stack_pointers;
    struct unwind_note *notes; /* NULL, or goes with `stack_pointers` */
    size_t capacity, count;
};

/* False if there is no room. */
static inline bool unwind_frames_add(struct unwind_frames *frames, uint64_t address, uint64_t sp)
{
    if (frames->count == frames->capacity)
        return false;
    if (UNLIKELY(frames->stack_pointers)) {
        frames->stack_pointers[frames->count] = sp;
        if (frames->notes)
            frames->notes[frames->count] = (struct unwind_note){0};
    }
    frames->addresses[frames->count++] = address;
    return true;
}

/* Unwinds the user part of a sample that has user registers. A user part in the sample's own call
 * chain is the frame-pointer chain. */
enum unwind_end unwind_sample(struct unwinder *unwinder, enum arch arch,
                              const struct unwind_space *space, const struct sample *sample,
                              struct unwind_frames *frames);

/* A thread as it was sampled. */
enum {
    UNWIND_UNKNOWN_FRAME_POINTER = 1 /* in place of the register, where it could not be read */
};

struct unwind_input {
    enum arch arch;
    bool is_32_bit;
    bool in_kernel; /* the registers are those with which it entered the kernel */
    struct registers registers;
    struct stack_memory memory;
    const record_word *chain; /* the kernel's walk along the frame pointers, from the sampled */
    size_t chain_count;       /* instruction on; may be empty */
};

void unwind_input_init(struct unwind_input *input, enum arch arch, const struct sample *sample);

/* The walk itself, for input that does not come from a sample. */
enum unwind_end unwind_stack(struct unwinder *unwinder, const struct unwind_space *space,
                             const struct unwind_input *input, struct unwind_frames *frames);
