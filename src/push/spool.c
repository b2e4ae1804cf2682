#include "push/spool.h"

#include "base/clock.h"
#include "base/map.h"
#include "base/output/file.h"
#include "base/text.h"
#include "binary/cache/trust.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/file.h>
#include <unistd.h>

#define ENDING ".push"
#define DEFAULT_SIZE (UINT64_C(256) << 20)

struct error *push_spool_init(struct push_spool *spool, const struct push_options *options,
                              const char *url)
{
    AUTO_FREE char *server = xasprintf("%s %s", url, options->tenant ? options->tenant : "");
    AUTO_FREE char *name = xasprintf("%016" PRIx64, hash_text(server));
    *spool = (struct push_spool){.most_bytes =
                                     options->folder_size ? options->folder_size : DEFAULT_SIZE};
    if (options->folder) {
        AUTO_FREE char *here = *options->folder == '/' ? NULL : get_current_dir_name();
        AUTO_FREE char *base = xasprintf("%s/%s", here ? here : "", options->folder);
        spool->path = private_directory(base, name, true);
    } else {
        AUTO_FREE char *below = xasprintf("sonde/push/%s", name);
        spool->path = private_user_directory("XDG_STATE_HOME", ".local/state", below, true);
    }
    if (!spool->path)
        return error_new("cannot make a private folder for what waits to be pushed; give "
                         "--push-folder one that only you can write to");
    return NULL;
}

void push_spool_deinit(struct push_spool *spool)
{
    free(spool->path);
}

void push_spool_list(const struct push_spool *spool, struct arena *arena, string_vec *paths)
{
    AUTO_VEC string_vec names = {0};
    error_free(file_list(spool->path, arena, &names));
    VEC_FOREACH (name, &names)
        if (text_ends_with(*name, ENDING))
            VEC_PUSH(paths, arena_printf(arena, "%s/%s", spool->path, *name));
}

int push_spool_claim(const char *path)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    struct stat status;
    if (fd >= 0 && (flock(fd, LOCK_EX | LOCK_NB) < 0 || fstat(fd, &status) < 0 ||
                    !status.st_nlink || !S_ISREG(status.st_mode)))
        close_at(&fd);
    return fd;
}

static uint64_t drop_oldest(const struct push_spool *spool)
{
    AUTO(arena_deinit) struct arena arena = {0};
    AUTO_VEC string_vec paths = {0};
    push_spool_list(spool, &arena, &paths);
    uint64_t size = 0, dropped = 0;
    for (size_t i = paths.count; i--;) {
        struct stat status;
        if (lstat(paths.items[i], &status) == 0)
            size += (uint64_t)status.st_blocks * S_BLKSIZE;
        if (size > spool->most_bytes && i + 1 < paths.count) {
            AUTO_CLOSE int fd = push_spool_claim(paths.items[i]);
            dropped += fd >= 0 && unlink(paths.items[i]) == 0;
        }
    }
    return dropped;
}

struct error *push_spool_add(struct push_spool *spool, const struct out *body, uint64_t *dropped)
{
    /* A cleaner of old files may have taken the folder. */
    AUTO_FREE char *folder = private_directory(spool->path, ".", true);
    if (!folder)
        return error_new("cannot make %s again, as a private folder", spool->path);
    spool->last_stamp = MAX(clock_ns(CLOCK_REALTIME), spool->last_stamp + 1);
    AUTO_FREE char *path =
        xasprintf("%s/%020" PRIu64 "-%d" ENDING, spool->path, spool->last_stamp, getpid());
    AUTO(output_file_deinit) struct output_file file = {0};
    TRY(output_file_init(&file, path, OUTPUT_UNPACKED));
    int code = write_all(file.fd, body->data, body->length);
    if (code)
        return error_errno(code, "cannot write %s", path);
    TRY(output_file_commit(&file));
    *dropped += drop_oldest(spool);
    return NULL;
}
