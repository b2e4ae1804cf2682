/* A runtime's own frames are folded where they only lead from one part of the program to the next.
 * Those at the innermost end stay, since they are the cost: a sort, or the garbage collector. */
#include "profile/system/frame_fold.h"

#include "base/text.h"
#include "profile/wait_sites.h"
#include "runtime/runtime.h"

enum frame_role {
    ROLE_SYSTEM = 1,   /* the kernel's or the C library's, or a label */
    ROLE_NATIVE,       /* the program's, or a library's */
    ROLE_LIKE_RUNTIME, /* the runtime's, if its binary is the one that embeds that */
    ROLE_RUNTIME,      /* in one of the runtime's files */
    ROLE_STUB,         /* a runtime's frame without source */
    ROLE_SOURCE,       /* of the program's own language */
    ROLE_MASK = 7,
    AMONG_MACHINE_CODE = 8 /* with the last two: the machine frame that runs it is there too */
};

void frame_folder_deinit(struct frame_folder *folder)
{
    VEC_FREE(&folder->roles);
    VEC_FREE(&folder->locations);
}

static bool is_named_like_runtime(const char *name)
{
    for (const struct runtime *const *runtime = all_runtimes; *runtime; runtime++)
        for (const char *const *prefix = (*runtime)->functions; prefix && *prefix; prefix++)
            if (text_after(name, *prefix))
                return true;
    return false;
}

static uint8_t find_role(struct location_set *locations, const struct code_location *location)
{
    const struct known_function *known = binary_source_function(location->binary, location->offset);
    if (known) {
        const struct runtime *runtime = runtime_named(known->runtime);
        return (known->file ? ROLE_SOURCE : ROLE_STUB) |
               (runtime && runtime->replaces_frames ? 0 : AMONG_MACHINE_CODE);
    }
    if (location->level != LEVEL_USER)
        return ROLE_SYSTEM;
    if (location->binary && runtime_of_file(binary_name(location->binary)))
        return ROLE_RUNTIME;
    const struct code_function *function = location_function(locations, location);
    if (function_is_system_code(function))
        return ROLE_SYSTEM;
    return function->symbol && is_named_like_runtime(function->raw_name) ? ROLE_LIKE_RUNTIME
                                                                         : ROLE_NATIVE;
}

static uint8_t role_of(struct frame_folder *folder, struct location_set *locations,
                       const struct code_location *location)
{
    if (UNLIKELY(location->id >= folder->roles.count))
        VEC_EXTEND(&folder->roles, location->id + 1 - folder->roles.count);
    uint8_t *role = &folder->roles.items[location->id];
    return LIKELY(*role) ? *role : (*role = find_role(locations, location));
}

static void keep_machine_frames(struct frame_folder *folder, struct sample_resolver *resolver,
                                struct location_set *locations, struct sample_stack *stack)
{
    size_t count = 0;
    bool was_first = false;
    for (size_t i = 0; i < stack->count; i++) {
        struct stack_frame frame = stack->frames[i];
        if (is_source_address(frame.address) &&
            role_of(folder, locations, resolver_frame(resolver, frame)) & AMONG_MACHINE_CODE) {
            was_first |= !frame.returns;
            continue;
        }
        /* The sampled instruction was stored as a return address, behind the runtime's frames. */
        frame.address -= was_first && frame.returns;
        frame.returns &= !was_first;
        was_first = false;
        stack->frames[count++] = frame;
    }
    stack->count = count;
}

/* Gives each frame's role, without ROLE_LIKE_RUNTIME. The frame that runs the language's is the
 * runtime's whatever its name, and tells which binary holds that. */
static void find_roles(struct frame_folder *folder, struct location_set *locations, uint8_t *roles)
{
    const struct code_location **places = folder->locations.items;
    const struct binary *holder = NULL;
    bool runs_last = false;
    for (size_t i = 0; i < folder->locations.count; i++) {
        uint8_t role = role_of(folder, locations, places[i]);
        roles[i] = role & ROLE_MASK;
        if (runs_last && (role == ROLE_NATIVE || role == ROLE_LIKE_RUNTIME)) {
            roles[i] = ROLE_RUNTIME;
            holder = places[i]->binary;
        }
        runs_last = role == (ROLE_SOURCE | AMONG_MACHINE_CODE);
    }
    for (size_t i = 0; i < folder->locations.count; i++)
        if (roles[i] == ROLE_LIKE_RUNTIME)
            roles[i] = places[i]->binary == holder ? ROLE_RUNTIME : ROLE_NATIVE;
}

static const struct code_location *fold_runtime(struct frame_folder *folder,
                                                struct sample_resolver *resolver,
                                                struct location_set *locations,
                                                struct sample_stack *stack)
{
    folder->locations.count = 0;
    for (size_t i = 0; i < stack->count; i++)
        VEC_PUSH(&folder->locations, resolver_frame(resolver, stack->frames[i]));
    uint8_t roles[STACK_CAPACITY];
    find_roles(folder, locations, roles);
    const uint8_t *innermost = memchr(roles, ROLE_SOURCE, stack->count);
    if (!innermost)
        return NULL;
    /* What only starts the runtime goes too, but not a program that embeds it. */
    size_t end = stack->count, count = 0;
    while (roles[end - 1] != ROLE_SOURCE && roles[end - 1] != ROLE_NATIVE)
        end--;
    end = roles[end - 1] == ROLE_SOURCE ? end : stack->count;
    bool leads_on = false;
    for (size_t i = 0; i < end; i++) {
        leads_on |= roles[i] == ROLE_SOURCE || roles[i] == ROLE_NATIVE;
        if (!leads_on || (roles[i] != ROLE_RUNTIME && roles[i] != ROLE_STUB))
            stack->frames[count++] = stack->frames[i];
    }
    stack->count = count;
    return folder->locations.items[innermost - roles];
}

const struct code_location *frame_fold(struct frame_folder *folder,
                                       struct sample_resolver *resolver,
                                       const struct recorded_system *system,
                                       struct sample_stack *stack)
{
    size_t first = 0;
    while (first < stack->count && !is_source_address(stack->frames[first].address))
        first++;
    if (first == stack->count || system->frames == FRAMES_ALL)
        return NULL;
    if (system->frames == FRAMES_SOURCE)
        return fold_runtime(folder, resolver, system->locations, stack);
    keep_machine_frames(folder, resolver, system->locations, stack);
    return NULL;
}
