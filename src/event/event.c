/* Lists and groups. */
#include "event/event.h"

#include "base/text.h"
#include "event/leaders.h"
#include "event/modifiers.h"
#include "event/resolve.h"
#include "event/vendor.h"

#include <ctype.h>

void event_list_deinit(struct event_list *list)
{
    VEC_FREE(&list->events);
    arena_deinit(&list->arena);
    pmu_set_destroy(list->pmus);
    vendor_events_destroy(list->vendor);
    *list = (struct event_list){0};
}

static struct error *parse_event(struct event_list *list, struct event_scanner *scanner)
{
    struct event_resolver resolver = {.list = list, .scanner = scanner};
    TRY(scan_event(scanner, &resolver.syntax));
    return resolve_event(&resolver);
}

static void close_group(struct event_list *list, size_t leader, const char *name)
{
    for (size_t i = leader; i < list->events.count; i++) {
        list->events.items[i].leader = leader;
        list->events.items[i].group_size = list->events.count - leader;
        list->events.items[i].group_name = name;
    }
}

static bool same_pmu(const struct event *a, const struct event *b)
{
    return a->cpu_count && b->cpu_count && text_equals(a->pmu, b->pmu);
}

/* The kernel wants a group on one PMU. Members that are spread over several, as on a hybrid CPU,
 * make one group on each. A member that works on any CPU joins each kind of core, which between
 * them see it once, but only the first of other PMUs. */
static void split_by_pmu(struct event_list *list, size_t first, const char *name)
{
    size_t count = list->events.count - first;
    AUTO_FREE struct event *members = xmemdup(&list->events.items[first], count * sizeof *members);
    AUTO_FREE size_t *moved_to = NEW_ARRAY(size_t, count); /* by old logical index, plus one */
    AUTO_FREE bool *placed = NEW_ARRAY(bool, count);
    list->events.count = first;
    for (size_t i = 0; i < count; i++) {
        const struct event *host = &members[i];
        if (!host->cpu_count || placed[i])
            continue;
        size_t leader = list->events.count;
        for (size_t j = 0; j < count; j++) {
            struct event member = members[j];
            if (member.cpu_count ? !same_pmu(&member, host) : placed[j] && host->uncore)
                continue;
            placed[j] = true;
            size_t *logical = &moved_to[member.logical - first];
            *logical = *logical ? *logical : list->events.count + 1;
            member.logical = *logical - 1;
            member.uncore = host->uncore;
            member.cpus = host->cpus;
            member.cpu_count = host->cpu_count;
            VEC_PUSH(&list->events, member);
        }
        close_group(list, leader, name);
    }
}

static size_t count_logical(const struct event_list *list, size_t first, size_t end)
{
    size_t count = 0;
    for (size_t i = first; i < end; i++)
        count += list->events.items[i].logical == i;
    return count;
}

static void form_groups(struct event_list *list, size_t first, const char *name)
{
    for (size_t i = first; i < list->events.count; i++) {
        if (list->events.items[i].cpu_count) {
            size_t asked = count_logical(list, first, list->events.count);
            split_by_pmu(list, first, name);
            const struct event *leader = &list->events.items[first];
            if (count_logical(list, first, first + leader->group_size) < asked)
                notice("the group of '%s' spans PMUs, so it becomes one group on each",
                       leader->logical_name);
            return;
        }
    }
    close_group(list, first, name);
}

/* The size of NAME if the text starts with NAME{, else -1. */
static ptrdiff_t group_name_size(const char *text)
{
    size_t size = 0;
    while (isalnum((unsigned char)text[size]) || (text[size] && strchr("_-.", text[size])))
        size++;
    return text[size] == '{' ? (ptrdiff_t)size : -1;
}

/* Takes a comma or a line break, with the space around it. */
static bool scan_separator(struct event_scanner *scanner)
{
    bool breaks = scan_space(scanner), comma = scan_char(scanner, ',');
    scan_space(scanner);
    return breaks || comma;
}

static struct error *parse_group(struct event_list *list, struct event_scanner *scanner)
{
    struct event_token name = scan_word(scanner, group_name_size(scanner->at));
    size_t first = list->events.count;
    scanner->at++;
    scan_space(scanner);
    do {
        if (group_name_size(scanner->at) >= 0)
            return syntax_expected(scanner, "an event: groups do not nest");
        TRY(parse_event(list, scanner));
    } while (scan_separator(scanner) && *scanner->at != '}');
    if (!scan_char(scanner, '}'))
        return syntax_expected(scanner, "',' or '}'");
    struct event_token letters = {0};
    if (scan_char(scanner, ':') && !(letters = scan_letters(scanner)).size)
        return syntax_expected(scanner, "modifiers after ':'");

    form_groups(list, first, name.text);
    for (size_t i = first; i < list->events.count; i++) {
        struct event *member = &list->events.items[i];
        TRY(modifiers_apply(scanner, letters, member->leader == i, member));
        if (member->leader != i && (member->attr.pinned || member->attr.exclusive))
            return syntax_error(scanner, name,
                                "'%s' does not lead its group: expected D and e on the leader or "
                                "on the whole group",
                                member->name);
    }
    return NULL;
}

static struct error *parse_list(struct event_list *list, struct event_scanner *scanner)
{
    scan_space(scanner);
    do {
        TRY(group_name_size(scanner->at) >= 0 ? parse_group(list, scanner)
                                              : parse_event(list, scanner));
    } while (scan_separator(scanner) && *scanner->at);
    return *scanner->at ? syntax_expected(scanner, "',' or the end of the events") : NULL;
}

struct error *event_list_parse(struct event_list *list, const char *text)
{
    size_t first = list->events.count;
    struct error *error =
        parse_list(list, &(struct event_scanner){.text = text, .at = text, .arena = &list->arena});
    if (error) {
        list->events.count = first;
        return error;
    }
    event_list_add_leaders(list, first);
    list->last_text_start = first;
    list->asked = true;
    return NULL;
}

struct error *event_list_check(const struct event_list *list)
{
    if (list->asked && !list->events.count)
        return error_new("no event is left: none of those asked for can be opened here");
    return NULL;
}

struct error *event_list_filter(struct event_list *list, const char *filter)
{
    bool applied = false;
    for (size_t i = list->last_text_start; i < list->events.count; i++) {
        struct event *event = &list->events.items[i];
        if (event->attr.type != PERF_TYPE_TRACEPOINT)
            continue;
        event->filter = event->filter
                            ? arena_printf(&list->arena, "(%s) && (%s)", event->filter, filter)
                            : arena_strdup(&list->arena, filter);
        applied = true;
    }
    if (applied)
        return NULL;
    return error_hint(error_usage("a filter must follow an -e that names a tracepoint"),
                      "the samples of other events can be filtered by 'sonde report --filter'");
}

struct error *event_list_option(void *list, const char *text)
{
    return event_list_parse(list, text);
}

struct error *event_filter_option(void *list, const char *filter)
{
    return event_list_filter(list, filter);
}

struct event_attr event_full_attr(const struct event *event)
{
    struct event_attr full = {.base = event->attr};
    const __u64 configs[] = {event->config3, event->config4};
    memcpy((char *)&full + PERF_ATTR_SIZE_VER7, configs, sizeof configs);
    if (event->config3 || event->config4)
        full.base.size = PERF_ATTR_SIZE_VER7 + (event->config4 ? 16 : 8);
    return full;
}
