/* The options of the commands that show annotations. */
#pragma once

#include "cli/command.h"
#include "view/annotate/columns.h"

/* A group for a struct annotate_style: --asm-raw, --no-source, --percent-type, --prefix... */
extern const struct option annotate_style_options[];

/* For an enum asm_syntax. */
struct error *asm_syntax_parse(void *syntax, const char *text);
#define SYNTAX_OPTION(letter, field)                                                               \
    OPTION(CUSTOM, letter, "disassembler-style", field), "STYLE",                                  \
        "write x86 instructions in att or intel syntax", .parse = asm_syntax_parse

/* perf's -M is the style, so "att" and "intel" are taken out of the metrics before they are used.
 */
#define METRICS_OPTION(field)                                                                      \
    OPTION(STRINGS, 'M', "metrics", field), "NAMES",                                               \
        "add a column for each of these metrics; -M att and -M intel are --disassembler-style"
void metrics_take_syntax(string_vec *metrics, enum asm_syntax *syntax);
