#include "unwind/dwarf_expression.h"

#include <dwarf.h>

enum {
    MOST_OPERANDS = 16,
    MOST_STEPS = 256
};

struct dwarf_machine {
    const struct dwarf_expression_frame *frame;
    uint64_t stack[MOST_OPERANDS];
    size_t depth;
    enum dwarf_expression_result result;
};

static uint64_t fail(struct dwarf_machine *machine, enum dwarf_expression_result result)
{
    if (machine->result == EXPRESSION_OK)
        machine->result = result;
    return 0;
}

static void push(struct dwarf_machine *machine, uint64_t value)
{
    if (machine->depth == MOST_OPERANDS)
        fail(machine, EXPRESSION_INVALID);
    else
        machine->stack[machine->depth++] = value;
}

static uint64_t peek(struct dwarf_machine *machine, uint64_t below_top)
{
    return below_top < machine->depth ? machine->stack[machine->depth - 1 - below_top]
                                      : fail(machine, EXPRESSION_INVALID);
}

static uint64_t pop(struct dwarf_machine *machine)
{
    return machine->depth ? machine->stack[--machine->depth] : fail(machine, EXPRESSION_INVALID);
}

static uint64_t read_register(struct dwarf_machine *machine, uint64_t number)
{
    const struct registers *registers = machine->frame->registers;
    return registers_have(registers, number) ? registers->values[number]
                                             : fail(machine, EXPRESSION_NEEDS_REGISTER);
}

static uint64_t read_memory(struct dwarf_machine *machine, uint64_t address, uint64_t size)
{
    uint64_t word;
    if (!stack_memory_read(machine->frame->memory, address, &word)) {
        if (machine->result == EXPRESSION_OK)
            *machine->frame->missed = address;
        return fail(machine, EXPRESSION_NEEDS_MEMORY);
    }
    return size < 8 ? word & ((UINT64_C(1) << 8 * size) - 1) : word;
}

static uint64_t combine(struct dwarf_machine *machine, uint8_t atom)
{
    uint64_t b = pop(machine), a = pop(machine);
    switch (atom) {
    case DW_OP_plus:
        return a + b;
    case DW_OP_minus:
        return a - b;
    case DW_OP_mul:
        return a * b;
    case DW_OP_and:
        return a & b;
    case DW_OP_or:
        return a | b;
    case DW_OP_xor:
        return a ^ b;
    case DW_OP_shl:
        return b < 64 ? a << b : 0;
    case DW_OP_shr:
        return b < 64 ? a >> b : 0;
    case DW_OP_shra:
        return (uint64_t)((int64_t)a >> MIN(b, 63));
    case DW_OP_eq:
        return a == b;
    case DW_OP_ne:
        return a != b;
    case DW_OP_lt:
        return (int64_t)a < (int64_t)b;
    case DW_OP_le:
        return (int64_t)a <= (int64_t)b;
    case DW_OP_gt:
        return (int64_t)a > (int64_t)b;
    case DW_OP_ge:
        return (int64_t)a >= (int64_t)b;
    default:
        return fail(machine, EXPRESSION_INVALID);
    }
}

/* The operations that leave one new value on the stack. */
static uint64_t compute(struct dwarf_machine *machine, const Dwarf_Op *op)
{
    switch (op->atom) {
    case DW_OP_lit0 ... DW_OP_lit31:
        return op->atom - DW_OP_lit0;
    case DW_OP_const1u ... DW_OP_consts:
        return op->number;
    case DW_OP_breg0 ... DW_OP_breg31:
        return read_register(machine, op->atom - DW_OP_breg0) + op->number;
    case DW_OP_bregx:
        return read_register(machine, op->number) + op->number2;
    case DW_OP_regx:
        return read_register(machine, op->number);
    case DW_OP_call_frame_cfa:
        return machine->frame->cfa;
    case DW_OP_dup:
        return peek(machine, 0);
    case DW_OP_over:
        return peek(machine, 1);
    case DW_OP_pick:
        return peek(machine, op->number);
    case DW_OP_deref:
        return read_memory(machine, pop(machine), machine->frame->word_size);
    case DW_OP_deref_size:
        return read_memory(machine, pop(machine), op->number);
    case DW_OP_plus_uconst:
        return pop(machine) + op->number;
    case DW_OP_neg:
        return -pop(machine);
    case DW_OP_not:
        return ~pop(machine);
    default:
        return combine(machine, op->atom);
    }
}

/* The index of the operation that a jump goes to; the count if it goes to the end. */
static size_t jump_target(const struct unwind_expression *expression, const Dwarf_Op *jump)
{
    uint64_t offset = jump->offset + 3 + (uint64_t)(int16_t)jump->number;
    size_t index = 0;
    while (index < expression->count && expression->ops[index].offset != offset)
        index++;
    return index;
}

enum dwarf_expression_result dwarf_expression_value(const struct unwind_expression *expression,
                                                    const struct dwarf_expression_frame *frame,
                                                    uint64_t *value)
{
    struct dwarf_machine machine = {.frame = frame};
    for (size_t next = 0, steps = 0; next < expression->count && !machine.result; steps++) {
        const Dwarf_Op *op = &expression->ops[next++];
        if (steps == MOST_STEPS)
            return EXPRESSION_INVALID;
        if (op->atom == DW_OP_skip || op->atom == DW_OP_bra) {
            if (op->atom == DW_OP_skip || pop(&machine))
                next = jump_target(expression, op);
        } else if (op->atom == DW_OP_drop) {
            pop(&machine);
        } else if (op->atom == DW_OP_swap) {
            uint64_t top = pop(&machine), second = pop(&machine);
            push(&machine, top);
            push(&machine, second);
        } else if (op->atom != DW_OP_nop && op->atom != DW_OP_stack_value) {
            push(&machine, compute(&machine, op));
        }
    }
    *value = pop(&machine);
    return machine.result;
}

bool dwarf_expression_is_in_memory(const struct unwind_expression *expression)
{
    uint8_t last = expression->ops[expression->count - 1].atom;
    return last != DW_OP_stack_value && last != DW_OP_regx;
}

enum dwarf_expression_result dwarf_expression_contents(const struct unwind_expression *expression,
                                                       const struct dwarf_expression_frame *frame,
                                                       uint64_t *value)
{
    enum dwarf_expression_result result = dwarf_expression_value(expression, frame, value);
    if (result != EXPRESSION_OK || !dwarf_expression_is_in_memory(expression))
        return result;
    struct dwarf_machine machine = {.frame = frame};
    *value = read_memory(&machine, *value, frame->word_size);
    return machine.result;
}
