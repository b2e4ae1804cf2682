#include "profile/rolling.h"

#include "base/clock.h"
#include "base/input/mapping.h"
#include "profile/index.h"

#define EARLY_INTERVAL (300 * NS_PER_MS)
static const double KEPT_SHARE = 7.0 / 8; /* as in perf */

struct rolling_profile {
    struct profile *profile;
    struct record_source *source;
    uint64_t next_copy;
    pthread_t thread;
    struct error *error;
    _Atomic enum frame_choice frames; /* that are wanted */

    pthread_mutex_t lock; /* for the rest */
    pthread_cond_t changed;
    struct rolling_options options;
    struct profile *newest;
    const struct location_set *pinned;
    _Atomic size_t copies[2]; /* not yet released, by the parity of their generation */
    bool ended;
};

struct profile_copy {
    struct profile profile;
    struct profile_index index;
    struct arena arena;
    _Atomic size_t *counted_in;
};

#define DUPLICATE(vec)                                                                             \
    ((vec)->items =                                                                                \
         (vec)->count ? arena_copy(&whole->arena, (vec)->items, (vec)->count * VEC_ITEM_SIZE(vec)) \
                      : NULL)

/* What the vectors point to never moves, and locations can be shared between threads. */
static struct profile *copy_of(struct rolling_profile *rolling)
{
    const struct profile *profile = rolling->profile;
    struct profile_copy *whole = NEW(struct profile_copy);
    whole->counted_in = &rolling->copies[profile->system.generation % 2];
    ++*whole->counted_in;
    struct profile *copy = memcpy(&whole->profile, profile, sizeof *profile);
    DUPLICATE(&copy->inputs);
    DUPLICATE(&copy->events);
    DUPLICATE(&copy->tasks);
    DUPLICATE(&copy->frames);
    DUPLICATE(&copy->stacks);
    DUPLICATE(&copy->entries);
    DUPLICATE(&copy->timeline);
    copy->index = &whole->index;
    copy->index->present.details.keys = profile->index->present.details.keys;
    DUPLICATE(&copy->index->present.details.keys);
    struct map *cgroups = &copy->index->cgroups;
    *cgroups = profile->index->cgroups;
    if (cgroups->capacity)
        cgroups->slots =
            arena_copy(&whole->arena, cgroups->slots, cgroups->capacity * sizeof *cgroups->slots);
    return copy;
}

void rolling_release(struct profile *copy)
{
    if (!copy)
        return;
    struct profile_copy *whole = (void *)copy;
    arena_deinit(&whole->arena);
    --*whole->counted_in;
    free(copy);
}

/* Returns the share of the profile to keep. */
static double publish(struct rolling_profile *rolling, bool last)
{
    struct profile *copy = copy_of(rolling);
    LOCK_SCOPE(&rolling->lock);
    rolling_release(rolling->newest);
    rolling->newest = copy;
    rolling->ended = last;
    pthread_cond_signal(&rolling->changed);
    return rolling->options.zero ? 0 : KEPT_SHARE;
}

/* Just before a copy is made, so that a view is hardly ever left to pin an ended generation. */
static void forget(struct rolling_profile *rolling)
{
    struct profile *profile = rolling->profile;
    if (profile->system.past && !rolling->copies[(profile->system.generation - 1) % 2])
        profile_release_past(profile);
    pthread_mutex_lock(&rolling->lock);
    bool pinned = rolling->pinned;
    pthread_mutex_unlock(&rolling->lock);
    if (!pinned && system_should_forget(&profile->system))
        profile_forget(profile);
}

static struct error *on_batch(void *context, bool *stop)
{
    struct rolling_profile *rolling = context;
    uint64_t now = clock_ns(CLOCK_MONOTONIC);
    if (rolling->frames != rolling->profile->system.frames) {
        rolling->profile->system.frames = rolling->frames;
        profile_decay(rolling->profile, 0);
        rolling->next_copy = now + MIN(EARLY_INTERVAL, rolling->options.interval);
    }
    if (now >= rolling->next_copy) {
        TRY(mappings_check());
        forget(rolling);
        profile_decay(rolling->profile, publish(rolling, false));
        rolling->next_copy = now + rolling->options.interval;
    }
    return NULL;
}

static void *read_source(void *context)
{
    struct rolling_profile *rolling = context;
    rolling->error = profile_add(rolling->profile, rolling->source, on_batch, rolling);
    publish(rolling, true);
    if (rolling->options.ended)
        rolling->options.ended(rolling->options.context);
    return NULL;
}

struct error *rolling_start(struct profile *profile, struct record_source *source,
                            const struct rolling_options *options, struct rolling_profile **started)
{
    AUTO_FREE struct rolling_profile *rolling = NEW(struct rolling_profile);
    uint64_t wait =
        options->early_start ? MIN(EARLY_INTERVAL, options->interval) : options->interval;
    *rolling = (struct rolling_profile){.profile = profile,
                                        .source = source,
                                        .frames = profile->system.frames,
                                        .next_copy = clock_ns(CLOCK_MONOTONIC) + wait,
                                        .lock = PTHREAD_MUTEX_INITIALIZER,
                                        .changed = PTHREAD_COND_INITIALIZER,
                                        .options = *options};
    TRY(thread_start(&rolling->thread, read_source, rolling));
    *started = STEAL(rolling);
    return NULL;
}

struct error *rolling_finish(struct rolling_profile *rolling)
{
    pthread_join(rolling->thread, NULL);
    struct error *error = rolling->error;
    rolling_release(rolling->newest);
    free(rolling);
    return error;
}

struct profile *rolling_take(struct rolling_profile *rolling, bool wait)
{
    LOCK_SCOPE(&rolling->lock);
    while (wait && !rolling->newest && !rolling->ended)
        pthread_cond_wait(&rolling->changed, &rolling->lock);
    if (rolling->pinned && rolling->newest && rolling->newest->locations != rolling->pinned)
        return NULL;
    return STEAL(rolling->newest);
}

void rolling_pin(struct rolling_profile *rolling, const struct profile *copy)
{
    LOCK_SCOPE(&rolling->lock);
    rolling->pinned = copy ? copy->locations : NULL;
}

bool rolling_toggle_zero(struct rolling_profile *rolling)
{
    LOCK_SCOPE(&rolling->lock);
    return rolling->options.zero = !rolling->options.zero;
}

void rolling_choose_frames(struct rolling_profile *rolling, enum frame_choice frames)
{
    rolling->frames = frames;
}
