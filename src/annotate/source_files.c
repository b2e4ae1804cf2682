#include "annotate/source_files.h"

#include "base/intern.h"
#include "base/once.h"
#include "base/parallel.h"
#include "base/text.h"
#include "binary/source_text.h"

enum {
    TAB_WIDTH = 8
};

struct loaded_source {
    struct source_file file;
    struct once read;
    struct source_text text; /* without lines if it is missing */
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
    VEC_FOREACH (each, &files->texts)
        source_text_deinit(&(*each)->text);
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
        VEC_PUSH(&files->texts, source);
    }
    return &files->texts.items[id]->file;
}

/* A JVM knows only a class's package and file, so a relative path is also sought where the usual
 * build tools keep those. */
static void read_text(struct loaded_source *source)
{
    static const char *const roots[] = {"src/main/java", "src/main/kotlin", "src/main/scala",
                                        "src/test/java", "src"};
    const char *path = source->file.sought;
    error_free(source_text_init(&source->text, path));
    bool is_of_jvm =
        *path != '/' && (text_ends_with(path, ".java") || text_ends_with(path, ".kt") ||
                         text_ends_with(path, ".scala"));
    for (size_t i = 0; is_of_jvm && !source->text.data && i < COUNT_OF(roots); i++) {
        AUTO_FREE char *rooted = xasprintf("%s/%s", roots[i], path);
        error_free(source_text_init(&source->text, rooted));
    }
}

static const struct source_text *text_of(const struct source_file *file)
{
    struct loaded_source *source = (struct loaded_source *)file;
    ONCE (&source->read)
        read_text(source);
    return &source->text;
}

enum source_state source_file_state(const struct source_file *file, time_t built)
{
    const struct source_text *text = text_of(file);
    if (!text->lines.count)
        return SOURCE_MISSING;
    return built && text->modified > built ? SOURCE_NEWER : SOURCE_PRESENT;
}

bool source_file_write_line(const struct source_file *file, unsigned number, struct out *out)
{
    const struct source_text *text = text_of(file);
    if (number == 0 || number > text->lines.count)
        return false;
    const char *at = text->lines.items[number - 1];
    const char *end =
        number < text->lines.count ? text->lines.items[number] : text->data + text->size;
    while (end > at && (!end[-1] || strchr(" \t\f\r", end[-1])))
        end--;
    for (const char *tab; (tab = memchr(at, '\t', (size_t)(end - at))); at = tab + 1) {
        AUTO_FREE char *piece = tab > at ? xstrndup(at, (size_t)(tab - at)) : NULL;
        out_text(out, piece ? piece : "");
        out_repeat(out, ' ', TAB_WIDTH - (piece ? (ptrdiff_t)(text_width(piece) % TAB_WIDTH) : 0));
    }
    out_text_bytes(out, at, (size_t)(end - at));
    return true;
}
