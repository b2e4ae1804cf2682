/* One function's instructions and source lines, with their costs. Names, paths and source text are
 * untrusted: write them with out_text() or its kin.
 *
 *     hot_symbols_init(&hot, profile);
 *     sources = source_files_create(&(struct source_options){0});
 *     TRY(annotation_init(&annotation, hot_symbols_find(&hot, function), hot.event_count, sources,
 * SYNTAX_ATT));
 */
#pragma once

#include "annotate/hot_symbols.h"
#include "annotate/source_files.h"
#include "arch/disassembler.h"
#include "base/intern.h"

#define NO_INSTRUCTION UINT32_MAX

struct annotated_instruction {
    struct instruction decoded; /* its addresses are the file's own, as objdump shows them */
    const uint8_t *bytes;
    const char *mnemonic;
    /* With `ends_in_target`, the view appends the target; else a target is a remark. */
    const char *operands;
    bool ends_in_target;
    bool is_jump_target;
    bool is_relocated;       /* in a module's file, where only the name tells the target */
    uint32_t jumps_to;       /* the index of a target within this function, or NO_INSTRUCTION */
    const char *target_name; /* of the symbol that holds the target, or NULL */
    uint64_t target_offset;  /* within that symbol */
    const struct symbol
        *callee; /* the other function of this binary that the target is in, or NULL */
    const struct source_file *file; /* of the innermost inlined function; NULL if unknown */
    unsigned line;
    const char *inlined;               /* that function's name, or NULL for the symbol's own code */
    const struct annotate_cost *costs; /* NULL if no sample fell on it */
};

struct annotated_line {
    const struct source_file *file;
    unsigned line;
    const char *inlined; /* only in `source` */
    struct annotate_cost *costs;
};
typedef VEC(struct annotated_line) annotated_line_vec;

struct annotation {
    const struct hot_symbol *symbol;
    size_t event_count;
    enum arch arch;
    /* Of an interpreted function. Each of its lines then stands as an instruction without text,
     * whose address is the line's number. */
    bool is_source;
    time_t built;                                   /* for source_file_state() */
    VEC(struct annotated_instruction) instructions; /* one or more */
    /* Each instruction's innermost line, once, if it has a cost. The costliest is first. */
    annotated_line_vec summary;
    /* Every line that has code: the symbol's own, then those of each inlined function, by file and
     * number. A line's cost includes the code that was inlined there. */
    annotated_line_vec source;
    struct interner names; /* so that equal names are equal pointers */
    struct arena arena;
};

/* Fails if the code is not at hand. Threads may annotate side by side with the same `sources`.
 * Call annotation_deinit() in either case. */
MUST_USE struct error *annotation_init(struct annotation *annotation,
                                       const struct hot_symbol *symbol, size_t event_count,
                                       struct source_files *sources, enum asm_syntax syntax);
void annotation_deinit(struct annotation *annotation);

/* When a binary's code was made, or 0. That of an interpreted language is as old as `recorded`. */
time_t code_built(struct binary *binary, time_t recorded);

/* What that is the time of. */
static inline const char *code_basis(bool is_source)
{
    return is_source ? "the recording" : "the binary";
}

static inline const char *annotation_basis(const struct annotation *annotation)
{
    return code_basis(annotation->is_source);
}

/* The index of the instruction that holds one of the binary's offsets within the symbol. */
uint32_t annotation_index_of(const struct annotation *annotation, uint64_t offset);
