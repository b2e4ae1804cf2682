#include "config/config.h"

#include "base/file.h"
#include "base/intern.h"
#include "base/output/file.h"
#include "base/text.h"
#include "binary/cache/trust.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <strings.h>
#include <sys/file.h>
#include <unistd.h>

#define SYSTEM_FILE "/etc/perfconfig"

enum {
    LARGEST_FILE_KB = 256
};

void config_deinit(struct config *config)
{
    VEC_FREE(&config->entries);
    arena_deinit(&config->arena);
}

const struct config_entry *config_find(const struct config *config, const char *key)
{
    VEC_FOREACH (entry, &config->entries)
        if (config_keys_equal(entry->key, key))
            return entry;
    return NULL;
}

static bool parse_truth(const char *text, bool *truth)
{
    static const char *const words[] = {"false", "true", "no", "yes", "off", "on", ""};
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        *truth = i % 2;
        if (strcasecmp(text, words[i]) == 0)
            return true;
    }
    int64_t number = 0;
    bool is_number = parse_i64(text, &number);
    *truth = number;
    return is_number;
}

struct error *config_blame(const struct config_entry *entry, struct error *error)
{
    if (!error || !entry->path)
        return error_context(error, "%s", entry->key);
    error->usage = false;
    return error_context(error, "%s:%u: %s", entry->path, entry->line, entry->key);
}

struct error *config_truth(const struct config_entry *entry, bool *truth)
{
    if (parse_truth(entry->value, truth))
        return NULL;
    return config_blame(entry, error_usage("expected true or false, not '%s'", entry->value));
}

static bool is_switched_on(const char *variable)
{
    const char *text = getenv(variable);
    bool truth;
    return text && (!parse_truth(text, &truth) || truth);
}

/* NULL without a home. */
static const char *user_file(struct arena *arena)
{
    const char *home = getenv("HOME");
    return home && *home ? arena_printf(arena, "%s/.perfconfig", home) : NULL;
}

static const char *chosen_file(void)
{
    const char *path = getenv("PERF_CONFIG");
    return path && *path ? path : NULL;
}

/* It may be a pipe or a device, and so is read only up to the limit. */
static struct error *read_text(const char *path, struct out *text)
{
    enum {
        PIECE = 4096
    };
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    for (ssize_t got = 1; got; text->length += (size_t)got) {
        got = fd < 0 ? -1 : read(fd, out_reserve(text, PIECE), PIECE);
        if (got < 0)
            return error_errno(errno, "cannot read %s", path);
        if (memchr(text->data + text->length, 0, (size_t)got))
            return error_new("%s is not a configuration file: it holds a zero byte", path);
        if (text->length + (size_t)got > (size_t)LARGEST_FILE_KB << 10)
            return error_new("%s is over the limit of %d KB", path, LARGEST_FILE_KB);
    }
    return NULL;
}

/* `sudo -E` leaves root with the home of another user, who must not choose root's options. */
static struct error *add_file(struct config *config, const char *path, bool checks_owner)
{
    struct stat status;
    if (!path || stat(path, &status) != 0)
        return NULL;
    if (checks_owner && file_is_foreign(&status)) {
        notice("%s belongs to another user, and so is not read", path);
        return NULL;
    }
    AUTO(out_deinit) struct out text = {0};
    TRY(read_text(path, &text));
    return config_text_parse(out_peek(&text), path, &config->arena, &config->entries);
}

/* Each key keeps its first place, and gets its last value. */
static void merge_repeats(config_entry_vec *entries)
{
    AUTO(interner_deinit) struct interner keys = {0};
    size_t count = 0;
    VEC_FOREACH (entry, entries) {
        AUTO_FREE char *key = config_key_folded(entry->key);
        size_t place = intern(&keys, key, strlen(key));
        entries->items[place] = *entry;
        count = MAX(count, place + 1);
    }
    entries->count = count;
}

struct error *config_read(struct config *config, enum config_scope scope)
{
    bool all = scope == CONFIG_ALL;
    if (all && chosen_file()) {
        TRY(add_file(config, chosen_file(), false));
    } else {
        if (all ? !is_switched_on("PERF_CONFIG_NOSYSTEM") : scope == CONFIG_SYSTEM)
            TRY(add_file(config, SYSTEM_FILE, false));
        if (all ? !is_switched_on("PERF_CONFIG_NOGLOBAL") : scope == CONFIG_USER)
            TRY(add_file(config, user_file(&config->arena), true));
    }
    merge_repeats(&config->entries);
    return NULL;
}

/* The new file takes the old one's place in one step, with its mode and owner. */
static struct error *replace(const char *path, const struct stat *old, struct out *text)
{
    AUTO(output_file_deinit) struct output_file file = {0};
    TRY(output_file_init(&file, path, OUTPUT_BUNDLE));
    int code = write_all(file.fd, text->data, text->length);
    /* Only root may give a file away, and only root needs to. */
    if (!code && old && geteuid() == 0 && fchown(file.fd, old->st_uid, old->st_gid) != 0)
        code = errno;
    mode_t mask = umask(0);
    umask(mask);
    if (!code && (fchmod(file.fd, old ? old->st_mode & 0777 : 0666 & ~mask) || fsync(file.fd)))
        code = errno;
    return code ? error_errno(code, "cannot write %s", path) : output_file_commit(&file);
}

struct error *config_write(enum config_scope scope, const config_entry_vec *changes)
{
    AUTO(arena_deinit) struct arena arena = {0};
    const char *path = scope == CONFIG_SYSTEM ? SYSTEM_FILE : user_file(&arena);
    if (scope == CONFIG_ALL && chosen_file())
        path = chosen_file();
    if (!path)
        return error_new("HOME is not set; name a file with PERF_CONFIG");
    /* Two runs must not both start from the old text. The file is replaced, so its folder is
     * locked. */
    AUTO_CLOSE int folder =
        open(dirname(arena_strdup(&arena, path)), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder >= 0)
        flock(folder, LOCK_EX);

    struct stat status;
    bool exists = stat(path, &status) == 0;
    if (text_equals(path, "-") || (exists && !S_ISREG(status.st_mode)))
        return error_new("cannot set a key in %s, which is not a regular file", path);
    if (exists ? access(path, W_OK) != 0 : errno != ENOENT)
        return error_errno(errno, "cannot write %s", path);
    AUTO(out_deinit) struct out text = {0};
    if (exists)
        TRY(read_text(path, &text));
    VEC_FOREACH (change, changes) {
        AUTO_FREE char *before = out_take(&text);
        TRY(config_text_set(before, path, change->key, change->value, &text));
    }
    if (text.length > (size_t)LARGEST_FILE_KB << 10)
        return error_new("%s would be over the limit of %d KB", path, LARGEST_FILE_KB);
    return replace(path, exists ? &status : NULL, &text);
}
