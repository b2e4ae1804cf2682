#include "profile/system/resolver.h"

#include "binary/data_names.h"
#include "perfdata/core_kinds.h"
#include "perfdata/gap_mark.h"
#include "perfdata/wait_mark.h"
#include "profile/system/frame_fold.h"
#include "runtime/stack.h"

enum {
    KERNEL_DEFAULT_MAX_STACK = 127
};

struct sample_resolver {
    const struct recorded_system *system;
    const struct system_history *history;
    uint64_t generation;
    struct unwinder *unwinder;
    const struct function_table *functions;
    struct runtime_stack *runtime_stack;
    struct frame_folder folder;
    bool timed;
    const struct recording *traits_of;
    struct core_traits traits;

    const struct sample *sample;
    struct record_moment moment;
    struct task_view view;
    uint64_t history_version;
    bool has_runtimes; /* the sample may have their frames */
    const struct code_location *leaf;
    const struct code_location *source_leaf; /* with the stack; NULL if it is the machine's */
    bool has_stack;
    struct sample_stack stack;

    struct space_hint user_hint, kernel_hint;
    const struct mapping *last_mapping;
    bool last_was_timed;
    char *variable_name; /* the last that resolver_symbol() gave */
    /* This worker's own index of locations, per binary, which spares it the shared lock. */
    VEC(struct map) by_offset;
    const struct code_location *cuts[UNWIND_END_COUNT];

    struct stack_frame frames[STACK_CAPACITY];
    uint64_t unwound[STACK_CAPACITY];
};

struct sample_resolver *resolver_create(const struct recorded_system *system)
{
    struct sample_resolver *resolver = NEW(struct sample_resolver);
    resolver->system = system;
    resolver->history = system->history;
    resolver->generation = system->generation;
    resolver->functions = catalog_functions(system->catalog);
    resolver->timed = history_is_timed(system->history);
    return resolver;
}

static void drop_caches(struct sample_resolver *resolver)
{
    if (resolver->unwinder)
        unwinder_destroy(STEAL(resolver->unwinder));
    VEC_FOREACH (map, &resolver->by_offset)
        map_deinit(map);
    VEC_FREE(&resolver->by_offset);
    frame_folder_deinit(&resolver->folder);
    resolver->user_hint = resolver->kernel_hint = (struct space_hint){0};
    memset(resolver->cuts, 0, sizeof resolver->cuts);
    resolver->generation = resolver->system->generation;
}

void resolver_destroy(struct sample_resolver *resolver)
{
    drop_caches(resolver);
    runtime_stack_destroy(resolver->runtime_stack);
    free(resolver->variable_name);
    free(resolver);
}

void resolver_select_task(struct sample_resolver *resolver, int32_t pid, int32_t tid,
                          struct record_moment moment)
{
    struct task_view *view = &resolver->view;
    uint64_t version = history_version(resolver->history);
    moment.time = resolver->timed ? moment.time : 0;
    if (LIKELY(view->is_latest && view->task.pid == pid && view->task.tid == tid &&
               version == resolver->history_version && moment.time >= view->moment.time &&
               moment.position >= view->moment.position && !moment.time == !view->moment.time)) {
        view->moment = moment;
    } else {
        if (resolver->generation != resolver->system->generation)
            drop_caches(resolver);
        *view = history_task(resolver->history, pid, tid, moment);
        resolver->has_runtimes = view->runtime || function_table_count(resolver->functions);
    }
    resolver->history_version = version;
    resolver->moment = moment;
    resolver->sample = NULL;
    resolver->leaf = NULL;
    resolver->has_stack = false;
}

void resolver_select(struct sample_resolver *resolver, const struct sample *sample,
                     uint64_t position)
{
    resolver_select_task(resolver, sample->pid, sample->tid,
                         (struct record_moment){sample->time, position});
    resolver->sample = sample;
}

const struct task *resolver_task(const struct sample_resolver *resolver)
{
    return &resolver->view.task;
}

const struct task_view *resolver_view(const struct sample_resolver *resolver)
{
    return &resolver->view;
}

bool resolver_has_runtimes(const struct sample_resolver *resolver)
{
    return resolver->has_runtimes;
}

uint64_t resolver_version(const struct sample_resolver *resolver)
{
    const struct task_view *view = &resolver->view;
    return key_pair((uint32_t)space_version(history_kernel(resolver->history), resolver->moment),
                    view->space ? (uint32_t)space_version(view->space, view->moment) : 0);
}

const struct mapping *resolver_last_mapping(const struct sample_resolver *resolver)
{
    return resolver->last_mapping;
}

