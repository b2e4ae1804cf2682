#include "probe/dwarf/dies.h"
#include "probe/resolve.h"
#include "probe/sites/kprobe_blacklist.h"
#include "probe/sites/points.h"
#include "probe/sites/regions.h"
#include "probe/spec/pattern.h"
#include "stap/probes/points.h"

#include <ctype.h>
#include <inttypes.h>

enum {
    MOST_ACTIVE = 4096 /* the kernel's limit on the calls that one return probe follows */
};

/* FUNCTION[@FILE[:LINES|+LINES]], and what follows it in the point. */
struct code_request {
    struct stap_point_reader *reader;
    struct probe_image *image;
    const char *prefix, *suffix;
    const char *function, *file, *lines, *label;
    bool relative;
    bool is_statement, nearest;
    bool only_calls, only_inlined, only_exported;
};

static void parse_pattern(struct code_request *request, const char *pattern)
{
    char *text = arena_strdup(&request->reader->session->arena, pattern);
    char *file = strrchr(text, '@');
    request->function = text;
    if (!file)
        return;
    *file++ = 0;
    request->file = file;
    char *mark = file + strlen(file);
    while (mark > file && (isdigit((unsigned char)mark[-1]) || strchr(",-*", mark[-1])))
        mark--;
    if (mark > file && *mark && strchr(":+", mark[-1])) {
        request->lines = mark;
        request->relative = mark[-1] == '+';
        mark[-1] = 0;
    }
}

static struct probe_point function_point(const char *name, const char *file, enum point_kind kind)
{
    return (struct probe_point){
        .kind = kind, .name = name, .glob = glob_has_wildcard(name) ? name : NULL, .source = file};
}

/* The kernel's files are named from the top of its source. */
static const char *spell_place(const struct code_request *request, struct probe_site *site,
                               const char *file, uint64_t line)
{
    if (!file && site->scope.addr) {
        file = die_file(&site->scope, DW_AT_decl_file);
        line = die_number(&site->scope, DW_AT_decl_line, 0);
    }
    if (!file)
        return site->function;
    return arena_printf(&request->image->arena, "%s@%s:%" PRIu64, site->function, file, line);
}

static struct stap_site_origin *add_site(const struct code_request *request,
                                         const struct probe_site *site, enum point_kind kind,
                                         const char *name)
{
    struct stap_point_reader *reader = request->reader;
    struct stap_site_origin *origin = &reader->origin;
    origin->kind = ORIGIN_CODE;
    origin->name = name;
    origin->function = site->function;
    origin->image = request->image;
    origin->point_kind = kind;
    origin->entry = *site;
    origin->entry.symbol = image_function_at(request->image, site->address);
    origin->site = origin->entry;
    if (kind == POINT_ENTRY)
        probe_adjust_entry(request->image, &origin->site, true);
    return session_add_site(reader->session, origin, reader->sites);
}

static const char *site_name(const struct code_request *request, const char *place)
{
    return arena_printf(&request->image->arena, "%s.%s(\"%s\")%s", request->prefix,
                        request->is_statement ? "statement" : "function", place, request->suffix);
}

static void add_labels(const struct code_request *request, struct probe_site *function,
                       Dwarf_Die *scope, int depth)
{
    DIE_FOREACH_CHILD(child, scope)
    {
        const char *name = dwarf_tag(&child) == DW_TAG_label ? dwarf_diename(&child) : NULL;
        Dwarf_Addr address;
        if (dwarf_tag(&child) == DW_TAG_lexical_block && depth < DIE_MAX_DEPTH)
            add_labels(request, function, &child, depth + 1);
        if (!name || !glob_matches(request->label, name) || dwarf_lowpc(&child, &address) != 0)
            continue;
        struct probe_site site = *function;
        site.address = address;
        site.begins_scope = false;
        site.detour = 0;
        add_site(request, &site, POINT_LINE,
                 arena_printf(&request->image->arena, "%s.label(\"%s\")",
                              site_name(request, spell_place(request, function, NULL, 0)), name));
    }
}

static bool is_wanted(const struct code_request *request, const struct probe_site *site)
{
    if (request->only_exported && (site->inlined || !site->symbol || !site->symbol->global))
        return false;
    return site->inlined ? !request->only_calls : !request->only_inlined;
}

static struct error *add_functions(const struct code_request *request, const char *name)
{
    struct probe_point point = function_point(
        name, request->file, request->reader->origin.is_return ? POINT_RETURN : POINT_ENTRY);
    AUTO_VEC site_vec sites = {0};
    AUTO(map_deinit) struct map entries = {0};
    TRY(point_sites(request->image, &point, &sites));
    VEC_FOREACH (site, &sites) {
        /* Aliases are one function. */
        if (!is_wanted(request, site) || (!site->inlined && (*map_at(&entries, site->address))++))
            continue;
        if (!request->label)
            add_site(request, site, POINT_ENTRY,
                     site_name(request, spell_place(request, site, NULL, 0)));
        else if (site->scope.addr)
            add_labels(request, site, &site->scope, 0);
    }
    return NULL;
}

