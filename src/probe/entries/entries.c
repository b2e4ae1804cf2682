#include "probe/entries/entries.h"

#include "base/sort.h"
#include "base/text.h"
#include "probe/entries/edge_counters.h"
#include "probe/entries/folded.h"
#include "probe/entries/frame.h"
#include "probe/entries/kept_calls.h"
#include "probe/entries/lost_calls.h"
#include "probe/entries/recursion.h"
#include "probe/sites/exits.h"
#include "probe/sites/fragments.h"
#include "probe/sites/go_prologue.h"
#include "probe/spec/function_name.h"

struct decider {
    struct probe_image *image;
    bool only_doubts;
    site_vec found, decided;
    Dwarf_Die unit;
    function_die_vec functions; /* of `unit` */
    struct map rests; /* the entry of each fragment with code of its own, to its site + 1 */
    struct source_reader source;
    struct lost_calls lost;
    struct kept_calls kept;
    struct map caveats; /* by the hash of a function's name */
};

static void decider_deinit(struct decider *decider)
{
    VEC_FREE(&decider->found);
    VEC_FREE(&decider->decided);
    VEC_FREE(&decider->functions);
    map_deinit(&decider->rests);
    source_reader_deinit(&decider->source);
    lost_calls_deinit(&decider->lost);
    kept_calls_deinit(&decider->kept);
    map_deinit(&decider->caveats);
}

static void add_caveat(struct decider *decider, const char *function, enum count_caveat caveat)
{
    uint64_t *known = map_at(&decider->caveats, hash_text(function));
    *known = MAX(*known, (uint64_t)caveat);
}

/* The index of a function among those of its unit, which this makes the current one; or -1. */
static int index_of(struct decider *decider, Dwarf_Die *die)
{
    Dwarf_Die unit;
    if (!dwarf_diecu(die, &unit, NULL, NULL))
        return -1;
    if (unit.addr != decider->unit.addr)
        unit_functions(&unit, &decider->functions);
    decider->unit = unit;
    /* They are in the order of the file, and each starts with its address. */
    size_t count = count_at_most(decider->functions.items, decider->functions.count,
                                 sizeof(struct function_die), (uintptr_t)die->addr);
    return count && decider->functions.items[count - 1].die.addr == die->addr ? (int)count - 1 : -1;
}

static void set_counter(struct probe_site *site, const struct flow_graph *graph,
                        const struct edge_counter *counter)
{
    site->address = flow_instruction(graph, counter->start)->address;
    site->detour =
        counter->node == counter->start ? 0 : flow_instruction(graph, counter->node)->address;
    site->detour_precedes = counter->precedes;
}

/* A function's first instruction may be in a loop. */
static void add_own_entry(struct decider *decider, struct probe_site site,
                          const struct flow_graph *graph)
{
    struct probe_image *image = decider->image;
    uint32_t first = graph ? graph->edges.items[graph->entry_edge].to : 0;
    if (!graph || decider->only_doubts || flow_count_in(graph, first) == 1 ||
        (image_is_go(image) &&
         (site_frame(&site) ? die_language(&site.frame) == DW_LANG_Go
                            : go_past_stack_check(image, &site) != site.frame_entry))) {
        VEC_PUSH(&decider->decided, site);
        return;
    }
    AUTO_FREE uint8_t *starts = NEW_ARRAY(uint8_t, graph->edges.count);
    AUTO_VEC edge_counter_vec counters = {0};
    starts[graph->entry_edge] = 1;
    if (edge_counters_choose(graph, starts, image->kind != IMAGE_USER, &counters) !=
            graph->outside &&
        !site.doubt)
        site.doubt = "it jumps back to its first instruction, and each such jump counts as a call";
    VEC_FOREACH (counter, &counters) {
        set_counter(&site, graph, counter);
        VEC_PUSH(&decider->decided, site);
    }
}

