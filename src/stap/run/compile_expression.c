/* An expression writes its target only with its last instruction on each way through, so the target
 * may be a local that the expression reads. */
#include "stap/arithmetic.h"
#include "stap/run/compiler.h"

static bool is_local(const struct stap_node *node)
{
    return node->kind == STAP_NODE_SYMBOL && !node->variable->global;
}

static bool is_string(const struct stap_node *node)
{
    return stap_type_of(node->typing) == STAP_STRING;
}

uint32_t stap_compile_value(struct stap_compiler *compiler, const struct stap_node *node)
{
    if (is_local(node))
        return node->variable->index;
    uint32_t target = stap_take_registers(compiler, 1);
    stap_compile_into(compiler, node, target);
    return target;
}

uint32_t stap_compile_children(struct stap_compiler *compiler, const struct stap_node *node)
{
    uint32_t first = stap_take_registers(compiler, node->count);
    for (uint32_t i = 0; i < node->count; i++)
        if (node->children[i])
            stap_compile_into(compiler, node->children[i], first + i);
    return first;
}

uint32_t stap_wild_keys(const struct stap_node *node)
{
    uint32_t wild = node->count ? 0 : STAP_ALL_WILD;
    for (size_t i = 0; i < node->count; i++)
        wild |= (uint32_t)!node->children[i] << i;
    return wild;
}

static void emit_operator(struct stap_compiler *compiler, const struct stap_node *node,
                          uint32_t target, uint32_t left, uint32_t right)
{
    struct stap_instruction instruction = {
        .opcode = (uint8_t)node->op, .op = (uint8_t)node->op, .a = target, .b = left, .c = right};
    if (node->op == STAP_CONCATENATE)
        instruction.opcode = STAP_DO_CONCATENATE;
    else if (node->op == STAP_PLUS)
        instruction.opcode = STAP_DO_MOVE;
    else if (stap_is_comparison(node->op) && is_string(node->children[0]))
        instruction.opcode = STAP_DO_COMPARE_STRINGS;
    stap_emit(compiler, node, instruction);
}

static void emit_update(struct stap_compiler *compiler, const struct stap_node *variable,
                        struct stap_instruction instruction)
{
    instruction.store = stap_store_of(compiler, variable);
    instruction.opcode =
        instruction.store->type == STAP_STRING ? STAP_DO_SET_STRING : STAP_DO_UPDATE;
    if (instruction.op == STAP_ACCUMULATE)
        instruction.opcode = STAP_DO_ACCUMULATE;
    stap_emit(compiler, variable, instruction);
}

void stap_compile_store(struct stap_compiler *compiler, const struct stap_node *symbol,
                        uint32_t from)
{
    if (symbol->variable->global)
        emit_update(compiler, symbol,
                    (struct stap_instruction){.op = STAP_STORE, .a = from, .c = from});
    else
        STAP_EMIT(compiler, symbol, MOVE, .a = symbol->variable->index, .b = from);
}

/* The target may be STAP_NO_REGISTER. */
static void compile_assignment(struct stap_compiler *compiler, const struct stap_node *node,
                               uint32_t target)
{
    const struct stap_node *variable = node->children[0];
    if (variable->variable->global) {
        uint32_t keys = stap_compile_children(compiler, variable);
        uint32_t value = stap_compile_value(compiler, node->children[1]);
        emit_update(compiler, variable,
                    (struct stap_instruction){
                        .op = (uint8_t)node->op,
                        .postfix = node->postfix,
                        .a = target == STAP_NO_REGISTER ? stap_take_registers(compiler, 1) : target,
                        .b = keys,
                        .c = value});
        return;
    }
    uint32_t local = variable->variable->index, result = local;
    if (node->op == STAP_STORE) {
        stap_compile_into(compiler, node->children[1], local);
    } else {
        uint32_t value = stap_compile_value(compiler, node->children[1]);
        if (node->postfix && target != STAP_NO_REGISTER) {
            result = stap_take_registers(compiler, 1);
            STAP_EMIT(compiler, node, MOVE, .a = result, .b = local);
        }
        emit_operator(compiler, node, local, local, value);
    }
    if (target != STAP_NO_REGISTER)
        STAP_EMIT(compiler, node, MOVE, .a = target, .b = result);
}

