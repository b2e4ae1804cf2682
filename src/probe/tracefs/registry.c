#include "probe/tracefs/registry.h"

#include "base/file.h"
#include "base/output/stall.h"
#include "base/text.h"
#include "event/tracefs.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

enum {
    LINE_MAX_LENGTH = 4094 /* the kernel's */
};

struct error *registry_init(struct probe_registry *registry, bool quiet)
{
    *registry = (struct probe_registry){.quiet = quiet};
    return tracefs_locate(&registry->tracefs);
}

void registry_deinit(struct probe_registry *registry)
{
    free(STEAL(registry->tracefs));
}

static char *events_file(const struct probe_registry *registry, bool user)
{
    return xasprintf("%s/%cprobe_events", registry->tracefs, user ? 'u' : 'k');
}

static struct error *explain_file(struct error *error, bool user)
{
    if (error && error->code == ENOENT) {
        error_free(error);
        return error_new(
            "this kernel has no %s probes: it was built without CONFIG_%cPROBE_EVENTS%s",
            user ? "user" : "kernel", user ? 'U' : 'K',
            user ? "" : "\nto probe a program, give -x PATH");
    }
    if (error && (error->code == EACCES || error->code == EPERM))
        return error_hint(error, "changing probes needs root, and listing them a readable tracefs; "
                                 "-D, -F, -L and -V need neither");
    return error;
}

bool registry_has_kernel_probes(const struct probe_registry *registry)
{
    AUTO_FREE char *path = events_file(registry, false);
    return access(path, F_OK) == 0;
}

struct error *registry_read(const struct probe_registry *registry, struct arena *arena,
                            definition_vec *definitions)
{
    for (int user = 0; user < 2; user++) {
        AUTO_FREE char *path = events_file(registry, user);
        AUTO_FREE char *text = NULL;
        if (access(path, F_OK) != 0 && errno == ENOENT)
            continue;
        TRY(explain_file(file_read(path, &text, NULL), user));
        struct probe_definition definition;
        for (char *rest = text, *line; (line = strsep(&rest, "\n"));)
            if (definition_parse(line, arena, &definition))
                VEC_PUSH(definitions, definition);
    }
    return NULL;
}

bool registry_has_event(const struct probe_registry *registry,
                        const struct probe_definition *definition)
{
    AUTO_FREE char *path =
        xasprintf("%s/events/%s/%s", registry->tracefs, definition->group, definition->event);
    return access(path, F_OK) == 0;
}

/* The error log has a line "[TIME] WHO: error: WHY" and then one that quotes the command. */
static char *logged_reason(const struct probe_registry *registry, const char *line)
{
    AUTO_FREE char *log = file_read_trimmed("%s/error_log", registry->tracefs);
    const char *reason = NULL, *previous = NULL;
    for (char *rest = log, *entry; (entry = strsep(&rest, "\n")); previous = entry) {
        const char *command = text_after(entry, "  Command: ");
        if (command && previous && *command && text_after(line, command))
            reason = strstr(previous, "error: ");
    }
    return reason ? xstrdup(reason + strlen("error: ")) : NULL;
}

/* `refused` tells the kernel's answer from a failure to ask. */
static struct error *send_line(const struct probe_registry *registry, bool user, const char *line,
                               int *refused)
{
    AUTO_FREE char *path = events_file(registry, user);
    AUTO_FREE char *ended = xasprintf("%s\n", line);
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_APPEND | O_CLOEXEC); /* O_TRUNC would remove all */
    if (fd < 0)
        return explain_file(error_errno(errno, "cannot open %s", path), user);
    *refused = write_all(fd, ended, strlen(ended));
    return NULL;
}

/* tracefs splits a line at spaces and ends it at '#', so such a path goes by a descriptor. */
static bool is_plain_path(const char *path)
{
    for (const unsigned char *at = (const unsigned char *)path; *at; at++)
        if (*at <= ' ' || *at == '#' || *at == 0xa0)
            return false;
    return true;
}

