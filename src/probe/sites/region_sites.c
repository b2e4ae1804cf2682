/* Optimising gcc marks statements that take no instruction, so a row's address need not lie in the
 * ranges of the function that it belongs to. Rows are therefore given to functions by their line
 * first, and by their address second. */
#include "probe/sites/regions.h"

#include "base/sort.h"
#include "base/text.h"
#include "probe/dwarf/dies.h"
#include "probe/sites/fragments.h"
#include "probe/sites/function_code.h"
#include "probe/sites/source.h"
#include "probe/sites/statements.h"
#include "probe/spec/function_name.h"

/* A place where a line may begin. */
struct start {
    uint64_t address;
    unsigned line, column;
    unsigned function_line; /* of the function that the line is in */
    int frame, owner;       /* the owner is -1 if it is not known */
    enum {
        START_ROW,
        START_CALL, /* the entry of an inlined call on this line */
        START_ENTRY /* the entry of a function that is declared on this line */
    } kind;
    bool in_region;
};

/* One unit's share of a region. */
struct view {
    struct probe_image *image;
    struct source_region *region;
    function_die_vec functions;
    unsigned *declared;       /* by function: its line, or 0 if it is in another file */
    VEC(struct keyed) frames; /* the start of each range of code, and its function */
    VEC(struct start) starts;
    struct map files; /* a path's address to 1, or to 2 if it is the region's */
    bool marked;
};

static bool is_region_file(struct view *view, const char *file)
{
    uint64_t *known = map_at(&view->files, (uintptr_t)file);
    if (!*known)
        *known = 1 + source_paths_equal(file, view->region->path);
    return *known == 2;
}

static bool is_instance(const struct view *view, int index)
{
    return !view->region->function ||
           map_get(&view->region->instances, (uintptr_t)view->functions.items[index].die.addr);
}

static void index_functions(struct view *view)
{
    view->declared = NEW_ARRAY(unsigned, view->functions.count + 1);
    for (int i = 0; i < (int)view->functions.count; i++) {
        struct function_die *function = &view->functions.items[i];
        if (is_region_file(view, die_file(&function->die, DW_AT_decl_file)))
            view->declared[i] = (unsigned)die_number(&function->die, DW_AT_decl_line, 0);
        Dwarf_Addr base, start, end;
        for (ptrdiff_t at = 0; function->parent < 0 && function->has_code && is_instance(view, i) &&
                               (at = dwarf_ranges(&function->die, at, &base, &start, &end)) > 0;)
            if (image_is_code(view->image, start))
                VEC_PUSH(&view->frames, (struct keyed){start, (uint64_t)i});
    }
    sort_keyed(view->frames.items, view->frames.count);
}

static int frame_at(const struct view *view, uint64_t address)
{
    size_t count =
        count_at_most(view->frames.items, view->frames.count, sizeof(struct keyed), address);
    int frame = count ? (int)view->frames.items[count - 1].value : -1;
    return frame >= 0 && dwarf_haspc(&view->functions.items[frame].die, address) > 0 ? frame : -1;
}

/* The line of the last function that is declared at or before `line`, lambdas aside. */
static unsigned function_line_before(const struct view *view, unsigned line)
{
    unsigned best = 0;
    for (size_t i = 0; i < view->functions.count; i++) {
        if (view->declared[i] <= best || view->declared[i] > line)
            continue;
        Dwarf_Die *die = &view->functions.items[i].die;
        const char *name = dwarf_diename(die);
        if (name && (view->declared[i] == line || !text_after(name, "operator()")) &&
            !dwarf_hasattr_integrate(die, DW_AT_artificial))
            best = view->declared[i];
    }
    return best;
}

static void find_owner(const struct view *view, struct start *start)
{
    const struct function_die *functions = view->functions.items;
    unsigned floor = view->marked ? function_line_before(view, start->line) : 1;
    int innermost = start->frame, holding = -1, adjoining = -1, any = -1, count = 0;
    for (int i = start->frame; i < (int)view->functions.count; i++) {
        if (functions[i].frame < start->frame ||
            (functions[i].parent < 0 && i > start->frame && functions[i].has_code))
            break;
        Dwarf_Die die = functions[i].die;
        bool fits = view->declared[i] >= MAX(floor, 1) && view->declared[i] <= start->line;
        if (functions[i].frame != start->frame || (view->marked && !fits))
            continue;
        Dwarf_Addr entry;
        bool holds = die_touches(&die, start->address) ||
                     (view->marked && dwarf_entrypc(&die, &entry) == 0 && entry == start->address);
        innermost = holds ? i : innermost;
        if (fits && holds && (holding < 0 || view->declared[i] >= view->declared[holding]))
            holding = i;
        if (view->marked && !holds && dwarf_haspc(&die, start->address - 1) > 0)
            adjoining = i;
        any = i;
        count++;
    }
    if (holding >= 0)
        start->owner = holding;
    else if (!view->marked)
        start->owner = innermost;
    else
        start->owner = count == 1 ? any : adjoining;
    start->function_line = start->owner >= 0 ? view->declared[start->owner] : floor;
}

