/* The tree as text that parses to the same tree. Every operand that could be misread has brackets.
 */
#include "stap/spelling.h"
#include "stap/syntax/tree.h"

#include <inttypes.h>

static void print_expression(struct out *out, const struct stap_node *node);

static void print_string(struct out *out, const char *text)
{
    stap_value_print(out, STAP_STRING, (union stap_value){.string = text});
}

static void print_operand(struct out *out, const struct stap_node *node)
{
    bool plain = node->kind <= STAP_NODE_ELEMENT || node->kind >= STAP_NODE_CALL;
    if (node->kind == STAP_NODE_CONTEXT)
        plain = !node->address_of;
    out_string(out, plain ? "" : "(");
    print_expression(out, node);
    out_string(out, plain ? "" : ")");
}

static void print_list(struct out *out, const struct stap_node *node)
{
    for (size_t i = 0; i < node->count; i++) {
        out_string(out, i ? ", " : "");
        if (node->children[i])
            print_expression(out, node->children[i]);
        else
            out_char(out, '*');
    }
}

static void print_context(struct out *out, const struct stap_node *node)
{
    static const char *const forms[] = {[STAP_READ_VARIABLE] = "@var(",
                                        [STAP_READ_CAST] = "@cast(",
                                        [STAP_READ_MEMBER] = "(",
                                        [STAP_READ_COUNTER] = "@perf("};
    out_string(out, node->address_of ? "&" : "");
    if (node->read_kind == STAP_READ_VARIABLE && !node->global) {
        out_printf(out, "$%s", node->name);
    } else {
        out_string(out, forms[node->read_kind]);
        if (node->children[0])
            print_expression(out, node->children[0]);
        if (node->name) {
            out_string(out, node->children[0] ? ", " : "");
            print_string(out, node->name);
        }
        if (node->text) {
            out_string(out, ", ");
            print_string(out, node->text);
        }
        out_char(out, ')');
    }
    for (size_t i = 1; i < node->count; i++) {
        bool is_member = node->children[i]->kind == STAP_NODE_MEMBER;
        out_string(out, is_member ? "->" : "[");
        print_expression(out, node->children[i]);
        out_string(out, is_member ? "" : "]");
    }
    out_string(out, node->read_kind == STAP_READ_MEMBER && node->count == 1 ? "->" : "");
    out_repeat(out, '$', node->pretty);
}

static void print_call(struct out *out, const char *name, const struct stap_node *node)
{
    out_printf(out, "%s(", name);
    if (node->text) {
        print_string(out, node->text);
        out_string(out, node->count ? ", " : "");
    }
    print_list(out, node);
    if (node->kind == STAP_NODE_HISTOGRAM && node->shape->interval)
        out_printf(out, ", %" PRId64 ", %" PRId64 ", %" PRId64, node->shape->start,
                   node->shape->stop, node->shape->interval);
    out_char(out, ')');
}

static void print_expression(struct out *out, const struct stap_node *node)
{
    struct stap_node *const *children = node->children;
    switch (node->kind) {
    case STAP_NODE_NUMBER:
        out_unsigned(out, (uint64_t)node->number, 0);
        break;
    case STAP_NODE_STRING:
        print_string(out, node->text);
        break;
    case STAP_NODE_ELEMENT:
        out_printf(out, "%s[", node->name);
        print_list(out, node);
        out_char(out, ']');
        break;
    case STAP_NODE_IN:
        out_char(out, '[');
        print_list(out, children[0]);
        out_printf(out, "] in %s", children[0]->name);
        break;
    case STAP_NODE_UNARY:
        out_string(out, stap_operator_text(node->op));
        print_operand(out, children[0]);
        break;
    case STAP_NODE_BINARY:
    case STAP_NODE_ASSIGN:
        print_operand(out, children[0]);
        if (node->postfix) {
            out_string(out, node->op == STAP_ADD ? "++" : "--");
            break;
        }
        out_printf(out, " %s%s ", stap_operator_text(node->op),
                   node->kind == STAP_NODE_ASSIGN && node->op != STAP_ACCUMULATE ? "=" : "");
        print_operand(out, children[1]);
        break;
    case STAP_NODE_TERNARY:
        print_operand(out, children[0]);
        out_string(out, " ? ");
        print_operand(out, children[1]);
        out_string(out, " : ");
        print_operand(out, children[2]);
        break;
    case STAP_NODE_MATCH:
        print_operand(out, children[0]);
        out_string(out, " =~ ");
        print_string(out, node->text);
        break;
    case STAP_NODE_CALL:
    case STAP_NODE_PRINT:
        print_call(out, node->name, node);
        break;
    case STAP_NODE_STATISTIC:
        print_call(out, stap_statistic_names[node->statistic], node);
        break;
    case STAP_NODE_HISTOGRAM:
        print_call(out, node->shape->interval ? "@hist_linear" : "@hist_log", node);
        break;
    case STAP_NODE_BUCKET:
        print_expression(out, children[0]);
        out_char(out, '[');
        print_expression(out, children[1]);
        out_char(out, ']');
        break;
    case STAP_NODE_CONTEXT:
        print_context(out, node);
        break;
    case STAP_NODE_ENTRY:
    case STAP_NODE_DEFINED:
        print_call(out, node->kind == STAP_NODE_ENTRY ? "@entry" : "@defined", node);
        break;
    case STAP_NODE_PROBEWRITE:
        out_printf(out, "@probewrite(%s)", node->name);
        break;
    default:
        out_string(out, node->name);
    }
}

/* An expression that may be missing, between two texts. */
static void print_between(struct out *out, const char *before, const struct stap_node *node,
                          const char *after)
{
    out_string(out, before);
    if (node)
        print_expression(out, node);
    out_string(out, after);
}

