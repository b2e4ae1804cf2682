#include "runtime/python/placement.h"

#include "arch/instruction.h"
#include "binary/elf/fde_ranges.h"

static bool holds(const struct unwind_frames *frames, size_t index, uint64_t address)
{
    const uint64_t *sp = frames->stack_pointers + index;
    return index + 1 < frames->count && sp[0] && sp[0] <= address && address < sp[1];
}

/* The search begins at the last one's place, which is right unless a thread has been in several
 * interpreters. */
static size_t place_by_entry(const struct runtime_sample *sample, uint64_t entry, size_t last)
{
    size_t count = sample->frames->count;
    for (size_t i = 0; entry && i < count; i++)
        if (holds(sample->frames, (last + i) % count, entry))
            return (last + i) % count;
    return sample->end == UNWIND_WHOLE ? last : count;
}

static void place_by_entries(struct python_stack *stack, const struct runtime_sample *sample)
{
    struct python_frame *frames = stack->frames.items;
    uint64_t entry = UINT64_MAX;
    for (size_t i = 0, place = 0; i < stack->frames.count; i++) {
        struct python_frame frame = frames[i];
        if (frame.entry != entry)
            place = place_by_entry(sample, frame.entry, place);
        entry = frame.entry;
        frame.place = place;
        size_t at = i;
        for (; at && frames[at - 1].place > place; at--)
            frames[at] = frames[at - 1];
        frames[at] = frame;
    }
}

static bool is_within(const struct keyed *range, uint64_t address)
{
    return address >= range->key && address < range->value;
}

static bool is_in_loop(const struct python_loop *loop, uint64_t address, bool with_cold_parts)
{
    for (size_t i = 0; with_cold_parts && i < loop->cold_parts.count; i++)
        if (is_within(&loop->cold_parts.items[i], address))
            return true;
    return address >= loop->build->loop_start && address < loop->build->loop_end;
}

/* A conditional jump cannot be a tail call while the function has its frame. */
static void find_cold_parts(struct python_loop *loop, const struct elf_file *file)
{
    AUTO_VEC fde_range_vec functions = {0};
    fde_ranges_read(file, &functions);
    uint64_t address = loop->build->loop_start;
    struct cursor code = elf_file_bytes_at(file, address);
    while (address < loop->build->loop_end && cursor_left(&code)) {
        struct instruction jump =
            instruction_decode(file->arch, code.at, cursor_left(&code), address);
        cursor_bytes(&code, jump.length);
        address += jump.length;
        if (jump.kind != INSTRUCTION_BRANCH || !instruction_jumps_directly(&jump) ||
            is_in_loop(loop, jump.target, true))
            continue;
        VEC_FOREACH (function, &functions)
            if (is_within(function, jump.target))
                VEC_PUSH(&loop->cold_parts, *function);
    }
}

static void list_loop_frames(const struct runtime_process *process, const struct python_loop *loop,
                             const struct unwind_frames *frames, bool with_cold_parts,
                             u64_vec *indexes)
{
    indexes->count = 0;
    for (size_t i = 0; i < frames->count; i++)
        if (is_in_loop(loop, frames->addresses[i] - (i > 0) - process->load_bias, with_cold_parts))
            VEC_PUSH(indexes, i);
}

/* Whether the call of the loop at `index`, or a function up to the next such call, keeps this word.
 */
static bool keeps_word(const struct runtime_sample *sample, size_t inner, size_t index,
                       uint64_t wanted)
{
    const uint64_t *sp = sample->frames->stack_pointers;
    uint64_t end = sp[MIN(index + 2, sample->frames->count - 1)], word;
    for (uint64_t at = sp[inner]; at < end && stack_memory_read(sample->memory, at, &word); at += 8)
        if (word == wanted)
            return true;
    return false;
}

/* The counts differ at the inner end while a call begins or ends, and at the outer end in a
 * greenlet, whose machine stack goes on into its parent's. */
static void place_by_count(struct python_stack *stack, const struct runtime_process *process,
                           struct python_loop *loop, const struct runtime_sample *sample)
{
    AUTO_VEC u64_vec calls = {0};
    size_t count = stack->frames.count;
    list_loop_frames(process, loop, sample->frames, false, &calls);
    if (calls.count != count) {
        ONCE (&loop->cold_parts_found) {
            find_cold_parts(loop, binary_elf(process->binary));
        }
        list_loop_frames(process, loop, sample->frames, true, &calls);
    }
    bool same_root = sample->end == UNWIND_WHOLE && stack->is_whole;
    if (same_root && calls.count > count)
        same_root = keeps_word(sample, calls.items[calls.count - 2], VEC_LAST(&calls),
                               VEC_LAST(&stack->frames).address);
    ptrdiff_t skipped = same_root ? (ptrdiff_t)calls.count - (ptrdiff_t)count : 0;
    for (size_t i = 0; i < count; i++) {
        size_t call = (size_t)MAX((ptrdiff_t)i + skipped, 0);
        size_t past = sample->end == UNWIND_WHOLE && !calls.count ? 0 : sample->frames->count;
        stack->frames.items[i].place = call < calls.count ? calls.items[call] : past;
    }
}

/* A compiler may have the loop link its struct before it has filled that in, so what lies inside
 * the call before is left over from an earlier one. If that call is not found, nothing holds. */
static void drop_leftovers(struct python_stack *stack, const struct runtime_process *process,
                           const struct python_loop *loop, const struct runtime_sample *sample)
{
    AUTO_VEC u64_vec calls = {0};
    list_loop_frames(process, loop, sample->frames, false, &calls);
    struct python_frame *frames = stack->frames.items;
    size_t first = 0;
    while (first < stack->frames.count &&
           (calls.count < 2 || !holds(sample->frames, calls.items[1], frames[first].entry)))
        first++;
    stack->frames.count -= first;
    if (stack->frames.count)
        memmove(frames, frames + first, stack->frames.count * sizeof *frames);
    else
        stack->is_whole = calls.count < 2;
}

void python_place_frames(struct python_stack *stack, const struct runtime_process *process,
                         struct python_loop *loop, const struct runtime_sample *sample)
{
    const struct python_build *build = loop->build;
    if (build->layout.linkage == PYTHON_FRAME_OBJECTS) {
        if (stack->frames.count)
            place_by_count(stack, process, loop, sample);
        return;
    }
    uint64_t sampled = sample->frames->addresses[0] - process->load_bias;
    if (sampled >= build->loop_start && sampled <= build->prologue_end)
        drop_leftovers(stack, process, loop, sample);
    place_by_entries(stack, sample);
}

void python_loop_deinit(struct python_loop *loop)
{
    VEC_FREE(&loop->cold_parts);
}
