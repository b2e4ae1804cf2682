#include "probe/sites/return_safety.h"

#include "base/text.h"
#include "binary/elf/plt.h"
#include "probe/fetch/location.h"
#include "probe/sites/exits.h"
#include "probe/sites/function_code.h"
#include "probe/sites/shadow_stack.h"

enum {
    /* Half the kernel's limit, which leaves room for a signal handler's probed calls. */
    MOST_NESTED_CALLS = 32,
    MOST_INSTRUCTIONS = 200000,
};

#define BEING_VISITED UINT64_MAX

struct walk {
    struct probe_image *image;
    struct map heights; /* an entry to the length of its longest chain of calls */
    size_t instructions;
    const char *hazard;
};

struct visit {
    struct walk *walk;
    const struct function_code *code;
    unsigned depth;
    uint64_t height;
    bool restores_sp, changes_fp; /* from the frame pointer; to something other than a frame */
    bool moves_sp;
};

static void found(struct visit *visit, const char *what)
{
    struct probe_image *image = visit->walk->image;
    uint64_t entry = visit->code->entry;
    struct probe_site site = {.address = entry, .symbol = image_function_at(image, entry)};
    if (!visit->walk->hazard)
        visit->walk->hazard =
            arena_printf(&image->arena, "%s %s", site_address_text(image, &site, entry), what);
}

static uint64_t visit_function(struct walk *walk, const struct function_code *code, unsigned depth);

static void follow(struct visit *visit, uint64_t target)
{
    struct walk *walk = visit->walk;
    struct probe_image *image = walk->image;
    const struct elf_section *section = elf_file_section_at(image->elf, target);
    struct plt_stub stub;
    const struct symbol_entry *symbol = image_function_at(image, target);
    bool imported = section && plt_find(image->elf, section, target, &stub);
    const char *name = symbol ? symbol->name : NULL;
    name = imported ? stub.target : name;
    /* The stack protector's handler ends the program. */
    if (name && text_after(name, "__stack_chk_fail"))
        return;
    if (imported) {
        found(visit, arena_printf(&image->arena, "calls %s, which is chosen at run time",
                                  name ? name : "a function"));
        return;
    }
    uint64_t height = map_get(&walk->heights, target);
    if (!height) {
        AUTO(function_code_deinit) struct function_code callee;
        function_code_init_at(&callee, image, target);
        if (!function_code_at(&callee, target)) {
            found(visit, "goes on in code that belongs to no known function");
            return;
        }
        height = map_get(&walk->heights, callee.entry);
        height = height ? height : visit_function(walk, &callee, visit->depth + 1);
    }
    if (height == BEING_VISITED)
        found(visit, "can recurse");
    else
        visit->height = MAX(visit->height, height + 1);
}

static void check_control(struct visit *visit, const struct instruction *instruction)
{
    struct probe_image *image = visit->walk->image;
    const struct function_code *code = visit->code;
    uint64_t next = instruction->address + instruction->length;
    if (instruction->target_kind == TARGET_CODE) {
        /* Each pass over the first instruction would nest another return probe. */
        if (!visit->depth && instruction->target == code->entry)
            found(visit, "can recurse");
        else if (instruction->kind == INSTRUCTION_CALL ||
                 !function_code_at(code, instruction->target))
            follow(visit, instruction->target);
    } else if (instruction->kind == INSTRUCTION_CALL ||
               (instruction->kind == INSTRUCTION_JUMP &&
                !function_code_jumps_by_table(code, image, instruction))) {
        found(visit, "calls a function through a pointer");
    }
    /* A call at the end does not return, and no-ops there are padding. */
    if (instruction_falls_through(instruction) && instruction->kind != INSTRUCTION_CALL &&
        instruction->kind != INSTRUCTION_NOP && !function_code_at(code, next))
        follow(visit, next);
}

