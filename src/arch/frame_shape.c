/*
 * Running forwards needs no symbols and no function start, and it treats prologues, bodies and
 * epilogues alike: whatever a function does to the stack, it undoes before it returns. Only a
 * function that never returns has to be run from its start.
 */
#include "arch/frame_shape.h"

#include "arch/frame_marks.h"
#include "arch/symbolic_run.h"

#include <string.h>

enum {
    MOST_INSTRUCTIONS = 8000,
    FURTHEST_START = 4096, /* of a function without a symbol, in bytes before the instruction */
    LONGEST_SIZED_FUNCTION = 32 << 10,
};

/* What a call puts on the stack. */
static int64_t call_size(enum arch arch)
{
    return arch == ARCH_X86_64 ? 8 : 0;
}

static void note_saved(struct frame_shape *shape, unsigned number, int64_t offset)
{
    shape->saved |= UINT64_C(1) << number;
    shape->offsets[number] = offset;
}

static bool is_register(struct symbolic_value value, unsigned number)
{
    return value.base == number && !value.loads && !value.offsets[0];
}

/* Accepts a value that is either still in its register, or in a slot that the CFA locates. */
static bool locate(struct frame_shape *shape, unsigned number, struct symbolic_value value,
                   struct symbolic_value cfa)
{
    int64_t offset;
    if (!value.loads || value.offsets[value.loads])
        return is_register(value, number);
    value.loads--;
    if (!symbolic_distance(value, cfa, &offset) || offset >= 0)
        return false;
    note_saved(shape, number, offset);
    return true;
}

static bool shape_at_exit(enum arch arch, const struct symbolic_path *path,
                          struct frame_shape *shape)
{
    const struct register_roles *roles = register_roles(arch);
    struct symbolic_value sp = path->registers[roles->sp], cfa = symbolic_plus(sp, call_size(arch));
    struct symbolic_value return_address =
        call_size(arch) ? symbolic_load(path, sp) : path->registers[roles->return_address];

    if (cfa.base >= SYMBOLIC_UNKNOWN || cfa.loads > 1 ||
        (cfa.base == roles->sp && !cfa.loads && cfa.offsets[0] < call_size(arch)))
        return false;
    *shape = (struct frame_shape){.cfa_register = cfa.base,
                                  .cfa_is_stored = cfa.loads,
                                  .cfa_slot = cfa.loads ? cfa.offsets[0] : 0,
                                  .cfa_offset = cfa.offsets[cfa.loads]};
    for (unsigned i = 0; i < roles->count; i++)
        if (roles->preserved >> i & 1 && !locate(shape, i, path->registers[i], cfa) &&
            i == roles->fp)
            return false;
    return locate(shape, roles->return_address, return_address, cfa);
}

/*
 * After a call that never returns comes the next function, whose return would be taken for ours. It
 * would find its return address where the stack pointer was at the call. Only assembly really makes
 * calls without a frame.
 */
static bool returns_from_call_site(enum arch arch, const struct symbolic_path *path)
{
    int64_t rise;
    return symbolic_distance(path->registers[register_roles(arch)->sp], path->sp_at_call, &rise) &&
           rise <= 0;
}

enum frame_exit frame_shape_from_exit(const struct frame_site *site, struct frame_shape *shape)
{
    AUTO(symbolic_run_deinit)
    struct symbolic_run run = {.arch = site->arch,
                               .code = site->code,
                               .high = site->size,
                               .goal = SIZE_MAX,
                               .budget = MOST_INSTRUCTIONS};
    enum frame_exit result = EXIT_NONE;
    struct symbolic_path path;
    symbolic_run_start(&run, site->at, site->returning);
    while (symbolic_run_next(&run, &path)) {
        struct frame_shape found;
        bool suspect = returns_from_call_site(site->arch, &path);
        if (suspect && (path.call_ends_function || !call_size(site->arch)))
            continue;
        if (!shape_at_exit(site->arch, &path, &found)) {
            result = MIN(result, EXIT_UNKNOWN);
            continue;
        }
        /* A context switch returns on the stack that its argument gives, and not to its caller. */
        const struct register_roles *roles = register_roles(site->arch);
        bool switches =
            found.cfa_register != roles->sp && !(roles->preserved >> found.cfa_register & 1);
        bool sure = !suspect && !switches && path.doubt != DOUBT_COMPUTED_JUMP;
        if (sure || result != EXIT_DOUBTFUL)
            *shape = found;
        if (sure)
            return EXIT_FOUND;
        result = EXIT_DOUBTFUL;
    }
    return run.lost_track ? MIN(result, EXIT_UNKNOWN) : result;
}

/* `path` has come from a function's start. */
static bool shape_since_entry(enum arch arch, const struct symbolic_path *path,
                              struct frame_shape *shape)
{
    const struct register_roles *roles = register_roles(arch);
    struct symbolic_value cfa =
        symbolic_plus((struct symbolic_value){.base = roles->sp}, call_size(arch));
    int64_t offset;

