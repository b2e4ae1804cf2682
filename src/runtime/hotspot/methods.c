#include "runtime/hotspot/methods.h"

#include "runtime/hotspot/debug_info.h"

enum {
    HAS_LINE_TABLE = 1,          /* in a ConstMethod's flags */
    LONGEST_LINE_TABLE = 1 << 18 /* bytes, for 64 KB of bytecode */
};

/* A Symbol's text, cut to what `room` holds. */
static struct cursor read_symbol(const struct vm_structs *vm, uint64_t address,
                                 struct vm_object *room)
{
    struct cursor symbol = vm_read_object(vm, address, room);
    uint64_t length = vm_get(vm, symbol, SYMBOL_LENGTH);
    cursor_bytes(&symbol, vm_place(vm, SYMBOL_BODY));
    return cursor_take(&symbol, MIN(length, cursor_left(&symbol)));
}

struct constant_pool {
    uint64_t address;
    struct cursor header;
};

static struct cursor read_constant(const struct vm_structs *vm, const struct constant_pool *pool,
                                   uint64_t index, struct vm_object *room)
{
    bool exists = index && index < vm_get(vm, pool->header, POOL_LENGTH);
    uint64_t slot = pool->address + vm_place(vm, SIZE_OF_POOL) + 8 * index;
    return read_symbol(vm, exists ? vm_read_word(vm, slot) : 0, room);
}

/* The file is given where javac would look for it: under its package's folders. */
static void put_file(struct out *out, struct cursor class, struct cursor file)
{
    const uint8_t *slash = memrchr(class.at, '/', cursor_left(&class));
    if (slash && !memchr(file.at, '/', cursor_left(&file)))
        hotspot_put_name(out, cursor_take(&class, (uint64_t)(slash + 1 - class.at)));
    hotspot_put_name(out, file);
}

static struct source_function *read_function(struct jvm *jvm, const struct constant_pool *pool,
                                             uint64_t name_index, uint32_t first_line)
{
    const struct vm_structs *vm = &jvm->vm;
    struct vm_object rooms[3];
    uint64_t holder = vm_get(vm, pool->header, POOL_HOLDER);
    uint64_t file_index = vm_has(vm, POOL_SOURCE_FILE) ? vm_get(vm, pool->header, POOL_SOURCE_FILE)
                                                       : vm_read(vm, holder, CLASS_SOURCE_FILE);
    struct cursor class = read_symbol(vm, vm_read(vm, holder, CLASS_NAME), &rooms[0]),
                  name = read_constant(vm, pool, name_index, &rooms[1]),
                  file = read_constant(vm, pool, file_index, &rooms[2]);
    if (!cursor_left(&class) || !cursor_left(&name))
        return NULL;

    AUTO(out_deinit) struct out text = {0};
    hotspot_put_class(&text, class);
    out_char(&text, '.');
    hotspot_put_name(&text, name);
    out_char(&text, 0);
    size_t file_at = text.length;
    if (cursor_left(&file))
        put_file(&text, class, file);
    out_char(&text, 0);
    return hotspot_function(&jvm->sites, text.data, text.data + file_at, first_line);
}

/* A ConstMethod is followed by its bytecode, and that by its lines. */
static struct java_method *read_method(struct jvm *jvm, uint64_t address)
{
    const struct vm_structs *vm = &jvm->vm;
    struct vm_object rooms[2];
    uint64_t start = vm_read(vm, address, METHOD_CONST);
    struct cursor header = vm_read_object(vm, start, &rooms[0]);
    uint64_t code_size = vm_get(vm, header, CONST_CODE_SIZE);
    uint64_t lines_at = vm_place(vm, SIZE_OF_CONST) + code_size;
    uint64_t size = 8 * vm_get(vm, header, CONST_WORDS);
    if (size < lines_at)
        return NULL;
    bool has_lines = vm_get(vm, header, CONST_FLAGS) & HAS_LINE_TABLE;
    size_t lines_size = has_lines ? MIN(size - lines_at, LONGEST_LINE_TABLE) : 0;
    struct constant_pool pool = {.address = vm_get(vm, header, CONST_POOL)};
    pool.header = vm_read_object(vm, pool.address, &rooms[1]);

