#include "trace/requests.h"

struct error *requests_parse_filters(struct trace_plan *plan, const struct plan_options *options)
{
    const request_vec *requests = &options->requests;
    size_t first = 0, end = 0; /* the requests that a filter here is for */
    for (size_t i = 0; i < requests->count; i++) {
        if (requests->items[i].kind == REQUEST_CGROUPS)
            continue;
        if (requests->items[i].kind != REQUEST_FILTER) {
            first = end == i && !options->filters_last ? first : i;
            end = i + 1;
            continue;
        }
        const struct predicate *filter;
        TRY(predicate_parse(requests->items[i].text, &plan->arena, &filter));
        filter = predicate_both(plan->filters.items[first], filter, &plan->arena);
        for (size_t j = first; j < (end ? end : plan->filters.count); j++)
            plan->filters.items[j] = filter;
    }
    return NULL;
}

struct error *requests_settle_syscalls(struct trace_plan *plan, bool all)
{
    if (all && !plan->has_syscalls) {
        plan->has_syscalls = syscall_set_match(&plan->syscalls, "*", true);
        plan->syscall_request = (uint32_t)plan->filters.count - 1;
    }
    if (plan->has_syscalls && !memchr(plan->syscalls.has, true, SYSCALL_LIMIT))
        return error_usage("-e leaves out every system call");
    return NULL;
}

/* The length of a list's first item: up to a comma outside quotes, brackets and a PMU's terms. */
static size_t item_length(const char *text)
{
    const char *at = text;
    int depth = 0;
    bool in_terms = false;
    for (; *at && (*at != ',' || depth || in_terms); at++) {
        if ((*at == '"' || *at == '\'') && strchr(at + 1, *at))
            at = strchr(at + 1, *at);
        depth += (strchr("{([", *at) != NULL) - (strchr("})]", *at) != NULL);
        in_terms ^= *at == '/' && !depth;
    }
    return (size_t)(at - text);
}

struct request_list request_list_start(struct trace_plan *plan, uint32_t request, const char *text)
{
    text += strspn(text, " \t");
    text = text_after(text, "trace=") ? text_after(text, "trace=") : text;
    bool negated = *text == '!';
    if (negated && !plan->has_syscalls)
        syscall_set_match(&plan->syscalls, "*", true);
    return (struct request_list){
        .plan = plan, .request = request, .rest = text + negated, .negated = negated};
}

const char *request_list_next(struct request_list *list)
{
    const char *item = list->rest;
    if (!item)
        return NULL;
    size_t length = item_length(item);
    list->rest = item[length] ? item + length + 1 : NULL;
    return text_trim(arena_copy(&list->plan->arena, item, length));
}

bool request_list_take_syscalls(const struct request_list *list, const char *item)
{
    if (!syscall_set_match(&list->plan->syscalls, item, !list->negated))
        return false;
    list->plan->has_syscalls = true;
    list->plan->syscall_request = list->request;
    return true;
}

const struct fault_kind *request_fault_kind(enum request_kind kind)
{
    static const struct fault_kind minor = {
        .event = "minor-faults", .label = "minfault", .config = PERF_COUNT_SW_PAGE_FAULTS_MIN};
    static const struct fault_kind major = {
        .event = "major-faults", .label = "majfault", .config = PERF_COUNT_SW_PAGE_FAULTS_MAJ};
    if (kind == REQUEST_MINOR_FAULTS)
        return &minor;
    return kind == REQUEST_MAJOR_FAULTS ? &major : NULL;
}
