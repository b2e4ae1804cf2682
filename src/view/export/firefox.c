/* Version 49, which the profiler upgrades as it loads. Each thread has tables of its own, stored by
 * column, so the profile's stacks, frames and functions are numbered anew for each. */
#include "view/export/firefox.h"

#include "base/clock.h"
#include "base/intern.h"
#include "base/sort.h"

enum category {
    CATEGORY_OTHER,
    CATEGORY_USER,
    CATEGORY_KERNEL,
    CATEGORY_JIT,
};

enum {
    RESOURCE_LIBRARY = 1,
    NONE = -1,
};

/* Numbers the ids that one thread uses, in order of appearance. */
struct numbering {
    uint32_t *by_id; /* a number plus one */
    u32_vec ids;
};

struct function_row {
    const struct code_function *function;
    const char *file;
};

struct firefox {
    struct out *out;
    const struct profile *profile;
    const struct profile_event *event;
    bool weighted;    /* the samples' weights differ */
    uint64_t *starts; /* of each input's time */
    struct interner libraries;
    struct map tids; /* how often each was used */
    struct numbering stacks, frames;
    u32_vec path;
    u64_vec depths; /* of inlining, by the frame's number */
};

/* `value` is evaluated with `i` counting the rows. A negative one is written as null. */
#define PUT_COLUMN(out, name, count, value)                                                        \
    do {                                                                                           \
        out_string(out, ",\"" name "\":[");                                                        \
        for (size_t i = 0; i < (count); i++)                                                       \
            put_cell(out, i, (int64_t)(value));                                                    \
        out_char(out, ']');                                                                        \
    } while (0)

static void put_cell(struct out *out, size_t row, int64_t value)
{
    if (row)
        out_char(out, ',');
    if (value < 0)
        out_string(out, "null");
    else
        out_unsigned(out, (uint64_t)value, 0);
}

static void put_constant_column(struct out *out, const char *name, size_t count, const char *value)
{
    out_printf(out, ",\"%s\":[%s", name, count ? value : "");
    for (size_t i = 1, size = strlen(value); i < count; i++) {
        out_char(out, ',');
        out_bytes(out, value, size);
    }
    out_char(out, ']');
}

static void put_milliseconds(struct out *out, uint64_t nanoseconds)
{
    out_unsigned(out, nanoseconds / NS_PER_MS, 0);
    out_char(out, '.');
    out_zero_padded(out, nanoseconds % NS_PER_MS, 6);
}

static uint32_t number_of(struct numbering *numbering, uint32_t id)
{
    if (!numbering->by_id[id]) {
        VEC_PUSH(&numbering->ids, id);
        numbering->by_id[id] = (uint32_t)numbering->ids.count;
    }
    return numbering->by_id[id] - 1;
}

static void numbering_clear(struct numbering *numbering)
{
    VEC_FOREACH (id, &numbering->ids)
        numbering->by_id[*id] = 0;
    numbering->ids.count = 0;
}

/* Callers are numbered before their callees. */
static void number_stack(struct firefox *firefox, uint32_t stack)
{
    const struct profile *profile = firefox->profile;
    for (; stack != EMPTY_STACK && !firefox->stacks.by_id[stack];
         stack = profile->stacks.items[stack].caller)
        VEC_PUSH(&firefox->path, stack);
    while (firefox->path.count) {
        stack = firefox->path.items[--firefox->path.count];
        struct profile_stack node = profile->stacks.items[stack];
        number_of(&firefox->stacks, stack);
        if (number_of(&firefox->frames, node.frame) < firefox->depths.count)
            continue;
        uint64_t depth = 0;
        if (profile_stack_function(profile, stack)->kind == FUNCTION_INLINED)
            depth =
                firefox->depths
                    .items[number_of(&firefox->frames, profile->stacks.items[node.caller].frame)] +
                1;
        VEC_PUSH(&firefox->depths, depth);
    }
}

static enum category category_of(const struct profile_frame *frame)
{
    const struct code_location *location = frame->location;
    if (location->label)
        return CATEGORY_OTHER;
    if (binary_traits(location->binary)->is_generated)
        return CATEGORY_JIT;
    return location->level == LEVEL_USER ? CATEGORY_USER : CATEGORY_KERNEL;
}

/* Only a file has addresses that count from its start. */
static void put_addresses(struct out *out, const struct firefox *firefox)
{
    out_string(out, ",\"address\":[");
    VEC_FOREACH (id, &firefox->frames.ids) {
        const struct code_location *location = firefox->profile->frames.items[*id].location;
        bool in_file = binary_traits(location->binary)->is_file;
        out_string(out, id == firefox->frames.ids.items ? "" : ",");
        out_signed(out, in_file ? (int64_t)location->offset : NONE, 0);
    }
    out_char(out, ']');
}

