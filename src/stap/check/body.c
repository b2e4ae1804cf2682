#include "stap/check/checker.h"

typedef VEC(struct stap_node *) statement_vec;

static struct stap_node *block_of(struct arena *arena, const struct stap_node *like,
                                  const statement_vec *statements)
{
    struct stap_node *block = stap_node_new(arena, STAP_NODE_BLOCK, like, statements->count);
    for (size_t i = 0; i < statements->count; i++)
        block->children[i] = statements->items[i];
    return block;
}

static bool check_condition(const struct stap_node *node, void *context)
{
    struct stap_checker *checker = context;
    bool is_variable = node->kind == STAP_NODE_SYMBOL || node->kind == STAP_NODE_ELEMENT;
    if (node->kind == STAP_NODE_ASSIGN || (is_variable && !stap_find_global(checker, node, NULL)))
        stap_checker_fail(checker,
                          STAP_ERROR(node->place, "a probe's condition may only read globals"));
    return checker->error;
}

/* if (CONDITION) ; else next */
static struct stap_node *guard(struct stap_checker *checker, const struct stap_node *condition)
{
    stap_node_any(condition, check_condition, checker);
    struct stap_node *node = stap_node_new(checker->arena, STAP_NODE_IF, condition, 3);
    node->children[0] = stap_node_copy(checker->arena, condition);
    node->children[2] = stap_node_new(checker->arena, STAP_NODE_NEXT, condition, 0);
    return node;
}

static bool writes_name(const struct stap_node *node, void *name)
{
    for (size_t i = 0; i < node->count; i++)
        if (stap_node_writes(node, i) && text_equals(node->children[i]->name, name))
            return true;
    return false;
}

static bool answer_probewrite(const struct stap_node *found, void *handler)
{
    struct stap_node *node = (struct stap_node *)found;
    if (node->kind == STAP_NODE_PROBEWRITE) {
        node->kind = STAP_NODE_NUMBER;
        node->number = stap_node_any(handler, writes_name, (void *)node->name);
    }
    return false;
}

struct stap_node *stap_assemble_body(struct stap_checker *checker,
                                     const struct stap_expansion *expansion)
{
    AUTO_VEC statement_vec statements = {0};
    AUTO_VEC statement_vec epilogues = {0};
    struct stap_node *handler = NULL;
    for (const struct stap_alias_path *path = expansion->path; path; path = path->outer)
        if (path->use->condition)
            VEC_PUSH(&statements, guard(checker, path->use->condition));
    for (const struct stap_alias_path *path = expansion->path; path; path = path->outer) {
        handler = path->probe->body;
        VEC_PUSH(&statements, stap_node_copy(checker->arena, handler));
        VEC_PUSH(&epilogues, stap_node_copy(checker->arena, path->probe->epilogue));
    }
    BUG_UNLESS(handler);
    while (epilogues.count)
        VEC_PUSH(&statements, epilogues.items[--epilogues.count]);
    struct stap_node *body = block_of(checker->arena, handler, &statements);
    stap_node_any(body, answer_probewrite, handler);
    return body;
}

/* A call is known by the thread and the time of its entry, so one that an exception or a longjmp
 * left does not pass its value to another. The depth is for a clock too coarse to tell two apart.
 */
#define ENTERED "tid(), ktime_get_ns()"
#define RETURNING "@entry(tid()), @entry(ktime_get_ns())"
static const char entry_template[] =
    "private global saved%%[65536], depth%%[65536]\n"
    "private function save() { saved[" ENTERED ", ++depth[" ENTERED "]] = 0 }\n"
    "private function restore() {\n"
    "  if (!([" RETURNING "] in depth)) next\n"
    "  __entry%zu = saved[" RETURNING ", depth[" RETURNING "]]\n"
    "  delete saved[" RETURNING ", depth[" RETURNING "]]\n"
    "  if (--depth[" RETURNING "] <= 0) delete depth[" RETURNING "]\n"
    "}\n";

struct stap_entry_split {
    struct stap_checker *checker;
    statement_vec at_entry, at_return;
};

static bool split_entry(const struct stap_node *found, void *context)
{
    struct stap_entry_split *split = context;
    struct stap_checker *checker = split->checker;
    struct stap_node *node = (struct stap_node *)found;
    if (node->kind != STAP_NODE_ENTRY ||
        !(stap_tree_traits(checker, node) & (STAP_HAS_EFFECT | STAP_READS_STATE)))
        return false;
    struct stap_source source = {
        .name = "@entry",
        .text = arena_printf(checker->arena, entry_template, split->at_entry.count),
        .kind = STAP_SOURCE_BUILT_IN};
    source.size = strlen(source.text);
    const struct stap_file *file = NULL;
    stap_checker_fail(checker, stap_library_add(checker->library, source, &file));
    if (!file)
        return true;
    struct stap_node *save = file->functions.items[0]->body,
                     *restore = file->functions.items[1]->body;
    save->children[0]->children[1] = node->children[0];
    save->place = node->place;
    VEC_PUSH(&split->at_entry, save);
    VEC_PUSH(&split->at_return, restore);
    *node = *restore->children[1]->children[0];
    return false;
}

struct stap_node *stap_split_entries(struct stap_checker *checker, struct stap_node **body)
{
    struct stap_entry_split split = {.checker = checker};
    stap_node_any(*body, split_entry, &split);
    struct stap_node *entry = NULL;
    if (split.at_entry.count) {
        VEC_PUSH(&split.at_return, *body);
        *body = block_of(checker->arena, *body, &split.at_return);
        entry = block_of(checker->arena, split.at_entry.items[0], &split.at_entry);
    }
    VEC_FREE(&split.at_entry);
    VEC_FREE(&split.at_return);
    return entry;
}
