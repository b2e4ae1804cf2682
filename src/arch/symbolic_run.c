#include "arch/symbolic_run.h"

#include "arch/arm64.h"

#include <string.h>

enum {
    MOST_PENDING = 96
};

static const struct symbolic_value unknown = {.base = SYMBOLIC_UNKNOWN};

struct symbolic_value symbolic_plus(struct symbolic_value value, int64_t offset)
{
    int32_t *last = &value.offsets[value.loads];
    return __builtin_add_overflow(*last, offset, last) ? unknown : value;
}

bool symbolic_distance(struct symbolic_value a, struct symbolic_value b, int64_t *distance)
{
    *distance = (int64_t)a.offsets[a.loads] - b.offsets[a.loads];
    return a.base != SYMBOLIC_UNKNOWN && a.base == b.base && a.loads == b.loads &&
           memcmp(a.offsets, b.offsets, a.loads * sizeof *a.offsets) == 0;
}

/* The count of stores if there is none. */
static unsigned find_store(const struct symbolic_path *path, struct symbolic_value address)
{
    unsigned i = 0;
    for (int64_t distance; i < path->store_count; i++)
        if (symbolic_distance(path->stores[i].address, address, &distance) && !distance)
            break;
    return i;
}

struct symbolic_value symbolic_load(const struct symbolic_path *path, struct symbolic_value address)
{
    unsigned i = find_store(path, address);
    if (i < path->store_count)
        return path->stores[i].value;
    if (address.base >= SYMBOLIC_UNKNOWN || address.loads == SYMBOLIC_MOST_LOADS)
        return unknown;
    address.loads++;
    return address;
}

/* Prologues come first, so the stores that matter find room. */
static void store(struct symbolic_path *path, struct symbolic_value address,
                  struct symbolic_value value)
{
    unsigned i = find_store(path, address);
    if (i == path->store_count) {
        if (address.base == SYMBOLIC_UNKNOWN || value.base == SYMBOLIC_UNKNOWN ||
            i == SYMBOLIC_MOST_STORES)
            return;
        path->store_count++;
    }
    path->stores[i] = (struct symbolic_store){address, value};
}

static struct symbolic_value register_value(const struct symbolic_path *path, unsigned number)
{
    return number < REGISTER_COUNT ? path->registers[number] : unknown;
}

static void apply(const struct register_roles *roles, struct symbolic_path *path,
                  const struct instruction_effect *effect)
{
    struct symbolic_value value = symbolic_plus(register_value(path, effect->base), effect->offset);
    bool whole = effect->bits == 64;

    if (effect->kind == EFFECT_STORE) {
        store(path, value, whole ? register_value(path, effect->reg) : unknown);
        return;
    }
    /* Signing the link register leaves the address in it. */
    if (effect->reg >= REGISTER_COUNT ||
        (effect->reg == roles->return_address && effect->base == effect->reg &&
         effect->kind == EFFECT_SET && !effect->offset))
        return;
    if (!whole)
        value = unknown;
    else if (effect->kind == EFFECT_LOAD)
        value = symbolic_load(path, value);
    if (effect->reg == roles->sp) {
        path->releasing = effect->offset > 0;
        if (value.base == SYMBOLIC_UNKNOWN && path->realignments < UINT8_MAX - SYMBOLIC_UNKNOWN)
            value = (struct symbolic_value){.base = SYMBOLIC_UNKNOWN + ++path->realignments};
    }
    path->registers[effect->reg] = value;
}

static void apply_all(const struct register_roles *roles, struct symbolic_path *path,
                      const struct instruction_effects *effects)
{
    for (unsigned i = 0; i < effects->count; i++) {
        const struct instruction_effect *effect = &effects->list[i];
        /* Both halves of a pair are loaded through the base as it was. */
        if (effect->kind == EFFECT_LOAD && effect->reg == effect->base && i + 1 < effects->count &&
            effect[1].kind == EFFECT_LOAD)
            apply(roles, path, &effects->list[++i]);
        apply(roles, path, effect);
    }
}

static void queue(struct symbolic_run *run, const struct symbolic_path *path, uint64_t at)
{
    if (at < run->low || at >= run->high || run->pending.count == MOST_PENDING) {
        run->lost_track = true;
    } else if (!map_get(&run->visited, at + 1)) {
        VEC_PUSH(&run->pending, *path);
        VEC_LAST(&run->pending).at = at;
    }
}

/* The surest path, and of those the one furthest on: unrolled loops are long, and exits are last.
 */
static struct symbolic_path take_pending(struct symbolic_run *run)
{
    struct symbolic_path *best = run->pending.items;
    VEC_FOREACH (path, &run->pending)
        if (path->doubt < best->doubt || (path->doubt == best->doubt && path->at > best->at))
            best = path;
    struct symbolic_path taken = *best;
    *best = run->pending.items[--run->pending.count];
    return taken;
}