static uint32_t nearest_line(const u32_vec *lines, uint64_t wanted)
{
    uint32_t best = 0;
    VEC_FOREACH (line, lines)
        if (!best || llabs((long long)(*line - wanted)) <= llabs((long long)(best - wanted)))
            best = *line;
    return best;
}

/* Whether "12,20-24" or "*" holds one of the `lines` that can be probed. */
static bool holds_line(const struct code_request *request, uint32_t base, const u32_vec *lines,
                       uint32_t line)
{
    for (const char *at = request->lines; isdigit((unsigned char)*at); at += *at == ',') {
        char *end;
        uint64_t first = base + strtoull(at, &end, 10);
        uint64_t last = *end == '-' ? base + strtoull(end + 1, &end, 10) : first;
        bool may_move = request->nearest || !request->is_statement;
        if ((line >= first && line <= last) || (may_move && line == nearest_line(lines, first)))
            return true;
        at = end;
    }
    return text_equals(request->lines, "*");
}

static struct error *add_line(const struct code_request *request, struct source_region *region,
                              uint32_t line, const struct kprobe_blacklist *blacklist,
                              struct map *functions)
{
    AUTO_VEC site_vec sites = {0};
    region_sites(request->image, region, &line, 1, &sites);
    sites_deduplicate(&sites);
    VEC_FOREACH (site, &sites) {
        if (!request->is_statement) {
            if (!(*map_at(functions, hash_text(site->function)))++)
                TRY(add_functions(request, site->function));
        } else if (!kprobe_blacklist_refusal(blacklist, site->address,
                                             image_function_at(request->image, site->address))) {
            add_site(request, site, POINT_LINE,
                     site_name(request, spell_place(request, site, region->path, line)));
        }
    }
    return NULL;
}

static struct error *add_lines(const struct code_request *request)
{
    bool by_file = text_equals(request->function, "*") && !request->relative;
    struct probe_point point = by_file
                                   ? function_point(request->file, NULL, POINT_LINE)
                                   : function_point(request->function, request->file, POINT_LINE);
    AUTO(regions_deinit) struct source_regions regions;
    TRY(regions_init(&regions, request->image, &point));
    AUTO(kprobe_blacklist_deinit) struct kprobe_blacklist blacklist;
    kprobe_blacklist_init(&blacklist, request->image);
    AUTO(map_deinit) struct map functions = {0};
    size_t before = request->reader->sites->count;
    uint32_t nearest = 0;
    VEC_FOREACH (region, &regions.list) {
        AUTO_VEC u32_vec lines = {0};
        region_lines(request->image, region, &lines);
        uint32_t base = request->relative ? region->function_line : 0;
        nearest = nearest_line(&lines, base + strtoull(request->lines, NULL, 10));
        VEC_FOREACH (line, &lines)
            if (holds_line(request, base, &lines, *line))
                TRY(add_line(request, region, *line, &blacklist, &functions));
    }
    if (request->reader->sites->count > before)
        return NULL;
    struct error *error = error_new("%s has no code that can be probed there", request->file);
    return nearest ? error_hint(error, "the nearest line that has is %u, which .nearest would take",
                                nearest)
                   : error;
}

static struct error *add_address(const struct code_request *request, uint64_t address)
{
    AUTO_VEC site_vec sites = {0};
    struct probe_point point = {
        .kind = POINT_ADDRESS, .name = "the address", .number = address, .exact = true};
    TRY(point_sites(request->image, &point, &sites));
    if (sites.items->symbol)
        sites.items->function = sites.items->symbol->name;
    if (request->reader->origin.is_return && sites.items->address != sites.items->frame_entry)
        return error_new("0x%" PRIx64 " is not where a function begins", address);
    add_site(request, sites.items, POINT_ADDRESS,
             arena_printf(&request->image->arena, "%s.%s(0x%" PRIx64 ")%s", request->prefix,
                          request->is_statement ? "statement" : "function", address,
                          request->suffix));
    return NULL;
}

static struct error *add_markers(struct code_request *request, const char *provider,
                                 const char *name)
{
    struct probe_image *image = request->image;
    struct probe_point point = {.kind = POINT_NAMED, .name = name, .group = provider};
    AUTO_VEC marker_vec markers = {0};
    markers_read(image->elf, &markers);
    size_t before = request->reader->sites->count;
    VEC_FOREACH (marker, &markers) {
        if (!marker_matches(marker, &point) || !image_is_code(image, marker->address))
            continue;
        struct probe_site site = site_at(image, marker->address);
        site.function = site.symbol ? site.symbol->name : marker->name;
        site.by_address = true;
        add_site(
            request, &site, POINT_ADDRESS,
            arena_printf(
                &image->arena, "%s%s.mark(\"%s\")", request->prefix,
                provider ? arena_printf(&image->arena, ".provider(\"%s\")", marker->provider) : "",
                marker->name))
            ->marker = arena_copy(&image->arena, marker, sizeof *marker);
    }
    return request->reader->sites->count > before ? NULL : markers_not_found(image, &point);
}

