#include "cli/overwriting.h"

#include "base/file.h"
#include "base/output/place.h"
#include "base/text.h"
#include "cli/options.h"

#include <fcntl.h>

struct named_files {
    string_vec inputs, outputs;
    struct arena arena;
};

static void named_files_deinit(struct named_files *files)
{
    VEC_FREE(&files->inputs);
    VEC_FREE(&files->outputs);
    arena_deinit(&files->arena);
}

static bool is_among(const char *word, const char *const *words)
{
    while (word && *words && !text_equals(word, *words))
        words++;
    return word && *words;
}

static void add_option(struct named_files *files, const struct option *option, const void *field)
{
    if (!is_among(option->value, (const char *[]){"FILE", "PATH", NULL}))
        return;
    bool writes = is_among(option->name,
                           (const char *[]){"output", "recording", "svg", "html", "to-json", NULL});
    string_vec *paths = writes ? &files->outputs : &files->inputs;
    if (option->kind == OPTION_STRING && *(const char *const *)field)
        VEC_PUSH(paths, *(const char *const *)field);
    if (option->kind == OPTION_STRINGS)
        VEC_FOREACH (path, (const string_vec *)field)
            VEC_PUSH(paths, *path);
}

static void add_words(struct named_files *files, const struct command *command,
                      const struct invocation *invocation)
{
    VEC_PUSH(&files->inputs, "/dev/stdin");
    for (char **word = invocation->arguments; *word; word++) {
        bool is_program = word == invocation->arguments && command->arguments == ARGUMENTS_COMMAND;
        const char *path = is_program ? file_find_program(*word, &files->arena) : *word;
        if (path)
            VEC_PUSH(&files->inputs, path);
        if (**word == '-' && strchr(*word, '='))
            VEC_PUSH(&files->inputs, strchr(*word, '=') + 1);
    }
    for (char **word = invocation->command_line; *word; word++)
        for (const char *list = *word; (list = strstr(list, "file://"));) {
            list += strlen("file://");
            VEC_PUSH(&files->inputs, arena_copy(&files->arena, list, strcspn(list, ",")));
        }
}

/* What is known by its contents is refused when it is opened. */
static bool has_unknown_contents(const char *output)
{
    struct stat status;
    return !text_equals(output, "-") && stat(output, &status) == 0 && S_ISREG(status.st_mode) &&
           status.st_size && output_content(AT_FDCWD, output, true) == CONTENT_OTHER;
}

static struct error *refuse(const char *output)
{
    return error_usage("the output would overwrite the input %s; name another file", output);
}

struct error *refuse_overwriting_inputs(const struct command *command, const void *settings,
                                        const struct invocation *invocation)
{
    AUTO(named_files_deinit) struct named_files files = {0};
    AUTO_VEC option_vec options = {0};
    options_flatten(command, &options);
    VEC_FOREACH (option, &options)
        add_option(&files, option, (const char *)settings + option->offset);
    if (files.outputs.count)
        add_words(&files, command, invocation);
    VEC_FOREACH (output, &files.outputs) {
        if (!has_unknown_contents(*output))
            continue;
        VEC_FOREACH (input, &files.inputs)
            if (same_file(*input, *output))
                return refuse(*output);
    }
    return NULL;
}

/* Equal paths are equal pointers. */
static bool is_output(struct map *seen, const char *path, const char *output)
{
    return path && !(*map_at(seen, (uintptr_t)path))++ && same_file(path, output);
}

struct error *refuse_overwriting_sampled(const struct profile *profile, const char *output,
                                         bool sources)
{
    AUTO(map_deinit) struct map seen = {0};
    if (!has_unknown_contents(output))
        return NULL;
    VEC_FOREACH (each, &profile->frames) {
        const struct binary *binary = each->frame.function->binary;
        if (is_output(&seen, binary ? binary_path(binary) : NULL, output) ||
            is_output(&seen, each->frame.file, output))
            return refuse(output);
    }
    VEC_FOREACH (entry, &profile->entries) {
        const struct code_location *leaf = entry->key.leaf;
        if (is_output(&seen, leaf->binary ? binary_path(leaf->binary) : NULL, output))
            return refuse(output);
        const struct frame_list *list = sources ? location_frames(profile->locations, leaf) : NULL;
        for (size_t i = 0; list && i < list->count; i++)
            if (is_output(&seen, list->frames[i].file, output))
                return refuse(output);
    }
    return NULL;
}
