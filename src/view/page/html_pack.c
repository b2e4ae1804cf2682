#include "view/page/html_pack.h"

#include "base/sort.h"
#include "profile/entry_filter.h"
#include "profile/wait_sites.h"

enum {
    MOST_SLICES = 1024,
    FEWEST_SLICES = 16,
    MOST_CELLS = 1200000, /* with more, time is cut coarser, to keep the page small */
};

struct packed_column {
    struct out bytes;
    size_t count;
};

enum cell_column {
    RUN_THREAD,
    RUN_SLICE,
    RUN_LENGTH,
    CELL_STACK,
    CELL_SAMPLES,
    CELL_WEIGHT,
    CELL_COLUMNS
};

struct packer {
    const struct profile *profile;
    struct html_pack *pack;
    uint32_t *stack_of_entry;
    uint32_t *thread_of_task;
};

static void column_add(struct packed_column *column, uint64_t number)
{
    out_uleb128(&column->bytes, number);
    column->count++;
}

static void column_move(struct out *out, struct packed_column *column)
{
    out_uleb128(out, column->count);
    out_move(out, &column->bytes);
    out_deinit(&column->bytes);
}

static enum html_code_kind kind_of(const struct code_function *function)
{
    static const enum html_code_kind labels[] = {
        [WAIT_BLOCKED] = HTML_BLOCKED,        [WAIT_RUNNABLE] = HTML_RUNNABLE,
        [WAIT_BLOCKED_UNSEEN] = HTML_BLOCKED, [WAIT_IN_KERNEL] = HTML_KERNEL,
        [WAIT_KIND_COUNT] = HTML_MARKER,
    };
    if (function->kind == FUNCTION_LABEL)
        return labels[function_wait_kind(function)];
    enum html_code_kind inlined = function->kind == FUNCTION_INLINED ? HTML_INLINED : 0;
    if (function->level != LEVEL_USER && function->level != LEVEL_GUEST_USER)
        return HTML_KERNEL | inlined;
    if (binary_traits(function->binary)->is_source)
        return HTML_USER | HTML_SOURCE;
    bool jit = binary_traits(function->binary)->is_generated;
    return (jit ? HTML_JIT : HTML_USER) | inlined;
}

static void pack_functions(struct html_pack *pack, const struct profile *profile)
{
    struct packed_column modules = {0}, kinds = {0};
    VEC_PUSH(&pack->functions, NULL);
    column_add(&modules, intern_string(&pack->modules, ""));
    column_add(&kinds, HTML_MARKER);
    for (uint32_t stack = EMPTY_STACK + 1; stack < profile->stacks.count; stack++) {
        const struct code_function *function = profile_stack_function(profile, stack);
        uint64_t *number = map_at(&pack->function_numbers, function->id);
        if (*number)
            continue;
        *number = pack->functions.count;
        VEC_PUSH(&pack->functions, function);
        const char *module = function->kind == FUNCTION_LABEL ? "" : function_binary_name(function);
        column_add(&modules, intern_string(&pack->modules, module));
        column_add(&kinds, kind_of(function));
    }
    column_move(&pack->columns, &modules);
    column_move(&pack->columns, &kinds);
}

/* Each stack's place in a preorder walk of the tree. */
static uint32_t *number_in_preorder(const struct profile *profile, size_t count)
{
    const struct profile_stack *stacks = profile->stacks.items;
    AUTO_FREE uint32_t *descendants = NEW_ARRAY(uint32_t, count);
    for (size_t stack = count - 1; stack > EMPTY_STACK; stack--)
        descendants[stacks[stack].caller] += descendants[stack] + 1;
    AUTO_FREE uint32_t *placed_below = NEW_ARRAY(uint32_t, count);
    uint32_t *node_of_stack = NEW_ARRAY(uint32_t, count);
    for (size_t stack = EMPTY_STACK + 1; stack < count; stack++) {
        uint32_t caller = stacks[stack].caller;
        node_of_stack[stack] = node_of_stack[caller] + 1 + placed_below[caller];
        placed_below[caller] += descendants[stack] + 1;
    }
    return node_of_stack;
}

