/* A run's group is named after a random number, and while the run lives it holds a lock on the byte
 * of tracefs's README at that offset. Locks end with their process, and every container sees the
 * same tracefs, so a group without its lock is a dead run's, whatever became of the pid. */
#include "probe/temporary.h"

#include "base/file.h"
#include "base/text.h"
#include "event/tracefs.h"
#include "probe/resolver.h"
#include "probe/sites/placement.h"
#include "probe/tracefs/hit_fetches.h"
#include "probe/tracefs/registry.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/random.h>
#include <unistd.h>

#define GROUP_PREFIX "sonde_"

enum {
    NUMBER_BITS = 40,
    CHECK_BITS = 24,
    REMOVAL_TRIES = 200,
    REMOVAL_PAUSE_US = 5000,
};

struct alias {
    const char *tracepoint, *name, *notes;
};

struct temporary_probes {
    struct probe_options options;
    struct probe_resolver resolver;
    struct probe_registry registry;
    int lock; /* negative until the first probe */
    const char *group;
    definition_vec added;
    hit_fetches_vec hit_fetches;
    VEC(struct alias) aliases;
    sigset_t signal_mask;
};

struct temporary_probes *temporary_probes_create(const struct probe_options *options,
                                                 const struct probe_targets *subjects)
{
    struct temporary_probes *probes = NEW(struct temporary_probes);
    probes->options = *options;
    probes->options.decimal = true;
    probes->resolver = (struct probe_resolver){.options = &probes->options, .subjects = *subjects};
    probes->lock = -1;
    return probes;
}

/* The check digits keep a name that somebody chose from ever passing for one of ours. */
static const char *group_name(uint64_t number, struct arena *arena)
{
    uint64_t check = (number + 1) * UINT64_C(0x9e3779b97f4a7c15) >> (64 - CHECK_BITS);
    return arena_printf(arena, GROUP_PREFIX "%016" PRIx64, number << CHECK_BITS | check);
}

static struct flock byte_lock(short type, uint64_t number)
{
    return (struct flock){
        .l_type = type, .l_whence = SEEK_SET, .l_start = (off_t)number, .l_len = 1};
}

static bool is_abandoned(struct temporary_probes *probes, const char *group)
{
    const char *digits = text_after(group, GROUP_PREFIX);
    uint64_t number = digits ? strtoull(digits, NULL, 16) >> CHECK_BITS : 0;
    struct flock lock = byte_lock(F_WRLCK, number);
    return digits && text_equals(group, group_name(number, &probes->resolver.arena)) &&
           fcntl(probes->lock, F_OFD_GETLK, &lock) == 0 && lock.l_type == F_UNLCK;
}

static struct error *remove_abandoned(struct temporary_probes *probes)
{
    AUTO_VEC definition_vec existing = {0};
    TRY(registry_read(&probes->registry, &probes->resolver.arena, &existing));
    VEC_FOREACH (definition, &existing) {
        /* Another run may be at the same work, and somebody may have the event open. */
        if (is_abandoned(probes, definition->group))
            error_free(registry_remove(&probes->registry, definition));
    }
    return NULL;
}

static struct error *begin(struct temporary_probes *probes)
{
    if (probes->lock >= 0)
        return NULL;
    registry_deinit(&probes->registry);
    struct error *closed = registry_init(&probes->registry, probes->options.quiet);
    if (closed && closed->code == EACCES) {
        error_free(closed); /* its remedy only lets a user read tracefs */
        return error_new("adding probes needs root: tracefs is closed to this user");
    }
    TRY(closed);
    const char *path = arena_printf(&probes->resolver.arena, "%s/README", probes->registry.tracefs);
    uint64_t number;
    if (getrandom(&number, sizeof number, 0) < 0)
        return error_errno(errno, "cannot name the probes");
    number >>= 64 - NUMBER_BITS;
    struct flock lock = byte_lock(F_RDLCK, number);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0 || fcntl(fd, F_OFD_SETLK, &lock))
        return error_hint(error_errno(errno, "cannot lock %s", path), "adding probes needs root");

    probes->lock = fd;
    fd = -1;
    probes->group = group_name(number, &probes->resolver.arena);
    probes->resolver.may_try_kernel = registry_has_kernel_probes(&probes->registry);
    pthread_sigmask(SIG_BLOCK, NULL, &probes->signal_mask);
    return remove_abandoned(probes);
}

void temporary_probes_destroy(struct temporary_probes *probes)
{
    if (!probes)
        return;
    int tries = 0;
    VEC_FOREACH (definition, &probes->added) {
        if (!definition_starts_event(&probes->added, definition))
            continue;
        /* The kernel lets go of an event a moment after its last descriptor is closed. */
        struct error *error;
        while ((error = registry_remove(&probes->registry, definition)) && error->code == EBUSY &&
               tries++ < REMOVAL_TRIES) {
            error_free(error);
            usleep(REMOVAL_PAUSE_US);
        }
        if (error && error->code != ENOENT)
            notice("%s", error->message);
        error_free(error);
    }
    if (probes->added.count)
        pthread_sigmask(SIG_SETMASK, &probes->signal_mask, NULL);
    close_at(&probes->lock);
    VEC_FREE(&probes->added);
    VEC_FREE(&probes->hit_fetches);
    VEC_FREE(&probes->aliases);
    registry_deinit(&probes->registry);
    probe_resolver_deinit(&probes->resolver);
    free(probes);
}

