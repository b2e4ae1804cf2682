#include "view/tui/annotate_browser.h"

#include "base/text.h"
#include "view/tui/annotate_pane.h"

static const char HELP[] = "Arrows, PgUp, PgDn  Move and scroll; also Space, Home and End\n"
                           "Enter               Follow the jump or the call; at a return, go back\n"
                           "H                   Go to the hottest instruction\n"
                           "Tab, Shift+Tab      Go to the next or the previous hottest\n"
                           "/  ?  n             Search forwards, backwards, again\n"
                           "<  >                The previous or the next function\n"
                           "s                   Source on or off\n"
                           "j                   Jump arrows on or off\n"
                           "J                   Count the jumps to each target\n"
                           "o                   Addresses on or off\n"
                           "l                   Full paths of source files\n"
                           "t                   Percent, period or samples\n"
                           "p                   Percent of the function or of the recording\n"
                           "b                   Percent of periods or of samples\n"
                           "q, Esc              Go back, or leave\n";

/* Where a call was followed from. */
struct departure {
    const struct code_function *function;
    uint32_t instruction;
};

struct viewer {
    const struct annotate_browsing *browsing;
    struct dialog_backdrop backdrop;
    struct source_files *sources;
    struct profile *own_profile; /* a copy from the rolling profile, or NULL */
    struct profile filtered;
    struct sample_filter tasks;
    struct hot_symbols hot;
    size_t page;
    struct annotate_pane *pane;
    VEC(struct departure) departures;
    struct annotate_pane_options looks;
    char *search, *message;
    int search_direction;
};

static void pane_destroy(struct annotate_pane *pane)
{
    if (pane)
        annotate_pane_deinit(pane);
    free(pane);
}
DEFINE_AUTO(struct annotate_pane, pane_destroy)

static void viewer_deinit(struct viewer *viewer)
{
    pane_destroy(viewer->pane);
    hot_symbols_deinit(&viewer->hot);
    rolling_release(viewer->own_profile);
    source_files_destroy(viewer->sources);
    VEC_FREE(&viewer->departures);
    free(viewer->search);
    free(viewer->message);
}

static void use_profile(struct viewer *viewer, const struct profile *profile)
{
    viewer->filtered = *profile;
    viewer->filtered.options.filter = &viewer->tasks;
    hot_symbols_init(&viewer->hot, &viewer->filtered);
}

/* On failure, the pane stays as it was. */
static struct error *show(struct viewer *viewer, size_t page, const struct code_function *function)
{
    AUTO_PTR(pane_destroy) struct annotate_pane *pane = NEW(struct annotate_pane);
    pane->columns = *viewer->browsing->pages[page].columns;
    pane->columns.style = viewer->browsing->style;
    pane->columns.profile = &viewer->filtered;
    pane->columns.totals = viewer->hot.totals;
    pane->columns.colour = true;
    const struct hot_symbol *hot = hot_symbols_find(&viewer->hot, function);
    pane->symbol = hot ? *hot
                       : (struct hot_symbol){
                             .function = function,
                             .arch = viewer->filtered.inputs.items->recording->origin.arch,
                             .costs = ARENA_ARRAY(&viewer->hot.arena, struct annotate_cost,
                                                  viewer->hot.event_count),
                             .hits.items = ARENA_NEW(&viewer->hot.arena, struct sampled_offset)};
    TRY(error_context(annotate_pane_init(pane, viewer->sources), "cannot annotate %s",
                      function_name(function)));
    pane_destroy(viewer->pane);
    viewer->pane = STEAL(pane);
    viewer->page = page;
    return NULL;
}

/* The first page from `page` on that can be shown. */
static struct error *show_page(struct viewer *viewer, size_t page, int step)
{
    AUTO_PTR(error_free) struct error *first = NULL;
    for (; page < viewer->browsing->page_count; page += (size_t)step) {
        struct error *error = show(viewer, page, viewer->browsing->pages[page].function);
        if (!error) {
            viewer->departures.count = 0;
            return NULL;
        }
        first = error_first(first, error);
    }
    return first ? STEAL(first) : error_new("there is no other function that way");
}

