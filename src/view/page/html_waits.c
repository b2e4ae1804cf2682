#include "view/page/html_waits.h"

#include "base/sort.h"
#include "base/text.h"
#include "profile/waits/wait_words.h"
#include "view/page/html_source.h"

enum {
    MOST_WITH_STACKS = 2000,
    LINES_NEAR = 3,
};

static uint32_t intern_wait(struct interner *known, uint32_t row, const struct profile_wait *wait)
{
    const struct wait_actor *culprit = wait_culprit(wait);
    const uint64_t key[] = {key_pair(row, wait->ender), (uintptr_t)wait->stack,
                            (uintptr_t)culprit->stack,
                            culprit->stack ? 0 : hash_text(culprit->name)};
    return intern(known, key, sizeof key);
}

/* Heaviest first. Beyond the limit, those of a row become one. */
static void keep_heaviest(struct html_waits *waits)
{
    AUTO_VEC __auto_type all = STEAL_VEC(&waits->waits);
    AUTO_FREE struct keyed *order = NEW_ARRAY(struct keyed, all.count);
    AUTO_FREE uint32_t *numbers = NEW_ARRAY(uint32_t, all.count + 1);
    AUTO_FREE uint32_t *rests = NEW_ARRAY(uint32_t, waits->list.rows.count);
    for (size_t i = 0; i < all.count; i++)
        order[i] = (struct keyed){~all.items[i].weight, i};
    sort_keyed(order, all.count);
    for (size_t i = 0; i < all.count; i++) {
        struct html_wait wait = all.items[order[i].value];
        uint32_t *rest = &rests[wait.row];
        wait.wait = i < MOST_WITH_STACKS ? wait.wait : NULL;
        if (wait.wait || !*rest)
            VEC_PUSH(&waits->waits, wait);
        if (!wait.wait && !*rest)
            *rest = (uint32_t)waits->waits.count;
        numbers[order[i].value + 1] = wait.wait ? (uint32_t)waits->waits.count : *rest;
    }
    for (size_t entry = 0; entry < waits->profile->entries.count; entry++)
        waits->wait_of_entry[entry] = numbers[waits->wait_of_entry[entry]];
}

void html_waits_init(struct html_waits *waits, const struct profile *profile)
{
    *waits = (struct html_waits){.profile = profile};
    uint32_t event = 0;
    while (event < profile->events.count && !profile->events.items[event].waits)
        event++;
    if (!profile->waits || event == profile->events.count)
        return;
    wait_list_init(&waits->list, profile, event);
    waits->wait_of_entry = NEW_ARRAY(uint32_t, profile->entries.count);
    AUTO(interner_deinit) struct interner known = {0};
    for (size_t i = 0; i < profile->entries.count; i++) {
        const struct profile_entry *entry = &profile->entries.items[i];
        if (!waits->list.row_of_entry[i])
            continue;
        struct html_wait wait = {.wait = wait_table_get(profile->waits, entry->key.wait),
                                 .row = waits->list.row_of_entry[i] - 1};
        uint32_t id = intern_wait(&known, wait.row, wait.wait);
        if (id == waits->waits.count)
            VEC_PUSH(&waits->waits, wait);
        waits->waits.items[id].weight += entry->weight;
        waits->wait_of_entry[i] = id + 1;
    }
    keep_heaviest(waits);
}

void html_waits_deinit(struct html_waits *waits)
{
    wait_list_deinit(&waits->list);
    VEC_FREE(&waits->waits);
    free(waits->wait_of_entry);
}

struct page_frame {
    struct code_frame frame;
    bool has_source; /* it is the place of a wait or a waker, or the caller that is named with it */
};

struct waits_writer {
    struct json *json;
    struct location_set *locations;
    struct interner known;
    VEC(struct page_frame) frames;
    struct out text;
};

static void put_text(struct waits_writer *writer, const char *key)
{
    json_string(writer->json, key, out_peek(&writer->text));
    writer->text.length = 0;
}