static void pack_nodes(struct html_pack *pack, const struct profile *profile,
                       const uint32_t *node_of_stack, size_t count)
{
    AUTO_FREE uint32_t *depths = NEW_ARRAY(uint32_t, count);
    AUTO_FREE uint32_t *numbers = NEW_ARRAY(uint32_t, count);
    AUTO_FREE uint32_t *site_of_node = NEW_ARRAY(uint32_t, count);
    AUTO_FREE uint32_t *site_of_frame = NEW_ARRAY(uint32_t, profile->frames.count);
    for (uint32_t stack = EMPTY_STACK + 1; stack < count; stack++) {
        uint32_t node = node_of_stack[stack], frame = profile->stacks.items[stack].frame;
        if (!site_of_frame[frame] && profile->frames.items[frame].frame.file) {
            VEC_PUSH(&pack->sites, frame);
            site_of_frame[frame] = (uint32_t)pack->sites.count;
        }
        site_of_node[node] = site_of_frame[frame];
        depths[node] = depths[node_of_stack[profile->stacks.items[stack].caller]] + 1;
        numbers[node] =
            (uint32_t)map_get(&pack->function_numbers, profile_stack_function(profile, stack)->id);
    }
    struct packed_column functions = {0}, sites = {0}, climbs = {0};
    for (size_t node = 0; node < count; node++) {
        column_add(&functions, numbers[node]);
        column_add(&sites, site_of_node[node]);
        column_add(&climbs, node ? depths[node - 1] + 1 - depths[node] : 0);
    }
    column_move(&pack->columns, &functions);
    column_move(&pack->columns, &sites);
    column_move(&pack->columns, &climbs);
}

/* The page's stacks are the distinct pairs of a node and a listed instruction, and with `waits` of
 * a wait too. */
static void pack_stacks(struct packer *packer, const uint32_t *node_of_stack,
                        const struct map *instruction_numbers, const uint32_t *waits)
{
    size_t count = packer->profile->entries.count;
    AUTO_FREE struct keyed *pairs = NEW_ARRAY(struct keyed, count);
    AUTO(interner_deinit) struct interner ends = {0}; /* pairs of an instruction and a wait */
    for (size_t entry = 0; entry < count; entry++) {
        const struct profile_key *key = &packer->profile->entries.items[entry].key;
        uint32_t instruction = (uint32_t)map_get(instruction_numbers, key->leaf->id);
        uint32_t end = waits
                           ? intern(&ends, (uint32_t[]){instruction, waits[entry]}, 2 * sizeof end)
                           : instruction;
        pairs[entry] = (struct keyed){key_pair(node_of_stack[key->stack], end), entry};
    }
    sort_keyed(pairs, count);
    struct packed_column nodes = {0}, instructions = {0}, wait_numbers = {0};
    for (size_t i = 0; i < count; i++) {
        uint64_t previous = i ? pairs[i - 1].key : 0;
        if (!i || pairs[i].key != previous) {
            column_add(&nodes, (pairs[i].key >> 32) - (previous >> 32));
            const uint32_t *end = waits ? interner_key(&ends, (uint32_t)pairs[i].key) : NULL;
            column_add(&instructions, end ? end[0] : (uint32_t)pairs[i].key);
            if (end)
                column_add(&wait_numbers, end[1]);
        }
        packer->stack_of_entry[pairs[i].value] = (uint32_t)nodes.count - 1;
    }
    column_move(&packer->pack->columns, &nodes);
    column_move(&packer->pack->columns, &instructions);
    column_move(&packer->pack->columns, &wait_numbers);
}