static void add_start(struct view *view, struct start start)
{
    const struct source_region *region = view->region;
    start.in_region = !region->function || (start.function_line == region->function_line &&
                                            (start.owner < 0 || is_instance(view, start.owner)));
    VEC_PUSH(&view->starts, start);
}

static void add_entries(struct view *view)
{
    for (int i = 0; i < (int)view->functions.count; i++) {
        struct function_die *function = &view->functions.items[i];
        int caller = function->parent;
        bool called_here = caller >= 0 && view->declared[caller] &&
                           is_region_file(view, die_file(&function->die, DW_AT_call_file));
        uint64_t entry;
        if ((!view->declared[i] && !called_here) || !is_instance(view, function->frame) ||
            !function_entry(view->image, &view->functions, i, &entry) ||
            function_is_fragment(view->image, &view->functions, i))
            continue;
        if (view->declared[i])
            add_start(view, (struct start){.address = entry,
                                           .line = view->declared[i],
                                           .column = 0,
                                           .function_line = view->declared[i],
                                           .frame = function->frame,
                                           .owner = i,
                                           .kind = START_ENTRY});
        if (called_here)
            add_start(view, (struct start){
                                .address = entry,
                                .line = (unsigned)die_number(&function->die, DW_AT_call_line, 0),
                                .column = 0,
                                .function_line = view->declared[caller],
                                .frame = function->frame,
                                .owner = caller,
                                .kind = START_CALL});
    }
}

static int compare_starts(const void *a, const void *b, void *starts)
{
    const struct start *x = (struct start *)starts + *(const uint32_t *)a;
    const struct start *y = (struct start *)starts + *(const uint32_t *)b;
    return x->address != y->address ? COMPARE(x->address, y->address) : COMPARE(x, y);
}

/* `lines`, if not NULL, limits the work to the frames that have code for them. */
static void view_init(struct view *view, Dwarf_Die *unit, const uint32_t *lines, size_t count)
{
    view->marked = die_has_statement_marks(unit);
    unit_functions(unit, &view->functions);
    index_functions(view);
    add_entries(view);

    AUTO_VEC statement_row_vec rows = {0};
    statement_rows_of(unit, &rows);
    AUTO_FREE bool *needed = NEW_ARRAY(bool, view->functions.count + 1);
    for (int pass = lines ? 0 : 1; pass < 2; pass++) {
        VEC_FOREACH (row, &rows) {
            bool asked = false;
            for (size_t i = 0; !pass && i < count; i++)
                asked |= lines[i] == row->line;
            if (!(pass || asked) || !row->line || !is_region_file(view, row->file))
                continue;
            struct start start = {.address = row->address,
                                  .line = row->line,
                                  .column = row->column,
                                  .frame = frame_at(view, row->address)};
            if (start.frame >= 0 && !pass) {
                needed[start.frame] = true;
            } else if (start.frame >= 0 && (!lines || needed[start.frame])) {
                find_owner(view, &start);
                add_start(view, start);
            }
        }
    }
}

static void view_deinit(struct view *view)
{
    VEC_FREE(&view->functions);
    VEC_FREE(&view->frames);
    VEC_FREE(&view->starts);
    map_deinit(&view->files);
    free(view->declared);
}

static int compare_lines(const void *a, const void *b)
{
    return COMPARE(*(const uint32_t *)a, *(const uint32_t *)b);
}

void region_lines(struct probe_image *image, struct source_region *region, u32_vec *lines)
{
    AUTO(map_deinit) struct map seen = {0};
    VEC_FOREACH (unit, &region->units) {
        AUTO(view_deinit) struct view view = {.image = image, .region = region};
        view_init(&view, unit, NULL, 0);
        VEC_FOREACH (start, &view.starts) {
            if (start->in_region && start->line >= region->function_line &&
                !(*map_at(&seen, start->line))++)
                VEC_PUSH(lines, start->line);
        }
    }
    VEC_SORT(lines, compare_lines);
}

