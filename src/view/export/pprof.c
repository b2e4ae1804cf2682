/* Samples are encoded as they are walked, so the message is never held whole. */
#include "view/export/pprof.h"

#include "base/gzip.h"
#include "base/intern.h"
#include "base/protobuf.h"
#include "profile/verdict/sample_selection.h"

/* Field numbers, by message. */
enum { /* clang-format off */
    PROFILE_SAMPLE_TYPE = 1, PROFILE_SAMPLE, PROFILE_MAPPING, PROFILE_LOCATION, PROFILE_FUNCTION,
    PROFILE_STRING, PROFILE_TIME = 9, PROFILE_DURATION, PROFILE_PERIOD_TYPE, PROFILE_PERIOD,
    PROFILE_COMMENT,
    SAMPLE_LOCATIONS = 1, SAMPLE_VALUES, SAMPLE_LABEL,
    LOCATION_LINE = 4,
}; /* clang-format on */

enum {
    MEMBER_SIZE = 32 << 20,
    FILE_SPACING_SHIFT = 36, /* files are given made-up addresses, this far apart */
};

struct used_binary {
    const struct binary *binary;
    uint64_t lowest, highest;
};

/* A stack as pprof has it: inlined frames are part of their function's location. */
struct real_stack {
    uint32_t caller, location;
};

struct pprof {
    const struct profile *profile;
    struct out plain, message, part, text;
    struct interner strings, functions;
    struct map binary_numbers, location_numbers;
    VEC(struct used_binary) binaries;
};

/* Fields 1, 2, 3... */
#define PUT_NUMBERS(out, ...)                                                                      \
    do {                                                                                           \
        const uint64_t values_[] = {__VA_ARGS__};                                                  \
        for (unsigned i_ = 0; i_ < COUNT_OF(values_); i_++)                                        \
            protobuf_number(out, i_ + 1, values_[i_]);                                             \
    } while (0)

/* Strings must be UTF-8. */
static uint64_t string_number(struct pprof *pprof, const char *text)
{
    pprof->text.length = 0;
    out_text(&pprof->text, text ? text : "");
    return intern_string(&pprof->strings, out_peek(&pprof->text));
}

static void put_string_pair(struct pprof *pprof, struct out *out, unsigned field, const char *first,
                            const char *second)
{
    uint64_t first_number = string_number(pprof, first);
    PUT_NUMBERS(&pprof->part, first_number, string_number(pprof, second));
    protobuf_part(out, field, &pprof->part);
}

static uint64_t function_number(struct pprof *pprof, const struct code_frame *frame)
{
    const void *key[] = {frame->function, frame->file};
    size_t known = pprof->functions.keys.count;
    uint64_t number = (uint64_t)intern(&pprof->functions, key, sizeof key) + 1;
    if (number > known) {
        const char *name = function_name(frame->function), *raw_name = frame->function->raw_name;
        uint64_t name_number = string_number(pprof, name);
        uint64_t raw_number = string_number(pprof, raw_name ? raw_name : name);
        PUT_NUMBERS(&pprof->part, number, name_number, raw_number,
                    string_number(pprof, frame->file));
        protobuf_part(&pprof->plain, PROFILE_FUNCTION, &pprof->part);
    }
    return number;
}

static uint64_t base_address(const struct binary *binary, uint64_t number)
{
    return binary_traits(binary)->relative_offsets ? number << FILE_SPACING_SHIFT : 0;
}

static uint64_t binary_number(struct pprof *pprof, const struct code_location *location)
{
    uint64_t *number = map_at(&pprof->binary_numbers, (uintptr_t)location->binary);
    if (!*number) {
        VEC_PUSH(&pprof->binaries,
                 (struct used_binary){.binary = location->binary, .lowest = UINT64_MAX});
        *number = pprof->binaries.count;
    }
    struct used_binary *used = &pprof->binaries.items[*number - 1];
    used->lowest = MIN(used->lowest, location->offset);
    used->highest = MAX(used->highest, location->offset);
    return *number;
}