bool resolver_last_was_timed(const struct sample_resolver *resolver)
{
    return resolver->last_was_timed;
}

static const struct mapping *find_mapping(struct sample_resolver *resolver, uint64_t address,
                                          enum code_level level)
{
    if (level == LEVEL_KERNEL)
        return space_find(history_kernel(resolver->history), address, resolver->moment,
                          &resolver->kernel_hint);
    if (level == LEVEL_USER && resolver->view.space)
        return space_find(resolver->view.space, address, resolver->view.moment,
                          &resolver->user_hint);
    return NULL;
}

static const char *mark_label(uint64_t address)
{
    return wait_mark_label(address) ? wait_mark_label(address) : gap_mark_label(address);
}

static const struct code_location *unmapped_location(const struct recorded_system *system,
                                                     struct stack_frame frame)
{
    if (mark_label(frame.address))
        return locations_label(system->locations, mark_label(frame.address));
    struct binary *source =
        is_source_address(frame.address)
            ? catalog_source_binary(system->catalog, &system->recording->origin, frame.address)
            : NULL;
    return locations_get(system->locations, source, frame.address, frame.level);
}

const struct code_location *resolver_frame(struct sample_resolver *resolver,
                                           struct stack_frame frame)
{
    uint64_t offset = frame.address - frame.returns;
    const struct mapping *mapping = find_mapping(resolver, offset, frame.level);
    resolver->last_mapping = mapping;
    resolver->last_was_timed = false;
    if (mapping) {
        offset -= mapping->bias;
        resolver->last_was_timed =
            mapping->kind == BINARY_JIT &&
            binary_offset_at_time(mapping->binary, resolver->moment.time, &offset);
    } else {
        offset = frame.address;
    }

    size_t index = mapping ? (size_t)mapping->binary_id + 1 : 0;
    if (UNLIKELY(index >= resolver->by_offset.count))
        VEC_EXTEND(&resolver->by_offset, index + 1 - resolver->by_offset.count);
    struct map *known = &resolver->by_offset.items[index];
    const struct code_location *location = map_get_pointer(known, offset);
    /* Only an unmapped address can be seen at two levels. */
    if (UNLIKELY(!location || (!mapping && location->level != frame.level))) {
        location = mapping ? locations_get(resolver->system->locations, mapping->binary, offset,
                                           frame.level)
                           : unmapped_location(resolver->system, frame);
        map_set_pointer(known, offset, location);
    }
    return location;
}

void resolver_expect(struct sample_resolver *resolver, uint64_t address)
{
    const struct mapping *mapping = resolver->generation == resolver->system->generation
                                        ? find_mapping(resolver, address, LEVEL_USER)
                                        : NULL;
    if (mapping && mapping->binary_id + 1 < resolver->by_offset.count)
        map_prefetch(&resolver->by_offset.items[mapping->binary_id + 1], address - mapping->bias);
}

const struct code_location *resolver_address(struct sample_resolver *resolver, uint64_t address)
{
    bool kernel = !find_mapping(resolver, address, LEVEL_USER) &&
                  ((int64_t)address < 0 || find_mapping(resolver, address, LEVEL_KERNEL));
    return resolver_frame(
        resolver,
        (struct stack_frame){.address = address, .level = kernel ? LEVEL_KERNEL : LEVEL_USER});
}

struct stack_frame sampled_frame(const struct sample *sample)
{
    static const enum code_level levels[PERF_RECORD_MISC_CPUMODE_MASK + 1] = {
        [PERF_RECORD_MISC_KERNEL] = LEVEL_KERNEL,
        [PERF_RECORD_MISC_HYPERVISOR] = LEVEL_HYPERVISOR,
        [PERF_RECORD_MISC_GUEST_KERNEL] = LEVEL_GUEST_KERNEL,
        [PERF_RECORD_MISC_GUEST_USER] = LEVEL_GUEST_USER,
    };
    return (struct stack_frame){.address = sample->ip,
                                .level = levels[sample->misc & PERF_RECORD_MISC_CPUMODE_MASK]};
}

static inline const struct code_location *machine_leaf(struct sample_resolver *resolver)
{
    if (!resolver->leaf)
        resolver->leaf = resolver_frame(resolver, sampled_frame(resolver->sample));
    return resolver->leaf;
}

const struct code_location *resolver_machine_leaf(struct sample_resolver *resolver)
{
    return machine_leaf(resolver);
}