static void pass_call(const struct symbolic_run *run, struct symbolic_path *path)
{
    const struct register_roles *roles = register_roles(run->arch);
    struct symbolic_value sp = path->registers[roles->sp];
    size_t next = path->at;
    int64_t rise;

    for (unsigned i = 0; i < roles->count; i++)
        if (i != roles->sp && !(roles->preserved >> i & 1))
            path->registers[i] = unknown;
    if (!symbolic_distance(sp, path->sp_at_call, &rise) || rise > 0) {
        path->sp_at_call = sp;
        path->call_ends_function = false;
        rise = 0;
    }
    path->call_ends_function |=
        !rise && next < run->high &&
        (next % 16 == 0 ||
         instruction_decode(run->arch, run->code + next, run->high - next, next).kind ==
             INSTRUCTION_NOP);
    path->doubt = MAX(path->doubt, DOUBT_CALL);
    path->releasing = false;
}

/* The jump into the dynamic linker at the head of a PLT leaves two words on the stack, which its
 * target pops. */
static bool enters_lazy_binding(const struct symbolic_run *run, size_t at)
{
    if (run->arch == ARCH_X86_64)
        return at >= 6 && memcmp(run->code + at - 6, "\xff\x35", 2) == 0; /* push GOT+8(%rip) */
    return at >= 16 &&
           arm64_word(run->code + at - 16) == 0xa9bf7bf0; /* stp x16, x30, [sp, #-16]! */
}

/* Context switches on x86-64 return by popping an address into a register, and jumping there. */
static bool jumps_to_popped_word(const struct symbolic_run *run, const struct symbolic_path *path,
                                 unsigned length)
{
    static const uint8_t numbers[] = {0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15};
    const uint8_t *end = run->code + path->at + length;
    if (run->arch != ARCH_X86_64 || length > 3 || end[-2] != 0xff || (end[-1] & 0xf8) != 0xe0)
        return false;
    unsigned number = numbers[(end[-1] & 7) + 8 * (length == 3 && end[-3] == 0x41)];
    struct symbolic_value slot = symbolic_plus(path->registers[register_roles(run->arch)->sp], -8);
    int64_t distance;
    return symbolic_distance(path->registers[number], symbolic_load(path, slot), &distance) &&
           !distance;
}

/* Runs to the end of a basic block, and queues what follows. Returns true if the path has ended. */
static bool follow(struct symbolic_run *run, struct symbolic_path *path)
{
    const struct register_roles *roles = register_roles(run->arch);
    while (path->at != run->goal) {
        if (!run->budget || path->at >= run->high) {
            run->lost_track = true;
            return false;
        }
        run->budget--;
        struct instruction_effects effects;
        struct instruction instruction = instruction_decode_effects(
            run->arch, run->code + path->at, run->high - path->at, path->at, &effects);
        bool computed =
            instruction.kind == INSTRUCTION_JUMP && !instruction_jumps_directly(&instruction);

        apply_all(roles, path, &effects);
        if (effects.leaves && enters_lazy_binding(run, path->at))
            path->registers[roles->sp] = symbolic_plus(path->registers[roles->sp], 16);
        if (computed && path->releasing && jumps_to_popped_word(run, path, instruction.length))
            path->registers[roles->sp] = symbolic_plus(path->registers[roles->sp], -8);
        if (effects.leaves || instruction.kind == INSTRUCTION_RETURN ||
            (computed && path->releasing))
            return true;
        path->at += instruction.length;
        if (instruction.kind == INSTRUCTION_OTHER || instruction.kind == INSTRUCTION_NOP)
            continue;
        run->lost_track |= computed || instruction.kind == INSTRUCTION_INVALID;
        if (instruction_jumps_directly(&instruction))
            queue(run, path, instruction.target);
        if (instruction.kind == INSTRUCTION_CALL)
            pass_call(run, path);
        /* A case of the switch follows, or after a tail call a function, which starts as we end. */
        if (computed)
            path->doubt = DOUBT_COMPUTED_JUMP;
        if (computed || instruction.kind == INSTRUCTION_CALL ||
            instruction.kind == INSTRUCTION_BRANCH)
            queue(run, path, path->at);
        return false;
    }
    return true;
}

void symbolic_run_start(struct symbolic_run *run, size_t at, bool after_call)
{
    struct symbolic_path path = {.at = at, .sp_at_call = unknown};
    for (unsigned i = 0; i < REGISTER_COUNT; i++)
        path.registers[i].base = (uint8_t)i;
    if (after_call)
        pass_call(run, &path);
    path.doubt = DOUBT_NONE;
    run->pending.count = 0;
    run->lost_track = false;
    map_clear(&run->visited);
    queue(run, &path, at);
}

bool symbolic_run_next(struct symbolic_run *run, struct symbolic_path *path)
{
    while (run->pending.count) {
        *path = take_pending(run);
        uint64_t *visited = map_at(&run->visited, path->at + 1);
        if (*visited)
            continue;
        *visited = true;
        if (follow(run, path))
            return true;
    }
    return false;
}

void symbolic_run_deinit(struct symbolic_run *run)
{
    VEC_FREE(&run->pending);
    map_deinit(&run->visited);
}