static bool uses_return_address(struct probe_image *image, const struct instruction *instruction,
                                const struct instruction_effect *effect)
{
    const struct register_roles *roles = register_roles(image->arch);
    if (image->arch == ARCH_AARCH64)
        return (effect->base == roles->return_address && effect->reg != effect->base) ||
               (effect->kind == EFFECT_STORE && effect->reg == roles->return_address &&
                effect->base != roles->sp);
    struct frame_address cfa = frame_address_on_entry(image->arch);
    if (effect->kind == EFFECT_SET || (effect->base != roles->sp && effect->base != roles->fp))
        return false;
    (void)!frame_address_at(image, instruction->address, &cfa);
    return cfa.register_number == effect->base && effect->offset == cfa.offset - 8;
}

static void check_effects(struct visit *visit, const struct instruction *instruction)
{
    struct probe_image *image = visit->walk->image;
    const struct register_roles *roles = register_roles(image->arch);
    struct instruction_effects effects;
    image_decode(image, instruction->address, &effects);
    /* A thread is cancelled in a system call, by unwinding, and some calls change the stack. */
    if (effects.enters_kernel)
        found(visit, "makes a system call");
    bool sp_has_moved = false;
    for (unsigned i = 0; i < effects.count; i++) {
        const struct instruction_effect *effect = &effects.list[i];
        if (!sp_has_moved && uses_return_address(image, instruction, effect))
            found(visit, "uses its own return address");
        if (effect->kind == EFFECT_STORE)
            continue;
        visit->changes_fp |= effect->reg == roles->fp && effect->base != roles->sp;
        if (effect->reg != roles->sp)
            continue;
        visit->moves_sp = sp_has_moved = true;
        visit->restores_sp |= effect->base == roles->fp;
        if (effect->kind != EFFECT_SET || (effect->base != roles->sp && effect->base != roles->fp))
            found(visit, "may switch stacks");
    }
}

/* A return that finds something else on the stack is a jump in disguise. */
static void check_returns(struct visit *visit)
{
    struct probe_image *image = visit->walk->image;
    VEC_FOREACH (instruction, &visit->code->instructions) {
        struct frame_address cfa;
        if (instruction->kind == INSTRUCTION_RETURN && visit->moves_sp &&
            !(frame_address_at(image, instruction->address, &cfa) &&
              frame_address_is_initial(image->arch, &cfa)))
            found(visit, "moves the stack in a way that no unwind table explains");
    }
    if (visit->restores_sp && visit->changes_fp)
        found(visit, "may switch stacks");
}

static uint64_t visit_function(struct walk *walk, const struct function_code *code, unsigned depth)
{
    struct visit visit = {.walk = walk, .code = code, .depth = depth, .height = 1};
    *map_at(&walk->heights, code->entry) = BEING_VISITED;
    walk->instructions += code->instructions.count;
    if (!code->instructions.count)
        found(&visit, "has no known end");
    if (depth > MOST_NESTED_CALLS || walk->instructions > MOST_INSTRUCTIONS)
        found(&visit, "lies beyond more calls than can be followed");
    VEC_FOREACH (instruction, &code->instructions) {
        if (instruction->kind == INSTRUCTION_INVALID)
            found(&visit, "has bytes that are no known instruction");
        if (walk->hazard)
            break;
        check_effects(&visit, instruction);
        check_control(&visit, instruction);
    }
    check_returns(&visit);
    if (visit.height > MOST_NESTED_CALLS)
        found(&visit, "nests its calls too deeply");
    return *map_at(&walk->heights, code->entry) = visit.height;
}

const char *kernel_return_hazard(struct probe_image *image, struct probe_site *entry)
{
    if (image_is_go(image))
        return "Go moves its stacks";
    if (shadow_stack_is_likely(image->elf))
        return "shadow stacks are in use";
    struct walk walk = {.image = image};
    AUTO(function_code_deinit) struct function_code code;
    function_code_init(&code, image, entry);
    visit_function(&walk, &code, 0);
    map_deinit(&walk.heights);
    return walk.hazard;
}