static const char *notes_of(const struct probe_definition *definition, struct arena *arena)
{
    AUTO(out_deinit) struct out notes = {0};
    for (size_t i = 0; i < definition->field_count; i++)
        if (definition->fields[i].note)
            out_printf(&notes, ", \"" PROBE_NOTE_PREFIX "%s %s\"",
                       definition_field_name(definition, i, arena), definition->fields[i].note);
    return notes.length ? arena_strdup(arena, out_peek(&notes)) : NULL;
}

static struct error *keep_order(struct temporary_probes *probes, definition_vec *later)
{
    VEC_FOREACH (definition, later) {
        if (uprobe_overtakes(definition, &probes->added))
            uprobe_move_back(definition);
    }
    VEC_FOREACH (definition, &probes->added) {
        if (!uprobe_overtakes(definition, later))
            continue;
        uint64_t offset = definition->offset;
        uprobe_move_back(definition);
        TRY(registry_move(&probes->registry, definition, offset));
    }
    return NULL;
}

static struct error *register_all(struct temporary_probes *probes, definition_vec *definitions)
{
    sigset_t before;
    block_ending_signals(&before);
    struct error *error = registry_add(&probes->registry, definitions);
    if (error) {
        pthread_sigmask(SIG_SETMASK, &before, NULL);
        return error;
    }
    VEC_FOREACH (definition, definitions)
        VEC_PUSH(&probes->added, *definition);
    return NULL;
}

struct error *temporary_probes_add_defined(struct temporary_probes *probes,
                                           definition_vec *definitions)
{
    TRY(begin(probes));
    VEC_FOREACH (definition, definitions)
        definition->group = probes->group;
    return register_all(probes, definitions);
}

static struct error *add(struct temporary_probes *probes, const char *spec, bool latency,
                         temporary_event_vec *events)
{
    struct arena *arena = &probes->resolver.arena;
    AUTO_VEC definition_vec definitions = {0};
    TRY(begin(probes));
    TRY(probe_resolver_add(&probes->resolver, spec, latency, &definitions));
    VEC_FOREACH (definition, &definitions) {
        definition->usual_group = definition->group;
        definition->group = probes->group;
    }
    TRY(definitions_make_names_unique(&definitions, &probes->added, true, arena));

    TRY(keep_order(probes, &definitions));

    TRY(register_all(probes, &definitions));
    VEC_FOREACH (definition, &definitions) {
        if (!definition_starts_event(&definitions, definition))
            continue;
        struct alias alias = {
            .tracepoint = arena_printf(arena, "%s:%s", probes->group, definition->event),
            .name = arena_printf(arena, "%s:%s", definition->usual_group, definition->event),
            .notes = notes_of(definition, arena)};
        enum probe_role role = latency ? PROBE_ENTRY : PROBE_HIT;
        if (definition->is_exit)
            role = PROBE_EXIT;
        VEC_PUSH(&probes->aliases, alias);
        VEC_PUSH(events, (struct temporary_event){.tracepoint = alias.tracepoint,
                                                  .label = definition->event,
                                                  .role = role});
    }
    return NULL;
}

void temporary_probes_name_events(const struct temporary_probes *probes, struct event_list *list)
{
    VEC_FOREACH (event, &list->events)
        VEC_FOREACH (alias, &probes->aliases)
            if (text_equals(event->name, alias->tracepoint)) {
                event->name = event->logical_name = arena_strdup(&list->arena, alias->name);
                event->notes = alias->notes ? arena_strdup(&list->arena, alias->notes) : NULL;
            }
}

struct error *temporary_probes_add(struct temporary_probes *probes, const char *spec,
                                   temporary_event_vec *events)
{
    return add(probes, spec, false, events);
}

struct error *temporary_probes_add_latency(struct temporary_probes *probes, const char *spec,
                                           temporary_event_vec *events)
{
    return add(probes, spec, true, events);
}

struct error *temporary_probes_resolve_marker(void *context, const char *system, const char *name,
                                              struct arena *arena, string_vec *tracepoints)
{
    struct temporary_probes *probes = context;
    const struct probe_resolver *resolver = &probes->resolver;
    AUTO_VEC string_vec existing = {0};
    TRY(begin(probes));
    TRY(tracepoints_match(probes->registry.tracefs, system, name, arena, &existing));
    /* An event of that name may be in another file, so the target's own marker comes first. */
    if (existing.count && !resolver->subjects.command && !resolver->subjects.pid_count &&
        !probes->options.exec)
        return NULL;
    probes->resolver.targets_only = existing.count;
    AUTO_VEC temporary_event_vec events = {0};
    AUTO_PTR(error_free)
    struct error *error = add(probes, arena_printf(arena, "%%%s:%s", system, name), false, &events);
    probes->resolver.targets_only = false;
    VEC_FOREACH (event, &events)
        VEC_PUSH(tracepoints, arena_strdup(arena, event->tracepoint));
    return existing.count ? NULL : STEAL(error);
}

const hit_fetches_vec *temporary_probes_hit_fetches(struct temporary_probes *probes)
{
    probes->hit_fetches.count = 0;
    hit_fetches_of(&probes->registry, &probes->added, &probes->resolver.arena,
                   &probes->hit_fetches);
    return &probes->hit_fetches;
}
