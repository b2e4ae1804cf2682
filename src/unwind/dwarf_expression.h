/* The DWARF expressions of unwind tables: PLT stubs, realigned stacks, signal frames, assembly. */
#pragma once

#include "arch/registers.h"
#include "binary/dwarf/unwind_table.h"
#include "unwind/stack_memory.h"

enum dwarf_expression_result {
    EXPRESSION_OK,
    EXPRESSION_NEEDS_REGISTER,
    EXPRESSION_NEEDS_MEMORY,
    EXPRESSION_INVALID,
};

struct dwarf_expression_frame {
    const struct registers *registers;
    const struct stack_memory *memory;
    unsigned word_size;
    uint64_t cfa;
    uint64_t *missed; /* gets the address for EXPRESSION_NEEDS_MEMORY */
};

/* The value of an expression, as for the CFA. */
enum dwarf_expression_result dwarf_expression_value(const struct unwind_expression *expression,
                                                    const struct dwarf_expression_frame *frame,
                                                    uint64_t *value);
/* What is in the place that an expression describes, as for a saved register. */
enum dwarf_expression_result dwarf_expression_contents(const struct unwind_expression *expression,
                                                       const struct dwarf_expression_frame *frame,
                                                       uint64_t *value);
/* Whether that place is an address, and not a register or the value itself. */
bool dwarf_expression_is_in_memory(const struct unwind_expression *expression);