static void print_direction(struct out *out, const struct stap_order *order, size_t column)
{
    if (order->direction && order->column == (int)column)
        out_char(out, order->direction > 0 ? '+' : '-');
}

static void print_foreach(struct out *out, const struct stap_node *node)
{
    out_string(out, "foreach (");
    if (node->children[STAP_FOREACH_VALUE])
        print_between(out, "", node->children[STAP_FOREACH_VALUE], " = ");
    for (size_t i = STAP_FOREACH_KEYS; i < node->count; i++) {
        print_between(out, i == STAP_FOREACH_KEYS ? "[" : ", ", node->children[i], "");
        print_direction(out, &node->order, i - STAP_FOREACH_KEYS + 1);
    }
    print_between(out, "] in ", node->children[STAP_FOREACH_OVER], "");
    if (node->order.statistic != STAP_COUNT)
        out_printf(out, " %s", stap_statistic_names[node->order.statistic]);
    print_direction(out, &node->order, 0);
    print_between(out, node->children[STAP_FOREACH_LIMIT] ? " limit " : "",
                  node->children[STAP_FOREACH_LIMIT], ") ");
}

static void print_statement(struct out *out, const struct stap_node *node, int depth)
{
    struct stap_node *const *children = node->children;
    switch (node->kind) {
    case STAP_NODE_BLOCK:
        out_string(out, "{\n");
        for (size_t i = 0; i < node->count; i++) {
            out_repeat(out, ' ', 2L * (depth + 1));
            print_statement(out, children[i], depth + 1);
            out_char(out, '\n');
        }
        out_repeat(out, ' ', 2L * depth);
        out_char(out, '}');
        break;
    case STAP_NODE_IF:
        print_between(out, "if (", children[0], ") ");
        print_statement(out, children[1], depth);
        if (children[2]) {
            out_string(out, " else ");
            print_statement(out, children[2], depth);
        }
        break;
    case STAP_NODE_FOR:
        print_between(out, "for (", children[STAP_FOR_START], "; ");
        print_between(out, "", children[STAP_FOR_CONDITION], "; ");
        print_between(out, "", children[STAP_FOR_STEP], ") ");
        print_statement(out, children[STAP_FOR_BODY], depth);
        break;
    case STAP_NODE_FOREACH:
        print_foreach(out, node);
        print_statement(out, children[STAP_FOREACH_BODY], depth);
        break;
    case STAP_NODE_TRY:
        out_string(out, "try ");
        print_statement(out, children[0], depth);
        print_between(out, children[1] ? " catch (" : " catch", children[1],
                      children[1] ? ") " : " ");
        print_statement(out, children[2], depth);
        break;
    case STAP_NODE_DELETE:
        print_between(out, "delete ", children[0], ";");
        break;
    case STAP_NODE_RETURN:
        print_between(out, children[0] ? "return " : "return", children[0], ";");
        break;
    case STAP_NODE_BREAK:
        out_string(out, "break;");
        break;
    case STAP_NODE_CONTINUE:
        out_string(out, "continue;");
        break;
    case STAP_NODE_NEXT:
        out_string(out, "next;");
        break;
    default:
        print_between(out, "", node, ";");
    }
}

static void print_points(struct out *out, const struct stap_point_use *uses, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        out_string(out, i ? ", " : "");
        stap_point_print(out, &uses[i].point);
        if (uses[i].optional)
            out_string(out, uses[i].sufficient ? " !" : " ?");
        if (uses[i].condition)
            print_between(out, " if (", uses[i].condition, ")");
    }
}

static void print_probe(struct out *out, const struct stap_probe *probe)
{
    out_string(out, "probe ");
    if (probe->names) {
        print_points(out, probe->names, probe->name_count);
        out_string(out, probe->body ? " = " : " += ");
    }
    print_points(out, probe->points, probe->point_count);
    out_char(out, ' ');
    if (probe->body)
        print_statement(out, probe->body, 0);
    if (probe->epilogue) {
        out_string(out, probe->body ? ", " : "");
        print_statement(out, probe->epilogue, 0);
    }
    out_char(out, '\n');
}

static void print_typed_name(struct out *out, const char *name, enum stap_type type)
{
    out_string(out, name);
    if (type != STAP_VOID)
        out_printf(out, ":%s", stap_type_name(type));
}

static void print_function(struct out *out, const struct stap_function *function)
{
    out_string(out, function->is_private ? "private function " : "function ");
    print_typed_name(out, function->name, function->type);
    out_char(out, '(');
    for (size_t i = 0; i < function->parameter_count; i++) {
        out_string(out, i ? ", " : "");
        print_typed_name(out, function->parameters[i].name, function->parameters[i].type);
    }
    out_char(out, ')');
    if (function->priority)
        out_printf(out, ":%" PRId64, function->priority);
    out_char(out, ' ');
    print_statement(out, function->body, 0);
    out_char(out, '\n');
}

void stap_file_print(struct out *out, const struct stap_file *file)
{
    out_textf(out, "# parse tree dump\n# file %s\n", file->source->name);
    VEC_FOREACH (each, &file->globals) {
        const struct stap_global *global = *each;
        out_printf(out, "%sglobal %s%s", global->is_private ? "private " : "", global->name,
                   global->wraps ? "%" : "");
        if (global->size)
            out_printf(out, "[%" PRId64 "]", global->size);
        print_between(out, global->initial ? " = " : "", global->initial, "\n");
    }
    VEC_FOREACH (probe, &file->probes)
        print_probe(out, *probe);
    VEC_FOREACH (function, &file->functions)
        print_function(out, *function);
}
