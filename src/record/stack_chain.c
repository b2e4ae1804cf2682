#include "record/stack_chain.h"

#include "capture/layout.h"
#include "profile/resolver.h"
#include "record/ledger.h"

enum {
    FEWEST_RECORDS_TO_FORGET = 20000
};

struct chains {
    const struct recording *recording;
    struct catalog *catalog;
    struct locations *locations;
    struct history *history;
    struct resolver *resolver;
    struct ledger ledger;
    uint64_t position, forget_at;
};

static void begin_history(struct chains *chains)
{
    chains->history = history_create(chains->recording, chains->catalog);
    chains->resolver = resolver_create(chains->recording, chains->history, chains->locations);
    chains->position = 0;
    AUTO(out_deinit) struct out records = {0};
    ledger_write(&chains->ledger, &records);
    for (size_t at = 0; at < records.length; at += record_header(records.data + at).size) {
        struct sideband record;
        AUTO_PTR(error_free)
        struct error *error = sideband_decode(chains->recording, records.data + at, 0, &record);
        if (!error)
            history_apply(chains->history, &record, chains->position++);
    }
    chains->forget_at = 2 * chains->position + FEWEST_RECORDS_TO_FORGET;
}

static void end_history(struct chains *chains)
{
    resolver_destroy(chains->resolver);
    history_destroy(chains->history);
}

struct chains *chains_create(const struct recording *recording)
{
    struct chains *chains = NEW(struct chains);
    chains->recording = recording;
    chains->catalog = catalog_create(&(struct catalog_options){0});
    chains->locations = locations_create(false);
    begin_history(chains);
    return chains;
}

void chains_destroy(struct chains *chains)
{
    if (!chains)
        return;
    end_history(chains);
    locations_destroy(chains->locations);
    catalog_destroy(chains->catalog);
    ledger_deinit(&chains->ledger);
    free(chains);
}

void chains_observe(struct chains *chains, const struct sideband *record)
{
    if (chains->position >= chains->forget_at) {
        end_history(chains);
        begin_history(chains);
    }
    ledger_apply(&chains->ledger, record->record);
    history_apply(chains->history, record, chains->position++);
}

static uint64_t context_of(enum code_level level)
{
    static const uint64_t contexts[] = {
        [LEVEL_USER] = PERF_CONTEXT_USER,
        [LEVEL_KERNEL] = PERF_CONTEXT_KERNEL,
        [LEVEL_GUEST_USER] = PERF_CONTEXT_GUEST_USER,
        [LEVEL_GUEST_KERNEL] = PERF_CONTEXT_GUEST_KERNEL,
        [LEVEL_HYPERVISOR] = PERF_CONTEXT_HV,
    };
    return contexts[level];
}

enum unwind_end chains_unwind(struct chains *chains, const struct sample *sample,
                              uint32_t most_frames, size_t most_words, u64_vec *chain)
{
    resolver_select(chains->resolver, sample, chains->position);
    const struct sample_stack *stack = resolver_stack(chains->resolver);
    size_t count = most_frames ? MIN(stack->count, most_frames) : stack->count, i;
    VEC_RESERVE(chain, 2 * count + 2);
    uint64_t *word = chain->items;
    /* Each step may take two words, and the cut mark two more. */
    for (i = 0; i < count && (size_t)(word - chain->items) + 4 <= most_words; i++) {
        const struct stack_frame *frame = &stack->frames[i];
        if (!i || frame->level != frame[-1].level)
            *word++ = context_of(frame->level);
        *word++ = frame->address;
    }
    enum unwind_end end = i < count ? UNWIND_TOO_DEEP : stack->end;
    /* Readers know a chain that has as many frames as the user allowed to be cut. */
    if (most_frames && i == most_frames) {
        end = UNWIND_WHOLE;
    } else if (end != UNWIND_WHOLE) {
        if (!i || stack->frames[i - 1].level != LEVEL_USER)
            *word++ = PERF_CONTEXT_USER;
        *word++ = UNWIND_CUT_MARK + end;
    }
    chain->count = (size_t)(word - chain->items);
    return end;
}
