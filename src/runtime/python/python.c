/* CPython. eBPF copies its frames with each sample; without eBPF, its own trampolines name them. */
#include "base/text.h"
#include "capture/bpf/stack_copy_program.h"
#include "runtime/launch.h"
#include "runtime/python/blocked.h"
#include "runtime/python/placement.h"
#include "runtime/python/registrar.h"
#include "runtime/python/scopes.h"
#include "runtime/python/trampolines.h"

#define PERF_SUPPORT "PYTHONPERFSUPPORT"

enum {
    FIRST_MINOR_WITH_QUALIFIED_NAMES = 11,
    FIRST_MINOR_WITH_TRAMPOLINES = 12,
};

struct python_state {
    struct python_build build;
    struct python_process python;
    struct python_loop loop;
    struct live_jit files;
    /* Under the process's lock. */
    struct python_sources sources;
    struct python_trampolines trampolines;
};

static void prepare_launch(struct runtime_launch *launch)
{
    if (!launch->may_write_maps || getenv(PERF_SUPPORT))
        return;
    AUTO_PTR(error_free) struct error *no_copier = stack_copy_program_check();
    if (!no_copier)
        return;
    runtime_launch_set(launch, PERF_SUPPORT, "1");
    runtime_launch_wrote_map(launch, &python_runtime, PERF_SUPPORT "=1");
}

static void *start(struct live_capture *live)
{
    return python_registrar_create(live);
}

static void stop(void *registrar)
{
    python_registrar_destroy(registrar);
}

static bool recognizes(struct binary *binary)
{
    return python_is_in_file(binary_elf(binary));
}

static void attach(struct runtime_process *process, const struct runtime_process *parent)
{
    struct python_state *forked_from = parent ? parent->state : NULL;
    struct python_build build =
        forked_from ? forked_from->build : python_build_read(binary_elf(process->binary));
    if (!build.is_known) {
        AUTO_FREE char *problem = xasprintf("Python %s is unknown to sonde", build.version);
        AUTO_FREE char *remedy = xasprintf("use a release of 3.%d to 3.%d, or a newer sonde",
                                           PYTHON_OLDEST_MINOR, PYTHON_NEWEST_MINOR);
        runtime_note(process, problem, remedy);
        return;
    }
    struct python_state *state = process->state = NEW(struct python_state);
    state->build = build;
    state->python = (struct python_process){build.runtime + process->load_bias, build.layout};
    state->loop.build = &state->build;
    if (!forked_from) {
        live_jit_init(&state->files, process->pid);
        return;
    }
    live_jit_init_fork(&state->files, process->pid, &forked_from->files);
    if (build.layout.minor >= FIRST_MINOR_WITH_TRAMPOLINES)
        python_trampolines_inherit(&state->trampolines, &forked_from->trampolines,
                                   &forked_from->files);
}

static void detach(struct runtime_process *process)
{
    struct python_state *state = process->state;
    if (!state)
        return;
    python_loop_deinit(&state->loop);
    live_jit_deinit(&state->files);
    python_sources_deinit(&state->sources);
    python_trampolines_deinit(&state->trampolines);
    free(state);
}

static enum unwind_step_result step(struct runtime_process *process, struct unwind_step *step)
{
    struct python_state *state = process->state;
    if (!state || state->build.layout.minor < FIRST_MINOR_WITH_TRAMPOLINES)
        return UNWIND_STEP_DECLINED;
    pthread_mutex_lock(&process->lock);
    const struct python_trampoline *trampoline =
        python_trampolines_find(&state->trampolines, &state->files, step->pc - step->returning);
    pthread_mutex_unlock(&process->lock);
    step->note = (uintptr_t)trampoline;
    return trampoline ? python_trampoline_step(trampoline, step) : UNWIND_STEP_DECLINED;
}

/* Keeps the machine frames from `*next` up to `end`, but for trampolines, whose functions may be
 * added instead. */
