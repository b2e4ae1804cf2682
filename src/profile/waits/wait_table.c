#include "profile/waits/wait_table.h"

#include "base/parallel.h"
#include "binary/data_names.h"
#include "binary/dwarf/member_names.h"

#include <inttypes.h>

struct recorded_actor {
    int32_t pid, tid;
    const char *name;
    const struct wait_stack *stack;
};

/* It has no padding, and is compared as bytes. */
struct recorded_wait {
    uint32_t kind, object, ender, flags;
    uint64_t piece_of; /* if it was not ended: see wait_identity() */
    const char *file_name;
    struct binary *owner; /* of a futex that is a variable */
    uint64_t address;     /* of a futex; in the owner's file if it has one */
    int64_t pid;          /* of a futex that is no variable */
    const struct wait_stack *stack;
    struct recorded_actor waker, holder;
};

struct wait_table {
    const struct recorded_system *system;
    pthread_mutex_t lock;
    struct interner parts; /* stacks and texts */
    struct interner recorded;
    struct map ends; /* numbers, by wait_identity() */

    VEC(struct profile_wait) waits; /* by the id in `recorded` */
    struct map places;              /* by stack */
    struct map members;             /* struct member_names, by binary */
    struct arena arena;
};

struct wait_table *wait_table_create(const struct recorded_system *system)
{
    struct wait_table *table = NEW(struct wait_table);
    *table = (struct wait_table){.system = system, .lock = PTHREAD_MUTEX_INITIALIZER};
    return table;
}

void wait_table_destroy(struct wait_table *table)
{
    if (!table)
        return;
    interner_deinit(&table->parts);
    interner_deinit(&table->recorded);
    map_deinit(&table->ends);
    VEC_FREE(&table->waits);
    map_deinit(&table->places);
    MAP_FOREACH (slot, &table->members)
        member_names_destroy(map_slot_pointer(slot));
    map_deinit(&table->members);
    arena_deinit(&table->arena);
    free(table);
}

void wait_reader_deinit(struct wait_reader *reader)
{
    if (reader->parties)
        resolver_destroy(reader->parties);
    interner_deinit(&reader->known);
    VEC_FREE(&reader->shared);
    out_deinit(&reader->bytes);
}

/* The table's one copy. The reader's own list spares it the lock. */
static const void *share(struct wait_table *table, struct wait_reader *reader, const void *bytes,
                         size_t size)
{
    uint32_t id = intern(&reader->known, bytes, size);
    if (id == reader->shared.count) {
        LOCK_SCOPE(&table->lock);
        VEC_PUSH(&reader->shared, interner_key(&table->parts, intern(&table->parts, bytes, size)));
    }
    return reader->shared.items[id];
}

static const char *share_text(struct wait_table *table, struct wait_reader *reader,
                              const char *text)
{
    return text && *text ? share(table, reader, text, strlen(text)) : NULL;
}

static const struct wait_stack *share_stack(struct wait_table *table, struct wait_reader *reader,
                                            struct sample_resolver *resolver)
{
    const struct sample_stack *stack = resolver_stack(resolver);
    size_t first = wait_mark_label(stack->frames->address) != NULL, count = stack->count - first;
    reader->bytes.length = 0;
    out_bytes(&reader->bytes, &count, sizeof count);
    for (size_t i = first; i < stack->count; i++) {
        const void *location = resolver_frame(resolver, stack->frames[i]);
        out_bytes(&reader->bytes, &location, sizeof location);
    }
    return share(table, reader, reader->bytes.data, reader->bytes.length);
}

static struct recorded_actor read_actor(struct wait_table *table, struct wait_reader *reader,
                                        const struct wait_party *party, const struct sample *wait,
                                        uint64_t position)
{
    struct recorded_actor actor = {
        .pid = party->pid, .tid = party->tid, .name = share_text(table, reader, party->name)};
    if (!party->chain_count)
        return actor;
    if (!reader->parties)
        reader->parties = resolver_create(table->system);
    struct sample sample = wait_party_sample(party, wait);
    resolver_select(reader->parties, &sample, position);
    actor.stack = share_stack(table, reader, reader->parties);
    return actor;
}

static void read_futex(struct recorded_wait *wait, const struct task_view *view, uint64_t address)
{
    if (view->space)
        wait->owner = space_file_address(view->space, address, view->moment, &wait->address);
    if (wait->owner && data_name_held_at(wait->owner, wait->address).raw_name)
        return;
    wait->owner = NULL;
    wait->address = address;
    wait->pid = wait->flags & WAIT_SHARED_FUTEX ? 0 : view->task.pid;
}

static uint64_t wait_identity(const struct sample *sample, const struct wait_cause *cause)
{
    return (hash_u64(cause->began) + (uint32_t)sample->tid) << 1 | 1;
}