static void add_copies(struct decider *decider, struct entry_frame *frame, struct probe_site site,
                       const int_vec *copies)
{
    struct probe_image *image = decider->image;
    const struct flow_graph *graph = &frame->graph;
    Dwarf_Die origin = die_origin(&site.scope);
    AUTO(frame_calls_deinit) struct frame_calls calls;
    frame_calls_init(&calls, frame);
    entry_frame_read_lines(frame);
    if (frame->has_marks) {
        AUTO(map_deinit) struct map rests = {0};
        MAP_FOREACH (slot, &decider->rests) {
            if (text_equals(decider->found.items[slot->value - 1].function, site.function))
                *map_at(&rests, slot->key) = 1;
        }
        calls_find_marked(frame, &site.scope, copies, &rests, &calls);
    } else {
        calls_find_unmarked(frame, copies, &decider->source, &calls);
    }

    AUTO_VEC edge_counter_vec counters = {0};
    uint32_t failed =
        edge_counters_choose(graph, calls.starts, image->kind != IMAGE_USER, &counters);
    if (failed != graph->outside)
        frame_calls_doubt(&calls, failed, "no instruction runs once for each inlined call");
    if (calls.doubt && !site.doubt)
        site.doubt =
            doubt_at(image, flow_instruction(graph, calls.doubt_node)->address, calls.doubt);
    VEC_FOREACH (copy, copies) {
        if (!site.doubt && *copy != frame->index &&
            !function_is_fragment(image, frame->functions, *copy))
            site.doubt =
                lost_calls_doubt(&decider->lost, &decider->source, frame, *copy, site.function);
    }
    site.frame = *frame_die(frame, frame->index);
    site.frame_entry = graph->code.entry;
    site.inlined = true;
    site.fragment = false;
    VEC_FOREACH (counter, &counters) {
        uint64_t copy = map_get(&calls.copies, key_pair(counter->start, counter->nth));
        site.scope = copy ? *frame_die(frame, (int)copy - 1) : origin;
        set_counter(&site, graph, counter);
        VEC_PUSH(&decider->decided, site);
    }
    if (!counters.count && site.doubt) {
        site.fragment = true;
        VEC_PUSH(&decider->decided, site);
    }
}

/* `site` is any of one function's in this frame. */
static void decide_function(struct decider *decider, struct entry_frame *frame,
                            struct probe_site site, const struct probe_site *own)
{
    AUTO_VEC int_vec copies = {0};
    for (int i = frame->index; i < frame->end; i++)
        if (frame->functions->items[i].frame == frame->index &&
            dies_share_source(frame_die(frame, i), &site.scope))
            VEC_PUSH(&copies, i);
    VEC_FOREACH (copy, &copies) {
        if (!site.doubt)
            site.doubt = recursion_doubt(&decider->source, frame, *copy);
    }
    if (own) {
        struct probe_site entry = *own;
        entry.doubt = entry.doubt ? entry.doubt : site.doubt;
        add_own_entry(decider, entry, entry.fragment ? NULL : &frame->graph);
        add_caveat(decider, own->function,
                   own_code_caveat(&decider->kept, &decider->lost, &decider->source, frame));
    }
    bool only_own = copies.count == 1 && copies.items[0] == frame->index;
    if (!only_own && !decider->only_doubts)
        add_copies(decider, frame, site, &copies);
}

static void decide_frame(struct decider *decider, struct probe_site *sites, size_t count)
{
    AUTO(entry_frame_deinit) struct entry_frame frame = {0};
    int index = index_of(decider, &sites->frame);
    if (index < 0 || !entry_frame_init(&frame, decider->image, &decider->functions, index)) {
        for (size_t i = 0; i < count; i++)
            VEC_PUSH(&decider->decided, sites[i]);
        return;
    }
    /* A function's own site comes before those of its copies. */
    AUTO(map_deinit) struct map done = {0};
    for (size_t i = 0; i < count; i++) {
        uint64_t key = hash_text(sites[i].function) ^ die_declared_at(&sites[i].scope);
        if (!(*map_at(&done, key))++)
            decide_function(decider, &frame, sites[i], sites[i].inlined ? NULL : &sites[i]);
    }
}

static void decide_without_dwarf(struct decider *decider, struct probe_site site)
{
    AUTO(flow_graph_deinit) struct flow_graph graph = {0};
    site.symbol = image_function_at(decider->image, site.address);
    if (site.symbol && symbol_name_is_fragment(site.symbol->name))
        site.doubt = arena_printf(&decider->image->arena,
                                  "the compiler split off %s and inlined the head, whose copies "
                                  "cannot be found without debug information",
                                  site.symbol->name);
    bool known =
        decider->image->kind == IMAGE_USER && flow_graph_init(&graph, decider->image, &site);
    add_own_entry(decider, site, known ? &graph : NULL);
}

static void add_callers_in_unit(struct decider *decider, site_vec *callers)
{
    for (int i = 0; i < (int)decider->functions.count; i++) {
        struct probe_site caller = {.frame = decider->functions.items[i].die};
        if (decider->functions.items[i].parent >= 0 ||
            !function_entry(decider->image, &decider->functions, i, &caller.frame_entry))
            continue;
        AUTO(function_code_deinit) struct function_code code;
        function_code_init(&code, decider->image, &caller);
        VEC_FOREACH (instruction, &code.instructions) {
            uint64_t rest = map_get(&decider->rests, instruction->target);
            if (!rest || instruction->target_kind != TARGET_CODE)
                continue;
            struct probe_site site = decider->found.items[rest - 1];
            site.address = instruction->address;
            site.frame = caller.frame;
            site.frame_entry = caller.frame_entry;
            site.inlined = true;
            VEC_PUSH(callers, site);
        }
    }
}

