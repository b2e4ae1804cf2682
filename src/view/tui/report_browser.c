#include "view/tui/report_browser.h"

#include "view/overview.h"
#include "view/tui/annotate_browser.h"
#include "view/tui/report_pane.h"

#include <inttypes.h>

static const char HINTS[] = "h help  Enter open  a annotate  / search  t thread  d dso  q quit";
static const char HELP[] =
    "Arrows, PgUp, PgDn  Move and scroll; also Space, Home and End\n"
    "Enter, +            Open or close one level of call chains\n"
    "e  c                Open or close all of this entry\n"
    "E  C                Open or close all entries\n"
    "a                   Annotate the function\n"
    "t  d  k             Zoom to the thread, the dso or the kernel, or back\n"
    "Esc                 Undo the search or the last zoom\n"
    "/                   Show only the names that hold some text\n"
    "Tab, Shift+Tab      The next or the previous event\n"
    "0 to 9              Order by that event of the group\n"
    "m                   A menu for this entry\n"
    "v                   Python and Java: their own frames, all, or the native ones\n"
    "F                   Shares of the zoom or of everything\n"
    "L                   Hide what is under some percentage\n"
    "H  V                Column headers; dsos in call chains\n"
    "i                   The recording, and how far it can be trusted\n"
    "f  z                Live: freeze; forget or fade old samples\n"
    "q                   Quit\n";

struct browser {
    const struct report_browsing *browsing;
    struct dialog_backdrop backdrop;
    struct report_pane pane;
    struct profile *own_profile;                   /* a copy from the rolling profile, or NULL */
    struct profile *by_frames[FRAME_CHOICE_COUNT]; /* those that were read again */
    struct annotate_style annotate;
    char *message;
    bool frozen;
};

static void browser_deinit(struct browser *browser)
{
    report_pane_deinit(&browser->pane);
    rolling_release(browser->own_profile);
    for (size_t i = 0; i < FRAME_CHOICE_COUNT; i++)
        if (browser->by_frames[i])
            profile_destroy(browser->by_frames[i]);
    free(browser->message);
}

static void draw(void *context)
{
    struct browser *browser = context;
    const struct profile *profile = browser->pane.profile;
    AUTO(out_deinit) struct out state = {0};
    if (browser->browsing->rolling)
        out_string(&state, browser->frozen ? ", frozen" : ", live");
    if (profile_offers_frames(profile, FRAMES_ALL))
        out_printf(&state, ", %s frames (v)", frame_choice_name(profile->system.frames));
    report_pane_draw(&browser->pane, browser->backdrop.screen, out_peek(&state),
                     browser->message ? browser->message : HINTS);
}

/* An inlined function's code is in a function that it was inlined into. */
static const struct code_function *function_with_code(const struct profile *profile,
                                                      const struct table_row *row,
                                                      const struct code_function *function)
{
    if (function->kind != FUNCTION_INLINED)
        return function;
    uint32_t stack = row->subject.key->stack;
    while (stack != EMPTY_STACK && profile_stack_function(profile, stack) != function)
        stack = profile->stacks.items[stack].caller;
    for (uint32_t any = EMPTY_STACK + 1; !stack && any < profile->stacks.count; any++) {
        if (profile_stack_function(profile, any) == function)
            stack = any;
    }
    while (stack != EMPTY_STACK && profile_stack_function(profile, stack)->kind == FUNCTION_INLINED)
        stack = profile->stacks.items[stack].caller;
    return stack ? profile_stack_function(profile, stack)
                 : location_function(profile->locations, row->subject.key->leaf);
}

static bool rows_have(const struct report_pane *pane, enum sort_trait traits)
{
    VEC_FOREACH (key, &pane->report.keys) {
        if (sort_key_has(key, traits))
            return true;
    }
    return false;
}

/* NULL if the cursor's line is not about one function. */
static const struct code_function *current_function(struct report_pane *pane)
{
    return pane->outline.cursor.line || rows_have(pane, SORT_SYMBOLS | SORT_LINES)
               ? report_pane_function(pane)
               : NULL;
}