static void write_rows(struct waits_writer *writer, const struct wait_list *list)
{
    json_array(writer->json, "rows");
    VEC_FOREACH (row, &list->rows) {
        json_object(writer->json, NULL);
        wait_row_write_waiter(row, &writer->text);
        put_text(writer, "waiter");
        wait_row_write_culprit(row, &writer->text);
        put_text(writer, "culprit");
        json_bool(writer->json, "isIdle", row->is_idle);
        json_bool(writer->json, "isRunnable", row->object.wait->kind == WAIT_RUNNABLE);
        json_unsigned(writer->json, "count", row->count);
        json_unsigned(writer->json, "threads", row->threads);
        json_end(writer->json);
    }
    json_end(writer->json);
}

static void write_stack(struct waits_writer *writer, const char *key,
                        const struct wait_stack *stack, const struct wait_place *place)
{
    if (!stack)
        return;
    AUTO_VEC code_frame_vec frames = {0};
    wait_stack_frames(stack, writer->locations, &frames);
    size_t chosen = frames.count;
    json_object(writer->json, key);
    json_array(writer->json, "frames");
    for (size_t i = 0; i < frames.count; i++) {
        struct code_frame frame = frames.items[i];
        const uint64_t identity[] = {key_pair(frame.function->id, frame.line),
                                     (uintptr_t)frame.file};
        uint32_t id = intern(&writer->known, identity, sizeof identity);
        if (id == writer->frames.count)
            VEC_PUSH(&writer->frames, (struct page_frame){.frame = frame});
        if (chosen == frames.count && frame.function == place->frame.function &&
            frame.line == place->frame.line)
            chosen = i;
        writer->frames.items[id].has_source |= i == chosen || frame.function == place->caller;
        json_unsigned(writer->json, NULL, id);
    }
    json_end(writer->json);
    json_unsigned(writer->json, "place", chosen < frames.count ? chosen : 0);
    json_end(writer->json);
}

static void write_wait(struct waits_writer *writer, const struct html_wait *page_wait)
{
    const struct profile_wait *wait = page_wait->wait;
    json_object(writer->json, NULL);
    json_unsigned(writer->json, "row", page_wait->row);
    if (wait) {
        const struct wait_actor *culprit = wait_culprit(wait);
        write_stack(writer, "stack", wait->stack, wait->place);
        write_stack(writer, "culpritStack", culprit->stack, culprit->place);
        wait_write_actor(wait, culprit, &writer->text);
        put_text(writer, "culprit");
        json_bool(writer->json, "held", wait->holder.stack);
    }
    json_end(writer->json);
}

static size_t write_source(struct waits_writer *writer, const struct source_file *file,
                           unsigned line)
{
    unsigned first = MAX(line, LINES_NEAR + 1) - LINES_NEAR, next = first;
    json_unsigned(writer->json, "firstLine", first);
    json_array(writer->json, "source");
    for (; next <= line + LINES_NEAR && html_source_line(file, next, &writer->text); next++)
        put_text(writer, NULL);
    json_end(writer->json);
    return next - first;
}

static size_t write_frames(struct waits_writer *writer, struct source_files *sources)
{
    struct json *json = writer->json;
    size_t lines = 0;
    json_array(json, "frames");
    VEC_FOREACH (each, &writer->frames) {
        const struct code_frame *frame = &each->frame;
        json_object(json, NULL);
        json_string(json, "name", function_name(frame->function));
        json_string(json, "module",
                    frame->function->binary ? function_binary_name(frame->function) : "");
        if (frame->file && frame->line) {
            json_string(json, "file", path_basename(frame->file));
            json_unsigned(json, "line", frame->line);
            if (sources && each->has_source)
                lines += write_source(writer, source_files_get(sources, frame->file), frame->line);
        }
        json_end(json);
    }
    json_end(json);
    return lines;
}

size_t html_waits_write(struct json *json, const struct html_waits *waits,
                        struct source_files *sources)
{
    struct waits_writer writer = {.json = json, .locations = waits->profile->locations};
    json_object(json, "waits");
    json_bool(json, "hasCauses", waits->list.has_causes);
    write_rows(&writer, &waits->list);
    json_array(json, "waits");
    VEC_FOREACH (wait, &waits->waits)
        write_wait(&writer, wait);
    json_end(json);
    size_t lines = write_frames(&writer, sources);
    json_end(json);
    interner_deinit(&writer.known);
    VEC_FREE(&writer.frames);
    out_deinit(&writer.text);
    return lines;
}