static struct error *add_one(const struct probe_registry *registry,
                             const struct probe_definition *definition, int *refused)
{
    bool plain = !definition->path || is_plain_path(definition->path);
    AUTO_CLOSE int file = plain ? -1 : open(definition->path, O_PATH | O_CLOEXEC);
    if (!plain && file < 0)
        return error_errno(errno, "cannot open %s", definition->path);
    AUTO_FREE char *stand_in = plain ? NULL : xasprintf("/proc/self/fd/%d", file);
    AUTO(out_deinit) struct out line = {0};
    definition_write(definition, stand_in, &line);
    if (line.length > LINE_MAX_LENGTH)
        return error_new("the definition of %s has %zu characters, and the kernel takes %d\nfetch "
                         "fewer arguments",
                         definition->event, line.length, LINE_MAX_LENGTH);
    TRY(send_line(registry, definition->path, out_peek(&line), refused));
    if (!*refused)
        return NULL;

    struct error *error = error_errno(*refused, "the kernel refused '%s'", out_peek(&line));
    AUTO_FREE char *reason = logged_reason(registry, out_peek(&line));
    if (reason)
        error = error_hint(error, "it says: %s", reason);
    if (*refused == EILSEQ)
        error = error_hint(error, "the offset is inside an instruction");
    else if (*refused == EINVAL && !definition->path && (!reason || strstr(reason, "register")))
        error = error_hint(
            error, "the kernel lets no probe into notrace or blacklisted functions, or onto an "
                   "instruction that it patches; -f leaves such sites out");
    return error;
}

struct error *registry_remove(const struct probe_registry *registry,
                              const struct probe_definition *definition)
{
    AUTO_FREE char *line = xasprintf("-:%s/%s", definition->group, definition->event);
    int refused = 0;
    TRY(send_line(registry, definition->path, line, &refused));
    if (!refused)
        return NULL;
    struct error *error =
        error_errno(refused, "cannot remove %s:%s", definition->group, definition->event);
    return refused == EBUSY
               ? error_hint(error, "it is in use: end the recording or trace that has it enabled")
               : error;
}

void block_ending_signals(sigset_t *previous)
{
    static const int ending[] = {SIGHUP, SIGINT, SIGQUIT, SIGPIPE, SIGTERM};
    sigset_t signals;
    sigemptyset(&signals);
    for (size_t i = 0; i < COUNT_OF(ending); i++)
        sigaddset(&signals, ending[i]);
    stall_watch_start();
    pthread_sigmask(SIG_BLOCK, &signals, previous);
}

/* A spec's definitions are consecutive, and the first `added` are in the kernel. */
static bool can_do_without(const definition_vec *definitions, size_t added, size_t index)
{
    const struct probe_definition *all = definitions->items;
    return all[index].dispensable &&
           ((added && all[added - 1].spec == all[index].spec) ||
            (index + 1 < definitions->count && all[index + 1].spec == all[index].spec));
}

struct error *registry_add(const struct probe_registry *registry, definition_vec *definitions)
{
    sigset_t previous;
    block_ending_signals(&previous);
    struct error *error = NULL;
    size_t added = 0;
    for (size_t i = 0; i < definitions->count && !error; i++) {
        int refused = 0;
        error = add_one(registry, &definitions->items[i], &refused);
        if (!error) {
            definitions->items[added++] = definitions->items[i];
        } else if (refused && can_do_without(definitions, added, i)) {
            if (!registry->quiet)
                notice("left out a site: %.*s", (int)strcspn(error->message, "\n"), error->message);
            error_free(STEAL(error));
        }
    }
    definitions->count = added;
    for (size_t i = 0; error && i < added; i++) {
        AUTO_PTR(error_free)
        struct error *stuck = registry_remove(registry, &definitions->items[i]);
        if (stuck && stuck->code != ENOENT)
            error = error_hint(error, "%s", stuck->message);
    }
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    return error;
}

struct error *registry_move(const struct probe_registry *registry,
                            const struct probe_definition *definition, uint64_t from)
{
    int refused = 0;
    TRY(add_one(registry, definition, &refused));
    /* The kernel may know the file by another path. */
    AUTO(arena_deinit) struct arena arena = {0};
    AUTO_VEC definition_vec all = {0};
    TRY(registry_read(registry, &arena, &all));
    VEC_FOREACH (old, &all) {
        if (!refused && old->offset == from && definitions_share_event(old, definition))
            TRY(send_line(registry, true,
                          arena_printf(&arena, "-:%s/%s %s:0x%016" PRIx64, old->group, old->event,
                                       old->path, from),
                          &refused));
    }
    return refused ? error_errno(refused, "cannot move a site of %s", definition->event) : NULL;
}
