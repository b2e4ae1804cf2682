#include "view/page/html.h"

#include "view/overview.h"
#include "view/page/html_code.h"
#include "view/page/html_pack.h"

#include <inttypes.h>
#include <libdeflate.h>

enum {
    COMPRESSION_LEVEL = 3
};

/* Made by page/embed.py. */
extern const unsigned char html_before_profile[], html_after_profile[];

static void write_recording(struct out *out, const struct profile *profile, const char *title)
{
    AUTO(overview_deinit) struct profile_overview overview;
    overview_init(&overview, profile);
    out_string(out, "\"title\":");
    out_json_string(out, title ? title : overview.title);
    out_string(out, ",\"trust\":");
    out_json_string(out, out_peek(&overview.trust));
    out_string(out, ",\"origin\":");
    out_json_string(out, out_peek(&overview.origin));
    out_string(out, ",\"warnings\":[");
    VEC_FOREACH (warning, &overview.warnings) {
        out_repeat(out, ',', warning != overview.warnings.items);
        out_json_string(out, *warning);
    }
    out_string(out, "],");
}

static void write_names(struct out *out, const struct profile *profile,
                        const struct html_pack *pack)
{
    out_string(out, "\"events\":[");
    VEC_FOREACH (index, &pack->events) {
        const struct profile_event *event = &profile->events.items[*index];
        out_repeat(out, ',', index != pack->events.items);
        out_printf(out, "{\"isTime\":%s,\"name\":", event->in_nanoseconds ? "true" : "false");
        out_json_string(out, event->name);
        out_char(out, '}');
    }
    out_string(out, "],\"threads\":[");
    VEC_FOREACH (index, &pack->threads) {
        const struct profile_task *task = &profile->tasks.items[*index];
        out_repeat(out, ',', index != pack->threads.items);
        out_printf(out, "{\"pid\":%d,\"tid\":%d,\"name\":", task->pid, task->tid);
        out_json_string(out, task->comm);
        out_char(out, '}');
    }
    out_string(out, "],\"modules\":[");
    for (uint32_t module = 0; module < pack->modules.keys.count; module++) {
        out_repeat(out, ',', module > 0);
        out_json_string(out, interner_key(&pack->modules, module));
    }
    out_string(out, "],\"names\":[\"all\"");
    for (size_t number = 1; number < pack->functions.count; number++) {
        out_char(out, ',');
        out_json_string(out, function_name(pack->functions.items[number]));
    }
    out_string(out, "],");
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

size_t html_write(struct out *out, const struct profile *profile,
                  const struct html_options *options)
{
    AUTO(html_code_deinit) struct html_code code;
    html_code_init(&code, profile);
    AUTO(html_pack_deinit) struct html_pack pack;
    html_pack_init(&pack, profile, &code.instructions);

    AUTO(out_deinit) struct out description = {0};
    out_printf(&description, "{\"duration\":%" PRIu64 ",\"slices\":%u,\"hasSource\":%s,",
               pack.duration, pack.slices, options->source ? "true" : "false");
    VEC_FOREACH (event, &pack.events) {
        if (*event == options->event)
            out_printf(&description, "\"firstEvent\":%td,", event - pack.events.items);
    }
    write_recording(&description, profile, options->title);
    write_names(&description, profile, &pack);
    size_t lines = html_code_write(&description, &code, &pack.function_numbers, options->source);
    out_char(&description, '}');

    AUTO(out_deinit) struct out plain = {0};
    out_uleb128(&plain, description.length);
    out_move(&plain, &description);
    out_move(&plain, &pack.columns);

    out_string(out, (const char *)html_before_profile);
    write_compressed(out, &plain);
    out_string(out, (const char *)html_after_profile);
    return lines;
}