static uint32_t location_number(struct pprof *pprof, const struct profile_frame *real)
{
    const struct code_location *location = real->location;
    uint64_t *slot = map_at(&pprof->location_numbers, location->id);
    if (*slot)
        return (uint32_t)*slot;
    uint64_t number = *slot = pprof->location_numbers.count;
    uint64_t mapping = location->binary ? binary_number(pprof, location) : 0;
    PUT_NUMBERS(&pprof->message, number, mapping,
                location->offset + (mapping ? base_address(location->binary, mapping) : 0));
    const struct frame_list *list = pprof->profile->options.no_inline
                                        ? NULL
                                        : location_frames(pprof->profile->locations, location);
    for (size_t i = 0; i < (list ? list->count : 1); i++) {
        const struct code_frame *frame = list ? &list->frames[i] : &real->frame;
        uint64_t function = function_number(pprof, frame);
        PUT_NUMBERS(&pprof->part, function, frame->line);
        protobuf_part(&pprof->message, LOCATION_LINE, &pprof->part);
    }
    protobuf_part(&pprof->plain, PROFILE_LOCATION, &pprof->message);
    return (uint32_t)number;
}

static struct real_stack *find_real_stacks(struct pprof *pprof, uint32_t event)
{
    const struct profile *profile = pprof->profile;
    struct real_stack *real = NEW_ARRAY(struct real_stack, profile->stacks.count);
    AUTO_FREE uint32_t *by_frame = NEW_ARRAY(uint32_t, profile->frames.count);
    AUTO_FREE bool *used = NEW_ARRAY(bool, profile->stacks.count);
    VEC_FOREACH (entry, &profile->entries)
        used[entry->key.stack] |= entry->key.event == event;
    for (size_t i = profile->stacks.count; i-- > 1;)
        used[profile->stacks.items[i].caller] |= used[i];
    for (size_t i = 1; i < profile->stacks.count; i++) {
        struct profile_stack stack = profile->stacks.items[i];
        const struct profile_frame *frame = &profile->frames.items[stack.frame];
        if (!used[i])
            continue;
        if (frame->frame.function->kind == FUNCTION_INLINED) {
            real[i] = real[stack.caller];
            continue;
        }
        if (!by_frame[stack.frame])
            by_frame[stack.frame] = location_number(pprof, frame);
        real[i] = (struct real_stack){stack.caller, by_frame[stack.frame]};
    }
    return real;
}

static void put_labels(struct pprof *pprof, struct out *out, const struct profile_task *task)
{
    const char *host = pprof->profile->inputs.items[task->input].recording->hostname;
    AUTO_FREE char *pid = xasprintf("%d", task->pid);
    AUTO_FREE char *tid = xasprintf("%d", task->tid);
    if (host)
        put_string_pair(pprof, out, SAMPLE_LABEL, "host", host);
    put_string_pair(pprof, out, SAMPLE_LABEL, "pid", pid);
    put_string_pair(pprof, out, SAMPLE_LABEL, "tid", tid);
    put_string_pair(pprof, out, SAMPLE_LABEL, "thread", task->comm);
}

static void put_values(struct pprof *pprof, struct out *locations, uint64_t samples,
                       uint64_t weight)
{
    protobuf_part(&pprof->message, SAMPLE_LOCATIONS, locations);
    out_uleb128(&pprof->part, samples);
    out_uleb128(&pprof->part, weight);
    protobuf_part(&pprof->message, SAMPLE_VALUES, &pprof->part);
}

/* A part has few of the profile's stacks, so it walks its own. */
static void put_part_samples(struct pprof *pprof, const struct pprof_part *part)
{
    const struct profile *profile = pprof->profile;
    AUTO(out_deinit) struct out locations = {0};
    for (const struct pprof_stack *stack = part->stacks; stack < part->stacks + part->count;
         stack++) {
        for (uint32_t at = stack->stack; at != EMPTY_STACK; at = profile->stacks.items[at].caller) {
            const struct profile_frame *frame =
                &profile->frames.items[profile->stacks.items[at].frame];
            if (frame->frame.function->kind != FUNCTION_INLINED)
                out_uleb128(&locations, location_number(pprof, frame));
        }
        put_values(pprof, &locations, stack->samples, stack->weight);
        protobuf_part(&pprof->plain, PROFILE_SAMPLE, &pprof->message);
    }
}

static void put_samples(struct pprof *pprof, struct out *out, uint32_t event)
{
    const struct profile *profile = pprof->profile;
    AUTO_FREE struct real_stack *real = find_real_stacks(pprof, event);
    AUTO_FREE struct out *labels = NEW_ARRAY(struct out, profile->tasks.count);
    VEC_FOREACH (entry, &profile->entries) {
        if (entry->key.event != event)
            continue;
        struct out *own_labels = &labels[entry->key.task];
        if (!own_labels->length)
            put_labels(pprof, own_labels, &profile->tasks.items[entry->key.task]);
        for (uint32_t at = entry->key.stack; real[at].location; at = real[at].caller)
            out_uleb128(&pprof->part, real[at].location);
        put_values(pprof, &pprof->part, entry->samples, entry->weight);
        out_bytes(&pprof->message, own_labels->data, own_labels->length);
        protobuf_part(&pprof->plain, PROFILE_SAMPLE, &pprof->message);
        if (pprof->plain.length >= MEMBER_SIZE)
            gzip_move(out, &pprof->plain);
    }
    for (size_t i = 0; i < profile->tasks.count; i++)
        out_deinit(&labels[i]);
}

