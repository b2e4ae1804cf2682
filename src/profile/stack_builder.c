/* A thread's successive samples share most of their callers. So the last stack of each thread is
 * remembered, root first, and only the frames after the common part are looked up. */
#include "profile/stack_builder.h"

#include "perfdata/wait_mark.h"
#include "profile/stacks/name_matcher.h"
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
    VEC(struct stack_match) matches; /* down to each step, if there is a pattern */
};

void stack_builder_init(struct stack_builder *builder, struct profile *profile,
                        struct profile_store *store)
{
    const struct stack_patterns *patterns = &profile->options.patterns;
    *builder = (struct stack_builder){.profile = profile,
                                      .store = store,
                                      .parents = name_matcher_create(patterns->parent),
                                      .ignorers = name_matcher_create(patterns->ignored_callees)};
}

void stack_builder_deinit(struct stack_builder *builder)
{
    VEC_FREE(&builder->spans);
    VEC_FREE(&builder->frame_ids);
    for (size_t i = 0; i < REMEMBERED_THREADS; i++) {
        if (!builder->last[i])
            continue;
        VEC_FREE(&builder->last[i]->steps);
        VEC_FREE(&builder->last[i]->matches);
        free(builder->last[i]);
    }
    name_matcher_destroy(builder->parents);
    name_matcher_destroy(builder->ignorers);
    VEC_FREE(&builder->location_matches);
    VEC_FREE(&builder->history.steps);
    interner_deinit(&builder->ends);
    VEC_FREE(&builder->end_frames);
}

static bool has_patterns(const struct stack_builder *builder)
{
    return builder->parents || builder->ignorers;
}

/* Goes on from `match` into what it calls. */
static void extend_match(const struct stack_builder *builder, struct stack_match *match,
                         struct stack_match inner)
{
    if (inner.parent && !(match->parent && builder->profile->options.patterns.outermost_parent))
        match->parent = inner.parent;
    match->leaf = inner.leaf;
}

/* Notes what a location's frames match. Returns how many of the innermost are ignored. */
static size_t match_frames(struct stack_builder *builder, const struct code_location *location,
                           const struct code_frame *frames, size_t count)
{
    VEC_EXTEND(&builder->location_matches, builder->spans.count - builder->location_matches.count);
    struct stack_match *match = &builder->location_matches.items[location->id];
    while (count && !match->leaf) {
        const struct code_function *function = frames[--count].function;
        extend_match(
            builder, match,
            (struct stack_match){name_matches(builder->parents, function) ? function : NULL,
                                 name_matches(builder->ignorers, function) ? location : NULL});
    }
    return count;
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
    size_t ignored = has_patterns(builder) ? match_frames(builder, location, frames, count) : 0;
    frames += ignored;
    count -= ignored;
    struct frame_span span = {(uint32_t)builder->frame_ids.count, (uint32_t)count};
    while (count--)
        VEC_PUSH(&builder->frame_ids, profile_intern_frame(profile, frames[count], location));
    return span;
}

static inline struct frame_span span_of(struct stack_builder *builder,
                                        const struct code_location *location)
{
    if (UNLIKELY(location->id >= builder->spans.count))
        VEC_EXTEND(&builder->spans, location->id + 1 - builder->spans.count);
    struct frame_span *span = &builder->spans.items[location->id];
    if (UNLIKELY(span->count == 0))
        *span = intern_frames(builder, location);
    return *span;
}

uint32_t stack_builder_push(struct stack_builder *builder, uint32_t caller,
                            const struct code_location *location)
{
    struct frame_span span = span_of(builder, location);
    for (uint32_t i = 0; i < span.count; i++)
        caller = store_stack(builder->store, caller, builder->frame_ids.items[span.first + i]);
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
                                    .steps = last->steps,
                                    .matches = last->matches};
    }
    return last;
}

static uint32_t flavour_of(const struct stack_frame *frame, bool waits)
{
    return (uint32_t)frame->level << 2 | (uint32_t)waits << 1 | frame->returns;
}

static size_t kept_frames(const struct stack_builder *builder, size_t count)
{
    size_t limit = (size_t)builder->profile->options.max_stack;
    return limit ? MIN(count, limit) : count;
}

/* Extends the match by a location that has been pushed. True if the stack ends there. */
static bool match_location(struct stack_builder *builder, const struct code_location *location)
{
    extend_match(builder, &builder->match, builder->location_matches.items[location->id]);
    return builder->match.leaf;
}

uint32_t stack_builder_add(struct stack_builder *builder, struct sample_resolver *resolver)
{
    const struct sample_stack *sampled = resolver_stack(resolver);
    size_t count = kept_frames(builder, sampled->count);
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
    if (UNLIKELY(has_patterns(builder))) {
        VEC_RESERVE(&last->matches, count);
        builder->match = depth ? last->matches.items[depth - 1] : (struct stack_match){0};
        if (builder->match.leaf)
            return stack;
    }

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
        if (UNLIKELY(has_patterns(builder))) {
            bool ends = match_location(builder, location);
            last->matches.items[depth] = builder->match;
            if (ends) {
                last->steps.count = MIN(last->steps.count, depth + 1);
                break;
            }
        }
    }
    return stack;
}

/* The innermost of the location's frames becomes the end of a branch, if `end` is one. */
static uint32_t push_history(struct stack_builder *builder, uint32_t stack,
                             const struct code_location *location, struct branch_end end)
{
    if (builder->match.leaf)
        return stack;
    struct frame_span span = span_of(builder, location);
    if (has_patterns(builder))
        match_location(builder, location);
    const uint32_t *frames = builder->frame_ids.items + span.first;
    for (uint32_t i = 0; i + 1 < span.count; i++)
        stack = store_stack(builder->store, stack, frames[i]);
    end.plain_frame = frames[span.count - 1];
    if (end.side == BRANCH_END_NONE)
        return store_stack(builder->store, stack, end.plain_frame);
    uint32_t id = intern(&builder->ends, &end, sizeof end);
    if (id == builder->end_frames.count)
        VEC_PUSH(&builder->end_frames, profile_intern_branch_end(builder->profile, &end));
    return store_stack(builder->store, stack, builder->end_frames.items[id]);
}

uint32_t stack_builder_add_history(struct stack_builder *builder, struct sample_resolver *resolver,
                                   const struct sample *sample)
{
    const struct sample_stack *sampled = resolver_stack(resolver);
    struct branch_history *history = &builder->history;
    branch_history_trace(history, sample, sampled);
    size_t newer = history->newer_frames, callers_at = newer + 2 * history->steps.count;
    size_t all = callers_at + sampled->count - history->first_caller;
    size_t count = kept_frames(builder, all);
    uint32_t stack = EMPTY_STACK;
    if (sampled->end != UNWIND_WHOLE && count == all)
        stack = stack_builder_push(builder, stack, resolver_cut(resolver, sampled->end));
    builder->match = (struct stack_match){0};
    while (count--) {
        if (count < newer || count >= callers_at) {
            size_t at = count < newer ? count : count - callers_at + history->first_caller;
            stack = push_history(builder, stack, resolver_frame(resolver, sampled->frames[at]),
                                 (struct branch_end){0});
            continue;
        }
        const struct history_step *step = &history->steps.items[(count - newer) / 2];
        bool is_source = (count - newer) % 2;
        stack = push_history(
            builder, stack,
            resolver_address(resolver, is_source ? step->branch->from : step->branch->to),
            is_source ? history_step_source(step) : history_step_target(step));
    }
    return stack;
}
