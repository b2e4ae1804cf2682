#include "stap/spelling.h"
#include "stap/builtin.h"

const char *stap_operator_text(enum stap_operator op)
{
    static const char *const texts[] = {
        [STAP_ADD] = "+",
        [STAP_SUBTRACT] = "-",
        [STAP_MULTIPLY] = "*",
        [STAP_DIVIDE] = "/",
        [STAP_REMAINDER] = "%",
        [STAP_SHIFT_LEFT] = "<<",
        [STAP_SHIFT_RIGHT] = ">>",
        [STAP_SHIFT_RIGHT_UNSIGNED] = ">>>",
        [STAP_BIT_AND] = "&",
        [STAP_BIT_OR] = "|",
        [STAP_BIT_XOR] = "^",
        [STAP_EQUAL] = "==",
        [STAP_NOT_EQUAL] = "!=",
        [STAP_LESS] = "<",
        [STAP_LESS_EQUAL] = "<=",
        [STAP_GREATER] = ">",
        [STAP_GREATER_EQUAL] = ">=",
        [STAP_NEGATE] = "-",
        [STAP_COMPLEMENT] = "~",
        [STAP_NOT] = "!",
        [STAP_PLUS] = "+",
        [STAP_AND] = "&&",
        [STAP_OR] = "||",
        [STAP_CONCATENATE] = ".",
        [STAP_ACCUMULATE] = "<<<",
        [STAP_STORE] = "",
    };
    return texts[op];
}

const char *stap_type_name(enum stap_type type)
{
    static const char *const names[] = {
        [STAP_VOID] = "unknown",
        [STAP_LONG] = "long",
        [STAP_STRING] = "string",
        [STAP_STATS] = "stats",
    };
    return names[type];
}

void stap_value_print(struct out *out, enum stap_type type, union stap_value value)
{
    if (type == STAP_LONG) {
        out_signed(out, value.number, 0);
        return;
    }
    out_char(out, '"');
    for (const unsigned char *at = (const unsigned char *)value.string; *at; at++) {
        if (*at == '"' || *at == '\\')
            out_printf(out, "\\%c", *at);
        else if (*at == '\n' || *at == '\t')
            out_string(out, *at == '\n' ? "\\n" : "\\t");
        else if (*at < ' ' || *at == 0x7f)
            out_printf(out, "\\%03o", *at);
        else
            out_char(out, (char)*at);
    }
    out_char(out, '"');
}

void stap_point_print(struct out *out, const struct stap_point *point)
{
    for (size_t i = 0; i < point->count; i++) {
        const struct stap_component *component = &point->components[i];
        out_printf(out, "%s%s", i ? "." : "", component->name);
        if (component->type != STAP_VOID) {
            out_char(out, '(');
            stap_value_print(out, component->type, component->argument);
            out_char(out, ')');
        }
    }
}

/* NAME(OPERANDS, "read's name", "its module") */
static void print_call(struct out *out, const char *name, const struct stap_read *read)
{
    out_printf(out, "%s(", name);
    const char *separator = "";
    for (size_t i = 0; i < read->operand_count; i++, separator = ", ") {
        out_string(out, separator);
        stap_read_print(out, read->operands[i]);
    }
    if (read->name)
        out_printf(out, "%s\"%s\"", separator, read->name);
    if (read->module)
        out_printf(out, ", \"%s\"", read->module);
    out_char(out, ')');
}

void stap_read_print(struct out *out, const struct stap_read *read)
{
    if (read->address_of)
        out_char(out, '&');
    switch (read->kind) {
    case STAP_READ_NUMBER:
    case STAP_READ_STRING:
        stap_value_print(out, read->type, read->constant);
        return;
    case STAP_READ_UNARY:
        print_call(out, stap_operator_text(read->op), read);
        break;
    case STAP_READ_BINARY:
        out_char(out, '(');
        stap_read_print(out, read->operands[0]);
        out_printf(out, " %s ", stap_operator_text(read->op));
        stap_read_print(out, read->operands[1]);
        out_char(out, ')');
        break;
    case STAP_READ_VARIABLE:
        if (read->global)
            print_call(out, "@var", read);
        else
            out_printf(out, "$%s", read->name);
        break;
    case STAP_READ_CAST:
        print_call(out, "@cast", read);
        break;
    case STAP_READ_MEMBER:
        print_call(out, "", read);
        break;
    case STAP_READ_CALL:
        print_call(out, read->builtin->name, read);
        break;
    case STAP_READ_ENTRY:
        print_call(out, "@entry", read);
        break;
    case STAP_READ_COUNTER:
        print_call(out, "@perf", read);
        break;
    }
    for (size_t i = 0; i < read->step_count; i++) {
        if (read->steps[i].member) {
            out_printf(out, "->%s", read->steps[i].member);
            continue;
        }
        out_char(out, '[');
        stap_read_print(out, read->steps[i].index);
        out_char(out, ']');
    }
    out_repeat(out, '$', read->pretty);
}
