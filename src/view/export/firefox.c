/* Version 49, which the profiler upgrades as it loads. Each thread has tables of its own, stored by
 * column, so the profile's stacks, frames and functions are numbered anew for each. */
#include "view/export/firefox.h"

#include "base/intern.h"
#include "base/sort.h"
#include "binary/elf/elf_file.h"
#include "profile/table.h"
#include "profile/verdict/sample_selection.h"
#include "view/cells.h"

enum category {
    CATEGORY_OTHER,
    CATEGORY_USER,
    CATEGORY_KERNEL,
    CATEGORY_JIT,
};

enum {
    RESOURCE_LIBRARY = 1,
    NONE = -1,
    PREFETCH_ROWS = 8,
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

/* A thread's rows are gathered first, so that the profile's scattered parts are read only once. */
struct stack_row {
    int64_t prefix;
    uint32_t frame;
};

struct frame_row {
    enum category category;
    uint32_t inline_depth;
};

struct sample_row {
    uint64_t time, weight;
    uint32_t stack;
    bool waits;
};

struct firefox {
    struct json json;
    const struct profile *profile;
    const struct profile_event *event;
    bool weighted;    /* the samples' weights differ */
    uint64_t *starts; /* of each input's time */
    struct interner libraries;
    struct map tids; /* how often each was used */
    struct numbering stacks, frames;
    u32_vec path;
    VEC(struct stack_row) stack_rows; /* by the stack's number */
    VEC(struct frame_row) frame_rows; /* likewise */
    VEC(struct sample_row) sample_rows;
};

/* `put` writes each `value`, which is evaluated with `i` counting the rows. */
#define PUT_COLUMN(json, name, count, put, value)                                                  \
    do {                                                                                           \
        json_array(json, name);                                                                    \
        for (size_t i = 0; i < (count); i++)                                                       \
            put(json, NULL, value);                                                                \
        json_end(json);                                                                            \
    } while (0)

/* A column whose rows all hold the same JSON text. */
static void put_constant(struct json *json, const char *name, size_t count, const char *text)
{
    enum {
        RUN = 256
    };
    size_t item_size = strlen(text) + 1;
    AUTO(out_deinit) struct out run = {0};
    for (size_t i = 0; i < MIN(count, RUN); i++) {
        out_char(&run, ',');
        out_string(&run, text);
    }
    json_array(json, name);
    for (size_t done = 0; done < count; done += RUN)
        out_bytes(json->out, run.data + !done, MIN(count - done, RUN) * item_size - !done);
    json_end(json);
}

static inline void put_optional(struct json *json, const char *key, int64_t value)
{
    if (value < 0)
        json_literal(json, key, "null");
    else
        json_signed(json, key, value);
}

static inline void put_digit(struct json *json, const char *key, unsigned value)
{
    out_char(json_item(json, key), (char)('0' + value));
}

static void put_milliseconds(struct json *json, const char *key, uint64_t nanoseconds)
{
    time_write(json_item(json, key), nanoseconds, NS_PER_MS, 6, 0);
}

static void open_table(struct json *json, const char *name, size_t count)
{
    json_object(json, name);
    json_unsigned(json, "length", count);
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

static enum category category_of(const struct profile_frame *frame)
{
    const struct code_location *location = frame->location;
    if (location->label)
        return CATEGORY_OTHER;
    if (binary_traits(location->binary)->is_generated)
        return CATEGORY_JIT;
    return location->level == LEVEL_USER ? CATEGORY_USER : CATEGORY_KERNEL;
}

/* Callers are numbered before their callees. */
static uint32_t number_stack(struct firefox *firefox, uint32_t leaf)
{
    const struct profile *profile = firefox->profile;
    uint32_t stack = leaf;
    for (; stack != EMPTY_STACK && !firefox->stacks.by_id[stack];
         stack = profile->stacks.items[stack].caller)
        VEC_PUSH(&firefox->path, stack);
    for (int64_t prefix = (int64_t)firefox->stacks.by_id[stack] - 1; firefox->path.count;) {
        stack = firefox->path.items[--firefox->path.count];
        uint32_t id = profile->stacks.items[stack].frame, frame = number_of(&firefox->frames, id);
        if (frame == firefox->frame_rows.count) {
            struct frame_row row = {.category = category_of(&profile->frames.items[id])};
            if (profile_stack_function(profile, stack)->kind == FUNCTION_INLINED && prefix != NONE)
                row.inline_depth =
                    firefox->frame_rows.items[firefox->stack_rows.items[prefix].frame]
                        .inline_depth +
                    1;
            VEC_PUSH(&firefox->frame_rows, row);
        }
        VEC_PUSH(&firefox->stack_rows, (struct stack_row){prefix, frame});
        prefix = number_of(&firefox->stacks, stack);
    }
    return firefox->stacks.by_id[leaf] - 1;
}

/* `samples` have their indexes in the timeline as values. */
static void gather_rows(struct firefox *firefox, const struct keyed *samples, size_t count)
{
    const struct profile *profile = firefox->profile;
    firefox->stack_rows.count = firefox->frame_rows.count = firefox->sample_rows.count = 0;
    for (size_t i = 0; i < count; i++) {
        const struct profile_sample *sample = &profile->timeline.items[samples[i].value];
        const struct profile_key *key = &profile->entries.items[sample->entry].key;
        VEC_PUSH(&firefox->sample_rows,
                 (struct sample_row){.time = sample->time,
                                     .weight = sample->weight,
                                     .stack = key->stack,
                                     .waits = profile_machine_leaf(profile, key)->label});
    }
    struct sample_row *rows = firefox->sample_rows.items;
    for (size_t i = 0; i < count; i++) {
        uint32_t ahead = rows[MIN(i + PREFETCH_ROWS, count - 1)].stack;
        __builtin_prefetch(&firefox->stacks.by_id[ahead]);
        __builtin_prefetch(&profile->stacks.items[ahead]);
        rows[i].stack = number_stack(firefox, rows[i].stack);
    }
}

/* Symbol servers count from the address of a file's first segment. Only the file tells how far
 * that is from the offset. */
static int64_t address_of(const struct code_location *location)
{
    uint64_t address;
    if (!binary_traits(location->binary)->is_file ||
        !binary_address(location->binary, location->offset, &address))
        return NONE;
    const struct elf_segment *first = elf_file_segment(binary_elf(location->binary), PT_LOAD);
    return (int64_t)(address - first->address);
}

static uint32_t intern_function(struct interner *functions, const struct code_frame *frame)
{
    struct function_row row = {frame->function, frame->file};
    return intern(functions, &row, sizeof row);
}

static void put_stacks_and_frames(struct firefox *firefox, struct interner *functions)
{
    struct json *json = &firefox->json;
    const struct profile_frame *frames = firefox->profile->frames.items;
    const struct stack_row *stacks = firefox->stack_rows.items;
    const struct frame_row *rows = firefox->frame_rows.items;
    size_t count = firefox->stack_rows.count;
    open_table(json, "stackTable", count);
    PUT_COLUMN(json, "prefix", count, put_optional, stacks[i].prefix);
    PUT_COLUMN(json, "frame", count, json_unsigned, stacks[i].frame);
    PUT_COLUMN(json, "category", count, put_digit, rows[stacks[i].frame].category);
    put_constant(json, "subcategory", count, "0");
    json_end(json);

    const uint32_t *ids = firefox->frames.ids.items;
    count = firefox->frames.ids.count;
    open_table(json, "frameTable", count);
    PUT_COLUMN(json, "address", count, json_signed, address_of(frames[ids[i]].location));
    PUT_COLUMN(json, "inlineDepth", count, json_unsigned, rows[i].inline_depth);
    PUT_COLUMN(json, "category", count, put_digit, rows[i].category);
    put_constant(json, "subcategory", count, "0");
    PUT_COLUMN(json, "func", count, json_unsigned,
               intern_function(functions, &frames[ids[i]].frame));
    PUT_COLUMN(json, "line", count, put_optional,
               frames[ids[i]].frame.line ? (int64_t)frames[ids[i]].frame.line : NONE);
    put_constant(json, "nativeSymbol", count, "null");
    put_constant(json, "innerWindowID", count, "null");
    put_constant(json, "implementation", count, "null");
    put_constant(json, "column", count, "null");
    json_end(json);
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
    struct json *json = &firefox->json;
    AUTO(interner_deinit) struct interner strings = {0};
    AUTO(interner_deinit) struct interner resources = {0};
    size_t count = functions->keys.count;
    open_table(json, "funcTable", count);
    PUT_COLUMN(json, "name", count, json_unsigned,
               intern_string(&strings, function_name(function_row(functions, i)->function)));
    PUT_COLUMN(json, "fileName", count, put_optional,
               intern_optional(&strings, function_row(functions, i)->file));
    /* Its filter for JavaScript then shows the program's own language. */
    PUT_COLUMN(json, "isJS", count, json_bool,
               binary_traits(function_row(functions, i)->function->binary)->is_source);
    put_constant(json, "relevantForJS", count, "false");
    put_constant(json, "lineNumber", count, "null");
    put_constant(json, "columnNumber", count, "null");
    PUT_COLUMN(json, "resource", count, json_signed,
               intern_binary(&resources, function_row(functions, i)->function->binary));
    json_end(json);

    count = resources.keys.count;
    open_table(json, "resourceTable", count);
    PUT_COLUMN(json, "lib", count, json_signed,
               intern_binary(&firefox->libraries, binary_at(&resources, i)));
    PUT_COLUMN(json, "name", count, json_unsigned,
               intern_string(&strings, binary_name(binary_at(&resources, i))));
    PUT_COLUMN(json, "type", count, json_unsigned, RESOURCE_LIBRARY);
    put_constant(json, "host", count, "null");
    json_end(json);
    PUT_COLUMN(json, "stringArray", strings.keys.count, json_string, strings.keys.items[i].bytes);
}

static void put_samples(struct firefox *firefox, uint64_t start)
{
    struct json *json = &firefox->json;
    const struct sample_row *rows = firefox->sample_rows.items;
    size_t count = firefox->sample_rows.count;
    bool is_time = firefox->event->in_nanoseconds;
    open_table(json, "samples", count);
    json_string(json, "weightType", is_time && firefox->weighted ? "tracing-ms" : "samples");
    PUT_COLUMN(json, "stack", count, json_unsigned, rows[i].stack);
    if (is_time) /* a wait costs no CPU time */
        PUT_COLUMN(json, "threadCPUDelta", count, json_unsigned,
                   rows[i].waits ? 0 : rows[i].weight / NS_PER_US);
    PUT_COLUMN(json, "time", count, put_milliseconds, rows[i].time - start);
    if (!firefox->weighted)
        json_literal(json, "weight", "null");
    else if (is_time)
        PUT_COLUMN(json, "weight", count, put_milliseconds, rows[i].weight);
    else
        PUT_COLUMN(json, "weight", count, json_unsigned, rows[i].weight);
    json_end(json);
}

static void put_empty_table(struct json *json, const char *key, const char *const *columns)
{
    json_object(json, key);
    json_unsigned(json, "length", 0);
    for (; *columns; columns++)
        json_literal(json, *columns, "[]");
    json_end(json);
}

static void put_thread(struct firefox *firefox, const struct keyed *samples, size_t count,
                       const char *process_name)
{
    struct json *json = &firefox->json;
    const struct profile *profile = firefox->profile;
    const struct profile_task *task = &profile->tasks.items[samples->key];
    json_object(json, NULL);
    json_string(json, "name", task->comm);
    json_string(json, "processName", process_name ? process_name : task->comm);
    /* Ids must be unique, also among hosts and for a thread that changed its name. */
    json_printf(json, "pid", task->input ? "\"%d.%u\"" : "\"%d\"", task->pid, task->input);
    uint64_t repeats = (*map_at(&firefox->tids, (uint32_t)task->tid))++;
    json_printf(json, "tid", repeats ? "\"%d.%u\"" : "\"%d\"", task->tid, (unsigned)repeats);
    json_bool(json, "isMainThread", task->pid == task->tid && process_name == task->comm);
    json_string(json, "processType", "default");
    json_unsigned(json, "processStartupTime", 0);
    json_literal(json, "processShutdownTime", "null");
    json_unsigned(json, "registerTime", 0);
    json_literal(json, "unregisterTime", "null");
    json_literal(json, "pausedRanges", "[]");
    put_empty_table(
        json, "markers",
        (const char *[]){"category", "data", "name", "phase", "startTime", "endTime", NULL});
    put_empty_table(json, "nativeSymbols",
                    (const char *[]){"address", "functionSize", "libIndex", "name", NULL});
    gather_rows(firefox, samples, count);
    put_samples(firefox, firefox->starts[task->input]);
    AUTO(interner_deinit) struct interner functions = {0};
    put_stacks_and_frames(firefox, &functions);
    put_functions(firefox, &functions);
    json_end(json);
    numbering_clear(&firefox->stacks);
    numbering_clear(&firefox->frames);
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
        put_thread(firefox, samples.items + first, end - first,
                   map_get_pointer(&process_names, key_pair(task->input, (uint32_t)task->pid)));
    }
}

/* Breakpad's id is the build-id's first 16 bytes as a GUID, and an age of 0. */
static void put_library(struct json *json, const char *key, const struct binary *binary)
{
    static const uint8_t guid_order[] = {3, 2, 1, 0, 5, 4, 7, 6, 8, 9, 10, 11, 12, 13, 14, 15};
    const struct build_id *id = binary_build_id(binary);
    AUTO(out_deinit) struct out guid = {0};
    for (size_t i = 0; i < COUNT_OF(guid_order); i++)
        out_printf(&guid, "%02X", id->bytes[guid_order[i]]);
    json_object(json, key);
    json_string(json, "name", binary_name(binary));
    json_string(json, "debugName", binary_name(binary));
    json_string(json, "path", binary_path(binary));
    json_string(json, "debugPath", binary_path(binary));
    json_string(json, "arch", "");
    json_string(json, "codeId", id->size ? build_id_text(id).text : NULL);
    json_printf(json, "breakpadId", "\"%s0\"", out_peek(&guid));
    json_end(json);
}

static void put_categories(struct json *json)
{
    static const struct {
        const char *name, *colour;
    } categories[] = {
        [CATEGORY_OTHER] = {"Other", "grey"},
        [CATEGORY_USER] = {"User", "yellow"},
        [CATEGORY_KERNEL] = {"Kernel", "orange"},
        [CATEGORY_JIT] = {"JIT", "green"},
    };
    json_array(json, "categories");
    for (size_t i = 0; i < COUNT_OF(categories); i++) {
        json_object(json, NULL);
        json_string(json, "name", categories[i].name);
        json_string(json, "color", categories[i].colour);
        json_literal(json, "subcategories", "[\"Other\"]");
        json_end(json);
    }
    json_end(json);
}

static void put_meta(struct firefox *firefox)
{
    struct json *json = &firefox->json;
    const struct profile_event *event = firefox->event;
    const struct recording *recording = firefox->profile->inputs.items[0].recording;
    AUTO_FREE char *name = sample_selection_title(
        firefox->profile, (uint32_t)(event - firefox->profile->events.items));
    AUTO_FREE char *title = xasprintf("%s%s%s", name, recording->hostname ? " on " : "",
                                      recording->hostname ? recording->hostname : "");
    json_object(json, "meta");
    json_unsigned(json, "preprocessedProfileVersion", 49);
    json_unsigned(json, "version", 24);
    json_string(json, "product", title);
    put_milliseconds(json, "interval",
                     event->in_nanoseconds && event->samples
                         ? MAX(event->weight / event->samples, 1)
                         : NS_PER_MS);
    put_milliseconds(json, "startTime", profile_start_date(firefox->profile));
    json_unsigned(json, "processType", 0);
    json_unsigned(json, "stackwalk", 1);
    json_bool(json, "debug", false);
    json_bool(json, "symbolicated", true);
    json_bool(json, "usesOnlyOneStackType", true);
    json_bool(json, "doesNotUseFrameImplementation", true);
    json_bool(json, "sourceCodeIsNotOnSearchfox", true);
    json_literal(json, "markerSchema", "[]");
    json_object(json, "sampleUnits");
    json_string(json, "time", "ms");
    json_string(json, "eventDelay", "ms");
    json_literal(json, "threadCPUDelta", "\"\\u00b5s\"");
    json_end(json);
    put_categories(json);
    json_end(json);
}

void firefox_write(struct out *out, const struct profile *profile, uint32_t event)
{
    struct firefox firefox = {
        .json.out = out,
        .profile = profile,
        .event = &profile->events.items[event],
        .starts = NEW_ARRAY(uint64_t, profile->inputs.count),
        .stacks.by_id = NEW_ARRAY(uint32_t, profile->stacks.count),
        .frames.by_id = NEW_ARRAY(uint32_t, profile->frames.count),
    };
    table_name_frames(profile);
    struct json *json = &firefox.json;
    json_object(json, NULL);
    put_meta(&firefox);
    json_literal(json, "pages", "[]");
    json_literal(json, "counters", "[]");
    json_array(json, "threads");
    put_threads(&firefox, event);
    json_end(json);
    PUT_COLUMN(json, "libs", firefox.libraries.keys.count, put_library,
               binary_at(&firefox.libraries, i));
    json_finish(json, "");

    free(firefox.starts);
    free(firefox.stacks.by_id);
    free(firefox.frames.by_id);
    VEC_FREE(&firefox.stacks.ids);
    VEC_FREE(&firefox.frames.ids);
    VEC_FREE(&firefox.path);
    VEC_FREE(&firefox.stack_rows);
    VEC_FREE(&firefox.frame_rows);
    VEC_FREE(&firefox.sample_rows);
    map_deinit(&firefox.tids);
    interner_deinit(&firefox.libraries);
}
