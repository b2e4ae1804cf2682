/* SystemTap's probe points: perf.hw.*, perf.sw.*, perf.hw_cache.* and perf.type(N).config(M),
 * each followed by any of .sample(N), .hz(N), .process("PATH") and .counter("NAME"), and ?. */
#include "base/out.h"
#include "base/text.h"
#include "event/access.h"
#include "event/generic.h"
#include "event/resolve.h"

#include <ctype.h>
#include <strings.h>

enum {
    DEFAULT_PERIOD = 1000000
};

enum point_part {
    PART_TYPE,
    PART_CONFIG,
    PART_SAMPLE,
    PART_HZ,
    PART_PROCESS,
    PART_COUNTER,
    PART_COUNT
};

static const char *const part_names[] = {"type", "config", "sample", "hz", "process", "counter"};

struct point {
    struct event_token name; /* up to the first part: "perf.hw.*", or just "perf" */
    const char *suffix;      /* the rest as it was typed, without the ? */
    struct event_token parts[PART_COUNT];
    bool optional;
};

static enum point_part part_named(const char *text, size_t size)
{
    enum point_part part = 0;
    while (part < PART_COUNT &&
           (strlen(part_names[part]) != size || strncasecmp(text, part_names[part], size) != 0))
        part++;
    return part;
}

/* Up to the first component that is a part, or has an argument. */
static size_t name_size(const char *text)
{
    size_t size = strlen("perf");
    while (text[size] == '.') {
        const char *component = text + size + 1;
        size_t length = strcspn(component, ".(?:");
        if (component[length] == '(' || part_named(component, length) != PART_COUNT)
            break;
        size += 1 + length;
    }
    return size;
}

static struct error *scan_argument(struct event_scanner *scanner, bool is_string,
                                   struct event_token *argument)
{
    if (!scan_char(scanner, '('))
        return syntax_expected(scanner, "'('");
    scan_space(scanner);
    bool quoted = is_string && scan_char(scanner, '"');
    *argument = scan_word(scanner, strcspn(scanner->at, quoted ? "\"" : ") \t"));
    if (!argument->size)
        return syntax_expected(scanner, is_string ? "a string in double quotes" : "a number");
    if (quoted && !scan_char(scanner, '"'))
        return syntax_expected(scanner, "'\"'");
    scan_space(scanner);
    return scan_char(scanner, ')') ? NULL : syntax_expected(scanner, "')'");
}

static struct error *scan_part(struct event_scanner *scanner, struct point *point)
{
    struct event_token name = scan_letters(scanner);
    enum point_part part = part_named(name.text, name.size);
    if (part == PART_COUNT) {
        struct nearest_name nearest = {.wanted = name.text};
        for (part = 0; part < PART_COUNT; part++)
            nearest_offer(&nearest, part_names[part]);
        return nearest_hint(&nearest, syntax_error(scanner, name,
                                                   "unknown part '%s' of a probe point: expected "
                                                   "type, config, sample, hz, process or counter",
                                                   name.text));
    }
    if (point->parts[part].text)
        return syntax_error(scanner, name, "'.%s' is given twice", name.text);
    if (part == PART_PROCESS && *scanner->at != '(') {
        point->parts[part] = scan_word(scanner, 0);
        return NULL;
    }
    return scan_argument(scanner, part >= PART_PROCESS, &point->parts[part]);
}

static struct error *scan_point(struct event_resolver *resolver, struct point *point)
{
    const struct event_syntax *syntax = &resolver->syntax;
    struct event_scanner scanner = *resolver->scanner;
    scanner.at = syntax->head.at;
    point->name = scan_word(&scanner, name_size(syntax->head.text));
    const char *parts = scanner.at;
    while (scan_char(&scanner, '.'))
        TRY(scan_part(&scanner, point));
    const char *parts_end = scanner.at;
    point->optional = scan_char(&scanner, '?');
    size_t scanned = scanner.at - syntax->head.at;
    if (scanned > syntax->head.size ||
        (scanned < syntax->head.size &&
         strrchr(syntax->head.text, ':') != syntax->head.text + scanned))
        return syntax_expected(&scanner, "'.', '?', modifiers or the end of the probe point");
    point->suffix = arena_printf(scanner.arena, "%.*s%s", (int)(parts_end - parts), parts,
                                 syntax->whole.text + scanned);
    return scanned < syntax->head.size ? event_resolver_take_modifiers(resolver) : NULL;
}

static struct error *read_parts(const struct event_scanner *scanner, const struct point *point,
                                struct event *event)
{
    const struct event_token *parts = point->parts;
    uint64_t numbers[PART_PROCESS] = {0};
    for (enum point_part part = 0; part < PART_PROCESS; part++)
        if (parts[part].text)
            TRY(word_number(scanner, parts[part], &numbers[part]));
    bool named = point->name.size > strlen("perf");
    if (named == !!parts[PART_TYPE].text || named == !!parts[PART_CONFIG].text)
        return syntax_error(scanner, point->name,
                            "bad probe point: expected either a name such as perf.sw.cpu_clock, "
                            "or perf.type(N).config(M)");
    if (numbers[PART_TYPE] > UINT32_MAX)
        return syntax_error(scanner, parts[PART_TYPE], "the type is too wide: expected 32 bits");
    for (enum point_part part = PART_SAMPLE; part <= PART_HZ; part++)
        if (parts[part].text && (!numbers[part] || numbers[part] > INT64_MAX))
            return syntax_error(scanner, parts[part], "bad rate: expected 1 to 2^63-1");
    if (parts[PART_SAMPLE].text && parts[PART_HZ].text)
        return syntax_error(scanner, parts[PART_HZ], "two rates: expected .sample or .hz");
    *event = (struct event){
        .attr = {.type = numbers[PART_TYPE], .config = numbers[PART_CONFIG]},
        .params = {.period = numbers[PART_SAMPLE], .freq = numbers[PART_HZ]},
        .default_period = DEFAULT_PERIOD,
        .process = parts[PART_PROCESS].text,
        .counter = parts[PART_COUNTER].text,
    };
    return NULL;
}