/* Nothing may be left of a split function's head but the call of its rest. */
static void add_callers_of_rests(struct decider *decider)
{
    AUTO(map_deinit) struct map units = {0};
    AUTO_VEC site_vec callers = {0};
    for (size_t i = 0; i < decider->found.count; i++) {
        struct probe_site *site = &decider->found.items[i];
        if (site->fragment && !site->inlined && site_frame(site))
            *map_at(&decider->rests, site->address) = i + 1;
    }
    MAP_FOREACH (slot, &decider->rests) {
        if (index_of(decider, &decider->found.items[slot->value - 1].frame) >= 0 &&
            !(*map_at(&units, (uintptr_t)decider->unit.addr))++)
            add_callers_in_unit(decider, &callers);
    }
    VEC_FOREACH (caller, &callers) {
        VEC_PUSH(&decider->found, *caller);
    }
}

static int compare_frames(const void *a, const void *b)
{
    const struct probe_site *x = a, *y = b;
    if (x->frame.addr != y->frame.addr)
        return COMPARE((uintptr_t)x->frame.addr, (uintptr_t)y->frame.addr);
    return x->inlined != y->inlined ? x->inlined - y->inlined : COMPARE(x->address, y->address);
}

/* Drops the fragments, and gives their doubts to the function's other sites. */
static void drop_fragments(site_vec *sites)
{
    AUTO(map_deinit) struct map doubts = {0};
    VEC_FOREACH (site, sites) {
        if (site->fragment && site->doubt)
            map_set_pointer(&doubts, hash_text(site->function), site->doubt);
    }
    size_t kept = 0;
    VEC_FOREACH (site, sites) {
        if (!site->doubt)
            site->doubt = map_get_pointer(&doubts, hash_text(site->function));
        if (!site->fragment)
            sites->items[kept++] = *site;
    }
    sites->count = kept;
}

/* A function must not end up with no site because none of its copies shows where it begins. */
static void keep_undecided(struct decider *decider)
{
    AUTO(map_deinit) struct map placed = {0};
    VEC_FOREACH (site, &decider->decided) {
        *map_at(&placed, hash_text(site->function)) = 1;
    }
    VEC_FOREACH (site, &decider->found) {
        if (site->fragment || map_get(&placed, hash_text(site->function)))
            continue;
        site->doubt = "no instruction of its inlined copies is known to be the first";
        VEC_PUSH(&decider->decided, *site);
    }
}

static void add_caveats_of_copies(struct decider *decider, site_vec *sites)
{
    VEC_FOREACH (site, sites) {
        if (site->inlined && !site->fragment && !decider->only_doubts)
            add_caveat(decider, site->function, inlined_copy_caveat(&site->frame));
    }
}

static void give_caveats(struct decider *decider)
{
    /* A copy may have got no site, and a fragment's caller may have got one. */
    add_caveats_of_copies(decider, &decider->found);
    add_caveats_of_copies(decider, &decider->decided);
    VEC_FOREACH (site, &decider->decided) {
        site->caveat = (enum count_caveat)map_get(&decider->caveats, hash_text(site->function));
    }
}

static void decide(struct probe_image *image, site_vec *sites, bool only_doubts)
{
    AUTO(decider_deinit)
    struct decider decider = {.image = image,
                              .only_doubts = only_doubts,
                              .source = {.image = image},
                              .found = STEAL_VEC(sites)};
    folded_functions_mark_doubts(image, &decider.found);
    if (!only_doubts)
        add_callers_of_rests(&decider);

    AUTO_VEC site_vec order = {0};
    VEC_FOREACH (site, &decider.found) {
        if (only_doubts && site->inlined)
            VEC_PUSH(&decider.decided, *site);
        else if (site_frame(site))
            VEC_PUSH(&order, *site);
        else
            decide_without_dwarf(&decider, *site);
    }
    VEC_SORT(&order, compare_frames);
    for (size_t first = 0, end = 0; first < order.count; first = end) {
        while (end < order.count && order.items[end].frame.addr == order.items[first].frame.addr)
            end++;
        decide_frame(&decider, &order.items[first], end - first);
    }
    drop_fragments(&decider.decided);
    keep_undecided(&decider);
    give_caveats(&decider);
    sites_deduplicate(&decider.decided);
    *sites = STEAL_VEC(&decider.decided);
}

void entries_decide(struct probe_image *image, site_vec *sites)
{
    decide(image, sites, false);
}

void entries_mark_doubts(struct probe_image *image, site_vec *sites)
{
    decide(image, sites, true);
}
