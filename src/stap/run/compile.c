/* Routines and their statements. */
#include "stap/run/compiler.h"

uint32_t stap_emit(struct stap_compiler *compiler, const struct stap_node *node,
                   struct stap_instruction instruction)
{
    VEC_PUSH(&compiler->code->instructions, instruction);
    VEC_PUSH(&compiler->code->places, node->place);
    return (uint32_t)compiler->code->instructions.count - 1;
}

static uint32_t here(const struct stap_compiler *compiler)
{
    return (uint32_t)compiler->code->instructions.count;
}

void stap_land(struct stap_compiler *compiler, uint32_t jump)
{
    compiler->code->instructions.items[jump].c = here(compiler);
}

uint32_t stap_take_registers(struct stap_compiler *compiler, size_t count)
{
    uint32_t first = compiler->top;
    compiler->top += (uint32_t)count;
    compiler->code->frame_size = MAX(compiler->code->frame_size, compiler->top);
    return first;
}

struct stap_store *stap_store_of(struct stap_compiler *compiler, const struct stap_node *node)
{
    return &compiler->runtime->stores[node->variable->index];
}

union stap_value stap_empty_value(enum stap_type type)
{
    return type == STAP_STRING ? (union stap_value){.string = ""} : (union stap_value){0};
}

static void compile_statement(struct stap_compiler *compiler, const struct stap_node *node);

static uint32_t jump_unless(struct stap_compiler *compiler, const struct stap_node *condition)
{
    uint32_t top = compiler->top;
    bool negated = condition->kind == STAP_NODE_UNARY && condition->op == STAP_NOT;
    uint32_t value = stap_compile_value(compiler, negated ? condition->children[0] : condition);
    compiler->top = top;
    return negated ? STAP_EMIT(compiler, condition, JUMP_IF, .a = value)
                   : STAP_EMIT(compiler, condition, JUMP_UNLESS, .a = value);
}

static void compile_if(struct stap_compiler *compiler, const struct stap_node *node)
{
    uint32_t skip = jump_unless(compiler, node->children[0]);
    compile_statement(compiler, node->children[1]);
    if (node->children[2]) {
        uint32_t over = STAP_EMIT(compiler, node, JUMP);
        stap_land(compiler, skip);
        compile_statement(compiler, node->children[2]);
        skip = over;
    }
    stap_land(compiler, skip);
}

/* The body and the step of a loop whose test is at `start`, and leaves by the jump `exit`. */
static void compile_rounds(struct stap_compiler *compiler, const struct stap_node *loop,
                           uint32_t start, uint32_t exit)
{
    bool is_for = loop->kind == STAP_NODE_FOR;
    AUTO_VEC u32_vec breaks = {0};
    AUTO_VEC u32_vec continues = {0};
    u32_vec *outer_breaks = compiler->breaks, *outer_continues = compiler->continues;
    compiler->breaks = &breaks;
    compiler->continues = &continues;
    compile_statement(compiler,
                      loop->children[is_for ? (int)STAP_FOR_BODY : (int)STAP_FOREACH_BODY]);
    compiler->breaks = outer_breaks;
    compiler->continues = outer_continues;
    VEC_FOREACH (jump, &continues)
        stap_land(compiler, *jump);
    compile_statement(compiler, is_for ? loop->children[STAP_FOR_STEP] : NULL);
    STAP_EMIT(compiler, loop, LOOP, .c = start);
    VEC_FOREACH (jump, &breaks)
        stap_land(compiler, *jump);
    if (exit != UINT32_MAX)
        stap_land(compiler, exit);
}

static void compile_for(struct stap_compiler *compiler, const struct stap_node *node)
{
    compile_statement(compiler, node->children[STAP_FOR_START]);
    uint32_t start = here(compiler);
    const struct stap_node *condition = node->children[STAP_FOR_CONDITION];
    compile_rounds(compiler, node, start,
                   condition ? jump_unless(compiler, condition) : UINT32_MAX);
}

static void compile_foreach(struct stap_compiler *compiler, const struct stap_node *node)
{
    const struct stap_node *over = node->children[STAP_FOREACH_OVER];
    struct stap_loop *loop = ARENA_NEW(&compiler->runtime->program->arena, struct stap_loop);
    loop->order = node->order;
    loop->of_histogram = over->kind == STAP_NODE_HISTOGRAM;
    over = loop->of_histogram ? over->children[0] : over;
    loop->store = stap_store_of(compiler, over);
    uint32_t iterator = stap_take_registers(compiler, 1);
    uint32_t values = stap_take_registers(compiler, 1 + node->count - STAP_FOREACH_KEYS);
    if (node->children[STAP_FOREACH_LIMIT])
        stap_compile_into(compiler, node->children[STAP_FOREACH_LIMIT], values);
    uint32_t keys = stap_compile_children(compiler, over);
    STAP_EMIT(compiler, over, ITERATE, .a = iterator, .b = keys, .c = stap_wild_keys(over),
              .loop = loop);
    if (node->children[STAP_FOREACH_LIMIT])
        STAP_EMIT(compiler, node, LIMIT, .a = iterator, .b = values);
    uint32_t step = STAP_EMIT(compiler, node, STEP, .a = iterator, .b = values);
    if (node->children[STAP_FOREACH_VALUE])
        stap_compile_store(compiler, node->children[STAP_FOREACH_VALUE], values);
    for (uint32_t i = STAP_FOREACH_KEYS; i < node->count; i++)
        stap_compile_store(compiler, node->children[i], values + 1 + i - STAP_FOREACH_KEYS);
    compile_rounds(compiler, node, step, step);
}