uint32_t wait_table_add(struct wait_table *table, struct wait_reader *reader,
                        struct sample_resolver *resolver, const struct sample *sample)
{
    if (!wait_mark_label(sample->ip) || sample->ip == WAIT_MARK + WAIT_IN_KERNEL)
        return 0;
    struct recorded_wait wait = {.kind = (uint32_t)(sample->ip - WAIT_MARK),
                                 .stack = share_stack(table, reader, resolver)};
    struct wait_cause cause;
    if (wait_cause_decode(sample, &cause)) {
        const struct task_view *view = resolver_view(resolver);
        wait.object = cause.object;
        wait.ender = cause.ender;
        wait.flags = cause.flags;
        wait.piece_of = cause.ender == WAIT_NOT_ENDED ? wait_identity(sample, &cause) : 0;
        wait.file_name = share_text(table, reader, cause.file_name);
        wait.waker = read_actor(table, reader, &cause.waker, sample, view->moment.position);
        wait.holder = read_actor(table, reader, &cause.holder, sample, view->moment.position);
        if (cause.object == WAIT_ON_FUTEX)
            read_futex(&wait, view, cause.address);
    } else {
        wait.flags = WAIT_LAST_PART;
    }
    LOCK_SCOPE(&table->lock);
    uint32_t number = intern(&table->recorded, &wait, sizeof wait) + 1;
    if (wait.flags & WAIT_AFTER_PIECES)
        *map_at(&table->ends, wait_identity(sample, &cause)) = number;
    return number;
}

static const struct wait_place *place_of(struct wait_table *table, const struct wait_stack *stack)
{
    struct wait_place *place = map_get_pointer(&table->places, (uintptr_t)stack);
    if (place || !stack)
        return place;
    place = ARENA_NEW(&table->arena, struct wait_place);
    *place = wait_place_find(stack, table->system->locations);
    map_set_pointer(&table->places, (uintptr_t)stack, place);
    return place;
}

static struct wait_actor finish_actor(struct wait_table *table, struct recorded_actor actor)
{
    return (struct wait_actor){.pid = actor.pid,
                               .tid = actor.tid,
                               .name = actor.name ? actor.name : "",
                               .stack = actor.stack,
                               .place = place_of(table, actor.stack)};
}

/* The members by which libraries build their locks say nothing of the program. */
static size_t without_inner_members(const char *name)
{
    static const char *const inner[] = {"._M_", ".__", ".inner.", ".data.value", ".futex."};
    size_t size = strlen(name);
    for (size_t i = 0; i < COUNT_OF(inner); i++) {
        const char *found = strstr(name, inner[i]);
        size = found ? MIN(size, (size_t)(found - name)) : size;
    }
    return size;
}

static void write_variable(struct wait_table *table, struct binary *owner, uint64_t address,
                           struct out *out)
{
    struct member_names *members = map_get_pointer(&table->members, (uintptr_t)owner);
    if (!members)
        map_set_pointer(&table->members, (uintptr_t)owner, members = member_names_create(owner));
    struct data_name variable = data_name_held_at(owner, address);
    AUTO_FREE char *name = binary_demangle(owner, variable.raw_name);
    out_string(out, name);
    uint64_t start = address - variable.offset;
    uint64_t rest = member_names_write(members, start, variable.offset, out);
    out->length = without_inner_members(out_peek(out));
    if (rest && !member_names_knows(members, start))
        out_printf(out, "+0x%" PRIx64, rest);
}

static const char *name_object(struct wait_table *table, const struct recorded_wait *wait,
                               uint64_t futex, struct map *named)
{
    if (wait->object != WAIT_ON_FUTEX)
        return wait->file_name ? wait->file_name : "";
    const char *name = map_get_pointer(named, futex);
    if (name)
        return name;
    AUTO(out_deinit) struct out text = {0};
    if (wait->owner)
        write_variable(table, wait->owner, wait->address, &text);
    else
        out_printf(&text, "futex 0x%" PRIx64, wait->address);
    map_set_pointer(named, futex, name = intern_copy(&table->parts, out_peek(&text)));
    return name;
}

void wait_table_finish(struct wait_table *table)
{
    AUTO(map_deinit) struct map named = {0};
    for (size_t id = table->waits.count; id < table->recorded.keys.count; id++) {
        const struct recorded_wait *part = interner_key(&table->recorded, (uint32_t)id);
        uint32_t end = (uint32_t)map_get(&table->ends, part->piece_of);
        const struct recorded_wait *known = end ? interner_key(&table->recorded, end - 1) : part;
        struct profile_wait wait = {.kind = part->kind,
                                    .object = known->object,
                                    .ender = known->ender,
                                    .to_write = known->flags & WAIT_TO_WRITE,
                                    .is_last_part = part->flags & WAIT_LAST_PART,
                                    .object_is_variable = known->owner,
                                    .stack = part->stack,
                                    .place = place_of(table, part->stack),
                                    .waker = finish_actor(table, known->waker),
                                    .holder.name = ""};
        if (wait.object == WAIT_ON_FUTEX)
            wait.futex = hash_u64((uintptr_t)known->owner + (uint64_t)known->pid) + known->address;
        wait.object_name = name_object(table, known, wait.futex, &named);
        if (wait.object == WAIT_ON_FUTEX && wait.place->purpose == PURPOSE_LOCK)
            wait.holder = known->holder.stack ? finish_actor(table, known->holder) : wait.waker;
        VEC_PUSH(&table->waits, wait);
    }
}

const struct profile_wait *wait_table_get(const struct wait_table *table, uint32_t number)
{
    return number ? &table->waits.items[number - 1] : NULL;
}
