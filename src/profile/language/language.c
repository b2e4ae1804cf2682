#include "profile/language/language.h"

#include "profile/verdict/sample_selection.h"
#include "profile/wait_sites.h"
#include "runtime/runtime.h"

bool profile_offers_frames(const struct profile *profile, enum frame_choice choice)
{
    struct function_table *functions = catalog_functions(profile->system.catalog);
    if (choice != FRAMES_NATIVE)
        return function_table_count(functions);
    for (const struct runtime *const *runtime = all_runtimes; *runtime; runtime++)
        if (!(*runtime)->replaces_frames && function_table_has_runtime(functions, (*runtime)->name))
            return true;
    return false;
}

enum frame_choice profile_next_frames(const struct profile *profile, enum frame_choice choice)
{
    return choice != FRAMES_NATIVE && profile_offers_frames(profile, choice + 1) ? choice + 1
                                                                                 : FRAMES_SOURCE;
}

struct native_tally {
    struct native_cost cost;
    const struct profile_entry *last; /* that was counted, so that recursion counts once */
    uint64_t height;                  /* above the ends of its stacks, summed by weight */
};
typedef VEC(struct native_tally) native_tally_vec;

/* Of code without names, a library's still says where the time went, unless that is the C library
 * or the runtime. */
static bool tells_cost(const struct code_function *function)
{
    if (function->level != LEVEL_USER)
        return false;
    if (!function_lacks_name(function))
        return function->kind == FUNCTION_SYMBOL;
    return binary_traits(function->binary)->is_file && !function_is_system_code(function) &&
           !runtime_of_file(binary_name(function->binary));
}

static void tally_entry(const struct profile *profile, const struct profile_entry *entry,
                        struct map *numbers, native_tally_vec *tallies)
{
    uint64_t height = 0;
    for (uint32_t stack = entry->key.stack; stack != EMPTY_STACK;
         stack = profile->stacks.items[stack].caller, height++) {
        const struct code_function *function = profile_stack_function(profile, stack);
        if (binary_traits(function->binary)->is_source)
            return;
        if (!tells_cost(function))
            continue;
        uint64_t *number = map_at(numbers, function->id);
        if (!*number) {
            VEC_PUSH(tallies, (struct native_tally){.cost.function = function});
            *number = tallies->count;
        }
        struct native_tally *tally = &tallies->items[*number - 1];
        if (tally->last == entry)
            continue;
        tally->last = entry;
        tally->cost.weight += entry->weight;
        tally->height += height * entry->weight;
    }
}

/* A stub says more than what it calls: a wait for a lock, rather than the futex. */
static bool is_better(const struct native_tally *a, const struct native_tally *b)
{
    int order = COMPARE(binary_traits(a->cost.function->binary)->is_made_up,
                        binary_traits(b->cost.function->binary)->is_made_up);
    /* Within one library, a name says more. */
    if (!order && a->cost.function->binary == b->cost.function->binary)
        order =
            COMPARE(!function_lacks_name(a->cost.function), !function_lacks_name(b->cost.function));
    return order ? order > 0
                 : (double)a->height / (double)a->cost.weight <
                       (double)b->height / (double)b->cost.weight;
}

struct native_cost profile_native_cost(const struct profile *profile, uint32_t event,
                                       const struct code_function *interpreted)
{
    AUTO(sample_selection_deinit) struct sample_selection selection;
    sample_selection_init(&selection, profile, profile->options.filter, false);
    AUTO(map_deinit) struct map numbers = {0};
    AUTO_VEC native_tally_vec tallies = {0};
    uint64_t self = 0;
    VEC_FOREACH (entry, &profile->entries) {
        if (entry->key.event != event || entry->key.leaf->binary != interpreted->binary ||
            location_function(profile->locations, entry->key.leaf) != interpreted ||
            !sample_selection_has(&selection, &entry->key))
            continue;
        self += entry->weight;
        tally_entry(profile, entry, &numbers, &tallies);
    }
    const struct native_tally *best = NULL;
    VEC_FOREACH (tally, &tallies)
        if (tally->cost.weight && tally->cost.weight >= self - self / 2 &&
            (!best || is_better(tally, best)))
            best = tally;
    return best ? best->cost : (struct native_cost){0};
}