    *shape = (struct frame_shape){.cfa_register = roles->sp};
    for (unsigned i = 0;
         !symbolic_distance(cfa, path->registers[shape->cfa_register], &shape->cfa_offset); i++) {
        if (i == roles->count)
            return false;
        shape->cfa_register = (uint8_t)i;
    }
    for (const struct symbolic_store *s = path->stores; s < path->stores + path->store_count; s++) {
        unsigned number = s->value.base;
        if (number < roles->count && is_register(s->value, number) &&
            (roles->preserved >> number & 1 || number == roles->return_address) &&
            symbolic_distance(s->address, cfa, &offset) && offset < 0)
            note_saved(shape, number, offset);
    }
    if (call_size(arch))
        note_saved(shape, roles->return_address, -call_size(arch));
    return true;
}

/* Whether what comes before code[at] can be the end of another function, or padding. */
static bool may_start_function(const struct frame_site *site, size_t at)
{
    const uint8_t *code = site->code + at;
    if (at < 6)
        return at == 0;
    if (site->arch == ARCH_AARCH64) {
        if (at % 4)
            return false;
        enum instruction_kind kind = instruction_decode(site->arch, code - 4, 4, 0).kind;
        return kind != INSTRUCTION_OTHER && kind != INSTRUCTION_BRANCH;
    }
    bool one_byte = code[-1] == 0xc3 || code[-1] == 0xcc || code[-1] == 0x90 || code[-1] == 0xf4;
    bool jump = code[-2] == 0xeb || (code[-2] == 0xff && (code[-1] & 0xf8) == 0xe0) ||
                (code[-6] == 0xff && code[-5] == 0x25);
    bool ud2 = code[-2] == 0x0f && code[-1] == 0x0b, long_nop = !code[-1] && at % 16 == 0;
    return one_byte || jump || ud2 || long_nop || (code[-5] & 0xfe) == 0xe8;
}

/* Whether the function has made room as it must before a call: x86-64 aligns the stack to 16 bytes,
 * and arm64 saves the link register. */
static bool can_call(enum arch arch, const struct frame_shape *shape)
{
    const struct register_roles *roles = register_roles(arch);
    return shape->saved >> roles->return_address & 1 &&
           (shape->cfa_register != roles->sp ||
            (shape->cfa_offset > 0 && shape->cfa_offset % 16 == 0));
}

enum entry_search {
    ENTRY_FOUND,
    ENTRY_FRAMELESS, /* it leads to the instruction, but cannot call from there */
    ENTRY_UNKNOWN
};

static enum entry_search run_from(struct symbolic_run *run, size_t start, struct frame_shape *shape)
{
    struct symbolic_path path;
    run->low = start;
    symbolic_run_start(run, start, false);
    while (symbolic_run_next(run, &path)) {
        if (path.at != run->goal || !shape_since_entry(run->arch, &path, shape))
            continue;
        if (can_call(run->arch, shape))
            return ENTRY_FOUND;
        bool on_sp = shape->cfa_register == register_roles(run->arch)->sp;
        if (call_size(run->arch) && on_sp && shape->cfa_offset > call_size(run->arch))
            return ENTRY_UNKNOWN;
        return ENTRY_FRAMELESS;
    }
    return ENTRY_UNKNOWN;
}

static enum entry_search find_entry(const struct frame_site *site, size_t start,
                                    struct frame_shape *shape)
{
    AUTO(symbolic_run_deinit)
    struct symbolic_run run = {.arch = site->arch,
                               .code = site->code,
                               .high = MIN(site->size, site->at + FURTHEST_START),
                               .goal = site->at,
                               .budget = 2 * MOST_INSTRUCTIONS};
    if (start <= site->at)
        return run_from(&run, start, shape);
    enum entry_search result = ENTRY_UNKNOWN;
    for (size_t back = 1; back <= MIN(site->at, FURTHEST_START) && run.budget; back++) {
        if (may_start_function(site, site->at - back))
            result = MIN(result, run_from(&run, site->at - back, shape));
        if (result == ENTRY_FOUND)
            break;
    }
    return run.budget || result == ENTRY_FOUND ? result : ENTRY_UNKNOWN;
}

/* Where the last prologue before the instruction ends that aligns the stack as qhasm does, or 0:
 *     mov %rsp,%r11; and $31,%r11; add $SIZE,%r11; sub %r11,%rsp */
static size_t find_sizing_prologue(const struct frame_site *site)
{
    static const uint8_t head[] = {0x49, 0x89, 0xe3, 0x49, 0x83, 0xe3}, tail[] = {0x4c, 0x29, 0xdc};
    const uint8_t *end = site->code + site->at,
                  *at = end - MIN(site->at, (size_t)LONGEST_SIZED_FUNCTION);
    size_t found = 0;
    for (; (at = memmem(at, (size_t)(end - at), head, sizeof head)); at++) {
        const uint8_t *last = memmem(at, MIN((size_t)(end - at), (size_t)17), tail, sizeof tail);
        found = last ? (size_t)(last - site->code) + sizeof tail : found;
    }
    return found;
}