/* A thread that changed its name is several tasks. */
static void number_threads(struct packer *packer)
{
    const struct profile *profile = packer->profile;
    AUTO(interner_deinit) struct interner identities = {0};
    for (size_t index = 0; index < profile->tasks.count; index++) {
        const struct profile_task *task = &profile->tasks.items[index];
        int64_t identity[] = {task->input, task->pid, task->tid};
        packer->thread_of_task[index] = intern(&identities, identity, sizeof identity);
        if (packer->thread_of_task[index] == packer->pack->threads.count)
            VEC_PUSH(&packer->pack->threads, (uint32_t)index);
    }
    VEC_FOREACH (sample, &profile->timeline) {
        uint32_t task = profile->entries.items[sample->entry].key.task;
        packer->pack->threads.items[packer->thread_of_task[task]] = task;
    }
}

/* What one slice holds of a sample. A sample of time stands for the stretch that leads up to it,
 * so slices are cut from the end backwards, and it counts as a sample in the first that it meets.
 */
struct timeline_piece {
    uint64_t cell; /* its thread and stack */
    uint64_t weight;
    bool first;
};

struct cutter {
    VEC(struct timeline_piece) pieces;
    VEC(struct timeline_piece) unfinished;
    VEC(struct keyed) order;
    struct packed_column columns[CELL_COLUMNS];
};

static void cut_piece(struct cutter *cutter, struct timeline_piece piece, uint64_t room)
{
    if (piece.weight > room) {
        VEC_PUSH(&cutter->unfinished, (struct timeline_piece){.cell = piece.cell,
                                                              .weight = piece.weight - room,
                                                              .first = false});
        piece.weight = room;
    }
    VEC_PUSH(&cutter->order, (struct keyed){piece.cell, cutter->pieces.count});
    VEC_PUSH(&cutter->pieces, piece);
}

static void finish_slice(struct cutter *cutter, uint32_t slice)
{
    const struct keyed *at = cutter->order.items, *end = at + cutter->order.count;
    struct packed_column *columns = cutter->columns;
    sort_keyed(cutter->order.items, cutter->order.count);
    while (at < end) {
        uint64_t thread = at->key >> 32, previous = thread << 32, length = 0;
        for (; at < end && at->key >> 32 == thread; length++) {
            uint64_t cell = at->key, samples = 0, weight = 0;
            for (; at < end && at->key == cell; at++) {
                samples += cutter->pieces.items[at->value].first;
                weight += cutter->pieces.items[at->value].weight;
            }
            column_add(&columns[CELL_STACK], cell - previous);
            column_add(&columns[CELL_SAMPLES], samples);
            column_add(&columns[CELL_WEIGHT], weight);
            previous = cell;
        }
        column_add(&columns[RUN_THREAD], thread);
        column_add(&columns[RUN_SLICE], slice);
        column_add(&columns[RUN_LENGTH], length);
    }
    cutter->order.count = cutter->pieces.count = 0;
}

static bool is_shown(const struct profile *profile, const struct profile_entry *entry)
{
    return profile->options.filter_early ||
           profile_entry_passes(profile, entry,
                                location_function(profile->locations, entry->key.leaf));
}

