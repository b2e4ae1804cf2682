#include "runtime/stack.h"

#include "binary/source/function_table.h"

struct runtime_stack {
    struct unwind_frames machine;
    struct map addresses; /* of functions, by their hashes; it spares the table's lock */
    uint64_t epoch;       /* of the table, for which they hold */

    /* For the sample at hand. */
    struct runtime_process *process;
    uint64_t time;
    struct unwind_frames *result;
    size_t next; /* the first machine frame that is neither kept nor dropped */
    enum unwind_end end;
    bool overflowed;
};

struct runtime_stack *runtime_stack_create(size_t capacity)
{
    struct runtime_stack *stack = NEW(struct runtime_stack);
    stack->machine = (struct unwind_frames){.addresses = NEW_ARRAY(uint64_t, capacity),
                                            .stack_pointers = NEW_ARRAY(uint64_t, capacity),
                                            .notes = NEW_ARRAY(struct unwind_note, capacity),
                                            .capacity = capacity};
    return stack;
}

void runtime_stack_destroy(struct runtime_stack *stack)
{
    if (!stack)
        return;
    free(stack->machine.addresses);
    free(stack->machine.stack_pointers);
    free(stack->machine.notes);
    map_deinit(&stack->addresses);
    free(stack);
}

static void add_address(struct runtime_stack *stack, uint64_t address)
{
    stack->overflowed |= !unwind_frames_add(stack->result, address, 0);
}

void runtime_stack_keep(struct runtime_stack *stack, size_t end)
{
    /* Readers take every frame but the first for a return address. */
    for (; stack->next < MIN(end, stack->machine.count); stack->next++)
        add_address(stack, stack->machine.addresses[stack->next] +
                               (stack->next == 0 && stack->result->count));
}

void runtime_stack_drop(struct runtime_stack *stack, size_t end)
{
    stack->next = MAX(stack->next, end);
}

void runtime_stack_add(struct runtime_stack *stack, struct source_function *function, unsigned line)
{
    const char *runtime = stack->process->runtime->name;
    uint64_t *address = map_at(&stack->addresses, source_function_hash(function, runtime));
    if (!*address)
        *address = function_table_add(stack->process->functions, runtime, function);
    add_address(stack, *address + (line < SOURCE_LINE_LIMIT ? line : 0));
}

void runtime_stack_set_end(struct runtime_stack *stack, enum unwind_end end)
{
    stack->end = end;
}

static enum unwind_step_result step_by_runtime(void *context, struct unwind_step *step)
{
    const struct runtime_stack *stack = context;
    step->time = stack->time;
    return stack->process->runtime->step(stack->process, step);
}

enum unwind_end runtime_unwind_sample(struct runtime_stack *stack, struct runtime_process *process,
                                      struct unwinder *unwinder, enum arch arch,
                                      const struct unwind_space *space, const struct sample *sample,
                                      struct unwind_frames *frames)
{
    const struct runtime *runtime = process->runtime;
    struct unwind_space helped = *space;
    helped.step = runtime->step ? step_by_runtime : NULL;
    helped.step_context = stack;
    stack->process = process;
    stack->time = sample->time;
    stack->end = unwind_sample(unwinder, arch, &helped, sample, &stack->machine);

    if (stack->epoch != function_table_epoch(process->functions))
        map_clear(&stack->addresses);
    stack->epoch = function_table_epoch(process->functions);
    stack->result = frames;
    stack->next = frames->count = 0;
    stack->overflowed = false;
    if (runtime->frames && stack->machine.count) {
        struct unwind_input input;
        unwind_input_init(&input, arch, sample);
        struct runtime_sample unwound = {.sample = sample,
                                         .memory = &input.memory,
                                         .space = space,
                                         .frames = &stack->machine,
                                         .end = stack->end};
        runtime->frames(process, &unwound, stack);
    }
    if (!frames->count)
        stack->next = 0;
    runtime_stack_keep(stack, SIZE_MAX);
    return stack->overflowed ? UNWIND_TOO_DEEP : stack->end;
}