static void keep_frames(const struct runtime_sample *sample, struct runtime_stack *stack,
                        size_t *next, size_t end, bool names_trampolines)
{
    for (; *next < MIN(end, sample->frames->count); ++*next) {
        const struct python_trampoline *trampoline = (void *)sample->frames->notes[*next].note;
        if (!trampoline)
            continue;
        struct source_function function = trampoline->function;
        if (names_trampolines) {
            /* It is run by the interpreter's loop, which the trampoline has called. */
            runtime_stack_keep(stack, *next - (*next > 0));
            runtime_stack_add(stack, &function, 0);
        }
        runtime_stack_keep(stack, *next);
        runtime_stack_drop(stack, *next + 1);
    }
    runtime_stack_keep(stack, end);
}

static bool read_constant(void *context, uint64_t address, void *bytes, size_t size)
{
    const struct runtime_process *process = context;
    struct cursor rest =
        elf_file_bytes_at(binary_elf(process->binary), address - process->load_bias);
    const void *found = cursor_bytes(&rest, size);
    if (found)
        memcpy(bytes, found, size);
    return found;
}

/* Empty if the sample has none. `room` may hold it. */
static struct cursor find_copy(struct runtime_process *process, const struct runtime_sample *sample,
                               struct out *room)
{
    const struct python_state *state = process->state;
    const struct stack_overflow *overflow = &sample->memory->overflow;
    for (size_t i = 0; i < overflow->count; i++)
        if (overflow->parts[i].address == PYTHON_COPY_ADDRESS)
            return cursor_over(overflow->parts[i].bytes, overflow->parts[i].size, "", 0);
    if (!sample->sample->record) /* it was made up from /proc */
        python_copy_blocked_thread(process, &state->python, sample->sample->tid,
                                   sample->memory->dump.address, room);
    return cursor_over(room->data, room->length, "", 0);
}

static void qualify_names(struct runtime_process *process, struct python_stack *python)
{
    struct python_state *state = process->state;
    pthread_mutex_lock(&process->lock);
    VEC_FOREACH (frame, &python->frames)
        frame->function.name =
            python_sources_qualify(&state->sources, state->files.root_fd, &frame->function);
    pthread_mutex_unlock(&process->lock);
}

static void add_frames(struct runtime_process *process, const struct runtime_sample *sample,
                       struct runtime_stack *stack)
{
    struct python_state *state = process->state;
    if (!state)
        return;
    AUTO(out_deinit) struct out room = {0};
    AUTO(python_stack_deinit) struct python_stack python = {.is_whole = true};
    struct cursor copy = find_copy(process, sample, &room);
    if (cursor_left(&copy)) {
        python_stack_read(
            &python, copy, &state->python,
            (struct python_fallback){{read_constant, process}, python_live_memory(process)});
        python_place_frames(&python, process, &state->loop, sample);
    }
    if (state->build.layout.minor < FIRST_MINOR_WITH_QUALIFIED_NAMES)
        qualify_names(process, &python);

    size_t next = 0;
    if (python.waits_for_gil)
        runtime_stack_add(stack, &(struct source_function){.name = "[waiting for the GIL]"}, 0);
    VEC_FOREACH (frame, &python.frames) {
        keep_frames(sample, stack, &next, frame->place, false);
        runtime_stack_add(stack, &frame->function, frame->line);
    }
    keep_frames(sample, stack, &next, SIZE_MAX, !python.frames.count);
    if (!python.is_whole && sample->end == UNWIND_WHOLE)
        runtime_stack_set_end(stack, python.frames.count > PYTHON_MOST_FRAMES / 4
                                         ? UNWIND_TOO_DEEP
                                         : UNWIND_BAD_FRAME);
}

const struct runtime python_runtime = {
    .name = "Python",
    .files = (const char *const[]){"python", "python[0-9]*", "libpython[0-9]*", NULL},
    .functions = (const char *const[]){"Py", "_Py", "_TAIL_CALL_", NULL},
    .unseen_remedy = "record with -g as root on Linux 5.17 or later, or let 'sonde profile' launch "
                     "Python 3.12 or later",
    .map_caveat = "3.13 then counts a hot __init__ for its caller, which root avoids",
    .prepare_launch = prepare_launch,
    .start = start,
    .stop = stop,
    .recognizes = recognizes,
    .attach = attach,
    .detach = detach,
    .step = step,
    .frames = add_frames,
};
