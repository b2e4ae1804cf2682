#include "view/page/html_source.h"

#include "annotate/annotation.h"

enum {
    LINES_NEAR = 4,      /* on each side, as in page/lines.js */
    LONGEST_LINE = 2000, /* bytes; generated code can be one line of megabytes */
};

struct page_line {
    uint32_t file, number;
};

void html_source_init(struct html_source *source, const struct profile *profile)
{
    *source = (struct html_source){.profile = profile,
                                   .reader = source_files_create(&(struct source_options){0})};
}

void html_source_deinit(struct html_source *source)
{
    source_files_destroy(source->reader);
    interner_deinit(&source->paths);
    interner_deinit(&source->lines);
    VEC_FREE(&source->files);
}

uint32_t html_source_file_number(struct html_source *source, const char *path)
{
    uint32_t number = intern_string(&source->paths, path);
    if (number == source->files.count)
        VEC_PUSH(&source->files, (struct html_file){source_files_get(source->reader, path), NULL});
    return number;
}

void html_source_want(struct html_source *source, const struct code_frame *frame)
{
    uint32_t number = html_source_file_number(source, frame->file);
    if (!source->files.items[number].function)
        source->files.items[number].function = frame->function;
    for (int step = -LINES_NEAR; step <= LINES_NEAR && frame->line; step++) {
        struct page_line line = {number, frame->line + (unsigned)step};
        intern(&source->lines, &line, sizeof line);
    }
}

bool html_source_line(const struct source_file *file, unsigned number, struct out *text)
{
    text->length = 0;
    if (!source_file_write_line(file, number, text))
        return false;
    if (text->length > LONGEST_LINE) {
        text->length = LONGEST_LINE;
        out_string(text, "…");
    }
    return true;
}

static size_t write_lines(struct json *json, const struct html_source *source)
{
    AUTO(out_deinit) struct out text = {0};
    size_t written = 0;
    for (uint32_t id = 0; id < source->lines.keys.count; id++) {
        const struct page_line *line = interner_key(&source->lines, id);
        if (!html_source_line(source->files.items[line->file].file, line->number, &text))
            continue;
        AUTO_FREE char *key = xasprintf("%u:%u", line->file, line->number);
        json_string(json, key, out_peek(&text));
        written++;
    }
    return written;
}

static void write_remark(struct json *json, const struct html_file *file, time_t recorded)
{
    struct binary *binary = file->function->binary;
    AUTO_FREE char *newer = xasprintf("the file is newer than %s, so its lines may have moved",
                                      code_basis(binary_traits(binary)->is_source));
    const char *const remarks[] = {
        [SOURCE_PRESENT] = "", [SOURCE_MISSING] = "the file was not found", [SOURCE_NEWER] = newer};
    json_string(json, NULL, remarks[source_file_state(file->file, code_built(binary, recorded))]);
}

size_t html_source_write(struct json *json, const struct html_source *source, bool with_text)
{
    json_object(json, "lines");
    size_t lines = with_text ? write_lines(json, source) : 0;
    json_end(json);
    json_array(json, "files");
    VEC_FOREACH (file, &source->files) {
        json_array(json, NULL);
        json_string(json, NULL, file->file->path);
        if (with_text && file->function)
            write_remark(json, file, source->profile->inputs.items[0].recording->origin.finished);
        else
            json_string(json, NULL, "");
        json_end(json);
    }
    json_end(json);
    return lines;
}
