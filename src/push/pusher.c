#include "push/pusher.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/parallel.h"
#include "push/client.h"
#include "push/requests.h"
#include "push/spool.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

/* At the end, the server has so long for each request, and so long for all. */
#define LAST_CHANCE_NS (3 * NS_PER_S)
#define LONGEST_ENDING_NS (20 * NS_PER_S)

enum {
    MOST_UNREAD_FILES = 64,
    /* After so many failures of one request, the others go first. */
    PATIENCE = 3,
};

struct pusher {
    struct push_client *client;
    struct push_spool spool;
    struct arena arena;
    push_label_vec labels;
    const char *service;
    bool quiet, started;
    pthread_t converter, sender;

    pthread_mutex_t lock; /* for the rest */
    pthread_cond_t changed;
    int_vec unread; /* descriptors */
    bool no_more_files, no_more_requests, has_news;
    uint64_t delivered, dropped;
    uint64_t ending_since, deadline; /* 0 before the end */
};

/* The sender's own. */
struct delivery {
    uint64_t pause, failures;
    bool is_down, is_busy;
};

/* Says so at the 1st, 2nd, 4th... so that a long outage does not flood the log. */
static void count_dropped(struct pusher *pusher, uint64_t count, const char *reason)
{
    LOCK_SCOPE(&pusher->lock);
    uint64_t before = pusher->dropped;
    pusher->dropped += count;
    if ((before ^ pusher->dropped) > before)
        notice("dropped a piece of the profile, %" PRIu64 " so far: %s", pusher->dropped, reason);
}

static struct error *spool_request(void *context, struct out *body)
{
    struct pusher *pusher = context;
    uint64_t dropped = 0;
    AUTO_PTR(error_free) struct error *error = push_spool_add(&pusher->spool, body, &dropped);
    if (error)
        count_dropped(pusher, 1, error->message);
    count_dropped(pusher, dropped, "too many wait for the server; see --push-folder-size");
    LOCK_SCOPE(&pusher->lock);
    pusher->has_news = true;
    pthread_cond_broadcast(&pusher->changed);
    return NULL;
}

/* By the names that the file carries. Inlined frames would need each binary's DWARF every time. */
static struct error *convert(struct pusher *pusher, int fd)
{
    AUTO_PTR(profile_destroy)
    struct profile *profile = profile_create(&(struct profile_options){
        .names.spares_files = true, .stacks = STACKS_BY_ADDRESS, .no_inline = true});
    AUTO_FREE char *path = xasprintf("/proc/self/fd/%d", fd);
    TRY(profile_read(profile, path));
    struct request_maker maker = {.labels = &pusher->labels,
                                  .service = pusher->service,
                                  .every_event = true,
                                  .take = spool_request,
                                  .context = pusher};
    for (uint32_t event = 0; event < profile->events.count; event++)
        TRY(push_requests_make(&maker, profile, event));
    return NULL;
}

static int next_file(struct pusher *pusher)
{
    LOCK_SCOPE(&pusher->lock);
    while (!pusher->unread.count && !pusher->no_more_files)
        pthread_cond_wait(&pusher->changed, &pusher->lock);
    if (!pusher->unread.count)
        return -1;
    int *fds = pusher->unread.items, fd = fds[0];
    memmove(fds, fds + 1, --pusher->unread.count * sizeof *fds);
    return fd;
}

static void *convert_files(void *context)
{
    struct pusher *pusher = context;
    for (int fd; (fd = next_file(pusher)) >= 0; close(fd)) {
        AUTO_PTR(error_free) struct error *error = convert(pusher, fd);
        if (error)
            count_dropped(pusher, 1, error->message);
    }
    return NULL;
}

static void note_failure(struct delivery *delivery, struct push_reply reply)
{
    if (!delivery->is_down)
        notice("cannot push for now, so the pieces wait: %s", reply.problem);
    delivery->is_down = true;
    delivery->is_busy = reply.outcome == PUSH_BUSY;
    delivery->failures = reply.status == 500 || reply.status == 429 ? delivery->failures + 1 : 0;
    delivery->pause = push_next_pause(delivery->pause, &reply);
}

/* With the lock held. */
static void give_last_chance(struct pusher *pusher)
{
    pusher->deadline =
        MIN(clock_ns(CLOCK_MONOTONIC) + LAST_CHANCE_NS, pusher->ending_since + LONGEST_ENDING_NS);
    push_client_give_up_at(pusher->client, pusher->deadline);
}

/* False if the server cannot take it now. */
static bool deliver(struct pusher *pusher, struct delivery *delivery, const char *path)
{
    AUTO_CLOSE int fd = push_spool_claim(path);
    AUTO_FREE char *body = NULL;
    size_t size = 0;
    AUTO_PTR(error_free) struct error *error = fd < 0 ? NULL : file_read(path, &body, &size);
    if (fd < 0 || error)
        return true;
    struct push_reply reply = push_client_send(pusher->client, body, size);
    if (reply.outcome != PUSH_DELIVERED && reply.outcome != PUSH_REFUSED) {
        note_failure(delivery, reply);
        return false;
    }
    unlink(path);
    if (delivery->is_down && !pusher->quiet)
        notice("the server answers again");
    *delivery = (struct delivery){0};
    if (reply.outcome == PUSH_REFUSED)
        count_dropped(pusher, 1, reply.problem);
    LOCK_SCOPE(&pusher->lock);
    pusher->delivered += reply.outcome == PUSH_DELIVERED;
    if (pusher->ending_since)
        give_last_chance(pusher);
    return true;
}