static __attribute__((noinline)) const struct code_location *
leaf_by_stack(struct sample_resolver *resolver)
{
    const struct stack_frame *first = resolver_stack(resolver)->frames;
    if (resolver->source_leaf)
        return resolver->source_leaf;
    return is_source_address(first->address) ? resolver_frame(resolver, *first)
                                             : resolver_machine_leaf(resolver);
}

const struct code_location *resolver_leaf(struct sample_resolver *resolver)
{
    return UNLIKELY(resolver->has_runtimes) ? leaf_by_stack(resolver) : machine_leaf(resolver);
}

struct stack_frame resolver_leaf_frame(struct sample_resolver *resolver)
{
    if (UNLIKELY(resolver->has_runtimes)) {
        const struct code_location *leaf = leaf_by_stack(resolver);
        for (size_t i = 0; i < resolver->stack.count; i++) {
            struct stack_frame frame = resolver->stack.frames[i];
            if (is_source_address(frame.address) && resolver_frame(resolver, frame) == leaf)
                return frame;
        }
    }
    return sampled_frame(resolver->sample);
}

const struct code_location *resolver_cut(struct sample_resolver *resolver, enum unwind_end end)
{
    if (!resolver->cuts[end])
        resolver->cuts[end] = locations_label(resolver->system->locations, unwind_end_name(end));
    return resolver->cuts[end];
}

static enum code_level level_of_context(uint64_t context)
{
    switch (context) {
    case PERF_CONTEXT_KERNEL:
        return LEVEL_KERNEL;
    case PERF_CONTEXT_HV:
        return LEVEL_HYPERVISOR;
    case PERF_CONTEXT_GUEST:
    case PERF_CONTEXT_GUEST_KERNEL:
        return LEVEL_GUEST_KERNEL;
    case PERF_CONTEXT_GUEST_USER:
        return LEVEL_GUEST_USER;
    default:
        return LEVEL_USER;
    }
}

static void add_user_frames(struct sample_stack *stack, const record_word *addresses, size_t count)
{
    for (size_t i = 0; i < count && stack->count < STACK_CAPACITY; i++)
        stack->frames[stack->count++] =
            (struct stack_frame){.address = addresses[i], .level = LEVEL_USER, .returns = i > 0};
}

static void mark_end(struct sample_stack *stack, enum unwind_end end)
{
    stack->end = end;
    stack->verified = true;
}

static void add_deferred(struct sample_resolver *resolver, uint64_t cookie)
{
    size_t count = 0;
    const record_word *addresses = history_deferred(resolver->history, cookie, &count);
    if (addresses)
        add_user_frames(&resolver->stack, addresses, count);
    else
        mark_end(&resolver->stack, UNWIND_NO_STACK);
}

static void read_chain(struct sample_resolver *resolver)
{
    const struct sample *sample = resolver->sample;
    const record_word *word = sample->callchain;
    const record_word *end = word + MIN(sample->callchain_count, STACK_CAPACITY);
    struct stack_frame *frame = resolver->frames;
    enum code_level level = sampled_frame(sample).level;
    for (bool returns = false; word < end; word++) {
        if (LIKELY(*word < PERF_CONTEXT_MAX)) {
            *frame++ = (struct stack_frame){.address = *word, .level = level, .returns = returns};
            returns = true;
        } else if (*word == CONTEXT_USER_DEFERRED) {
            break;
        } else {
            level = level_of_context(*word);
            returns = false;
        }
    }
    struct sample_stack *stack = &resolver->stack;
    stack->count = (size_t)(frame - resolver->frames);
    if (end - word >= 2)
        add_deferred(resolver, word[1]);

    const struct perf_event_attr *attr = &sample->event->attr.base;
    uint64_t mark = stack->count ? stack->frames[stack->count - 1].address - UNWIND_CUT_MARK : 0;
    size_t limit = attr->sample_max_stack ? attr->sample_max_stack : KERNEL_DEFAULT_MAX_STACK;
    if (mark > UNWIND_WHOLE && mark < UNWIND_END_COUNT) {
        stack->count--;
        mark_end(stack, (enum unwind_end)mark);
    } else if (attr->sample_stack_user && !(attr->sample_type & PERF_SAMPLE_STACK_USER)) {
        mark_end(stack, UNWIND_WHOLE); /* we unwound it while recording */
    } else if (stack->count == limit) {
        mark_end(stack, UNWIND_TOO_DEEP);
    }
}

/* Returns the first user frame's address, or 0. */
static uint64_t drop_user_frames(struct sample_stack *stack)
{
    uint64_t first = 0;
    while (stack->count && stack->frames[stack->count - 1].level == LEVEL_USER)
        first = stack->frames[--stack->count].address;
    return first;
}

