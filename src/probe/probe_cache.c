#include "probe/probe_cache.h"

#include "base/text.h"
#include "binary/cache/cache.h"
#include "probe/markers.h"

struct cached_probe {
    const char *heading; /* with its # or % */
    struct probe_definition definition;
};
typedef VEC(struct cached_probe) saved_vec; /* those of one spec share `heading`'s address */

static void read_file(char *path, struct arena *arena, saved_vec *saved)
{
    AUTO_FREE char *text = path ? file_read_trimmed("%s", path) : NULL;
    free(path);
    const char *heading = NULL;
    struct probe_definition definition;
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        if (*line == '#' || *line == '%')
            heading = arena_strdup(arena, line);
        else if (heading && definition_parse(line, arena, &definition))
            VEC_PUSH(saved, (struct cached_probe){heading, definition});
    }
}

static struct error *write_file(const struct build_id *id, const char *origin,
                                const saved_vec *saved)
{
    AUTO(out_deinit) struct out text = {0};
    VEC_FOREACH (probe, saved) {
        if (probe == saved->items || probe->heading != probe[-1].heading)
            out_printf(&text, "%s\n", probe->heading);
        /* The path is taken anew on each use, and the real one may hold spaces. */
        definition_write(&probe->definition, "/-", &text);
        out_char(&text, '\n');
    }
    return text.length ? cache_write(id, origin, CACHE_PROBES, text.data, text.length)
                       : cache_remove(id, CACHE_PROBES);
}

static bool is_named(const struct probe_definition *definition, const struct probe_point *point)
{
    return glob_matches(point->name, definition->event) &&
           (!point->group || glob_matches(point->group, definition->group));
}

/* Ours, or failing that perf's. */
static void select_saved(const struct build_id *id, const struct probe_spec *spec,
                         struct arena *arena, saved_vec *selected)
{
    for (int from_perf = 0; from_perf < 2 && id->size && !selected->count; from_perf++) {
        AUTO_VEC saved_vec saved = {0};
        read_file((from_perf ? cache_find_in_perf : cache_find)(id, CACHE_PROBES), arena, &saved);
        VEC_FOREACH (probe, &saved) {
            if (spec->point.kind == POINT_NAMED ? is_named(&probe->definition, &spec->point)
                                                : text_equals(probe->heading + 1, spec->text))
                VEC_PUSH(selected, *probe);
        }
    }
}

void probe_cache_resolve(struct probe_image *image, const struct probe_spec *spec,
                         definition_vec *definitions)
{
    AUTO_VEC saved_vec selected = {0};
    select_saved(&image->build_id, spec, &image->arena, &selected);
    VEC_FOREACH (probe, &selected) {
        struct probe_definition definition = probe->definition;
        if (!definition.path != !image->path)
            continue;
        definition.path = image->path;
        definition.spec = spec->text;
        definition.description =
            arena_printf(&image->arena, "on %%%s in %s", definition.event, image->name);
        if (spec->point.kind == POINT_NAMED) {
            definition.group = spec->group ? spec->group : definition.group;
            definition.event = spec->event ? spec->event : definition.event;
        }
        VEC_PUSH(definitions, definition);
    }
}

/* The file that an entry was made of, if it is still that build. */
static struct elf_file *open_origin(const struct cache_entry *entry)
{
    struct elf_file *file = NULL;
    error_free(*entry->origin == '/' ? elf_file_open(entry->origin, &file) : NULL);
    if (file && (file->type == ET_REL || !build_id_equals(&file->build_id, &entry->id)))
        elf_file_close(STEAL(file));
    return file;
}

void probe_cache_programs(const struct probe_point *point, struct arena *arena, string_vec *paths)
{
    AUTO_VEC cache_entry_vec entries = {0};
    cache_list(arena, &entries);
    cache_list_perf(arena, &entries);
    VEC_FOREACH (entry, &entries) {
        AUTO_PTR(elf_file_close) struct elf_file *file = open_origin(entry);
        bool known = !file;
        VEC_FOREACH (path, paths) {
            known |= text_equals(*path, entry->origin);
        }
        if (known)
            continue;
        AUTO_VEC saved_vec selected = {0};
        AUTO_VEC marker_vec markers = {0};
        select_saved(&entry->id, &(struct probe_spec){.point = *point}, arena, &selected);
        markers_read(file, &markers);
        bool has = selected.count && selected.items->definition.path;
        VEC_FOREACH (marker, &markers) {
            has |= marker_matches(marker, point);
        }
        if (has)
            VEC_PUSH(paths, entry->origin);
    }
}

