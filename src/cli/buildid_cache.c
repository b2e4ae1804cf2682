#include "base/text.h"
#include "binary/cache/cache.h"
#include "binary/cache/cache_edit.h"
#include "cli/command.h"
#include "profile/sampled_binaries.h"
#include "view/text/build_ids.h"

#include <unistd.h>

struct buildid_cache_settings {
    string_vec add, remove, purge;
    const char *missing;
    bool purge_all, list, force;
    int verbose, target;
};

#define SETTINGS struct buildid_cache_settings

static const struct option options[] = {
    {OPTION(STRINGS, 'a', "add", add), "FILES", "copy these programs, libraries or debug files"},
    {OPTION(STRINGS, 'u', "update", add), "FILES", "the same as --add"},
    {OPTION(STRINGS, 'r', "remove", remove), "FILES",
     "remove the builds that these files now are, or these build-ids"},
    {OPTION(STRINGS, 'p', "purge", purge), "FILES", "remove every build that had these paths"},
    {OPTION(FLAG, 'P', "purge-all", purge_all), NULL, "empty the cache, probes included"},
    {OPTION(FLAG, 'l', "list", list), NULL, "list the builds in the cache"},
    {OPTION(STRING, 'M', "missing", missing), "RECORDING",
     "list the sampled builds that the cache lacks"},
    {OPTION(INT, 0, "target-ns", target), "PID", "open files in the mount namespace of PID"},
    {OPTION(FLAG, 'f', "force", force), NULL,
     "as in perf, which needs it for another user's file; sonde reads any"},
    {OPTION(COUNT, 'v', "verbose", verbose), NULL, "say what was added and removed"},
    {0},
};

/* Goes on after a failure, as rm does. */
static void for_each_file(const string_vec *lists, const struct cache_edit *edit,
                          struct error *(*action)(const struct cache_edit *, const char *),
                          struct invocation *invocation)
{
    AUTO(arena_deinit) struct arena arena = {0};
    AUTO_VEC string_vec paths = {0};
    VEC_FOREACH (list, lists)
        text_split(*list, access(*list, F_OK) == 0 ? "" : ",", &arena, &paths);
    VEC_FOREACH (path, &paths) {
        AUTO_PTR(error_free) struct error *error = action(edit, *path);
        if (error) {
            notice("%s", error->message);
            invocation->status = 1;
        }
    }
}

/* The sampled builds that the cache lacks. */
static struct error *list_uncached(const char *path, struct out *out)
{
    AUTO(sampled_binaries_deinit) struct sampled_binaries sampled = {0};
    TRY(sampled_binaries_read(&sampled, path, &(struct catalog_options){0}, LOOK_UP_FUNCTIONS));
    VEC_FOREACH (each, &sampled.list) {
        const struct build_id *id = binary_build_id(each->binary);
        AUTO_FREE char *copy = cache_find(
            id, binary_key(each->binary)->kind == BINARY_KERNEL ? CACHE_KALLSYMS : CACHE_ELF);
        AUTO_FREE char *foreign = cache_find(id, CACHE_FOREIGN_ELF);
        if (!copy && !foreign && id->size)
            build_id_write_line(out, id, binary_path(each->binary), false);
    }
    return NULL;
}

static void list_cached(struct out *out)
{
    AUTO(arena_deinit) struct arena arena = {0};
    AUTO_VEC cache_entry_vec entries = {0};
    cache_list(&arena, &entries);
    VEC_FOREACH (entry, &entries)
        build_id_write_line(out, &entry->id, entry->origin, false);
}

static struct error *run(void *given, struct invocation *invocation)
{
    const struct buildid_cache_settings *settings = given;
    if (!settings->add.count && !settings->remove.count && !settings->purge.count &&
        !settings->purge_all && !settings->list && !settings->missing)
        return error_usage("say what to do: --add, --remove, --purge, --list or --missing");
    AUTO_FREE char *root = xasprintf("/proc/%d/root", settings->target);
    struct cache_edit edit = {settings->target ? root : "", settings->verbose > 0};
    for_each_file(&settings->add, &edit, cache_edit_add, invocation);
    for_each_file(&settings->remove, &edit, cache_edit_remove, invocation);
    for_each_file(&settings->purge, &edit, cache_edit_purge, invocation);
    if (settings->purge_all)
        TRY(cache_edit_purge(&edit, NULL));

    if (settings->list)
        list_cached(&invocation->out);
    if (settings->missing)
        TRY(list_uncached(settings->missing, &invocation->out));
    return NULL;
}

const struct command buildid_cache_command = {
    .name = "buildid-cache",
    .summary = "manage the cache of binaries",
    .usage = "OPTIONS",
    .description =
        "sonde keeps a private copy of each binary that it records, by build-id, under "
        "$XDG_CACHE_HOME/sonde or ~/.cache/sonde. It also reads perf's ~/.debug, but never changes "
        "it. FILES are separated by commas.\n\n"
        "The cache holds at most 2 GB, or the size in SONDE_CACHE_SIZE. The least recently used "
        "binaries go first. Cached probes are never evicted.",
    .examples = "# Keep this build before it is replaced\n"
                "sonde buildid-cache --add ./server\n"
                "# Forget all builds of it\n"
                "sonde buildid-cache --purge ./server",
    .options = options,
    .lacks = "-k,--kcore --debuginfod",
    .settings_size = sizeof(struct buildid_cache_settings),
    .run = run,
};
