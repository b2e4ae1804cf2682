#include "runtime/python/copy.h"

#include "base/text.h"
#include "runtime/python/lines.h"

enum {
    LONGEST_NAME = 4096 /* characters */
};

struct copied_object {
    const uint8_t *bytes; /* NULL if it could not be read */
    size_t size;
    const char *text; /* of a name or a file */
};

struct copy_reader {
    struct python_stack *stack;
    const struct python_layout *layout;
    struct python_fallback fallback;
    struct copied_object slots[PYTHON_ROLE_COUNT][PYTHON_SLOTS];
    size_t sound;   /* frames before the first that is missing, or SIZE_MAX */
    size_t settled; /* frames that an entry has followed */
};

static char *put_utf8(char *at, uint32_t character)
{
    /* That is how Python holds the bytes of a file's name that are not UTF-8. */
    bool is_raw = character >= 0xdc80 && character <= 0xdcff;
    if (is_raw || (character && character < 0x80)) {
        *at = (char)character;
        return at + 1;
    }
    if (!character || character > 0x10ffff || (character >= 0xd800 && character <= 0xdfff))
        character = 0xfffd;
    int more = 1 + (character >= 0x800) + (character >= 0x10000);
    *at++ = (char)(0xff80U >> more | character >> 6 * more);
    while (more--)
        *at++ = (char)(0x80 | (character >> 6 * more & 63));
    return at;
}

static const char *text_of(struct arena *arena, const uint8_t *bytes, size_t size, unsigned width)
{
    if (width != 1 && width != 2 && width != 4)
        return NULL;
    size_t count = MIN(size / width, LONGEST_NAME);
    char *text = arena_alloc(arena, 4 * count + 1);
    char *at = text;
    for (size_t i = 0; i < count; i++) {
        uint32_t character = bytes[i];
        if (width > 1) {
            character = 0;
            memcpy(&character, bytes + i * width, width);
        }
        at = put_utf8(at, character);
    }
    return text;
}

static bool next_item(struct cursor *copy, struct python_item *item)
{
    const void *bytes = cursor_bytes(copy, sizeof *item);
    if (bytes)
        memcpy(item, bytes, sizeof *item);
    return bytes && item->role < PYTHON_ROLE_COUNT;
}

static struct copied_object *slot_of(struct copy_reader *reader, const struct python_item *item,
                                     unsigned role)
{
    return &reader->slots[role][item->slots[role] % PYTHON_SLOTS];
}

static struct copied_object take_object(struct copy_reader *reader, const struct python_item *item,
                                        struct cursor *copy)
{
    struct cursor contents = cursor_take(copy, item->size);
    cursor_bytes(&contents, item->skip);
    struct copied_object object = {.bytes = contents.overrun ? NULL : contents.at,
                                   .size = cursor_left(&contents)};
    cursor_bytes(copy, -item->size % 8);
    if (object.bytes && item->role != PYTHON_LINES)
        object.text = text_of(&reader->stack->arena, object.bytes, object.size, item->width);
    return object;
}

/* The frames point into it. */
static struct cursor keep(struct copy_reader *reader, struct out *items)
{
    return cursor_over(arena_copy(&reader->stack->arena, out_peek(items), items->length),
                       items->length, "", 0);
}

static struct copied_object read_object(struct copy_reader *reader,
                                        const struct python_item *wanted, bool from_file)
{
    AUTO(out_deinit) struct out items = {0};
    struct copied_object object = {0};
    if (!python_walk_object(from_file ? reader->fallback.file : reader->fallback.process,
                            reader->layout, wanted, from_file, &items))
        return object;
    struct cursor copy = keep(reader, &items);
    struct python_item item;
    if (next_item(&copy, &item) && item.kind == PYTHON_ITEM_OBJECT)
        object = take_object(reader, &item, &copy);
    return cursor_left(&copy) ? (struct copied_object){0} : object;
}