static void compile_try(struct stap_compiler *compiler, const struct stap_node *node)
{
    struct stap_catch catch = {.start = here(compiler),
                               .message = stap_take_registers(compiler, 1)};
    compile_statement(compiler, node->children[0]);
    catch.end = STAP_EMIT(compiler, node, JUMP);
    catch.handler = here(compiler);
    VEC_PUSH(&compiler->code->catches, catch);
    if (node->children[1])
        stap_compile_store(compiler, node->children[1], catch.message);
    compile_statement(compiler, node->children[2]);
    stap_land(compiler, catch.end);
}

static void compile_delete(struct stap_compiler *compiler, const struct stap_node *target)
{
    struct stap_variable *variable = target->variable;
    if (!variable->global) {
        STAP_EMIT(compiler, target, CONSTANT, .a = variable->index,
                  .value = stap_empty_value(stap_type_of(&variable->typing)));
        return;
    }
    uint32_t keys = stap_compile_children(compiler, target);
    STAP_EMIT(compiler, target, DELETE, .b = keys, .c = stap_wild_keys(target),
              .store = stap_store_of(compiler, target));
}

static void compile_return(struct stap_compiler *compiler, const struct stap_node *node,
                           const struct stap_node *value)
{
    if (!compiler->routine->function) {
        STAP_EMIT(compiler, node, END);
        return;
    }
    uint32_t result =
        value ? stap_compile_value(compiler, value) : stap_take_registers(compiler, 1);
    if (!value)
        STAP_EMIT(compiler, node, CONSTANT, .a = result,
                  .value = stap_empty_value(stap_type_of(&compiler->routine->result)));
    STAP_EMIT(compiler, node, RETURN, .a = result);
}

static void compile_statement(struct stap_compiler *compiler, const struct stap_node *node)
{
    if (!node)
        return;
    uint32_t top = compiler->top;
    const struct stap_routine *overload = compiler->routine->overload;
    switch (node->kind) {
    case STAP_NODE_BLOCK:
        for (size_t i = 0; i < node->count; i++)
            compile_statement(compiler, node->children[i]);
        break;
    case STAP_NODE_IF:
        compile_if(compiler, node);
        break;
    case STAP_NODE_FOR:
        compile_for(compiler, node);
        break;
    case STAP_NODE_FOREACH:
        compile_foreach(compiler, node);
        break;
    case STAP_NODE_TRY:
        compile_try(compiler, node);
        break;
    case STAP_NODE_DELETE:
        compile_delete(compiler, node->children[0]);
        break;
    case STAP_NODE_RETURN:
        compile_return(compiler, node, node->children[0]);
        break;
    case STAP_NODE_BREAK:
    case STAP_NODE_CONTINUE:
        VEC_PUSH(node->kind == STAP_NODE_BREAK ? compiler->breaks : compiler->continues,
                 STAP_EMIT(compiler, node, JUMP));
        break;
    case STAP_NODE_NEXT:
        if (overload)
            STAP_EMIT(compiler, node, NEXT, .code = overload->code);
        else
            compile_return(compiler, node, NULL);
        break;
    default:
        stap_compile_effect(compiler, node);
    }
    compiler->top = top;
}

static struct error *compile_routine(struct stap_runtime *runtime, struct stap_routine *routine)
{
    struct stap_code *code = routine->code;
    code->parameter_count = routine->function ? (uint32_t)routine->function->parameter_count : 0;
    code->initial = ARENA_ARRAY(&runtime->program->arena, union stap_value, routine->locals.count);
    /* The dead locals after the last live one need no value. */
    code->local_count = code->parameter_count;
    VEC_FOREACH (local, &routine->locals) {
        code->initial[(*local)->index] = stap_empty_value(stap_type_of(&(*local)->typing));
        if ((*local)->live)
            code->local_count = MAX(code->local_count, (*local)->index + 1);
    }
    struct stap_compiler compiler = {.runtime = runtime, .routine = routine, .code = code};
    stap_take_registers(&compiler, routine->locals.count + 1);
    compile_statement(&compiler, routine->body);
    compile_return(&compiler, routine->body, NULL);
    return compiler.error;
}

struct error *stap_compile(struct stap_runtime *runtime)
{
    struct stap_program *program = runtime->program;
    VEC_FOREACH (routine, &program->routines)
        if ((*routine)->typed)
            (*routine)->code = ARENA_NEW(&program->arena, struct stap_code);
    VEC_FOREACH (routine, &program->routines)
        if ((*routine)->typed)
            TRY(compile_routine(runtime, *routine));
    return NULL;
}