/* The hottest instruction, if there is one, or else the start. */
static struct error *arrive(struct viewer *viewer, struct error *error)
{
    if (!error)
        annotate_pane_go_hot(viewer->pane, 0, viewer->backdrop.screen);
    return error;
}

static struct error *refresh(struct viewer *viewer)
{
    struct profile *newer = rolling_take(viewer->browsing->rolling, false);
    if (!newer)
        return NULL;
    AUTO_PTR(rolling_release) struct profile *older = viewer->own_profile;
    AUTO(hot_symbols_deinit) struct hot_symbols older_hot = viewer->hot;
    AUTO_PTR(pane_destroy) struct annotate_pane *old = STEAL(viewer->pane);
    use_profile(viewer, viewer->own_profile = newer);
    TRY(show(viewer, viewer->page, old->symbol.function));
    viewer->pane->window = old->window;
    viewer->pane->scroll = old->scroll;
    viewer->pane->hot_rank = MIN(old->hot_rank, viewer->pane->hottest.count);
    return NULL;
}

static struct error *go_back(struct viewer *viewer)
{
    if (!viewer->departures.count)
        return error_new("no call was followed to come here");
    struct departure departure = viewer->departures.items[--viewer->departures.count];
    TRY(show(viewer, viewer->page, departure.function));
    annotate_pane_go(viewer->pane, viewer->pane->row_of.items[departure.instruction],
                     viewer->backdrop.screen);
    return NULL;
}

/* A stub leads to the function of its name, if that has samples. */
static const struct code_function *callee_of(struct viewer *viewer, const struct symbol *callee)
{
    VEC_FOREACH (hot, &viewer->hot.symbols) {
        const char *name = hot->function->raw_name;
        size_t size = strcspn(name, "@");
        if (strncmp(name, callee->raw_name, size) == 0 && hot->function->symbol != callee &&
            text_equals(callee->raw_name + size, "@plt") && !text_equals(name + size, "@plt"))
            return hot->function;
    }
    const struct code_function *caller = viewer->pane->symbol.function;
    struct location_set *locations = viewer->filtered.locations;
    return location_function(
        locations, locations_get(locations, caller->binary, callee->start, caller->level));
}

static struct error *follow(struct viewer *viewer)
{
    struct annotate_pane *pane = viewer->pane;
    const struct annotated_instruction *instruction = annotate_pane_instruction(pane);
    if (instruction->jumps_to != NO_INSTRUCTION) {
        annotate_pane_go(pane, pane->row_of.items[instruction->jumps_to], viewer->backdrop.screen);
        return NULL;
    }
    if (instruction->decoded.kind == INSTRUCTION_RETURN)
        return go_back(viewer);
    const struct code_function *callee =
        instruction->callee ? callee_of(viewer, instruction->callee) : NULL;
    if (!callee || callee->kind != FUNCTION_SYMBOL)
        return error_new("only a direct jump, a direct call or a return can be followed");
    struct departure departure = {pane->symbol.function,
                                  (uint32_t)(instruction - pane->annotation.instructions.items)};
    TRY(arrive(viewer, show(viewer, viewer->page, callee)));
    VEC_PUSH(&viewer->departures, departure);
    return NULL;
}

/* With `direction` 0, the last search again. */
static struct error *search(struct viewer *viewer, int direction)
{
    if (direction || !viewer->search) {
        char *text = dialog_ask(&viewer->backdrop, "Search for:");
        if (!text)
            return NULL;
        free(viewer->search);
        viewer->search = text;
        viewer->search_direction = direction ? direction : 1;
    }
    if (annotate_pane_find(viewer->pane, viewer->search, viewer->search_direction,
                           viewer->backdrop.screen))
        return NULL;
    return error_new("'%s' was not found", viewer->search);
}