static void put_stacks_and_frames(struct firefox *firefox, struct interner *functions)
{
    struct out *out = firefox->out;
    const struct profile_stack *stacks = firefox->profile->stacks.items;
    const struct profile_frame *frames = firefox->profile->frames.items;
    const uint32_t *ids = firefox->stacks.ids.items;
    size_t count = firefox->stacks.ids.count;
    out_printf(out, ",\"stackTable\":{\"length\":%zu", count);
    PUT_COLUMN(out, "prefix", count, (int64_t)firefox->stacks.by_id[stacks[ids[i]].caller] - 1);
    PUT_COLUMN(out, "frame", count, firefox->frames.by_id[stacks[ids[i]].frame] - 1);
    PUT_COLUMN(out, "category", count, category_of(&frames[stacks[ids[i]].frame]));
    put_constant_column(out, "subcategory", count, "0");

    ids = firefox->frames.ids.items;
    count = firefox->frames.ids.count;
    out_printf(out, "},\"frameTable\":{\"length\":%zu", count);
    put_addresses(out, firefox);
    PUT_COLUMN(out, "inlineDepth", count, firefox->depths.items[i]);
    PUT_COLUMN(out, "category", count, category_of(&frames[ids[i]]));
    put_constant_column(out, "subcategory", count, "0");
    AUTO_VEC u32_vec rows = {0};
    for (size_t i = 0; i < count; i++) {
        const struct code_frame *frame = &frames[ids[i]].frame;
        VEC_PUSH(&rows, intern(functions, &(struct function_row){frame->function, frame->file},
                               sizeof(struct function_row)));
    }
    PUT_COLUMN(out, "func", count, rows.items[i]);
    PUT_COLUMN(out, "line", count,
               frames[ids[i]].frame.line ? (int64_t)frames[ids[i]].frame.line : NONE);
    static const char *const unused[] = {"nativeSymbol", "innerWindowID", "implementation",
                                         "column"};
    for (size_t i = 0; i < COUNT_OF(unused); i++)
        put_constant_column(out, unused[i], count, "null");
    out_char(out, '}');
}

static const struct function_row *function_row(const struct interner *functions, size_t index)
{
    return interner_key(functions, (uint32_t)index);
}

static const struct binary *binary_at(const struct interner *binaries, size_t index)
{
    return *(struct binary *const *)interner_key(binaries, (uint32_t)index);
}

static int64_t intern_binary(struct interner *binaries, const struct binary *binary)
{
    const void *key[] = {binary};
    return binary ? (int64_t)intern(binaries, key, sizeof key) : NONE;
}

static int64_t intern_optional(struct interner *strings, const char *text)
{
    return text ? (int64_t)intern_string(strings, text) : NONE;
}

static void put_functions(struct firefox *firefox, const struct interner *functions)
{
    struct out *out = firefox->out;
    AUTO(interner_deinit) struct interner strings = {0};
    AUTO(interner_deinit) struct interner resources = {0};
    size_t count = functions->keys.count;
    out_printf(out, ",\"funcTable\":{\"length\":%zu", count);
    PUT_COLUMN(out, "name", count,
               intern_string(&strings, function_name(function_row(functions, i)->function)));
    PUT_COLUMN(out, "fileName", count, intern_optional(&strings, function_row(functions, i)->file));
    put_constant_column(out, "isJS", count, "false");
    put_constant_column(out, "relevantForJS", count, "false");
    put_constant_column(out, "lineNumber", count, "null");
    put_constant_column(out, "columnNumber", count, "null");
    out_string(out, ",\"resource\":[");
    for (size_t i = 0; i < count; i++) {
        out_string(out, i ? "," : "");
        out_signed(out, intern_binary(&resources, function_row(functions, i)->function->binary), 0);
    }

    count = resources.keys.count;
    out_printf(out, "]},\"resourceTable\":{\"length\":%zu", count);
    PUT_COLUMN(out, "lib", count, intern_binary(&firefox->libraries, binary_at(&resources, i)));
    PUT_COLUMN(out, "name", count, intern_string(&strings, binary_name(binary_at(&resources, i))));
    PUT_COLUMN(out, "type", count, RESOURCE_LIBRARY);
    put_constant_column(out, "host", count, "null");
    out_string(out, "},\"stringArray\":[");
    VEC_FOREACH (string, &strings.keys) {
        out_string(out, string == strings.keys.items ? "" : ",");
        out_json_string(out, string->bytes);
    }
    out_char(out, ']');
}

