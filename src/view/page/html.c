#include "view/page/html.h"

#include "profile/canonical_order.h"
#include "view/overview.h"
#include "view/page/html_code.h"
#include "view/page/html_comparison.h"
#include "view/page/html_pack.h"
#include "view/page/html_waits.h"
#include "view/process_label.h"

#include <libdeflate.h>

enum {
    COMPRESSION_LEVEL = 3,
    TRACK_LABEL_WIDTH = 32,
    LEAST_SHARE = 1000, /* a line has its text from one part in so many, with what it calls */
};

/* Made by page/embed.py. */
extern const unsigned char html_before_profile[], html_after_profile[];

static void write_recording(struct json *json, const struct profile *profile, const char *title)
{
    AUTO(overview_deinit) struct profile_overview overview;
    overview_init(&overview, profile);
    json_string(json, "title", title ? title : overview.title);
    json_string(json, "selection", overview.health.selection);
    json_string(json, "trust", out_peek(&overview.trust));
    json_string(json, "origin", out_peek(&overview.origin));
    json_strings(json, "warnings", &overview.warnings);
}

/* One process alone has the page's title. */
static void write_arguments(struct json *json, const struct profile *profile,
                            const struct html_pack *pack)
{
    AUTO(map_deinit) struct map written = {0};
    bool is_tree = profile->processes && profile->processes->processes.count > 1;
    json_array(json, "processes");
    VEC_FOREACH (index, &pack->threads) {
        int32_t pid = profile->tasks.items[*index].pid;
        const struct recorded_process *process =
            is_tree ? process_tree_find(profile->processes, pid) : NULL;
        if (!process || !process->program.size || (*map_at(&written, (uint32_t)pid))++)
            continue;
        AUTO(out_deinit) struct out label = {0};
        AUTO(out_deinit) struct out arguments = {0};
        process_write_label(&label, &process->program, TRACK_LABEL_WIDTH);
        process_write_arguments(&arguments, &process->program);
        json_object(json, NULL);
        json_signed(json, "pid", pid);
        json_string(json, "label", out_peek(&label));
        json_string(json, "command", out_peek(&arguments));
        json_end(json);
    }
    json_end(json);
}

static void write_names(struct json *json, const struct profile *profile,
                        const struct html_pack *pack)
{
    json_array(json, "events");
    VEC_FOREACH (index, &pack->events) {
        json_object(json, NULL);
        json_bool(json, "isTime", profile->events.items[*index].in_nanoseconds);
        json_string(json, "name", profile->events.items[*index].name);
        json_end(json);
    }
    json_end(json);
    json_array(json, "threads");
    VEC_FOREACH (index, &pack->threads) {
        const struct profile_task *task = &profile->tasks.items[*index];
        json_object(json, NULL);
        json_signed(json, "pid", task->pid);
        json_signed(json, "tid", task->tid);
        json_string(json, "name", task->comm);
        json_end(json);
    }
    json_end(json);
    json_array(json, "modules");
    VEC_FOREACH (module, &pack->modules.keys)
        json_string(json, NULL, module->bytes);
    json_end(json);
    json_array(json, "names");
    json_string(json, NULL, "all");
    for (size_t number = 1; number < pack->functions.count; number++)
        json_string(json, NULL, function_name(pack->functions.items[number]));
    json_end(json);
}

static void want_costly_lines(struct html_source *source, const struct html_pack *pack,
                              uint32_t event)
{
    const struct profile *profile = source->profile;
    AUTO_FREE uint64_t *by_stack = NEW_ARRAY(uint64_t, profile->stacks.count);
    AUTO_FREE uint64_t *by_frame = NEW_ARRAY(uint64_t, profile->frames.count);
    VEC_FOREACH (entry, &profile->entries)
        by_stack[entry->key.stack] += entry->key.event == event ? entry->weight : 0;
    for (size_t stack = profile->stacks.count - 1; stack > EMPTY_STACK; stack--) {
        by_stack[profile->stacks.items[stack].caller] += by_stack[stack];
        by_frame[profile->stacks.items[stack].frame] += by_stack[stack];
    }
    VEC_FOREACH (frame, &pack->sites) {
        if (by_frame[*frame] > by_stack[EMPTY_STACK] / LEAST_SHARE)
            html_source_want(source, &profile->frames.items[*frame].frame);
    }
}

