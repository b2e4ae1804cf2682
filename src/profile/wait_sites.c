#include "profile/wait_sites.h"

#include "base/intern.h"
#include "base/text.h"
#include "profile/system/parked_tasks.h"

enum wait_kind function_wait_kind(const struct code_function *function)
{
    enum wait_kind kind = function->kind == FUNCTION_LABEL ? 0 : WAIT_KIND_COUNT;
    while (kind < WAIT_KIND_COUNT &&
           !text_equals(function->raw_name, wait_mark_label(WAIT_MARK + kind)))
        kind++;
    return kind;
}

bool function_is_system_code(const struct code_function *function)
{
    static const char *const libraries[] = {"libc.so", "libc-", "libpthread", "ld-", "[vdso"};
    for (size_t i = 0; i < COUNT_OF(libraries); i++) {
        if (text_after(function_binary_name(function), libraries[i]))
            return true;
    }
    return function->level != LEVEL_USER || function->kind == FUNCTION_LABEL;
}

static struct wait_site site_of(const struct profile *profile, const struct profile_key *key)
{
    uint32_t stack = key->stack;
    bool is_interpreted = binary_traits(key->leaf->binary)->is_source;
    struct wait_site site = {.label = profile_stack_function(profile, stack)};
    uint32_t root = stack;
    while (profile->stacks.items[root].caller != EMPTY_STACK)
        root = profile->stacks.items[root].caller;
    const struct code_function *outermost = profile_stack_function(profile, root);
    if (outermost->kind == FUNCTION_LABEL && text_equals(outermost->raw_name, IDLE_GO_THREAD))
        return (struct wait_site){.label = site.label, .caller = outermost};
    while ((stack = profile->stacks.items[stack].caller) != EMPTY_STACK) {
        const struct code_function *function = profile_stack_function(profile, stack);
        const struct binary_traits *traits = binary_traits(function->binary);
        bool is_system = function_is_system_code(function);
        if (is_interpreted ? traits->is_source : !is_system) {
            site.caller = function;
            site.line = is_interpreted ? source_address_line(key->leaf->offset) : 0;
            return site;
        }
        /* A thread is preempted anywhere, so how the kernel got there says nothing. */
        if (traits->is_made_up ||
            (is_system && function->level == LEVEL_USER &&
             !(site.callee && binary_traits(site.callee->binary)->is_made_up)))
            site.callee = function;
    }
    return (struct wait_site){.label = site.label};
}

static int compare_sites(const void *a, const void *b)
{
    return COMPARE(((const struct wait_site *)b)->weight, ((const struct wait_site *)a)->weight);
}

void wait_sites_find(const struct profile *profile, uint32_t event, wait_site_vec *sites)
{
    AUTO(interner_deinit) struct interner known = {0};
    VEC_FOREACH (entry, &profile->entries) {
        if (entry->key.event != event || function_wait_kind(profile_stack_function(
                                             profile, entry->key.stack)) == WAIT_KIND_COUNT)
            continue;
        struct wait_site site = site_of(profile, &entry->key);
        uint32_t index = intern(&known, &site, sizeof site);
        if (index == sites->count)
            VEC_PUSH(sites, site);
        sites->items[index].weight += entry->weight;
    }
    VEC_SORT(sites, compare_sites);
}