struct error *probe_cache_add(struct probe_image *image, const definition_vec *definitions)
{
    if (!image->build_id.size)
        return error_new("%s has no build-id, which the cache files probes under", image->name);
    AUTO_VEC saved_vec old = {0};
    AUTO_VEC saved_vec saved = {0};
    read_file(cache_find(&image->build_id, CACHE_PROBES), &image->arena, &old);
    VEC_FOREACH (probe, &old) {
        bool replaced = false;
        VEC_FOREACH (definition, definitions) {
            replaced |= text_equals(probe->heading + 1, definition->spec) ||
                        definitions_share_event(&probe->definition, definition);
        }
        if (!replaced)
            VEC_PUSH(&saved, *probe);
    }
    const char *spec = NULL, *heading = NULL;
    VEC_FOREACH (definition, definitions) {
        if (definition->spec != spec) {
            char *line = arena_printf(&image->arena, "#%s", spec = definition->spec);
            for (char *end; (end = strchr(line, '\n'));)
                *end = ' ';
            heading = line;
        }
        if (definition->path == image->path)
            VEC_PUSH(&saved, (struct cached_probe){heading, *definition});
    }
    const char *module = image->module ? image->module : "kernel.kallsyms";
    const char *origin = image->path ? image->path : arena_printf(&image->arena, "[%s]", module);
    return write_file(&image->build_id, origin, &saved);
}

static bool passes(const struct name_filter *filter, const struct cached_probe *probe)
{
    return event_filter_passes(filter, probe->definition.group, probe->definition.event);
}

static void list_entry(const struct cache_entry *entry, bool from_perf,
                       const struct name_filter *filter, struct arena *arena,
                       cached_spec_vec *specs)
{
    AUTO_VEC saved_vec saved = {0};
    AUTO_VEC string_vec lines = {0};
    read_file((from_perf ? cache_find_in_perf : cache_find)(&entry->id, CACHE_PROBES), arena,
              &saved);
    VEC_FOREACH (probe, &saved) {
        if (passes(filter, probe))
            VEC_PUSH(&lines, probe->heading + 1);
    }
    AUTO_PTR(elf_file_close) struct elf_file *file = from_perf ? NULL : open_origin(entry);
    AUTO_VEC marker_vec markers = {0};
    if (file)
        markers_read(file, &markers);
    VEC_FOREACH (marker, &markers) {
        if (event_filter_passes(filter, arena_printf(arena, "sdt_%s", marker->provider),
                                marker->name))
            VEC_PUSH(&lines, arena_printf(arena, "sdt_%s:%s=%s", marker->provider, marker->name,
                                          marker->name));
    }
    VEC_SORT(&lines, compare_strings);
    for (size_t i = 0; i < lines.count; i++)
        if (!i || !text_equals(lines.items[i], lines.items[i - 1]))
            VEC_PUSH(specs, (struct cached_spec){.origin = i ? NULL : entry->origin,
                                                 .id = entry->id,
                                                 .text = lines.items[i]});
}

void probe_cache_list(const struct name_filter *filter, struct arena *arena, cached_spec_vec *specs)
{
    AUTO_VEC cache_entry_vec entries = {0};
    cache_list(arena, &entries);
    size_t ours = entries.count;
    cache_list_perf(arena, &entries);
    for (size_t i = 0; i < entries.count; i++)
        list_entry(&entries.items[i], i >= ours, filter, arena, specs);
}

struct error *probe_cache_remove(const struct name_filter *filter, bool dry_run,
                                 struct arena *arena, string_vec *removed)
{
    AUTO_VEC cache_entry_vec entries = {0};
    cache_list(arena, &entries);
    VEC_FOREACH (entry, &entries) {
        AUTO_VEC saved_vec saved = {0};
        read_file(cache_find(&entry->id, CACHE_PROBES), arena, &saved);
        size_t all = saved.count, kept = 0;
        VEC_FOREACH (probe, &saved) {
            if (!passes(filter, probe))
                saved.items[kept++] = *probe;
            else if (!removed->count || VEC_LAST(removed) != probe->heading + 1)
                VEC_PUSH(removed, probe->heading + 1);
        }
        saved.count = kept;
        if (kept < all && !dry_run)
            TRY(write_file(&entry->id, entry->origin, &saved));
    }
    return NULL;
}