static void deliver_all(struct pusher *pusher, struct delivery *delivery)
{
    AUTO(arena_deinit) struct arena arena = {0};
    AUTO_VEC string_vec paths = {0};
    push_spool_list(&pusher->spool, &arena, &paths);
    size_t first = delivery->failures >= PATIENCE ? delivery->failures - PATIENCE + 1 : 0;
    for (size_t i = 0; i < paths.count; i++)
        if (!deliver(pusher, delivery, paths.items[(first + i) % paths.count]))
            return;
}

/* Returns whether the next round is the last. */
static bool wait_for_round(struct pusher *pusher, const struct delivery *delivery)
{
    uint64_t time = clock_ns(CLOCK_MONOTONIC) + delivery->pause;
    struct timespec until = {(time_t)(time / NS_PER_S), (long)(time % NS_PER_S)};
    LOCK_SCOPE(&pusher->lock);
    while (!pusher->no_more_requests && (delivery->is_down || !pusher->has_news)) {
        if (!delivery->is_down)
            pthread_cond_wait(&pusher->changed, &pusher->lock);
        else if (pthread_cond_clockwait(&pusher->changed, &pusher->lock, CLOCK_MONOTONIC, &until))
            break;
    }
    pusher->has_news = false;
    return pusher->no_more_requests;
}

static bool has_time_for(struct pusher *pusher, uint64_t pause)
{
    LOCK_SCOPE(&pusher->lock);
    return clock_ns(CLOCK_MONOTONIC) + pause < pusher->deadline;
}

static void *send_requests(void *context)
{
    struct delivery delivery = {0};
    for (bool is_last = false; !is_last;) {
        is_last = wait_for_round(context, &delivery);
        deliver_all(context, &delivery);
    }
    /* The parts of one large profile are enough to meet the server's rate limit. */
    while (delivery.is_busy && has_time_for(context, delivery.pause)) {
        usleep((useconds_t)(delivery.pause / NS_PER_US));
        delivery.is_busy = false;
        deliver_all(context, &delivery);
    }
    return NULL;
}

struct error *pusher_create(const struct push_options *options, const char *service, bool quiet,
                            struct pusher **created)
{
    AUTO_PTR(pusher_destroy) struct pusher *pusher = NEW(struct pusher);
    *pusher = (struct pusher){.quiet = quiet,
                              .lock = PTHREAD_MUTEX_INITIALIZER,
                              .changed = PTHREAD_COND_INITIALIZER,
                              .has_news = true};
    pusher->service = service ? arena_strdup(&pusher->arena, service) : NULL;
    TRY(push_client_create(options, &pusher->client));
    TRY(push_labels_parse(&options->labels, &pusher->arena, &pusher->labels));
    TRY(push_spool_init(&pusher->spool, options, push_client_url(pusher->client)));
    *created = STEAL(pusher);
    return NULL;
}

static void set_and_join(struct pusher *pusher, bool *flag, pthread_t thread)
{
    pthread_mutex_lock(&pusher->lock);
    *flag = true;
    pthread_cond_broadcast(&pusher->changed);
    pthread_mutex_unlock(&pusher->lock);
    pthread_join(thread, NULL);
}

/* Not before the first file, so that the command is forked from one thread. */
static struct error *start_threads(struct pusher *pusher)
{
    TRY(thread_start(&pusher->converter, convert_files, pusher));
    struct error *error = thread_start(&pusher->sender, send_requests, pusher);
    if (error) {
        set_and_join(pusher, &pusher->no_more_files, pusher->converter);
        pusher->no_more_files = false;
    }
    pusher->started = !error;
    return error;
}

static struct error *queue_file(struct pusher *pusher, const char *path)
{
    if (!pusher->started)
        TRY(start_threads(pusher));
    LOCK_SCOPE(&pusher->lock);
    if (pusher->unread.count == MOST_UNREAD_FILES)
        return error_new("files come faster than they can be read; switch less often");
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return error_errno(errno, "cannot read the finished file");
    VEC_PUSH(&pusher->unread, fd);
    pthread_cond_broadcast(&pusher->changed);
    return NULL;
}

void pusher_add(void *pusher, const char *path)
{
    AUTO_PTR(error_free) struct error *error = queue_file(pusher, path);
    if (error)
        count_dropped(pusher, 1, error->message);
}

static void tell_totals(struct pusher *pusher)
{
    AUTO_VEC string_vec waiting = {0};
    push_spool_list(&pusher->spool, &pusher->arena, &waiting);
    AUTO(out_deinit) struct out text = {0};
    out_printf(&text, "pieces pushed: %" PRIu64, pusher->delivered);
    if (pusher->dropped)
        out_printf(&text, "; dropped: %" PRIu64, pusher->dropped);
    if (waiting.count)
        out_printf(&text, "; waiting for the next run: %zu, in %s", waiting.count,
                   pusher->spool.path);
    if (!pusher->quiet || pusher->dropped || waiting.count)
        notice("%s", out_peek(&text));
}

void pusher_destroy(struct pusher *pusher)
{
    if (!pusher)
        return;
    if (pusher->started) {
        set_and_join(pusher, &pusher->no_more_files, pusher->converter);
        pthread_mutex_lock(&pusher->lock);
        pusher->ending_since = clock_ns(CLOCK_MONOTONIC);
        give_last_chance(pusher);
        pthread_mutex_unlock(&pusher->lock);
        set_and_join(pusher, &pusher->no_more_requests, pusher->sender);
        tell_totals(pusher);
    }
    push_client_destroy(pusher->client);
    push_spool_deinit(&pusher->spool);
    VEC_FREE(&pusher->labels);
    VEC_FREE(&pusher->unread);
    arena_deinit(&pusher->arena);
    free(pusher);
}
