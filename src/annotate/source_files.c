#include "annotate/source_files.h"

#include "base/file.h"
#include "base/intern.h"
#include "base/parallel.h"

enum {
    TAB_WIDTH = 8,
    MOST_SOURCE_BYTES = 256 << 20
};

struct loaded_source {
    struct source_file file;
    pthread_mutex_t lock;
    bool was_read;
    char *text; /* NULL if missing */
    time_t modified;
    u32_vec starts; /* of each line, and the end of the last */
};

struct source_files {
    struct source_options options;
    pthread_mutex_t lock;
    struct interner paths;
    VEC(struct loaded_source *) texts; /* by the path's id */
};

struct source_files *source_files_create(const struct source_options *options)
{
    struct source_files *files = NEW(struct source_files);
    files->options = *options;
    pthread_mutex_init(&files->lock, NULL);
    return files;
}

void source_files_destroy(struct source_files *files)
{
    VEC_FOREACH (each, &files->texts) {
        pthread_mutex_destroy(&(*each)->lock);
        free((*each)->text);
        VEC_FREE(&(*each)->starts);
    }
    VEC_FREE(&files->texts);
    interner_deinit(&files->paths);
    pthread_mutex_destroy(&files->lock);
    free(files);
}

/* Unlike objdump this also serves relative paths, which reproducible builds have. */
static const char *relocate(struct source_files *files, const char *path)
{
    if (!files->options.prefix)
        return path;
    path += strspn(path, "/");
    for (int i = 0; i < files->options.prefix_strip && strchr(path, '/'); i++) {
        path = strchr(path, '/');
        path += strspn(path, "/");
    }
    return arena_printf(&files->paths.arena, "%s/%s", files->options.prefix, path);
}

const struct source_file *source_files_get(struct source_files *files, const char *path)
{
    LOCK_SCOPE(&files->lock);
    uint32_t id = intern_string(&files->paths, path);
    if (id == files->texts.count) {
        struct loaded_source *source = ARENA_NEW(&files->paths.arena, struct loaded_source);
        source->file.path = interner_key(&files->paths, id);
        source->file.sought = relocate(files, source->file.path);
        pthread_mutex_init(&source->lock, NULL);
        VEC_PUSH(&files->texts, source);
    }
    return &files->texts.items[id]->file;
}

/* Debug information can name any path, so devices and the empty-looking files of /proc are not
 * read. */
static void read_text(struct loaded_source *source)
{
    struct stat status;
    size_t size;
    if (stat(source->file.sought, &status) != 0 || !S_ISREG(status.st_mode) ||
        status.st_size == 0 || status.st_size > MOST_SOURCE_BYTES)
        return;
    AUTO_PTR(error_free) struct error *error = file_read(source->file.sought, &source->text, &size);
    if (error)
        return;
    source->modified = status.st_mtime;
    size_t at = strncmp(source->text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    while (at < size) {
        VEC_PUSH(&source->starts, (uint32_t)at);
        const char *end = memchr(source->text + at, '\n', size - at);
        at = end ? (size_t)(end - source->text) + 1 : size;
    }
    VEC_PUSH(&source->starts, (uint32_t)size);
}

static const struct loaded_source *text_of(const struct source_file *file)
{
    struct loaded_source *source = (struct loaded_source *)file;
    LOCK_SCOPE(&source->lock);
    if (!source->was_read)
        read_text(source);
    source->was_read = true;
    return source;
}

enum source_state source_file_state(const struct source_file *file, time_t built)
{
    const struct loaded_source *source = text_of(file);
    if (!source->text)
        return SOURCE_MISSING;
    return built && source->modified > built ? SOURCE_NEWER : SOURCE_PRESENT;
}

bool source_file_write_line(const struct source_file *file, unsigned number, struct out *out)
{
    const struct loaded_source *source = text_of(file);
    if (number == 0 || number >= source->starts.count)
        return false;
    const char *at = source->text + source->starts.items[number - 1];
    const char *end = source->text + source->starts.items[number];
    while (end > at && strchr(" \t\f\r\n", end[-1]))
        end--;
    for (const char *tab; (tab = memchr(at, '\t', (size_t)(end - at))); at = tab + 1) {
        AUTO_FREE char *piece = tab > at ? xstrndup(at, (size_t)(tab - at)) : NULL;
        out_text(out, piece ? piece : "");
        out_repeat(out, ' ', TAB_WIDTH - (piece ? (ptrdiff_t)(text_width(piece) % TAB_WIDTH) : 0));
    }
    out_text_bytes(out, at, (size_t)(end - at));
    return true;
}
