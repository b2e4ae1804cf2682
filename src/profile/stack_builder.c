/* A thread's successive samples share most of their callers. So the last stack of each thread is
 * remembered, root first, and only the frames after the common part are looked up. */
#include "profile/stack_builder.h"

#include "perfdata/wait_mark.h"
#include "profile/system/parked_tasks.h"

/* A location's frames in `frame_ids`, outermost first. */
struct frame_span {
    uint32_t first, count;
};

struct remembered_frame {
    uint64_t address;
    uint32_t flavour;
    uint32_t stack;
};

struct last_stack {
    const struct address_space *space;
    uint64_t version, generation;
    uint32_t root;
    VEC(struct remembered_frame) steps;
};

void stack_builder_deinit(struct stack_builder *builder)
{
    VEC_FREE(&builder->spans);
    VEC_FREE(&builder->frame_ids);
    for (size_t i = 0; i < REMEMBERED_THREADS; i++) {
        if (builder->last[i])
            VEC_FREE(&builder->last[i]->steps);
        free(builder->last[i]);
    }
}

static struct frame_span intern_frames(struct stack_builder *builder,
                                       const struct code_location *location)
{
    struct profile *profile = builder->profile;
    struct code_frame real = {.function = location_function(profile->locations, location)};
    const struct code_frame *frames = &real;
    size_t count = 1;
    if (!profile->options.no_inline || profile->options.stacks >= STACKS_BY_LINE) {
        const struct frame_list *list = location_frames(profile->locations, location);
        if (profile->options.no_inline) {
            real = (struct code_frame){.function = real.function,
                                       .file = list->frames[0].file,
                                       .line = list->frames[0].line};
        } else {
            frames = list->frames;
            count = list->count;
        }
    }
    struct frame_span span = {(uint32_t)builder->frame_ids.count, (uint32_t)count};
    while (count--)
        VEC_PUSH(&builder->frame_ids, profile_intern_frame(profile, frames[count], location));
    return span;
}

uint32_t stack_builder_push(struct stack_builder *builder, uint32_t caller,
                            const struct code_location *location)
{
    if (UNLIKELY(location->id >= builder->spans.count))
        VEC_EXTEND(&builder->spans, location->id + 1 - builder->spans.count);
    struct frame_span *span = &builder->spans.items[location->id];
    if (UNLIKELY(span->count == 0))
        *span = intern_frames(builder, location);
    for (uint32_t i = 0; i < span->count; i++)
        caller = store_stack(builder->store, caller, builder->frame_ids.items[span->first + i]);
    return caller;
}

static struct last_stack *recall(struct stack_builder *builder,
                                 const struct sample_resolver *resolver, uint32_t root)
{
    const struct task_view *view = resolver_view(resolver);
    struct last_stack **slot = &builder->last[(uint32_t)view->task.tid % REMEMBERED_THREADS];
    struct last_stack *last = *slot ? *slot : (*slot = NEW(struct last_stack));
    uint64_t version = resolver_version(resolver);
    uint64_t generation = builder->profile->index->generation;
    if (last->space != view->space || last->version != version || last->generation != generation ||
        last->root != root) {
        last->steps.count = 0;
        *last = (struct last_stack){.space = view->space,
                                    .version = version,
                                    .generation = generation,
                                    .root = root,
                                    .steps = last->steps};
    }
    return last;
}

static uint32_t flavour_of(const struct stack_frame *frame, bool waits)
{
    return (uint32_t)frame->level << 2 | (uint32_t)waits << 1 | frame->returns;
}

uint32_t stack_builder_add(struct stack_builder *builder, struct sample_resolver *resolver)
{
    const struct sample_stack *sampled = resolver_stack(resolver);
    size_t limit = (size_t)builder->profile->options.max_stack;
    size_t count = limit ? MIN(sampled->count, limit) : sampled->count;
    struct location_set *locations = builder->profile->locations;
    bool waits = wait_mark_label(sampled->frames[0].address);
    uint32_t stack = EMPTY_STACK;
    if (sampled->end != UNWIND_WHOLE && count == sampled->count)
        stack = stack_builder_push(builder, stack, resolver_cut(resolver, sampled->end));

    struct last_stack *last = recall(builder, resolver, stack);
    VEC_RESERVE(&last->steps, count);
    struct remembered_frame *steps = last->steps.items;
    const struct stack_frame *root = sampled->frames + count - 1;
    size_t depth = 0, known = MIN(last->steps.count, count);
    while (depth < known && steps[depth].address == (root - depth)->address &&
           steps[depth].flavour == flavour_of(root - depth, waits))
        depth++;
    if (depth)
        stack = steps[depth - 1].stack;

    last->steps.count = count;
    for (; depth < count; depth++) {
        const struct stack_frame *frame = root - depth;
        const struct code_location *location = resolver_frame(resolver, *frame);
        if (waits && function_idles_go_thread(location_function(locations, location)))
            stack = stack_builder_push(builder, EMPTY_STACK,
                                       locations_label(locations, IDLE_GO_THREAD));
        stack = stack_builder_push(builder, stack, location);
        steps[depth] = (struct remembered_frame){
            .address = frame->address, .flavour = flavour_of(frame, waits), .stack = stack};
        if (resolver_last_was_timed(resolver))
            last->steps.count = MIN(last->steps.count, depth);
    }
    return stack;
}