static struct binary *find_for_unwinder(void *context, uint64_t address, uint64_t *offset)
{
    const struct mapping *mapping = find_mapping(context, address, LEVEL_USER);
    if (!mapping)
        return NULL;
    *offset = address - mapping->bias;
    return mapping->binary;
}

static const struct core_traits *core_traits(struct sample_resolver *resolver)
{
    if (resolver->traits_of != resolver->system->recording) {
        resolver->traits_of = resolver->system->recording;
        resolver->traits = recording_core_traits(resolver->traits_of);
    }
    return &resolver->traits;
}

static void unwind_dump(struct sample_resolver *resolver)
{
    struct sample_stack *stack = &resolver->stack;
    if (!resolver->unwinder)
        resolver->unwinder = unwinder_create();
    drop_user_frames(stack);
    struct unwind_frames frames = {.addresses = resolver->unwound,
                                   .capacity = STACK_CAPACITY - stack->count};
    struct unwind_space space = {.find = find_for_unwinder,
                                 .context = resolver,
                                 .precise_registers = core_traits(resolver)->precise_registers};
    enum arch arch = resolver->system->recording->origin.arch;
    struct runtime_process *runtime = resolver->view.runtime;
    if (runtime && !resolver->runtime_stack)
        resolver->runtime_stack = runtime_stack_create(STACK_CAPACITY);
    mark_end(stack,
             runtime ? runtime_unwind_sample(resolver->runtime_stack, runtime, resolver->unwinder,
                                             arch, &space, resolver->sample, &frames)
                     : unwind_sample(resolver->unwinder, arch, &space, resolver->sample, &frames));
    add_user_frames(stack, resolver->unwound, frames.count);
    stack->unwound = true;
}

/* The hardware holds the calls that have not returned, the latest first. */
static void read_branch_calls(struct sample_resolver *resolver)
{
    const struct sample *sample = resolver->sample;
    struct sample_stack *stack = &resolver->stack;
    uint64_t address = drop_user_frames(stack);
    address = address ? address : sample->branches[0].to;
    for (size_t i = 0; stack->count < STACK_CAPACITY; address = sample->branches[i++].from) {
        stack->frames[stack->count++] =
            (struct stack_frame){.address = address, .level = LEVEL_USER};
        if (i == sample->branch_count)
            break;
    }
    /* What the frame pointers' chain said of its own end no longer applies. */
    stack->end = UNWIND_WHOLE;
    stack->verified = false;
    if (sample->branch_count >= core_traits(resolver)->branch_depth)
        mark_end(stack, UNWIND_BRANCHES_FULL);
}

const struct sample_stack *resolver_stack(struct sample_resolver *resolver)
{
    struct sample_stack *stack = &resolver->stack;
    if (resolver->has_stack)
        return stack;
    resolver->has_stack = true;
    *stack = (struct sample_stack){.frames = resolver->frames};

    const struct sample *sample = resolver->sample;
    const struct perf_event_attr *attr = &sample->event->attr.base;
    if (sample->callchain)
        read_chain(resolver);
    bool has_user_frames = stack->count && stack->frames[stack->count - 1].level == LEVEL_USER;
    if (sample->user_registers && (attr->sample_type & PERF_SAMPLE_STACK_USER) &&
        (sample->user_stack || !has_user_frames))
        unwind_dump(resolver);
    else if (sample->branch_count && (attr->branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK))
        read_branch_calls(resolver);
    resolver->source_leaf = UNLIKELY(resolver->has_runtimes)
                                ? frame_fold(&resolver->folder, resolver, resolver->system, stack)
                                : NULL;
    if (stack->count == 0)
        stack->frames[stack->count++] = sampled_frame(sample);
    return stack;
}

static const char *variable_at(struct sample_resolver *resolver, uint64_t address, uint64_t *offset)
{
    const struct task_view *view = &resolver->view;
    struct binary *owner =
        view->space ? space_file_address(view->space, address, view->moment, &address) : NULL;
    if (!owner)
        return NULL;
    struct data_name name = data_name_held_at(owner, address);
    if (!name.raw_name)
        return NULL;
    *offset = name.offset;
    free(resolver->variable_name);
    return resolver->variable_name = binary_demangle(owner, name.raw_name);
}

const char *resolver_symbol(struct sample_resolver *resolver, uint64_t address, uint64_t *offset)
{
    const struct code_location *location = resolver_address(resolver, address);
    const struct code_function *function = location_function(resolver->system->locations, location);
    if (!function->symbol)
        return variable_at(resolver, address, offset);
    *offset = location->offset - function->symbol->start;
    return function_name(function);
}