/* `samples` have their indexes in the timeline as values. */
static void put_samples(struct firefox *firefox, const struct keyed *samples, size_t count,
                        uint64_t start)
{
    struct out *out = firefox->out;
    const struct profile_sample *timeline = firefox->profile->timeline.items;
    const struct profile_entry *entries = firefox->profile->entries.items;
    bool is_time = firefox->event->in_nanoseconds;
    out_printf(out, ",\"samples\":{\"length\":%zu,\"weightType\":\"%s\"", count,
               is_time && firefox->weighted ? "tracing-ms" : "samples");
    PUT_COLUMN(out, "stack", count,
               firefox->stacks.by_id[entries[timeline[samples[i].value].entry].key.stack] - 1);
    if (is_time) /* a wait costs no CPU time */
        PUT_COLUMN(out, "threadCPUDelta", count,
                   entries[timeline[samples[i].value].entry].key.leaf->label
                       ? 0
                       : timeline[samples[i].value].weight / NS_PER_US);
    out_string(out, ",\"time\":[");
    for (size_t i = 0; i < count; i++) {
        out_string(out, i ? "," : "");
        put_milliseconds(out, timeline[samples[i].value].time - start);
    }
    out_string(out, firefox->weighted ? "],\"weight\":[" : "],\"weight\":null");
    for (size_t i = 0; firefox->weighted && i < count; i++) {
        out_string(out, i ? "," : "");
        if (is_time)
            put_milliseconds(out, timeline[samples[i].value].weight);
        else
            out_unsigned(out, timeline[samples[i].value].weight, 0);
    }
    out_string(out, firefox->weighted ? "]}" : "}");
}

static void put_thread(struct firefox *firefox, const struct keyed *samples, size_t count,
                       const char *process_name)
{
    struct out *out = firefox->out;
    const struct profile *profile = firefox->profile;
    const struct profile_task *task = &profile->tasks.items[samples->key];
    out_string(out, "{\"name\":");
    out_json_string(out, task->comm);
    out_string(out, ",\"processName\":");
    out_json_string(out, process_name ? process_name : task->comm);
    /* Ids must be unique, also among hosts and for a thread that changed its name. */
    out_printf(out, task->input ? ",\"pid\":\"%d.%u\"" : ",\"pid\":\"%d\"", task->pid, task->input);
    uint64_t repeats = (*map_at(&firefox->tids, (uint32_t)task->tid))++;
    out_printf(out, repeats ? ",\"tid\":\"%d.%u\"" : ",\"tid\":\"%d\"", task->tid,
               (unsigned)repeats);
    out_printf(out,
               ",\"isMainThread\":%s,\"processType\":\"default\",\"processStartupTime\":0,"
               "\"processShutdownTime\":null,\"registerTime\":0,\"unregisterTime\":null,"
               "\"pausedRanges\":[],\"markers\":{\"length\":0,\"category\":[],\"data\":[],"
               "\"name\":[],\"phase\":[],\"startTime\":[],\"endTime\":[]},\"nativeSymbols\":{"
               "\"length\":0,\"address\":[],\"functionSize\":[],\"libIndex\":[],\"name\":[]}",
               task->pid == task->tid && process_name == task->comm ? "true" : "false");
    for (size_t i = 0; i < count; i++)
        number_stack(
            firefox,
            profile->entries.items[profile->timeline.items[samples[i].value].entry].key.stack);
    put_samples(firefox, samples, count, firefox->starts[task->input]);
    AUTO(interner_deinit) struct interner functions = {0};
    put_stacks_and_frames(firefox, &functions);
    put_functions(firefox, &functions);
    out_char(out, '}');
    numbering_clear(&firefox->stacks);
    numbering_clear(&firefox->frames);
    firefox->depths.count = 0;
}

static void put_threads(struct firefox *firefox, uint32_t event)
{
    const struct profile *profile = firefox->profile;
    AUTO_VEC VEC(struct keyed) samples = {0};
    AUTO(map_deinit) struct map process_names = {0}; /* the last of each main thread */
    for (size_t i = profile->timeline.count; i--;) {
        const struct profile_key *key =
            &profile->entries.items[profile->timeline.items[i].entry].key;
        firefox->starts[profile->tasks.items[key->task].input] = profile->timeline.items[i].time;
    }
    for (size_t i = 0; i < profile->timeline.count; i++) {
        const struct profile_sample *sample = &profile->timeline.items[i];
        const struct profile_key *key = &profile->entries.items[sample->entry].key;
        const struct profile_task *task = &profile->tasks.items[key->task];
        if (key->event != event)
            continue;
        firefox->weighted |= sample->weight * firefox->event->samples != firefox->event->weight;
        if (task->pid == task->tid)
            map_set_pointer(&process_names, key_pair(task->input, (uint32_t)task->pid), task->comm);
        VEC_PUSH(&samples, (struct keyed){key->task, i});
    }
    sort_keyed(samples.items, samples.count);
    for (size_t first = 0, end; first < samples.count; first = end) {
        const struct profile_task *task = &profile->tasks.items[samples.items[first].key];
        end = count_at_most(samples.items, samples.count, sizeof *samples.items,
                            samples.items[first].key);
        out_string(firefox->out, first ? "," : "");
        put_thread(firefox, samples.items + first, end - first,
                   map_get_pointer(&process_names, key_pair(task->input, (uint32_t)task->pid)));
    }
}

