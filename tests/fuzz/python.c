/* What a Python process decides: its memory, the copy of its frames, its line tables and its
 * source. The first byte is the minor version. */
#include "fuzz.h"
#include "runtime/python/copy.h"
#include "runtime/python/layout.h"
#include "runtime/python/lines.h"
#include "runtime/python/scopes.h"

/* Every address leads somewhere in the input, so that the walk goes on. */
static bool read_input(void *context, uint64_t address, void *bytes, size_t size)
{
    const struct cursor *input = context;
    struct cursor part = cursor_slice(input, address % cursor_left(input), size);
    if (!part.overrun)
        memcpy(bytes, part.at, size);
    return !part.overrun;
}

static void read_copy(struct cursor copy, const struct python_process *process,
                      struct python_memory memory)
{
    AUTO(python_stack_deinit) struct python_stack stack = {0};
    python_stack_read(&stack, copy, process, (struct python_fallback){memory, memory});
    VEC_FOREACH (frame, &stack.frames)
        BUG_UNLESS(strlen(frame->function.name) + strlen(frame->function.file) <= 1 << 16);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size < 2)
        return 0;
    struct cursor input = cursor_over(data + 1, size - 1, NULL, 0);
    BUG_UNLESS(python_line_at(data[0], input, 1, 3 * data[1]) <= INT32_MAX);

    AUTO(arena_deinit) struct arena arena = {0};
    AUTO_VEC python_scope_vec scopes = {0};
    python_scopes_parse(arena_copy(&arena, input.at, size - 1), &arena, &scopes);
    VEC_FOREACH (scope, &scopes)
        BUG_UNLESS(scope->first_line <= scope->body_line && scope->body_line <= scope->last_line);

    struct python_process process = {0};
    if (!python_layout_find(data[0], input, &process.layout))
        return 0;
    struct python_memory memory = {read_input, &input};
    read_copy(input, &process, memory);
    AUTO(out_deinit) struct out copy = {0};
    python_walk_thread(memory, &process, 64, &copy);
    BUG_UNLESS(copy.length <= 2 * PYTHON_LARGEST_COPY);
    read_copy(cursor_over(copy.data, copy.length, NULL, 0), &process, memory);
    return 0;
}