static struct error *annotate(struct browser *browser)
{
    struct report_pane *pane = &browser->pane;
    const struct code_function *function = current_function(pane);
    if (function)
        function = function_with_code(pane->profile, report_pane_row(pane), function);
    if (!function || function->kind != FUNCTION_SYMBOL)
        return error_new("there is no named function on this line to annotate");
    AUTO(annotate_columns_deinit) struct annotate_columns columns = {0};
    for (uint32_t i = 0; i < pane->span.count; i++)
        VEC_PUSH(&columns.events, pane->span.first + i);
    VEC_FOREACH (ratio, &pane->report.ratios) {
        if (ratio_is_within(ratio, pane->span.first, pane->span.count))
            VEC_PUSH(&columns.ratios, *ratio);
    }
    /* The viewer follows functions from copy to copy. */
    struct rolling_profile *rolling = browser->frozen ? NULL : browser->browsing->rolling;
    if (rolling)
        rolling_pin(rolling, pane->profile);
    struct error *error = annotate_browse(
        browser->backdrop.screen,
        &(struct annotate_browsing){.profile = pane->profile,
                                    .filter = &pane->filter,
                                    .rolling = rolling,
                                    .style = &browser->annotate,
                                    .pages = &(struct annotate_page){function, &columns},
                                    .page_count = 1});
    if (rolling)
        rolling_pin(rolling, NULL);
    return error;
}

static bool has_key(const struct report_pane *pane, const char *name)
{
    VEC_FOREACH (key, &pane->report.keys) {
        if (text_equals(sort_key_name(key), name))
            return true;
    }
    return false;
}

/* The zoom that `key` would lead to. False if the line has no such thing to zoom to. */
static bool zoom_after(struct report_pane *pane, int key, struct report_zoom *zoom)
{
    const struct table_row *row = report_pane_row(pane);
    *zoom = pane->zoom;
    zoom->dso_was_last = key != 't';
    if (key == 't' && zoom->comm) {
        *zoom = (struct report_zoom){.dso = zoom->dso};
    } else if (key != 't' && zoom->dso) {
        zoom->dso = NULL;
    } else if (key == 'k') {
        zoom->dso = "[kernel.kallsyms]";
    } else if (!row) {
        return false;
    } else if (key == 't') {
        const struct profile_task *task = &pane->profile->tasks.items[row->subject.key->task];
        zoom->comm = task->comm;
        zoom->tid = has_key(pane, "pid") || has_key(pane, "tid") ? task->tid : 0;
        return zoom->tid || has_key(pane, "comm");
    } else {
        const struct code_function *function = report_pane_function(pane);
        const struct binary *binary = function ? function->binary : row->subject.key->leaf->binary;
        zoom->dso = binary ? binary_name(binary) : NULL;
        return binary && (current_function(pane) || has_key(pane, "dso"));
    }
    return true;
}

static struct error *zoom(struct report_pane *pane, int key)
{
    struct report_zoom next;
    if (!zoom_after(pane, key, &next))
        return error_new("this line has no %s to zoom to; see --sort",
                         key == 't' ? "thread" : "dso");
    /* The names must outlive a live profile's copy. */
    next.comm = next.comm ? intern_copy(&pane->zoom_names, next.comm) : NULL;
    next.dso = next.dso ? intern_copy(&pane->zoom_names, next.dso) : NULL;
    pane->zoom = next;
    report_pane_build(pane);
    return NULL;
}

static struct error *step_back(struct report_pane *pane)
{
    if (pane->search && *pane->search) {
        *pane->search = '\0';
        report_pane_show_rows(pane);
        return NULL;
    }
    if (!pane->zoom.comm && !pane->zoom.dso)
        return error_new("there is no zoom to undo; q quits");
    return zoom(pane, pane->zoom.dso && (pane->zoom.dso_was_last || !pane->zoom.comm) ? 'd' : 't');
}