static struct error *refuse_rest(const struct stap_point_reader *reader)
{
    static const char *const reasons[][2] = {
        {"callee", "probe the callee, and test its caller with ustack(1) or stack(1)"},
        {"callees", "probe the callees, and test their caller with ustack(1) or stack(1)"},
        {"plt", "probe the function in its library, with .library(\"PATH\").function"},
        {"insn", "stepping a program changes it; sample it with perf.hw.instructions"},
        {"absolute", "it needs guru mode; without it, the address is checked and probed"}};
    for (size_t i = 0; !point_is_over(reader) && i < COUNT_OF(reasons); i++)
        if (text_equals(reader->next->name, reasons[i][0]))
            return error_new(".%s is not supported: %s", reasons[i][0], reasons[i][1]);
    return NULL;
}

static void take_modifiers(struct code_request *request)
{
    struct stap_point_reader *reader = request->reader;
    const struct stap_component *first = reader->next;
    int64_t most_active = MOST_ACTIVE;
    if (request->is_statement) {
        request->nearest = point_take(reader, "nearest");
        return;
    }
    if (point_take_string(reader, "label", &request->label))
        return;
    request->only_exported = point_take(reader, "exported");
    request->only_calls |= point_take(reader, "call");
    request->only_inlined = point_take(reader, "inline");
    reader->origin.is_return = !request->only_inlined && point_take(reader, "return");
    if (reader->origin.is_return && !point_take_number(reader, "maxactive", &most_active))
        most_active = 0;
    reader->origin.most_active = (unsigned)MIN(MAX(most_active, 0), MOST_ACTIVE);
    for (; first < reader->next; first++)
        if (first->type == STAP_VOID)
            request->suffix =
                arena_printf(&reader->session->arena, "%s.%s", request->suffix, first->name);
}

static struct error *resolve_marker(struct code_request *request, const char *path,
                                    const char *provider, const char *name)
{
    struct stap_point_reader *reader = request->reader;
    if (!point_is_over(reader))
        return NULL;
    if (reader->session->recording)
        return recorded_probes(reader, request->prefix, path, provider ? provider : "*", name);
    TRY(session_image(reader->session, path, NULL, &request->image));
    return add_markers(request, provider, name);
}

static void tell_of_unseen_copies(const struct code_request *request)
{
    struct probe_image *image = request->image;
    if (image->kind != IMAGE_USER && !image_dwarf(image) && !request->only_calls &&
        !request->only_exported && !request->reader->origin.is_return)
        IMAGE_CAVEAT(image, "without the kernel's debug package, inlined copies of %s are not seen",
                     request->function);
}

struct error *code_points_resolve(struct stap_point_reader reader, const char *prefix,
                                  const char *path, const char *module)
{
    struct code_request request = {.reader = &reader,
                                   .prefix = prefix,
                                   .suffix = "",
                                   .only_calls = text_after(prefix, "kprobe")};
    const char *pattern = NULL, *provider = NULL;
    int64_t address = 0;
    if (path) {
        point_take_string(&reader, "provider", &provider);
        if (point_take_string(&reader, "mark", &pattern))
            return resolve_marker(&request, path, provider, pattern);
    }
    request.is_statement = point_take_string(&reader, "statement", &pattern) ||
                           point_take_number(&reader, "statement", &address);
    if (provider || (!request.is_statement && !point_take_string(&reader, "function", &pattern) &&
                     !point_take_number(&reader, "function", &address)))
        return refuse_rest(&reader);
    take_modifiers(&request);
    if (!point_is_over(&reader))
        return refuse_rest(&reader);
    parse_pattern(&request, pattern ? pattern : "");
    if (reader.session->recording && (request.is_statement || !pattern))
        return error_new("a recording does not say which line a probe was on\n"
                         "name its event, as in kernel.trace(\"probe_app:handle_L3\")");
    if (reader.session->recording)
        return recorded_probes(&reader, prefix, path, NULL, request.function);

    TRY(session_image(reader.session, path, module, &request.image));
    if (!pattern)
        return add_address(&request, (uint64_t)address);
    reader.origin.dispensable = glob_has_wildcard(pattern);
    size_t before = reader.sites->count;
    TRY(request.lines ? add_lines(&request) : add_functions(&request, request.function));
    if (reader.sites->count > before) {
        tell_of_unseen_copies(&request);
        return NULL;
    }
    return request.label ? error_new("%s has no label '%s' with code", pattern, request.label)
                         : error_new("no copy of %s is of that kind", pattern);
}