static struct probe_site site_of(struct view *view, const struct start *start)
{
    struct probe_image *image = view->image;
    struct function_die *functions = view->functions.items;
    struct probe_site site = {.address = start->address,
                              .function = view->region->function,
                              .frame = functions[start->frame].die,
                              .inlined = start->owner != start->frame,
                              .begins_scope = start->kind == START_ENTRY};
    if (start->owner >= 0)
        site.scope = functions[start->owner].die;
    if (!function_entry(image, &view->functions, start->frame, &site.frame_entry))
        site.frame_entry = 0;
    if (site.function)
        return site;

    Dwarf_Die *named = start->owner >= 0 ? &site.scope : &site.frame;
    for (size_t i = 0; start->owner < 0 && i < view->functions.count; i++)
        if (view->declared[i] && view->declared[i] == start->function_line)
            named = &functions[i].die;
    const char *linkage = die_linkage_name(named);
    site.function = linkage && symbol_name_is_mangled(linkage)
                        ? function_name_of(linkage, &image->arena).name
                        : die_qualified_name(named, &image->arena);
    site.function = site.function ? site.function : path_basename(view->region->path);
    return site;
}

static bool same_group(const struct start *a, const struct start *b)
{
    return a->in_region && a->line == b->line && a->frame == b->frame && a->owner == b->owner;
}

/* Adds the sites for the starts of one line in one copy of one function. */
static void add_group(struct view *view, const struct start *member, site_vec *sites)
{
    unsigned column = UINT32_MAX;
    VEC_FOREACH (start, &view->starts) {
        if (same_group(start, member) && start->kind == START_ENTRY) {
            VEC_PUSH(sites, site_of(view, start));
            return;
        }
        if (same_group(start, member) && start->kind == START_ROW)
            column = MIN(column, start->column);
    }
    /* A fragment's own first row is at the function's name, and is no call. */
    if (member->line == member->function_line && member->owner >= 0 &&
        function_is_fragment(view->image, &view->functions, member->owner))
        return;

    AUTO_VEC u32_vec order = {0};
    for (uint32_t i = 0; i < view->starts.count; i++)
        if (view->starts.items[i].frame == member->frame)
            VEC_PUSH(&order, i);
    if (order.count)
        qsort_r(order.items, order.count, sizeof *order.items, compare_starts, view->starts.items);

    AUTO_VEC flow_mark_vec marks = {0};
    VEC_FOREACH (index, &order) {
        const struct start *start = &view->starts.items[*index];
        struct flow_mark mark = {.address = start->address, .kind = MARK_OTHER};
        bool by_column = view->marked && column != UINT32_MAX;
        if (same_group(start, member) &&
            (!by_column || (start->kind == START_ROW && start->column == column)))
            mark.kind = MARK_CANDIDATE;
        else if (by_column && start->kind == START_ROW &&
                 start->function_line == member->function_line && start->line != member->line)
            mark.kind = MARK_RESET;
        VEC_PUSH(&marks, mark);
    }

    struct probe_site site = site_of(view, member);
    AUTO(function_code_deinit) struct function_code code;
    function_code_init(&code, view->image, &site);
    function_code_find_first(&code, &marks);
    VEC_FOREACH (mark, &marks) {
        site.address = mark->address;
        if (mark->first)
            VEC_PUSH(sites, site);
    }
}

static void add_line(struct view *view, uint32_t line, site_vec *sites)
{
    AUTO(map_deinit) struct map done = {0};
    VEC_FOREACH (start, &view->starts) {
        if (start->line == line && start->in_region &&
            !(*map_at(&done, key_pair((uint32_t)start->frame, (uint32_t)start->owner)))++)
            add_group(view, start, sites);
    }
}

void region_sites(struct probe_image *image, struct source_region *region, const uint32_t *lines,
                  size_t count, site_vec *sites)
{
    VEC_FOREACH (unit, &region->units) {
        AUTO(view_deinit) struct view view = {.image = image, .region = region};
        view_init(&view, unit, lines, count);
        for (size_t i = 0; i < count; i++)
            add_line(&view, lines[i], sites);
    }
}