/* Returns the key that does what was chosen. */
static int offer_menu(struct browser *browser)
{
    struct report_pane *pane = &browser->pane;
    AUTO(arena_deinit) struct arena arena = {0};
    AUTO_VEC string_vec items = {0};
    int keys[5];
    const struct code_function *function = current_function(pane);
    struct report_zoom next;
    if (function) {
        keys[items.count] = 'a';
        VEC_PUSH(&items, arena_printf(&arena, "Annotate %s", function_name(function)));
    }
    for (const char *key = "td"; *key; key++) {
        if (!zoom_after(pane, *key, &next))
            continue;
        const char *into = *key == 't' ? next.comm : next.dso;
        const char *out_of = *key == 't' ? pane->zoom.comm : pane->zoom.dso;
        keys[items.count] = (unsigned char)*key;
        VEC_PUSH(&items, arena_printf(&arena, "Zoom %s %s %s", into ? "into" : "out of",
                                      *key == 't' ? "thread" : "dso", into ? into : out_of));
    }
    keys[items.count] = 'i';
    VEC_PUSH(&items, "About the recording");
    int choice = dialog_menu(&browser->backdrop, &items);
    return choice < 0 ? KEY_REDRAW : keys[choice];
}

static struct error *switch_event(struct report_pane *pane, bool forwards)
{
    AUTO_VEC VEC(struct event_span) others = {0};
    size_t before = 0;
    for (struct event_span span = {0}; report_next_span(&pane->report, pane->profile, &span);) {
        before += span.first < pane->span.first;
        if (span.first != pane->span.first)
            VEC_PUSH(&others, span);
    }
    if (!others.count)
        return error_new("no other event has samples");
    pane->span = others.items[(before + (forwards ? 0 : others.count - 1)) % others.count];
    report_pane_build(pane);
    outline_move(&pane->outline, key_movement(KEY_TO_FIRST, 1), 1);
    return NULL;
}

static void search(struct browser *browser)
{
    char *text = dialog_ask(&browser->backdrop, "Show the names that hold:");
    if (text) {
        free(browser->pane.search);
        browser->pane.search = text;
        report_pane_show_rows(&browser->pane);
    }
}

static struct error *ask_limit(struct browser *browser)
{
    struct report_settings *settings = &browser->pane.report.settings;
    AUTO_FREE char *text = dialog_ask(&browser->backdrop, "Hide what is under this percentage:");
    double limit;
    if (!text)
        return NULL;
    text[strcspn(text, "%")] = '\0';
    if (!parse_double(text, &limit) || limit < 0 || limit > 100)
        return error_new("'%s' is not a percentage from 0 to 100", text);
    settings->percent_limit = settings->call_graph.threshold = limit;
    report_pane_build(&browser->pane);
    return NULL;
}

static void show_overview(struct browser *browser)
{
    AUTO(overview_deinit) struct profile_overview overview;
    overview_init(&overview, browser->pane.profile);
    out_move(&overview.trust, &overview.origin);
    dialog_text(&browser->backdrop, out_peek(&overview.trust));
}

static struct error *handle_live_key(struct browser *browser, int key)
{
    struct rolling_profile *rolling = browser->browsing->rolling;
    if (!rolling || (key != 'f' && key != 'z'))
        return error_new("no such key; h lists the keys");
    if (key == 'z')
        return error_new(rolling_toggle_zero(rolling) ? "each update starts from zero"
                                                      : "old samples fade");
    browser->frozen = !browser->frozen;
    return NULL;
}

static struct error *switch_frames(struct browser *browser)
{
    const struct report_browsing *browsing = browser->browsing;
    struct report_pane *pane = &browser->pane;
    if (!profile_offers_frames(pane->profile, FRAMES_ALL))
        return error_new("this profile has only native frames");
    enum frame_choice next = profile_next_frames(pane->profile, pane->profile->system.frames);
    if (browsing->rolling) {
        rolling_choose_frames(browsing->rolling, next);
        return error_new("starting from zero with %s frames", frame_choice_name(next));
    }
    struct profile **loaded = &browser->by_frames[next];
    if (next != browsing->profile->system.frames && !*loaded) {
        struct error *error = browsing->loader.load(browsing->loader.context, next, loaded);
        screen_repaint(browser->backdrop.screen);
        TRY(error);
    }
    pane->profile = *loaded ? *loaded : browsing->profile;
    report_pane_build(pane);
    outline_move(&pane->outline, key_movement(KEY_TO_FIRST, 1), 1);
    return NULL;
}