/* Breakpad's id is the build-id's first 16 bytes as a GUID, and an age of 0. */
static void put_library(struct out *out, const struct binary *binary)
{
    static const uint8_t guid_order[] = {3, 2, 1, 0, 5, 4, 7, 6, 8, 9, 10, 11, 12, 13, 14, 15};
    static const char *const keys[] = {
        "{\"name\":", ",\"debugName\":", ",\"path\":", ",\"debugPath\":"};
    const struct build_id *id = binary_build_id(binary);
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        out_string(out, keys[i]);
        out_json_string(out, i < 2 ? binary_name(binary) : binary_path(binary));
    }
    out_string(out, ",\"arch\":\"\",\"codeId\":");
    out_json_string(out, id->size ? build_id_text(id).text : NULL);
    out_string(out, ",\"breakpadId\":\"");
    for (size_t i = 0; i < COUNT_OF(guid_order); i++)
        out_printf(out, "%02X", id->bytes[guid_order[i]]);
    out_string(out, "0\"}");
}

static void put_meta(const struct firefox *firefox)
{
    struct out *out = firefox->out;
    const struct profile_event *event = firefox->event;
    const struct recording *recording = firefox->profile->inputs.items[0].recording;
    uint64_t span = recording->last_time - recording->first_time;
    out_string(out, "{\"preprocessedProfileVersion\":49,\"version\":24,\"product\":");
    AUTO_FREE char *title = xasprintf("%s%s%s", event->name, recording->hostname ? " on " : "",
                                      recording->hostname ? recording->hostname : "");
    out_json_string(out, title);
    out_string(out, ",\"interval\":");
    put_milliseconds(out, event->in_nanoseconds && event->samples
                              ? MAX(event->weight / event->samples, 1)
                              : NS_PER_MS);
    out_printf(out, ",\"startTime\":%.0f",
               MAX((double)recording->origin.finished * 1000 - (double)span / NS_PER_MS, 0));
    out_string(
        out,
        ",\"processType\":0,\"stackwalk\":1,\"debug\":false,\"symbolicated\":true,"
        "\"usesOnlyOneStackType\":true,\"doesNotUseFrameImplementation\":true,"
        "\"sourceCodeIsNotOnSearchfox\":true,\"markerSchema\":[],\"sampleUnits\":{\"time\":\"ms\","
        "\"eventDelay\":\"ms\",\"threadCPUDelta\":\"\\u00b5s\"},\"categories\":["
        "{\"name\":\"Other\",\"color\":\"grey\",\"subcategories\":[\"Other\"]},"
        "{\"name\":\"User\",\"color\":\"yellow\",\"subcategories\":[\"Other\"]},"
        "{\"name\":\"Kernel\",\"color\":\"orange\",\"subcategories\":[\"Other\"]},"
        "{\"name\":\"JIT\",\"color\":\"green\",\"subcategories\":[\"Other\"]}]}");
}

void firefox_write(struct out *out, const struct profile *profile, uint32_t event)
{
    struct firefox firefox = {
        .out = out,
        .profile = profile,
        .event = &profile->events.items[event],
        .starts = NEW_ARRAY(uint64_t, profile->inputs.count),
        .stacks.by_id = NEW_ARRAY(uint32_t, profile->stacks.count),
        .frames.by_id = NEW_ARRAY(uint32_t, profile->frames.count),
    };
    out_string(out, "{\"meta\":");
    put_meta(&firefox);
    out_string(out, ",\"pages\":[],\"counters\":[],\"threads\":[");
    put_threads(&firefox, event);
    out_string(out, "],\"libs\":[");
    for (size_t i = 0; i < firefox.libraries.keys.count; i++) {
        out_string(out, i ? "," : "");
        put_library(out, binary_at(&firefox.libraries, i));
    }
    out_string(out, "]}\n");

    free(firefox.starts);
    free(firefox.stacks.by_id);
    free(firefox.frames.by_id);
    VEC_FREE(&firefox.stacks.ids);
    VEC_FREE(&firefox.frames.ids);
    VEC_FREE(&firefox.path);
    VEC_FREE(&firefox.depths);
    map_deinit(&firefox.tids);
    interner_deinit(&firefox.libraries);
}