/* pprof takes the first mapping to be the program. */
static size_t find_program(const struct pprof *pprof)
{
    VEC_FOREACH (used, &pprof->binaries)
        if (binary_traits(used->binary)->is_file && !strstr(binary_name(used->binary), ".so"))
            return (size_t)(used - pprof->binaries.items);
    return 0;
}

/* Everything is marked as named, so that pprof does not name it again from whatever has the path.
 */
static void put_mappings(struct pprof *pprof)
{
    size_t program = find_program(pprof);
    for (size_t done = 0; done < pprof->binaries.count; done++) {
        size_t i = (program + done) % pprof->binaries.count;
        const struct used_binary *used = &pprof->binaries.items[i];
        uint64_t base = base_address(used->binary, i + 1);
        uint64_t path = string_number(pprof, binary_path(used->binary));
        uint64_t id = string_number(pprof, build_id_text(binary_build_id(used->binary)).text);
        PUT_NUMBERS(&pprof->message, i + 1, base ? base : used->lowest, base + used->highest + 1, 0,
                    path, id, true, true, true, true);
        protobuf_part(&pprof->plain, PROFILE_MAPPING, &pprof->message);
    }
}

const char *pprof_type(const struct profile_event *event)
{
    if (!event->in_nanoseconds)
        return event->name;
    return strstr(event->name, "wall") ? "wall" : "cpu";
}

static void put_description(struct pprof *pprof, uint32_t event_index, const char *type,
                            uint64_t delay)
{
    const struct profile_event *event = &pprof->profile->events.items[event_index];
    AUTO_FREE char *title = sample_selection_title(pprof->profile, event_index);
    string_number(pprof, "");
    const struct profile *profile = pprof->profile;
    struct out *out = &pprof->plain;
    const char *unit = event->in_nanoseconds ? "nanoseconds" : "count";
    put_string_pair(pprof, out, PROFILE_SAMPLE_TYPE, "samples", "count");
    put_string_pair(pprof, out, PROFILE_SAMPLE_TYPE, type, unit);
    put_string_pair(pprof, out, PROFILE_PERIOD_TYPE, type, unit);
    protobuf_number(out, PROFILE_PERIOD, event->weight / MAX(event->samples, 1));
    protobuf_number(out, PROFILE_COMMENT, string_number(pprof, title));

    /* The clocks of different hosts have nothing in common, but each file knows its own span. */
    uint64_t duration = profile->inputs.count == 1 ? profile->last_time - profile->first_time : 0;
    VEC_FOREACH (input, &profile->inputs)
        duration = MAX(duration, input->recording->last_time - input->recording->first_time);
    protobuf_number(out, PROFILE_TIME, profile_start_date(profile) + delay);
    protobuf_number(out, PROFILE_DURATION, duration);
}

static size_t finish(struct pprof *pprof, struct out *out)
{
    put_mappings(pprof);
    VEC_FOREACH (string, &pprof->strings.keys) {
        out_bytes(&pprof->part, string->bytes, string->size);
        protobuf_part(&pprof->plain, PROFILE_STRING, &pprof->part);
    }
    size_t size = pprof->plain.length;
    gzip_move(out, &pprof->plain);

    out_deinit(&pprof->plain);
    out_deinit(&pprof->message);
    out_deinit(&pprof->part);
    out_deinit(&pprof->text);
    interner_deinit(&pprof->strings);
    interner_deinit(&pprof->functions);
    map_deinit(&pprof->binary_numbers);
    map_deinit(&pprof->location_numbers);
    VEC_FREE(&pprof->binaries);
    return size;
}

void pprof_write(struct out *out, const struct profile *profile, uint32_t event)
{
    struct pprof pprof = {.profile = profile};
    put_description(&pprof, event, pprof_type(&profile->events.items[event]), 0);
    put_samples(&pprof, out, event);
    finish(&pprof, out);
}

size_t pprof_write_part(struct out *out, const struct profile *profile, uint32_t event,
                        const struct pprof_part *part)
{
    struct pprof pprof = {.profile = profile};
    put_description(&pprof, event, part->type, part->delay);
    put_part_samples(&pprof, part);
    return finish(&pprof, out);
}