static void write_sites(struct json *json, struct html_source *source, const struct html_pack *pack)
{
    json_array(json, "sites");
    VEC_FOREACH (index, &pack->sites) {
        const struct code_frame *frame = &source->profile->frames.items[*index].frame;
        json_unsigned(json, NULL, html_source_file_number(source, frame->file));
        json_unsigned(json, NULL, frame->line);
    }
    json_end(json);
    for (size_t i = 0; i < pack->events.count && pack->sites.count; i++)
        want_costly_lines(source, pack, pack->events.items[i]);
}

static void write_base64(struct out *out, const uint8_t *bytes, size_t size)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    for (size_t at = 0; at < size; at += 3) {
        uint32_t group = 0;
        for (size_t i = 0; i < 3; i++)
            group = group << 8 | (at + i < size ? bytes[at + i] : 0);
        for (size_t i = 0; i < 4; i++)
            out_char(out, at + i <= size ? digits[group >> (18 - 6 * i) & 63] : '=');
    }
}

static void write_compressed(struct out *out, const struct out *plain)
{
    struct libdeflate_compressor *compressor = libdeflate_alloc_compressor(COMPRESSION_LEVEL);
    BUG_UNLESS(compressor);
    size_t room = libdeflate_zlib_compress_bound(compressor, plain->length);
    AUTO_FREE uint8_t *packed = xmalloc(room);
    write_base64(out, packed,
                 libdeflate_zlib_compress(compressor, plain->data, plain->length, packed, room));
    libdeflate_free_compressor(compressor);
}

static size_t write_profile(struct out *out, const struct profile *profile,
                            const struct html_options *options)
{
    AUTO(html_source_deinit) struct html_source source;
    html_source_init(&source, profile);
    AUTO(html_code_deinit) struct html_code code;
    html_code_init(&code, profile, &source);
    AUTO(html_waits_deinit) struct html_waits waits;
    html_waits_init(&waits, profile);
    AUTO(html_pack_deinit) struct html_pack pack;
    html_pack_init(&pack, profile, options->event, &code.instructions, waits.wait_of_entry);

    AUTO(out_deinit) struct out description = {0};
    struct json json = {.out = &description};
    json_object(&json, NULL);
    json_unsigned(&json, "duration", pack.duration);
    json_unsigned(&json, "slices", pack.slices);
    json_string(&json, "frames", frame_choice_name(profile->system.frames));
    json_bool(&json, "hasSource", options->source);
    VEC_FOREACH (event, &pack.events) {
        if (*event == options->event)
            json_signed(&json, "firstEvent", event - pack.events.items);
    }
    write_recording(&json, profile, options->title);
    write_names(&json, profile, &pack);
    write_arguments(&json, profile, &pack);
    if (options->sides)
        html_comparison_write(&json, profile, options->sides, options->noise_errors, &pack);
    html_code_write(&json, &code, &pack.function_numbers);
    write_sites(&json, &source, &pack);
    size_t lines = html_source_write(&json, &source, options->source);
    lines += html_waits_write(&json, &waits, options->source ? source.reader : NULL);
    json_end(&json);

    AUTO(out_deinit) struct out plain = {0};
    out_uleb128(&plain, description.length);
    out_move(&plain, &description);
    out_move(&plain, &pack.columns);

    write_compressed(out, &plain);
    return lines;
}

size_t html_write(struct out *out, const struct profile *profile,
                  const struct html_options *options)
{
    const struct frame_loader *loader = &options->loader;
    bool has_choices = loader->load && profile_offers_frames(profile, FRAMES_ALL);
    out_string(out, (const char *)html_before_profile);
    if (has_choices)
        out_printf(out, "%s:", frame_choice_name(profile->system.frames));
    size_t lines = write_profile(out, profile, options);
    for (enum frame_choice frames = 0; has_choices && frames < FRAME_CHOICE_COUNT; frames++) {
        if (frames == profile->system.frames || !profile_offers_frames(profile, frames))
            continue;
        AUTO_PTR(profile_destroy) struct profile *other = NULL;
        AUTO_PTR(error_free) struct error *error = loader->load(loader->context, frames, &other);
        if (error)
            break; /* a page made from a pipe has one choice */
        profile_order_canonically(other);
        out_printf(out, " %s:", frame_choice_name(frames));
        size_t more = write_profile(out, other, options);
        lines = MAX(lines, more);
    }
    out_string(out, (const char *)html_after_profile);
    return lines;
}