static bool handle_outline_key(struct outline *outline, int key)
{
    if (key == '+' || key == 'e')
        outline_toggle(outline, key == 'e');
    else if (key == 'E' || key == 'C')
        outline_fold_all(outline, key == 'E');
    else if (key == 'c')
        outline_close_row(outline);
    else
        return key == KEY_RETURN && outline_toggle(outline, false);
    return true;
}

/* An error is shown to the user. */
static struct error *handle(struct browser *browser, int key)
{
    struct report_pane *pane = &browser->pane;
    int height = report_pane_height(pane, browser->backdrop.screen);
    outline_move(&pane->outline, key_movement(key, height), height);
    if (key_movement(key, height) || key_scrolls(key, &pane->scroll) ||
        handle_outline_key(&pane->outline, key))
        return NULL;
    switch (key) {
    case KEY_RETURN:
    case 'm':
        return handle(browser, offer_menu(browser));
    case 'a':
        return annotate(browser);
    case 't':
    case 'd':
    case 'k':
        return zoom(pane, key);
    case KEY_ESCAPE:
        return step_back(pane);
    case KEY_TAB:
    case KEY_BACK_TAB:
        return switch_event(pane, key == KEY_TAB);
    case '0' ... '9':
        if ((uint32_t)(key - '0') >= pane->span.count)
            return error_new("the events shown are numbered 0 to %u", pane->span.count - 1);
        pane->report.settings.group_sort_index = key - '0';
        report_pane_build(pane);
        return NULL;
    case 'v':
        return switch_frames(browser);
    case 'F':
        pane->report.settings.relative = !pane->report.settings.relative;
        report_pane_build(pane);
        return NULL;
    case '/':
        search(browser);
        return NULL;
    case 'L':
        return ask_limit(browser);
    case 'H':
        pane->no_headers = !pane->no_headers;
        return NULL;
    case 'V':
        pane->verbose = !pane->verbose;
        return NULL;
    case 'i':
        show_overview(browser);
        return NULL;
    case 'h':
    case '?':
    case KEY_FUNCTION_1:
        dialog_text(&browser->backdrop, HELP);
        return NULL;
    case KEY_REDRAW:
        return NULL;
    default:
        return handle_live_key(browser, key);
    }
}

static void use_profile(struct browser *browser, const struct profile *profile)
{
    struct report_pane *pane = &browser->pane;
    /* Until there are rows, look for an event that has some. */
    struct event_span span = {0};
    if (!pane->section.rows.count && report_next_span(&pane->report, profile, &span))
        pane->span = span;
    pane->profile = profile;
    report_pane_build(pane);
}

/* False if there is nothing new to draw. */
static bool refresh(struct browser *browser)
{
    struct profile *newer =
        browser->frozen ? NULL : rolling_take(browser->browsing->rolling, false);
    if (!newer)
        return false;
    AUTO_PTR(rolling_release) struct profile *older = browser->own_profile;
    use_profile(browser, browser->own_profile = newer);
    if (browser->browsing->repaints)
        screen_repaint(browser->backdrop.screen);
    return true;
}

static int next_key(struct browser *browser)
{
    struct screen *screen = browser->backdrop.screen;
    for (;;) {
        int key = screen_read_key(screen, browser->browsing->rolling ? LIVE_POLL_MS : -1);
        if (key != KEY_NONE_YET || refresh(browser))
            return key;
    }
}

void report_browse(struct screen *screen, const struct report_browsing *browsing)
{
    AUTO(browser_deinit)
    struct browser browser = {.browsing = browsing,
                              .backdrop = {.screen = screen, .draw = draw, .context = &browser},
                              .pane = {.report = *browsing->report, .span = {0, 1}},
                              .own_profile = browsing->first_copy,
                              .annotate = browsing->annotate};
    use_profile(&browser, browsing->profile);
    if (browsing->warning)
        browser.message = xasprintf("warning (see i): %s", browsing->warning);
    for (;;) {
        draw(&browser);
        int key = next_key(&browser);
        if (key != KEY_ESCAPE && key_leaves(key))
            return;
        if (key != KEY_NONE_YET)
            message_replace(&browser.message, handle(&browser, key));
    }
}
