#include "binary/debuginfod.h"

#include "base/clock.h"
#include "base/intern.h"
#include "base/library.h"
#include "base/out.h"
#include "base/parallel.h"

#include <elfutils/debuginfod.h>
#include <unistd.h>

#define PATIENCE_NS (3 * NS_PER_S)
#define REDRAW_NS (100 * NS_PER_MS)

struct functions {
    LIBRARY_FUNCTION(debuginfod_begin);
    LIBRARY_FUNCTION(debuginfod_end);
    LIBRARY_FUNCTION(debuginfod_find_debuginfo);
    LIBRARY_FUNCTION(debuginfod_find_executable);
    LIBRARY_FUNCTION(debuginfod_set_progressfn);
};

static const struct library_symbol symbols[] = {
    LIBRARY_SYMBOL(struct functions, debuginfod_begin),
    LIBRARY_SYMBOL(struct functions, debuginfod_end),
    LIBRARY_SYMBOL(struct functions, debuginfod_find_debuginfo),
    LIBRARY_SYMBOL(struct functions, debuginfod_find_executable),
    LIBRARY_SYMBOL(struct functions, debuginfod_set_progressfn),
};

struct debuginfod {
    struct functions call;
    debuginfod_client *handle;
    pthread_mutex_t lock; /* one download at a time */
    bool gave_up;
    struct interner asked;
    VEC(char *) answers; /* by id in `asked` */

    long received;
    uint64_t advanced_at, drawn_at;
};

/* The library's own way to pass data to the callback is a function that we reach only through
 * that data. */
static _Thread_local struct debuginfod *downloading;

static int on_progress(debuginfod_client *handle, long received, long total)
{
    struct debuginfod *client = downloading;
    uint64_t now = clock_ns(CLOCK_MONOTONIC);
    /* Without a total, the library may be counting its own polls. */
    if (total > 0 ? received != client->received : received > client->received + 1)
        client->advanced_at = now;
    client->received = received;
    if (total > 0 && now - client->drawn_at > REDRAW_NS && isatty(STDERR_FILENO)) {
        client->drawn_at = now;
        AUTO(out_deinit) struct out line = out_to_fd(STDERR_FILENO);
        out_printf(&line, "%.1f of %.1f MB\033[K\r", (double)received / 1e6, (double)total / 1e6);
        out_flush(&line);
    }
    client->gave_up = now - client->advanced_at > PATIENCE_NS;
    return client->gave_up;
}

struct error *debuginfod_check(void)
{
    const char *urls = getenv("DEBUGINFOD_URLS");
    if (!urls || !*urls)
        return error_new("--debuginfod has no server to ask; set DEBUGINFOD_URLS, for instance to "
                         "https://debuginfod.debian.net");
    return NULL;
}

struct error *debuginfod_create(struct debuginfod **result)
{
    TRY(debuginfod_check());
    AUTO_FREE struct debuginfod *client = NEW(struct debuginfod);
    TRY(library_load("libdebuginfod.so.1", "libdebuginfod1", symbols, COUNT_OF(symbols),
                     &client->call));
    client->handle = client->call.debuginfod_begin();
    if (!client->handle)
        return error_new("cannot start a debuginfod client");
    client->call.debuginfod_set_progressfn(client->handle, on_progress);
    pthread_mutex_init(&client->lock, NULL);
    *result = STEAL(client);
    return NULL;
}

void debuginfod_destroy(struct debuginfod *client)
{
    if (!client)
        return;
    client->call.debuginfod_end(client->handle);
    VEC_FOREACH (answer, &client->answers)
        free(*answer);
    VEC_FREE(&client->answers);
    interner_deinit(&client->asked);
    free(client);
}

static char *download(struct debuginfod *client, enum debuginfod_artifact what,
                      const struct build_id *id, const char *name)
{
    if (client->gave_up || !id->size)
        return NULL;
    notice("asking debuginfod for %s of %s", what == DOWNLOAD_DEBUG ? "debug info" : "the code",
           name);
    client->received = 0;
    client->advanced_at = clock_ns(CLOCK_MONOTONIC);
    downloading = client;
    char *path = NULL;
    int fd = (what == DOWNLOAD_DEBUG ? client->call.debuginfod_find_debuginfo
                                     : client->call.debuginfod_find_executable)(
        client->handle, id->bytes, id->size, &path);
    if (client->gave_up)
        notice("debuginfod did not answer within %d seconds; going on without it",
               (int)(PATIENCE_NS / NS_PER_S));
    if (fd < 0)
        return NULL;
    close(fd);
    return path;
}

char *debuginfod_fetch(struct debuginfod *client, enum debuginfod_artifact what,
                       const struct build_id *id, const char *name)
{
    AUTO_FREE char *question = xasprintf("%d %s", what, build_id_text(id).text);
    LOCK_SCOPE(&client->lock);
    uint32_t index = intern_string(&client->asked, question);
    if (index == client->answers.count)
        VEC_PUSH(&client->answers, download(client, what, id, name));
    return client->answers.items[index] ? xstrdup(client->answers.items[index]) : NULL;
}
