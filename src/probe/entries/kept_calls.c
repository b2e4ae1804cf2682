#include "probe/entries/kept_calls.h"

#include "base/text.h"
#include "binary/elf/plt.h"

enum {
    DEEPEST_CALLEE = 8,
    LARGEST_INLINED = 150, /* instructions; about three times what clang inlines at -O3 */
};

enum callee_verdict {
    CALLEE_UNSEEN,
    CALLEE_PURE, /* or it is being looked at */
    CALLEE_ACTS,
};

struct effect_search {
    struct kept_calls *kept;
    struct probe_image *image;
    const struct function_code *code;
    unsigned depth;
    bool has_frame_pointer;
    /* For a function that may have been inlined. */
    bool ignores_stores;     /* the caller may overwrite them, or never read them */
    struct lost_calls *lost; /* set to ignore what merged code does too */
};

void kept_calls_deinit(struct kept_calls *kept)
{
    map_deinit(&kept->callees);
}

static bool is_listed(const char *list, const char *name, size_t length)
{
    for (const char *at = list; length && (at = memmem(at, strlen(at), name, length)); at++)
        if (at[-1] == ' ' && at[length] == ' ')
            return true;
    return false;
}

/* Library functions whose calls a compiler may drop or merge, and those that it calls for itself.
 */
static bool is_dispensable(const char *name)
{
    static const char plain[] =
        " strlen strnlen strcmp strncmp strcasecmp strncasecmp strcoll strchr strrchr strchrnul "
        "strstr strcasestr strspn strcspn strpbrk memcmp bcmp memchr memrchr memmem wcslen wcscmp "
        "atoi atol atoll atof abs labs llabs tolower toupper htonl htons ntohl ntohs getpagesize "
        "pthread_self malloc calloc strdup strndup free _Znwm _Znam _ZdlPv _ZdlPvm _ZdaPv "
        "__errno_location __ctype_b_loc __ctype_tolower_loc __ctype_toupper_loc __tls_get_addr "
        "__stack_chk_fail __fentry__ mcount _mcount __x86_return_thunk __popcountdi2 __divti3 "
        "__udivti3 __modti3 __umodti3 __muldc3 __divdc3 ";
    static const char of_reals[] =
        " sqrt cbrt pow exp exp2 expm1 log log2 log10 log1p sin cos tan "
        "sincos asin acos atan atan2 sinh cosh tanh hypot fmod fmin fmax "
        "fma floor ceil round lround rint lrint nearbyint trunc ldexp ";
    size_t length = strcspn(name, "@");
    return is_listed(plain, name, length) || is_listed(of_reals, name, length) ||
           (length && strchr("fl", name[length - 1]) && is_listed(of_reals, name, length - 1));
}

static struct effect_search search_in(struct kept_calls *kept, struct probe_image *image,
                                      const struct function_code *code, unsigned depth)
{
    const struct register_roles *roles = register_roles(image->arch);
    struct effect_search search = {.kept = kept, .image = image, .code = code, .depth = depth};
    VEC_FOREACH (instruction, &code->instructions) {
        struct instruction_effects effects;
        image_decode(image, instruction->address, &effects);
        for (unsigned i = 0; i < effects.count; i++)
            search.has_frame_pointer |= effects.list[i].kind == EFFECT_SET &&
                                        effects.list[i].reg == roles->fp &&
                                        effects.list[i].base == roles->sp;
    }
    return search;
}

static bool acts(const struct effect_search *search, const struct instruction *instruction);

static bool callee_acts(const struct effect_search *caller, uint64_t address)
{
    struct probe_image *image = caller->image;
    const struct elf_section *section = elf_file_section_at(image->elf, address);
    struct plt_stub stub;
    if (section && plt_find(image->elf, section, address, &stub))
        return stub.target && !is_dispensable(stub.target);
    const struct symbol_entry *symbol = image_function_at(image, address);
    if (symbol && is_dispensable(symbol->name))
        return false;
    if (symbol && text_after(symbol->name, "__x86_indirect_thunk"))
        return true;
    uint64_t verdict = map_get(&caller->kept->callees, address);
    if (verdict != CALLEE_UNSEEN || caller->depth == DEEPEST_CALLEE)
        return verdict == CALLEE_ACTS;

    *map_at(&caller->kept->callees, address) = CALLEE_PURE;
    AUTO(function_code_deinit) struct function_code code;
    function_code_init_at(&code, image, address);
    struct effect_search search = search_in(caller->kept, image, &code, caller->depth + 1);
    /* The compiler has not seen what is not in the file either. */
    bool found = !code.instructions.count;
    for (size_t i = 0; !found && i < code.instructions.count; i++)
        found = acts(&search, &code.instructions.items[i]);
    *map_at(&caller->kept->callees, address) = found ? CALLEE_ACTS : CALLEE_PURE;
    return found;
}

static bool transfer_acts(const struct effect_search *search, const struct instruction *instruction)
{
    if (instruction->target_kind == TARGET_CODE)
        return !function_code_at(search->code, instruction->target) &&
               callee_acts(search, instruction->target);
    return instruction->kind == INSTRUCTION_CALL ||
           !function_code_jumps_by_table(search->code, search->image, instruction);
}