/* Much cryptographic code keeps how far it moved the stack pointer, and not where that was. */
static bool shape_by_stored_size(const struct frame_site *site, struct frame_shape *shape)
{
    enum {
        R11 = 11
    };
    size_t body = site->arch == ARCH_X86_64 ? find_sizing_prologue(site) : 0;
    if (!body)
        return false;
    const struct register_roles *roles = register_roles(site->arch);
    AUTO(symbolic_run_deinit)
    struct symbolic_run run = {.arch = site->arch,
                               .code = site->code,
                               .low = body,
                               .high = MIN(site->size, body + LONGEST_SIZED_FUNCTION),
                               .goal = site->at,
                               .budget = MOST_INSTRUCTIONS};
    struct symbolic_path path;
    symbolic_run_start(&run, body, false);
    do {
        if (!symbolic_run_next(&run, &path))
            return false;
    } while (path.at != run.goal);
    struct symbolic_value sp = path.registers[roles->sp];
    if (sp.base != roles->sp || sp.loads)
        return false;
    struct frame_shape found = {.cfa_register = roles->sp,
                                .cfa_offset = call_size(site->arch) - sp.offsets[0]};
    note_saved(&found, roles->return_address, -call_size(site->arch));
    for (const struct symbolic_store *s = path.stores; s < path.stores + path.store_count; s++) {
        unsigned number = s->value.base;
        int64_t offset;
        if (number >= roles->count || !is_register(s->value, number) ||
            !symbolic_distance(s->address, sp, &offset))
            continue;
        if (roles->preserved >> number & 1)
            note_saved(&found, number, offset);
        if (number == R11) {
            found.cfa_is_stored = found.size_is_stored = true;
            found.cfa_slot = offset;
        }
    }
    if (found.size_is_stored)
        *shape = found;
    return found.size_is_stored;
}

bool frame_never_returns(const struct frame_site *site)
{
    struct frame_shape shape;
    return frame_shape_from_exit(site, &shape) == EXIT_NONE;
}

enum frame_finding frame_shape_from_function(const struct frame_site *site, size_t start,
                                             enum frame_exit leaving, struct frame_shape *shape)
{
    struct frame_shape by_entry;
    bool named = start <= site->at;
    if (leaving == EXIT_FOUND || (leaving == EXIT_UNKNOWN && shape_by_stored_size(site, shape)))
        return FRAME_FOUND;
    enum entry_search entering = find_entry(site, start, &by_entry);
    /* A start that is only a guess counts for less than a doubtful return, unless that is from the
     * place of a call. */
    if (leaving == EXIT_DOUBTFUL &&
        (entering != ENTRY_FOUND || (!named && can_call(site->arch, shape))))
        return FRAME_FOUND;
    if (entering == ENTRY_FOUND || (entering == ENTRY_FRAMELESS && named && !site->returning)) {
        *shape = by_entry;
        return FRAME_FOUND;
    }
    bool is_trampoline = entering == ENTRY_FRAMELESS && leaving == EXIT_NONE && site->returning &&
                         (named || frame_follows_computed_call(site));
    return is_trampoline ? FRAME_OUTERMOST : FRAME_UNKNOWN;
}

bool frame_size_below_pointer(const uint8_t *code, size_t size, size_t start, size_t at,
                              uint64_t *bytes)
{
    const struct register_roles *roles = register_roles(ARCH_X86_64);
    bool has_pointer = false, in_prologue = false, has_locals = false;
    *bytes = 0;
    for (size_t next = start; next < MIN(at, size);) {
        struct instruction_effects effects;
        struct instruction instruction =
            instruction_decode_effects(ARCH_X86_64, code + next, size - next, next, &effects);
        if (instruction.kind == INSTRUCTION_INVALID)
            return false;
        next += instruction.length;
        in_prologue &= instruction.kind == INSTRUCTION_OTHER || instruction.kind == INSTRUCTION_NOP;
        for (unsigned i = 0; i < effects.count; i++) {
            const struct instruction_effect *e = &effects.list[i];
            unsigned reg = e->reg, base = e->bits == 64 ? e->base : REGISTER_OTHER;
            if (e->kind != EFFECT_SET)
                continue;
            if (!has_pointer && reg == roles->fp && base == roles->sp && !e->offset)
                has_pointer = in_prologue = true;
            if (reg == roles->sp && base != roles->sp && base != roles->fp)
                return false;
            /* A push after the room for the locals is an argument of the first call. */
            if (in_prologue && reg == roles->sp && e->offset < (has_locals ? -8 : 0)) {
                *bytes += (uint64_t)-e->offset;
                has_locals |= e->offset < -8;
            }
        }
    }
    return has_pointer;
}