/* `*` stays within a component and `**` crosses dots. `reached` has a bit for each length of the
 * name that the pattern so far can match, so no pattern takes long. */
static bool point_matches(const char *pattern, const char *name)
{
    size_t size = strlen(name);
    BUG_UNLESS(size < 64);
    uint64_t reached = 1;
    for (; *pattern && reached; pattern++) {
        uint64_t next = *pattern == '*' ? reached : 0;
        for (size_t i = 0; i < size; i++) {
            bool advances = *pattern == '*'
                                ? next >> i & 1 && (name[i] != '.' || pattern[1] == '*')
                                : reached >> i & 1 && name[i] == tolower((unsigned char)*pattern);
            next |= (uint64_t)advances << (i + 1);
        }
        reached = next;
    }
    return reached >> size & 1;
}

struct named_point {
    const char *name;
    uint32_t type;
    uint64_t config;
};

typedef VEC(struct named_point) named_point_vec;

static void list_points(struct arena *arena, named_point_vec *points)
{
    for (const struct generic_event *event = generic_events; event->name; event++)
        if (event->point)
            VEC_PUSH(points, (struct named_point){.name = event->point,
                                                  .type = event->type,
                                                  .config = event->config});
    for (size_t i = 0; i < CACHE_EVENT_COUNT; i++) {
        uint64_t config = cache_event_config(i);
        const char *name = cache_event_point(config, arena);
        if (name)
            VEC_PUSH(points, (struct named_point){
                                 .name = name, .type = PERF_TYPE_HW_CACHE, .config = config});
    }
}

/* What an optional point left out, by reason. */
struct dropped {
    struct out unsupported, forbidden;
};

static void report_dropped(struct dropped *dropped)
{
    if (dropped->unsupported.length)
        notice("dropped, as this machine does not support them:%s",
               out_peek(&dropped->unsupported));
    if (dropped->forbidden.length)
        notice("dropped, as this user may not open them (see 'sonde doctor'):%s",
               out_peek(&dropped->forbidden));
    out_deinit(&dropped->unsupported);
    out_deinit(&dropped->forbidden);
}

static struct error *add_point(struct event_resolver *resolver, struct event event,
                               const char *name, const char *suffix, struct dropped *dropped)
{
    struct event_list *list = resolver->list;
    size_t first = list->events.count, kept = first;
    event.name = arena_printf(&list->arena, "%s%s", name, suffix);
    TRY(event_resolver_add(resolver, event));
    if (!event.optional)
        return NULL;
    int failure = 0;
    for (size_t i = first; i < list->events.count; i++) {
        struct event instance = list->events.items[i];
        instance.leader = kept;
        if (!(failure = event_try(&instance)))
            list->events.items[kept++] = instance;
    }
    list->events.count = kept;
    if (kept == first)
        out_printf(open_failure_is_unsupported(failure) ? &dropped->unsupported
                                                        : &dropped->forbidden,
                   " %s", event.name);
    return NULL;
}

struct error *resolve_probe_point(struct event_resolver *resolver)
{
    struct point point = {0};
    struct event event = {0};
    TRY(scan_point(resolver, &point));
    TRY(read_parts(resolver->scanner, &point, &event));
    bool is_wildcard = strchr(point.name.text, '*') != NULL;
    event.optional = point.optional || is_wildcard;
    AUTO(report_dropped) struct dropped dropped = {0};
    if (point.parts[PART_TYPE].text)
        return add_point(resolver, event, point.name.text, point.suffix, &dropped);

    AUTO(arena_deinit) struct arena arena = {0};
    AUTO_VEC named_point_vec points = {0};
    list_points(&arena, &points);
    struct nearest_name nearest = {.wanted = point.name.text};
    bool matched = false;
    VEC_FOREACH (known, &points) {
        nearest_offer(&nearest, known->name);
        if (!point_matches(point.name.text, known->name))
            continue;
        matched = true;
        event.attr.type = known->type;
        event.attr.config = known->config;
        TRY(add_point(resolver, event, is_wildcard ? known->name : point.name.text, point.suffix,
                      &dropped));
    }
    if (matched)
        return NULL;
    if (point.optional) {
        notice("dropped, as there is no such probe point: %s", point.name.text);
        return NULL;
    }
    struct error *error = syntax_error(
        resolver->scanner, point.name,
        "unknown probe point '%s': expected a name from \"sonde list 'perf.*'\"", point.name.text);
    if (is_wildcard)
        return error_hint(error, "'*' matches within a component; '**' matches across dots");
    return nearest_hint(&nearest, error);
}
