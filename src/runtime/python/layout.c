#include "runtime/python/layout.h"

#include "runtime/python/build.h"

enum {
    FIRST_DESCRIBED_MINOR = 13,
    DESCRIBED_MINORS = PYTHON_NEWEST_MINOR + 1 - FIRST_DESCRIBED_MINOR,
    VERSION_WORD = 1,
    FREE_THREADED_WORD = 2,
};

#define OBJECTS_BEFORE_3_13                                                                        \
    .thread_next = 8, .thread_interpreter = 16, .object_type = 8, .string_state = 32,              \
    .string_kind_shift = 2, .bytes_contents = 32

#define BEFORE_3_11                                                                                \
    OBJECTS_BEFORE_3_13, .linkage = PYTHON_FRAME_OBJECTS, .runtime_interpreters = 32,              \
                         .runtime_gil = 352, .interpreter_threads = 8, .thread_id = 176,           \
                         .thread_frame = 24, .frame_previous = 24, .frame_code = 32,               \
                         .code_name = 112, .code_file = 104, .code_lines = 120,                    \
                         .code_first_line = 40, .ascii_characters = 48, .other_characters = 72

#define BEFORE_3_13                                                                                \
    OBJECTS_BEFORE_3_13, .linkage = PYTHON_C_FRAMES, .runtime_interpreters = 40,                   \
                         .thread_frame = 56, .frame_instruction = 56, .code_name = 128,            \
                         .code_file = 112, .code_lines = 136

static const struct python_layout fixed_layouts[FIRST_DESCRIBED_MINOR - PYTHON_OLDEST_MINOR] = {
    {BEFORE_3_11, .minor = 9, .frame_instruction = 104},
    {BEFORE_3_11, .minor = 10, .frame_instruction = 96},
    {BEFORE_3_13, .minor = 11, .runtime_gil = 360, .interpreter_threads = 16, .thread_id = 152,
     .cframe_frame = 8, .cframe_previous = 16, .frame_previous = 48, .frame_code = 32,
     .code_first_line = 72, .code_bytecode = 184, .ascii_characters = 48, .other_characters = 72},
    {BEFORE_3_13, .minor = 12, .interpreter_gil = 384, .interpreter_threads = 72, .thread_id = 136,
     .cframe_frame = 0, .cframe_previous = 8, .frame_previous = 8, .frame_code = 0,
     .frame_owner = 70, .code_first_line = 68, .code_bytecode = 192, .ascii_characters = 40,
     .other_characters = 56},
};

#define WORDS(member, ...) .ours = offsetof(struct python_layout, member), .words = {__VA_ARGS__}

/* Which word of _Py_DebugOffsets has an offset, in 3.13, 3.14 and 3.15. */
static const struct {
    uint8_t ours, words[DESCRIBED_MINORS];
    bool may_be_far, needs_free_threading;
} described[] = {
    {WORDS(runtime_interpreters, 5, 5, 5), .may_be_far = true},
    {WORDS(interpreter_next, 8, 8, 8), .may_be_far = true},
    {WORDS(interpreter_threads, 9, 9, 9), .may_be_far = true},
    {WORDS(interpreter_gil, 14, 15, 15), .may_be_far = true},
    {WORDS(thread_next, 21, 24, 24)},
    {WORDS(thread_interpreter, 22, 25, 25)},
    {WORDS(thread_frame, 23, 26, 26)},
    {WORDS(thread_id, 24, 27, 30)},
    {WORDS(frame_previous, 29, 32, 40)},
    {WORDS(frame_code, 30, 33, 41)},
    {WORDS(frame_instruction, 31, 34, 42)},
    {WORDS(frame_owner, 33, 36, 44)},
    {WORDS(frame_bytecode_index, 0, 38, 46), .needs_free_threading = true},
    {WORDS(code_file, 35, 40, 48)},
    {WORDS(code_name, 37, 42, 50)},
    {WORDS(code_lines, 38, 43, 51)},
    {WORDS(code_first_line, 39, 44, 52)},
    {WORDS(code_bytecode, 43, 48, 56), .may_be_far = true},
    {WORDS(code_thread_bytecodes, 0, 49, 57), .needs_free_threading = true},
    {WORDS(object_type, 45, 51, 59)},
    {WORDS(bytes_contents, 66, 76, 88)},
    {WORDS(string_state, 68, 78, 90)},
    {WORDS(ascii_characters, 70, 80, 92)},
};

/* All ones past the end. */
static uint64_t word_at(const struct cursor *runtime, unsigned index)
{
    struct cursor word = cursor_slice(runtime, index * sizeof(uint64_t), sizeof(uint64_t));
    return word.overrun ? UINT64_MAX : cursor_u64(&word);
}

uint32_t python_debug_offsets_version(struct cursor runtime)
{
    if (cursor_left(&runtime) < 8 || memcmp(runtime.at, "xdebugpy", 8) != 0)
        return 0;
    return (uint32_t)word_at(&runtime, VERSION_WORD);
}

static bool read_described(unsigned minor, const struct cursor *runtime,
                           struct python_layout *layout)
{
    bool free_threaded = word_at(runtime, FREE_THREADED_WORD);
    *layout = (struct python_layout){.minor = (uint16_t)minor, .linkage = PYTHON_ENTRY_FRAMES};
    for (size_t i = 0; i < COUNT_OF(described); i++) {
        unsigned word = described[i].words[minor - FIRST_DESCRIBED_MINOR];
        if (!word || (described[i].needs_free_threading && !free_threaded))
            continue;
        uint64_t offset = word_at(runtime, word);
        if (offset >= (described[i].may_be_far ? UINT16_MAX : PYTHON_HEAD_SIZE))
            return false;
        memcpy((char *)layout + described[i].ours, &(uint16_t){(uint16_t)offset}, sizeof(uint16_t));
    }
    /* Without a GIL, 3.14 gave the bits before it a byte of their own. */
    layout->string_kind_shift = free_threaded && minor >= 14 ? 8 : 2;
    layout->other_characters = layout->ascii_characters + 2 * sizeof(uint64_t);
    return true;
}

bool python_layout_find(unsigned minor, struct cursor runtime, struct python_layout *layout)
{
    if (minor < PYTHON_OLDEST_MINOR || minor > PYTHON_NEWEST_MINOR)
        return false;
    if (minor >= FIRST_DESCRIBED_MINOR)
        return python_debug_offsets_version(runtime) && read_described(minor, &runtime, layout);
    *layout = fixed_layouts[minor - PYTHON_OLDEST_MINOR];
    return true;
}
