#include "count/cgroups.h"

#include "base/file.h"
#include "base/text.h"

#include <fts.h>
#include <regex.h>

DEFINE_AUTO(FTS, fts_close)

static int compare_entries(const FTSENT **a, const FTSENT **b)
{
    return strcmp((*a)->fts_name, (*b)->fts_name);
}

static struct error *match_cgroups(const char *pattern, struct arena *arena, string_vec *names)
{
    AUTO_CLOSE int root = -1;
    TRY(cgroup_open("/", &root));
    regex_t regex;
    if (regcomp(&regex, arena_printf(arena, "^(%s)$", pattern), REG_EXTENDED | REG_NOSUB) != 0)
        return error_usage("'%s' is not a valid regular expression", pattern);
    char *roots[] = {arena_printf(arena, "/proc/self/fd/%d", root), NULL};
    AUTO_PTR(fts_close)
    FTS *walk = fts_open(roots, FTS_COMFOLLOW | FTS_PHYSICAL | FTS_NOCHDIR, compare_entries);
    size_t before = names->count;
    for (FTSENT *entry; walk && (entry = fts_read(walk));) {
        const char *name = entry->fts_level ? entry->fts_path + strlen(roots[0]) + 1 : "/";
        if (entry->fts_info == FTS_D && regexec(&regex, name, 0, NULL, 0) == 0)
            VEC_PUSH(names, arena_strdup(arena, name));
    }
    regfree(&regex);
    return names->count > before ? NULL : error_new("no cgroup matches '%s'", pattern);
}

struct error *repeat_for_cgroups(struct capture_selection *selection, const char *names)
{
    if (selection->cgroups.count || selection->in_cgroup)
        return error_usage("--for-each-cgroup and -G exclude each other");
    struct event_list *list = &selection->events;
    AUTO_VEC string_vec patterns = {0};
    AUTO_VEC string_vec cgroups = {0};
    text_split(names, ",", &list->arena, &patterns);
    if (!patterns.count)
        return error_usage("--for-each-cgroup needs the name of a cgroup");
    VEC_FOREACH (pattern, &patterns) {
        if (strpbrk(*pattern, "{}[]()|*+?^$"))
            TRY(match_cgroups(*pattern, &list->arena, &cgroups));
        else
            VEC_PUSH(&cgroups, *pattern);
    }
    size_t count = list->events.count;
    for (size_t i = 0; i < cgroups.count * count; i++) {
        VEC_PUSH(&selection->cgroups, cgroups.items[i / count]);
        if (i < count)
            continue;
        struct event copy = list->events.items[i - count];
        copy.leader += count;
        copy.logical += count;
        VEC_PUSH(&list->events, copy);
    }
    return NULL;
}