static bool toggle(struct viewer *viewer, int key)
{
    struct annotate_style *style = viewer->browsing->style;
    const struct {
        int key;
        bool *setting;
    } switches[] = {
        {'s', &style->no_source},           {'l', &style->full_paths},
        {'p', &style->percent_type.global}, {'b', &style->percent_type.hits},
        {'j', &viewer->looks.no_arrows},    {'J', &viewer->looks.jump_counts},
        {'o', &viewer->looks.addresses},
    };
    for (size_t i = 0; i < COUNT_OF(switches); i++) {
        if (switches[i].key == key) {
            *switches[i].setting = !*switches[i].setting;
            annotate_pane_lay_out(viewer->pane);
            return true;
        }
    }
    return false;
}

static void cycle_costs(struct annotate_style *style)
{
    bool showed_percent = !style->show_period && !style->show_samples;
    style->show_samples = style->show_period;
    style->show_period = showed_percent;
}

/* An error is shown to the user. */
static struct error *handle(struct viewer *viewer, int key)
{
    struct annotate_pane *pane = viewer->pane;
    const struct screen *screen = viewer->backdrop.screen;
    int height = layout_of(screen).height;
    ptrdiff_t rank = (ptrdiff_t)pane->hot_rank + (key == KEY_TAB ? 1 : -1);
    list_window_move(&pane->window, key_movement(key, height), pane->rows.count, height);
    if (key_movement(key, height) || key_scrolls(key, &pane->scroll) || toggle(viewer, key))
        return NULL;
    switch (key) {
    case KEY_RETURN:
        return follow(viewer);
    case 'H':
    case KEY_TAB:
    case KEY_BACK_TAB:
        return annotate_pane_go_hot(pane, key == 'H' ? 0 : rank, screen)
                   ? NULL
                   : error_new("no sample fell in this function itself");
    case '/':
    case '?':
    case 'n':
        return search(viewer, (key == '/') - (key == '?'));
    case '<':
        return arrive(viewer, show_page(viewer, viewer->page - 1, -1));
    case '>':
        return arrive(viewer, show_page(viewer, viewer->page + 1, 1));
    case 't':
        cycle_costs(viewer->browsing->style);
        return NULL;
    case 'h':
    case KEY_FUNCTION_1:
        dialog_text(&viewer->backdrop, HELP);
        return NULL;
    case KEY_REDRAW:
        return NULL;
    default:
        return key_leaves(key) ? go_back(viewer) : error_new("no such key; h lists the keys");
    }
}

static void draw(void *context)
{
    struct viewer *viewer = context;
    annotate_pane_draw(viewer->pane, viewer->backdrop.screen, viewer->looks, viewer->message);
}

struct error *annotate_browse(struct screen *screen, const struct annotate_browsing *browsing)
{
    AUTO(viewer_deinit)
    struct viewer viewer = {.browsing = browsing,
                            .sources = source_files_create(&browsing->style->sources)};
    if (browsing->filter) {
        viewer.tasks.comms = browsing->filter->comms;
        viewer.tasks.pids = browsing->filter->pids;
        viewer.tasks.tids = browsing->filter->tids;
    }
    use_profile(&viewer, browsing->profile);
    TRY(show_page(&viewer, 0, 1));
    AUTO_PTR(screen_close) struct screen *own_screen = NULL;
    if (!screen)
        TRY(screen_open(&own_screen));
    viewer.backdrop = (struct dialog_backdrop){
        .screen = screen ? screen : own_screen, .draw = draw, .context = &viewer};
    TRY(arrive(&viewer, NULL));
    for (;;) {
        draw(&viewer);
        int key = screen_read_key(viewer.backdrop.screen, browsing->rolling ? LIVE_POLL_MS : -1);
        if (key == KEY_LEAVE || (key_leaves(key) && !viewer.departures.count))
            return NULL;
        if (key == KEY_NONE_YET)
            TRY(refresh(&viewer));
        else
            message_replace(&viewer.message, handle(&viewer, key));
    }
}