    AUTO_FREE struct java_method *method = xmalloc(sizeof *method + lines_size);
    *method = (struct java_method){.bytecode = start + vm_place(vm, SIZE_OF_CONST),
                                   .bytecode_size = code_size,
                                   .pool_cache = vm_get(vm, pool.header, POOL_CACHE),
                                   .lines_size = lines_size};
    struct cursor lines = cursor_slice(&header, lines_at, lines_size);
    if (!lines.overrun)
        memcpy(method->lines, lines.at, lines_size);
    else if (!runtime_read(vm->process, start + lines_at, method->lines, lines_size))
        return NULL;
    uint32_t first_line =
        hotspot_line(cursor_over(method->lines, lines_size, NULL, 0), vm->version, -1);
    method->function = read_function(jvm, &pool, vm_get(vm, header, CONST_NAME), first_line);
    return method->function ? STEAL(method) : NULL;
}

/* Methods have no serial numbers. But for another class to have come and gone between two sightings
 * of the same one, classes must have been unloaded twice. */
static bool has_stayed(const struct jvm *jvm, const struct java_method *old,
                       const struct java_method *new)
{
    const struct reclaim *reclaim = &jvm->reclaim;
    uint64_t unloadings = reclaim->classes.changes - old->class_changes;
    return old->function == new->function && old->bytecode == new->bytecode &&
           (!unloadings || (unloadings == 1 && reclaim->collections.value - old->collections <= 1));
}

/* What was last seen two unloadings ago can prove nothing any more. */
static void forget_old_methods(struct jvm *jvm)
{
    uint64_t changes = jvm->reclaim.classes.changes;
    if (changes == jvm->methods_swept)
        return;
    jvm->methods_swept = changes;
    struct map kept = {0};
    MAP_FOREACH (slot, &jvm->methods) {
        struct java_method *method = map_slot_pointer(slot);
        if (changes - method->class_changes > 1)
            free(method);
        else
            map_set_pointer(&kept, slot->key, method);
    }
    map_deinit(&jvm->methods);
    jvm->methods = kept;
}

static void note_counters(const struct jvm *jvm, struct java_method *method)
{
    method->class_changes = jvm->reclaim.classes.changes;
    method->collections = jvm->reclaim.collections.value;
}

const struct java_method *java_method_find(struct jvm *jvm, uint64_t address, uint64_t time,
                                           bool doubted)
{
    struct reclaim *reclaim = &jvm->reclaim;
    forget_old_methods(jvm);
    struct java_method *old = map_get_pointer(&jvm->methods, address);
    if (old && (!doubted || old->read_at >= time || reclaim->has_gone) &&
        residence_covers(&old->residence, reclaim, &reclaim->classes, time)) {
        if (old->residence.pin == reclaim->classes.changes)
            note_counters(jvm, old);
        return old;
    }

    uint64_t read_at = reclaim->read_at;
    struct java_method *method = reclaim->has_gone ? NULL : read_method(jvm, address);
    if (!method)
        return NULL;
    struct residence residence = residence_seen(reclaim);
    if (!reclaim_confirm(reclaim, &reclaim->classes)) {
        free(method);
        return NULL;
    }
    if (old && has_stayed(jvm, old, method))
        residence.from = old->residence.from;
    if (!old)
        jvm->news_at = read_at;
    free(old);
    map_set_pointer(&jvm->methods, address, method);
    method->residence = residence;
    method->read_at = read_at;
    note_counters(jvm, method);
    return residence_prove(&method->residence, &reclaim->classes, time, true) ? method : NULL;
}

const struct hotspot_site *java_method_site(struct jvm *jvm, const struct java_method *method,
                                            int32_t bci, const struct hotspot_site *outer)
{
    struct cursor lines = cursor_over(method->lines, method->lines_size, NULL, 0);
    return hotspot_site(&jvm->sites, method->function, hotspot_line(lines, jvm->vm.version, bci),
                        outer);
}

void java_methods_deinit(struct jvm *jvm)
{
    MAP_FOREACH (slot, &jvm->methods)
        free(map_slot_pointer(slot));
    map_deinit(&jvm->methods);
}