/* Whether it writes outside the stack, enters the kernel, or calls what does. */
static bool acts(const struct effect_search *search, const struct instruction *instruction)
{
    if (instruction->kind == INSTRUCTION_CALL || instruction->kind == INSTRUCTION_JUMP ||
        instruction->kind == INSTRUCTION_BRANCH)
        return transfer_acts(search, instruction);
    struct instruction_effects effects;
    image_decode(search->image, instruction->address, &effects);
    return effects_reach_outside(search->image->arch, &effects, search->has_frame_pointer);
}

static bool is_evidence(const struct effect_search *search, const struct entry_frame *frame,
                        uint32_t node)
{
    const struct instruction *instruction = flow_instruction(&frame->graph, node);
    return !(search->ignores_stores && instruction->kind == INSTRUCTION_OTHER) &&
           acts(search, instruction) &&
           !(search->lost && lost_calls_may_repeat(search->lost, frame, node));
}

static bool can_return_idly(const struct effect_search *search, const struct entry_frame *frame)
{
    const struct flow_graph *graph = &frame->graph;
    AUTO_FREE bool *seen = NEW_ARRAY(bool, graph->outside + 1);
    AUTO_VEC u32_vec pending = {0};
    VEC_PUSH(&pending, graph->edges.items[graph->entry_edge].to);
    while (pending.count) {
        uint32_t node = pending.items[--pending.count];
        const struct instruction *instruction = flow_instruction(graph, node);
        bool has_acted = is_evidence(search, frame, node);
        FLOW_FOREACH_OUT (edge, graph, node) {
            struct flow_edge next = graph->edges.items[edge];
            if (has_acted && !(instruction->kind == INSTRUCTION_BRANCH && next.falls))
                continue;
            if (next.to == graph->outside && instruction->kind != INSTRUCTION_CALL &&
                instruction->kind != INSTRUCTION_TRAP)
                return true;
            if (next.to != graph->outside && !seen[next.to])
                VEC_PUSH(&pending, next.to);
            seen[next.to] = true;
        }
    }
    return false;
}

/* Only compilers of C and C++ say. Without optimisation, the others keep parameters in memory. */
static bool seems_optimised(Dwarf_Die *function)
{
    if (die_is_optimised(function) || die_is_c(function) || die_is_cxx(function))
        return die_is_optimised(function);
    DIE_FOREACH_CHILD(child, function)
    {
        Dwarf_Attribute attribute;
        Dwarf_Op *operations;
        size_t count;
        if (dwarf_tag(&child) == DW_TAG_formal_parameter &&
            dwarf_attr(&child, DW_AT_location, &attribute) &&
            (dwarf_getlocation(&attribute, &operations, &count) ||
             (count && operations->atom >= DW_OP_reg0 && operations->atom <= DW_OP_reg31)))
            return true;
    }
    return false;
}

/* gcc gives an abstract origin to each function that it inlined, even if no copy is left. */
static bool may_have_been_inlined(struct source_reader *source, Dwarf_Die *function)
{
    return (!die_is_from_gcc(function) || dwarf_hasattr(function, DW_AT_abstract_origin)) &&
           !source_forbids_inlining(source, function);
}

/* Whether an inlined copy could have lost all its effects, or have had them ascribed to no
 * function, as clang does with code that it merges. */
static bool may_hide_in_callers(struct effect_search search, struct lost_calls *lost,
                                struct source_reader *source, const struct entry_frame *frame)
{
    Dwarf_Die *function = frame_die(frame, frame->index);
    if (frame->graph.outside > LARGEST_INLINED || !may_have_been_inlined(source, function))
        return false;
    /* gcc may describe only the function that a wrapper calls. */
    search.lost = lost;
    if (die_is_from_gcc(function) || can_return_idly(&search, frame))
        return true;
    search.ignores_stores = true;
    return can_return_idly(&search, frame) && source_may_call(source, function);
}

enum count_caveat own_code_caveat(struct kept_calls *kept, struct lost_calls *lost,
                                  struct source_reader *source, const struct entry_frame *frame)
{
    Dwarf_Die *function = frame_die(frame, frame->index);
    const struct flow_graph *graph = &frame->graph;
    /* Go keeps each call that it does not inline, and a program is started only once. */
    if (die_language(function) == DW_LANG_Go || !seems_optimised(function) ||
        text_equals(dwarf_diename(function) ? dwarf_diename(function) : "", "main"))
        return CAVEAT_NONE;
    struct effect_search search = search_in(kept, frame->image, &graph->code, 0);
    if (!can_return_idly(&search, frame))
        return may_hide_in_callers(search, lost, source, frame) ? CAVEAT_HIDDEN : CAVEAT_NONE;
    /* An effect on any path keeps a call, unless it is inlined where that path is ruled out. */
    VEC_FOREACH (instruction, &graph->code.instructions) {
        if (acts(&search, instruction))
            return may_have_been_inlined(source, function) ? CAVEAT_IDLE : CAVEAT_NONE;
    }
    /* clang ignores the attribute. */
    return die_is_from_gcc(function) && source_says_noipa(source, function) ? CAVEAT_NONE
                                                                            : CAVEAT_IDLE;
}

enum count_caveat inlined_copy_caveat(Dwarf_Die *frame)
{
    return die_is_optimised(frame) || !(die_is_c(frame) || die_is_cxx(frame)) ? CAVEAT_INLINED
                                                                              : CAVEAT_NONE;
}
