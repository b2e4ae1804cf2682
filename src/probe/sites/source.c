#include "probe/sites/source.h"

#include "base/text.h"
#include "probe/dwarf/dies.h"

#include <unistd.h>

/* Removes "." and "NAME/.." by their text, so that one file has one name. */
static void tidy_path(char *path)
{
    char *end = path;
    for (const char *at = path; *at;) {
        size_t length = 1 + strcspn(at + 1, "/");
        char *parent = memrchr(path, '/', (size_t)(end - path));
        if (length == 3 && text_after(at, "/..") && parent && !text_after(parent, "/.."))
            end = parent;
        else if (length != 2 || !text_after(at, "/."))
            end = (char *)memmove(end, at, length) + length;
        at += length;
    }
    *end = '\0';
}

const char *source_path(Dwarf_Die *die, const char *file, struct arena *arena)
{
    Dwarf_Die unit = die_line_unit(die);
    const char *directory = die_string(&unit, DW_AT_comp_dir);
    /* libdw has already put a relative directory before the files that are directly in it. */
    const char *below = directory ? text_after(file, directory) : NULL;
    char *path = *file == '/' || !directory || (below && *below == '/')
                     ? arena_strdup(arena, file)
                     : arena_printf(arena, "%s/%s", directory, file);
    tidy_path(path);
    return path;
}

static bool is_tail(const char *tail, const char *path)
{
    while (text_after(tail, "./") || text_after(tail, "../"))
        tail = strchr(tail, '/') + 1;
    size_t skipped = strlen(path) - strlen(tail);
    return *tail != '/' && text_ends_with(path, tail) && (!skipped || path[skipped - 1] == '/');
}

bool source_paths_equal(const char *a, const char *b)
{
    if (!a || !b || !text_equals(path_basename(a), path_basename(b)))
        return false;
    if (text_equals(a, b) || is_tail(a, b) || is_tail(b, a))
        return true;
    AUTO_FREE char *tidy_a = xstrdup(a);
    AUTO_FREE char *tidy_b = xstrdup(b);
    tidy_path(tidy_a);
    tidy_path(tidy_b);
    return text_equals(tidy_a, tidy_b);
}

static char *find_source(const struct probe_image *image, const char *path)
{
    const char *root = image->options->source_root;
    for (const char *tail = path; root && tail; tail = strchr(tail + 1, '/')) {
        AUTO_FREE char *candidate = xasprintf("%s/%s", root, tail + (*tail == '/'));
        if (access(candidate, R_OK) == 0)
            return STEAL(candidate);
    }
    return xstrdup(path);
}

struct error *probe_source_init(struct source_text *text, const struct probe_image *image,
                                const char *path)
{
    AUTO_FREE char *found = find_source(image, path);
    struct error *error = source_text_init(text, found);
    if (error && image->options->source_root)
        return error_hint(error, "nor is this source file under %s", image->options->source_root);
    return error ? error_hint(error, "give the directory that holds the source to -s") : NULL;
}