static void take_frame(struct copy_reader *reader, const struct python_item *item)
{
    const char *name = slot_of(reader, item, PYTHON_NAME)->text;
    const char *file = slot_of(reader, item, PYTHON_FILE)->text;
    const struct copied_object *lines = slot_of(reader, item, PYTHON_LINES);
    /* From 3.13, the interpreter puts a frame of its own under a class's __init__. */
    if (name && file && text_equals(file, "__init__") && text_equals(name, file))
        return;
    struct python_frame frame = {.function = {.name = name ? name : "[unreadable function]",
                                              .file = file ? file : "[unreadable file]",
                                              .first_line = (uint32_t)MAX(item->first_line, 0)},
                                 .address = item->address};
    if (lines->bytes)
        frame.line =
            python_line_at(reader->layout->minor, cursor_over(lines->bytes, lines->size, "", 0),
                           item->first_line, item->instruction);
    VEC_PUSH(&reader->stack->frames, frame);
}

static void take_cold_frame(struct copy_reader *reader, const struct python_item *cold)
{
    AUTO(out_deinit) struct out items = {0};
    if (reader->sound != SIZE_MAX)
        return;
    if (!python_walk_frame(reader->fallback.process, reader->layout, cold, &items)) {
        reader->sound = reader->stack->frames.count;
        return;
    }
    struct copy_reader apart = {.stack = reader->stack, .layout = reader->layout};
    struct python_item item;
    for (struct cursor copy = keep(reader, &items); next_item(&copy, &item);) {
        if (item.kind == PYTHON_ITEM_FRAME)
            take_frame(&apart, &item);
        else if (item.kind == PYTHON_ITEM_OBJECT)
            *slot_of(&apart, &item, item.role) = take_object(&apart, &item, &copy);
        else
            *slot_of(&apart, &item, item.role) = (struct copied_object){0};
    }
}

static void take_item(struct copy_reader *reader, const struct python_item *item,
                      struct cursor *copy)
{
    struct python_stack *stack = reader->stack;
    struct copied_object *slot = slot_of(reader, item, item->role);
    switch (item->kind) {
    case PYTHON_ITEM_OBJECT:
        *slot = take_object(reader, item, copy);
        break;
    case PYTHON_ITEM_UNREADABLE:
        *slot = read_object(reader, item, true);
        if (!slot->bytes)
            *slot = read_object(reader, item, false);
        break;
    case PYTHON_ITEM_COLD_FRAME:
        take_cold_frame(reader, item);
        break;
    case PYTHON_ITEM_FRAME:
        take_frame(reader, item);
        break;
    case PYTHON_ITEM_ENTRY:
        for (; reader->settled < stack->frames.count; reader->settled++)
            stack->frames.items[reader->settled].entry = item->address;
        break;
    case PYTHON_ITEM_RETRACT:
        stack->frames.count = reader->settled;
        reader->sound = reader->sound < reader->settled ? reader->sound : SIZE_MAX;
        break;
    default:
        stack->waits_for_gil |= item->kind == PYTHON_ITEM_GIL_WAIT;
        stack->is_whole = item->kind == PYTHON_ITEM_END;
    }
}

void python_stack_read(struct python_stack *stack, struct cursor copy,
                       const struct python_process *process, struct python_fallback fallback)
{
    struct copy_reader reader = {
        .stack = stack, .layout = &process->layout, .fallback = fallback, .sound = SIZE_MAX};
    struct python_item item;
    stack->is_whole = !next_item(&copy, &item) || item.kind != PYTHON_ITEM_PROCESS ||
                      item.address != process->runtime || item.size != process->layout.minor;
    while (!stack->is_whole && next_item(&copy, &item))
        take_item(&reader, &item, &copy);
    stack->is_whole &= reader.sound == SIZE_MAX;
    stack->frames.count = MIN(stack->frames.count, reader.sound);
}

void python_stack_deinit(struct python_stack *stack)
{
    VEC_FREE(&stack->frames);
    arena_deinit(&stack->arena);
}