static void compile_logic(struct stap_compiler *compiler, const struct stap_node *node,
                          uint32_t target)
{
    uint32_t value = stap_take_registers(compiler, 1);
    stap_compile_into(compiler, node->children[0], value);
    if (node->children[1]) {
        uint32_t decided = node->op == STAP_AND ? STAP_EMIT(compiler, node, JUMP_UNLESS, .a = value)
                                                : STAP_EMIT(compiler, node, JUMP_IF, .a = value);
        stap_compile_into(compiler, node->children[1], value);
        stap_land(compiler, decided);
    }
    uint32_t zero = stap_take_registers(compiler, 1);
    STAP_EMIT(compiler, node, CONSTANT, .a = zero);
    stap_emit(
        compiler, node,
        (struct stap_instruction){.opcode = STAP_NOT_EQUAL, .a = target, .b = value, .c = zero});
}

static void compile_operator(struct stap_compiler *compiler, const struct stap_node *node,
                             uint32_t target)
{
    if (node->op == STAP_AND || node->op == STAP_OR) {
        compile_logic(compiler, node, target);
        return;
    }
    const struct stap_node *right = node->count > 1 ? node->children[1] : NULL;
    uint32_t left;
    if (is_local(node->children[0]) && stap_node_contains(right, STAP_NODE_ASSIGN)) {
        left = stap_take_registers(compiler, 1);
        stap_compile_into(compiler, node->children[0], left);
    } else {
        left = stap_compile_value(compiler, node->children[0]);
    }
    emit_operator(compiler, node, target, left, right ? stap_compile_value(compiler, right) : left);
}

static void compile_ternary(struct stap_compiler *compiler, const struct stap_node *node,
                            uint32_t target)
{
    uint32_t condition = stap_compile_value(compiler, node->children[0]);
    uint32_t otherwise = STAP_EMIT(compiler, node, JUMP_UNLESS, .a = condition);
    if (node->children[1])
        stap_compile_into(compiler, node->children[1], target);
    uint32_t end = STAP_EMIT(compiler, node, JUMP);
    stap_land(compiler, otherwise);
    if (node->children[2])
        stap_compile_into(compiler, node->children[2], target);
    stap_land(compiler, end);
}

/* The format that print, println or printd stands for. */
static const struct stap_format *implied_format(struct arena *arena, const struct stap_node *node)
{
    struct stap_format *format = ARENA_NEW(arena, struct stap_format);
    format->directives = ARENA_ARRAY(arena, struct stap_directive, 2 * node->count + 1);
    for (size_t i = 0; i < node->count; i++) {
        if (i && node->text)
            format->directives[format->count++] =
                (struct stap_directive){.text = node->text, .size = strlen(node->text)};
        format->directives[format->count++] =
            (struct stap_directive){.conversion = is_string(node->children[i]) ? 's' : 'd',
                                    .width = STAP_FORMAT_UNSET,
                                    .precision = STAP_FORMAT_UNSET};
    }
    if (text_ends_with(node->name, "ln"))
        format->directives[format->count++] = (struct stap_directive){.text = "\n", .size = 1};
    return format;
}

static void compile_print(struct stap_compiler *compiler, const struct stap_node *node,
                          uint32_t target)
{
    bool to_string = stap_print_gives_string(node);
    if (node->count == 1 && node->children[0]->kind == STAP_NODE_HISTOGRAM) {
        const struct stap_node *aggregate = node->children[0]->children[0];
        uint32_t keys = stap_compile_children(compiler, aggregate);
        STAP_EMIT(compiler, aggregate, HISTOGRAM, .a = target, .b = keys, .c = to_string,
                  .store = stap_store_of(compiler, aggregate));
        return;
    }
    uint32_t values = stap_take_registers(compiler, node->count);
    for (uint32_t i = 0; i < node->count; i++) {
        const struct stap_node *value = node->children[i];
        /* A literal that is only printed is never a string's value, and so stays whole. */
        if (value && value->kind == STAP_NODE_STRING)
            STAP_EMIT(compiler, value, CONSTANT, .a = values + i, .value.string = value->text);
        else if (value)
            stap_compile_into(compiler, value, values + i);
    }
    stap_emit(compiler, node,
              (struct stap_instruction){
                  .opcode = to_string ? STAP_DO_SPRINT : STAP_DO_PRINT,
                  .a = target,
                  .b = values,
                  .format = node->format
                                ? node->format
                                : implied_format(&compiler->runtime->program->arena, node)});
}

static void compile_match(struct stap_compiler *compiler, const struct stap_node *node,
                          uint32_t target)
{
    regex_t *regex = ARENA_NEW(&compiler->runtime->program->arena, regex_t);
    struct error *error =
        error_context(stap_regex_compile(regex, node->text), "bad regular expression");
    if (!error)
        VEC_PUSH(&compiler->runtime->regexes, regex);
    compiler->error = error_first(compiler->error, stap_locate(node->place, error));
    uint32_t subject = stap_compile_value(compiler, node->children[0]);
    STAP_EMIT(compiler, node, MATCH, .a = target, .b = subject, .regex = regex);
}