/* Returns the number of cells. */
static size_t pack_cells(const struct packer *packer, uint32_t event, struct out *out)
{
    const struct profile *profile = packer->profile;
    const struct html_pack *pack = packer->pack;
    struct cutter cutter = {0};
    VEC_RESERVE(&cutter.order, 1);
    size_t left = profile->timeline.count;
    for (uint64_t slice = 0, start = 0, end; slice < pack->slices; slice++, start = end) {
        bool last = slice + 1 == pack->slices;
        bool spreads = !last && profile->events.items[event].in_nanoseconds;
        end = (uint64_t)((__uint128_t)pack->duration * (slice + 1) / pack->slices);
        size_t carried = cutter.unfinished.count;
        cutter.unfinished.count = 0;
        for (size_t i = 0; i < carried; i++)
            cut_piece(&cutter, cutter.unfinished.items[i], spreads ? end - start : UINT64_MAX);
        for (; left; left--) {
            const struct profile_sample *sample = &profile->timeline.items[left - 1];
            uint64_t time = VEC_LAST(&profile->timeline).time - sample->time;
            if (time >= end && !last)
                break;
            const struct profile_entry *entry = &profile->entries.items[sample->entry];
            const struct profile_key *key = &entry->key;
            if (key->event != event || !is_shown(profile, entry))
                continue;
            uint64_t cell =
                key_pair(packer->thread_of_task[key->task], packer->stack_of_entry[sample->entry]);
            cut_piece(
                &cutter,
                (struct timeline_piece){.cell = cell, .weight = sample->weight, .first = true},
                spreads ? end - time : UINT64_MAX);
        }
        finish_slice(&cutter, pack->slices - 1 - (uint32_t)slice);
    }
    size_t count = cutter.columns[CELL_STACK].count;
    for (size_t column = 0; column < CELL_COLUMNS; column++)
        column_move(out, &cutter.columns[column]);
    VEC_FREE(&cutter.pieces);
    VEC_FREE(&cutter.unfinished);
    VEC_FREE(&cutter.order);
    return count;
}

static uint64_t duration_of(const struct profile *profile)
{
    if (profile->options.identity == SAME_NAME)
        return 0; /* the recordings of a comparison share no time */
    uint64_t duration = 0;
    VEC_FOREACH (sample, &profile->timeline) {
        uint32_t event = profile->entries.items[sample->entry].key.event;
        uint64_t length = profile->events.items[event].in_nanoseconds ? sample->weight : 0;
        if (sample->time)
            duration = MAX(duration, VEC_LAST(&profile->timeline).time - sample->time + length);
    }
    return duration;
}

static void pack_samples(const struct packer *packer)
{
    struct html_pack *pack = packer->pack;
    pack->duration = duration_of(packer->profile);
    for (pack->slices = pack->duration ? MOST_SLICES : 1;;) {
        AUTO(out_deinit) struct out bytes = {0};
        size_t cells = 0;
        VEC_FOREACH (event, &pack->events)
            cells += pack_cells(packer, *event, &bytes);
        if (cells <= MOST_CELLS || pack->slices <= FEWEST_SLICES) {
            out_move(&pack->columns, &bytes);
            return;
        }
        pack->slices /= cells > 2 * MOST_CELLS && pack->slices >= 4 * FEWEST_SLICES ? 4 : 2;
    }
}

void html_pack_init(struct html_pack *pack, const struct profile *profile, uint32_t shown_event,
                    const struct map *instructions, const uint32_t *waits)
{
    *pack = (struct html_pack){0};
    for (uint32_t event = 0; event < profile->events.count; event++) {
        if (profile->events.items[event].samples || event == shown_event)
            VEC_PUSH(&pack->events, event);
    }

    size_t node_count = MAX(profile->stacks.count, 1);
    AUTO_FREE uint32_t *node_of_stack = number_in_preorder(profile, node_count);
    AUTO_FREE uint32_t *stack_of_entry = NEW_ARRAY(uint32_t, profile->entries.count);
    AUTO_FREE uint32_t *thread_of_task = NEW_ARRAY(uint32_t, profile->tasks.count);
    struct packer packer = {.profile = profile,
                            .pack = pack,
                            .stack_of_entry = stack_of_entry,
                            .thread_of_task = thread_of_task};
    pack_functions(pack, profile);
    pack_nodes(pack, profile, node_of_stack, node_count);
    pack_stacks(&packer, node_of_stack, instructions, waits);
    number_threads(&packer);
    pack_samples(&packer);
}

void html_pack_deinit(struct html_pack *pack)
{
    VEC_FREE(&pack->functions);
    map_deinit(&pack->function_numbers);
    interner_deinit(&pack->modules);
    VEC_FREE(&pack->sites);
    VEC_FREE(&pack->threads);
    VEC_FREE(&pack->events);
    out_deinit(&pack->columns);
}
