/* By default the compilers describe only calls and safepoints, and C2 puts most of those far from
 * the code that they belong to. So the nearest one is found by following the instructions. */
#include "runtime/hotspot/compiled.h"

#include "arch/instruction.h"
#include "runtime/hotspot/debug_info.h"
#include "runtime/hotspot/methods.h"

enum {
    FURTHEST_DESCRIPTION = 512, /* instructions */
    LONGEST_TRAP = 24
};

static struct cursor description(const struct jvm *jvm, const struct code_blob *blob, size_t index)
{
    uint64_t size = vm_place(&jvm->vm, SIZE_OF_PC);
    return cursor_slice(&blob->pcs, index * size, size);
}

/* How many descriptions are of instructions up to `pc`. */
static size_t count_up_to(const struct jvm *jvm, const struct code_blob *blob, uint64_t pc)
{
    size_t low = 0, high = cursor_left(&blob->pcs) / vm_place(&jvm->vm, SIZE_OF_PC);
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        int32_t offset = (int32_t)vm_get(&jvm->vm, description(jvm, blob, middle), PC_OFFSET);
        if (offset <= (int64_t)(pc - blob->code_start))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* The scope of the last description up to `pc` or, if `exactly`, at it. 0 if there is none. */
static uint32_t scope_at(const struct jvm *jvm, const struct code_blob *blob, uint64_t pc,
                         bool exactly)
{
    size_t count = count_up_to(jvm, blob, pc);
    if (!count)
        return 0;
    struct cursor last = description(jvm, blob, count - 1);
    if (exactly && vm_get(&jvm->vm, last, PC_OFFSET) != pc - blob->code_start)
        return 0;
    return (uint32_t)vm_get(&jvm->vm, last, PC_SCOPE);
}

bool compiled_describes(const struct jvm *jvm, const struct code_blob *blob, uint64_t pc)
{
    return scope_at(jvm, blob, pc, true);
}

static struct instruction decode(const struct code_blob *blob, uint64_t pc)
{
    uint64_t at = pc - blob->code_start, size = cursor_left(&blob->code);
    if (at >= size)
        return (struct instruction){.kind = INSTRUCTION_INVALID};
    return instruction_decode(ARCH_X86_64, blob->code.at + at, size - at, pc);
}

/* A check that C2 expects never to fail branches to a call of the uncommon trap, whose description
 * is that of the check. */
static uint32_t scope_of_trap(struct jvm *jvm, const struct code_blob *blob, uint64_t pc,
                              uint64_t time)
{
    struct instruction instruction = {.kind = INSTRUCTION_OTHER};
    for (int i = 0; i < LONGEST_TRAP &&
                    (instruction.kind == INSTRUCTION_OTHER || instruction.kind == INSTRUCTION_NOP);
         i++) {
        instruction = decode(blob, pc);
        pc += instruction.length;
    }
    if (instruction.kind != INSTRUCTION_CALL || instruction.target_kind != TARGET_CODE)
        return 0;
    if (!jvm->uncommon_trap) {
        const struct code_blob *callee = code_cache_find(jvm, instruction.target, time, false);
        if (callee && callee->site && strcasestr(callee->site->function->name, "uncommon"))
            jvm->uncommon_trap = instruction.target;
    }
    return instruction.target == jvm->uncommon_trap ? scope_at(jvm, blob, pc, true) : 0;
}

struct scope_search {
    uint64_t start, end;
    uint64_t loop; /* the head of the first loop around `start` that the search has left, or 0 */
};

static uint32_t scope_ahead(struct jvm *jvm, const struct code_blob *blob,
                            struct scope_search *search, uint64_t time)
{
    uint64_t pc = search->start, way_out = 0, looped_at = 0;
    for (int i = 0; i < FURTHEST_DESCRIPTION && pc < search->end; i++) {
        uint32_t scope = scope_at(jvm, blob, pc, true);
        if (scope)
            return scope;
        struct instruction instruction = decode(blob, pc);
        bool is_direct = instruction_jumps_directly(&instruction);
        if (is_direct && instruction.kind == INSTRUCTION_BRANCH && instruction.target > pc) {
            way_out = instruction.target;
            scope = scope_of_trap(jvm, blob, way_out, time);
        } else if (is_direct && instruction.kind == INSTRUCTION_BRANCH && !search->loop &&
                   instruction.target < search->start && search->start <= pc) {
            search->loop = instruction.target;
        }
        if (scope || instruction.kind == INSTRUCTION_INVALID)
            return scope;
        if (instruction_falls_through(&instruction)) {
            pc += instruction.length;
        } else if (!is_direct) {
            return 0;
        } else if (pc == looped_at) {
            pc = way_out;
        } else {
            looped_at = instruction.target <= pc ? pc : looped_at;
            pc = instruction.target;
        }
    }
    return 0;
}

/* The end of a loop's body belongs to the loop, and not to what follows it. */
static uint32_t nearest_scope(struct jvm *jvm, const struct code_blob *blob, uint64_t pc,
                              uint64_t time)
{
    struct scope_search onward = {.start = pc, .end = UINT64_MAX};
    uint32_t after = scope_ahead(jvm, blob, &onward, time);
    struct scope_search around = {.start = onward.loop, .end = pc};
    uint32_t within = onward.loop ? scope_ahead(jvm, blob, &around, time) : 0;
    return within ? within : after;
}

static const struct hotspot_site *site_of_method(struct jvm *jvm, uint64_t address, int32_t bci,
                                                 const struct hotspot_site *outer, uint64_t time)
{
    /* A method that ran on after it was redefined is freed without any count. */
    bool doubted = jvm->reclaim.redefinitions.value;
    const struct java_method *method = java_method_find(jvm, address, time, doubted);
    return method ? java_method_site(jvm, method, bci, outer) : NULL;
}

static const struct hotspot_site *find_site(struct jvm *jvm, const struct code_blob *blob,
                                            uint64_t pc, bool returning, uint64_t time)
{
    if (blob->kind == CODE_NATIVE_WRAPPER || (!returning && pc < blob->frame_complete))
        return site_of_method(jvm, blob->method, -1, NULL, time);
    uint32_t offset = nearest_scope(jvm, blob, pc, time);
    struct hotspot_scope scopes[HOTSPOT_DEEPEST_SCOPE];
    size_t count = hotspot_scopes(blob->scopes, jvm->vm.version,
                                  offset ? offset : scope_at(jvm, blob, pc, false), scopes);
    /* On the way to a return, only the outermost method is certain. */
    if (!offset || !count)
        return site_of_method(jvm, blob->method, count ? scopes[count - 1].bci : -1, NULL, time);
    const struct hotspot_site *site = NULL;
    while (count--) {
        struct cursor slot =
            cursor_slice(&blob->metadata, 8 * (scopes[count].method - UINT64_C(1)), 8);
        site = site_of_method(jvm, cursor_u64(&slot), scopes[count].bci, site, time);
        if (!site)
            return NULL;
    }
    return site;
}

const struct hotspot_site *compiled_site(struct jvm *jvm, struct code_blob *blob, uint64_t pc,
                                         bool returning, uint64_t time)
{
    const struct hotspot_site *site = map_get_pointer(&blob->sites, code_point(pc, returning));
    if (site)
        return site;
    site = find_site(jvm, blob, pc, returning, time);
    if (site)
        map_set_pointer(&blob->sites, code_point(pc, returning), site);
    return site;
}