/* The last instruction gives 0 or "" in place of its error. */
static void forgive_fault(struct stap_compiler *compiler, const struct stap_node *node,
                          uint32_t target)
{
    uint32_t read = (uint32_t)compiler->code->instructions.count - 1;
    uint32_t done = STAP_EMIT(compiler, node, JUMP, .c = 0);
    STAP_EMIT(compiler, node, CONSTANT, .a = target, .value = stap_empty_value(node->fetch->type));
    stap_land(compiler, done);
    VEC_PUSH(&compiler->code->catches,
             (struct stap_catch){
                 .start = read, .end = read + 1, .handler = done + 1, .message = target});
}

static void compile_fetch(struct stap_compiler *compiler, const struct stap_node *node,
                          uint32_t target)
{
    uint32_t operands = stap_compile_children(compiler, node);
    const struct stap_choice *only = stap_fetch_chooses(node->fetch) ? NULL : node->fetch->choices;
    if (only && only->read->kind <= STAP_READ_STRING)
        STAP_EMIT(compiler, node, CONSTANT, .a = target, .value = only->read->constant);
    else if (only)
        STAP_EMIT(compiler, node, READ, .a = target, .read = only->read);
    else
        STAP_EMIT(compiler, node, CHOOSE, .a = target, .b = operands, .fetch = node->fetch);
    if (!node->builtin && compiler->runtime->options.skips_bad_variables)
        forgive_fault(compiler, node, target);
}

static void compile_call(struct stap_compiler *compiler, const struct stap_node *node,
                         uint32_t target)
{
    uint32_t arguments = stap_compile_children(compiler, node);
    if (node->builtin)
        STAP_EMIT(compiler, node, BUILTIN, .a = target, .b = arguments, .builtin = node->builtin);
    else
        STAP_EMIT(compiler, node, CALL, .a = target, .b = arguments, .code = node->callee->code);
}

/* Whatever looks at a global without changing it. */
static void compile_lookup(struct stap_compiler *compiler, const struct stap_node *node,
                           uint32_t target)
{
    const struct stap_node *variable = node;
    while (!variable->variable)
        variable = variable->children[0];
    struct stap_instruction instruction = {.opcode = STAP_DO_LOAD,
                                           .a = target,
                                           .b = stap_compile_children(compiler, variable),
                                           .store = stap_store_of(compiler, variable)};
    if (node->kind == STAP_NODE_IN) {
        instruction.opcode = STAP_DO_CONTAINS;
        instruction.c = stap_wild_keys(variable);
    } else if (node->kind == STAP_NODE_STATISTIC) {
        instruction.opcode = STAP_DO_STATISTIC;
        instruction.c = node->statistic;
    } else if (node->kind == STAP_NODE_BUCKET) {
        instruction.opcode = STAP_DO_BUCKET;
        instruction.c = stap_compile_value(compiler, node->children[1]);
    }
    stap_emit(compiler, node, instruction);
}

void stap_compile_into(struct stap_compiler *compiler, const struct stap_node *node,
                       uint32_t target)
{
    uint32_t top = compiler->top;
    switch (node->kind) {
    case STAP_NODE_NUMBER:
        STAP_EMIT(compiler, node, CONSTANT, .a = target, .value.number = node->number);
        break;
    case STAP_NODE_STRING:
        STAP_EMIT(compiler, node, CONSTANT, .a = target,
                  .value.string = stap_cut_constant(compiler->runtime, node->text));
        break;
    case STAP_NODE_UNARY:
    case STAP_NODE_BINARY:
        compile_operator(compiler, node, target);
        break;
    case STAP_NODE_TERNARY:
        compile_ternary(compiler, node, target);
        break;
    case STAP_NODE_ASSIGN:
        compile_assignment(compiler, node, target);
        break;
    case STAP_NODE_MATCH:
        compile_match(compiler, node, target);
        break;
    case STAP_NODE_CALL:
        compile_call(compiler, node, target);
        break;
    case STAP_NODE_PRINT:
        compile_print(compiler, node, target);
        break;
    case STAP_NODE_FETCH:
        compile_fetch(compiler, node, target);
        break;
    default:
        if (is_local(node))
            STAP_EMIT(compiler, node, MOVE, .a = target, .b = node->variable->index);
        else
            compile_lookup(compiler, node, target);
    }
    compiler->top = top;
}

void stap_compile_effect(struct stap_compiler *compiler, const struct stap_node *node)
{
    if (node->kind == STAP_NODE_ASSIGN)
        compile_assignment(compiler, node, STAP_NO_REGISTER);
    else
        stap_compile_value(compiler, node);
}
