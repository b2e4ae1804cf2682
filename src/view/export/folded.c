#include "view/export/folded.h"

#include "view/cells.h"

struct folder {
    struct out *out;
    const struct profile *profile;
    struct call_tree *tree;
    struct out path;
    struct out names;
    struct name_span {
        size_t start, size;
    } * spans; /* in `names`, by frame */
};

static void put_name(struct out *text, const char *name)
{
    size_t start = text->length;
    out_text(text, name);
    folded_name_escape(text, start);
}

static void extend_path(struct folder *folder, const struct profile_frame *frame)
{
    struct name_span *span = &folder->spans[frame - folder->profile->frames.items];
    if (!span->size) {
        span->start = folder->names.length;
        out_char(&folder->names, ';');
        put_name(&folder->names, function_name(frame->frame.function));
        span->size = folder->names.length - span->start;
    }
    out_bytes(&folder->path, folder->names.data + span->start, span->size);
}

static void put_stacks(struct folder *folder, struct call_node *node)
{
    call_tree_open(folder->tree, node);
    size_t length = folder->path.length;
    if (node->end_samples) {
        out_bytes(folder->out, folder->path.data, length);
        out_char(folder->out, ' ');
        out_unsigned(folder->out, node->end_weight, 0);
        out_char(folder->out, '\n');
    }
    for (size_t i = 0; i < node->child_count; i++) {
        extend_path(folder, node->children[i].frame);
        put_stacks(folder, &node->children[i]);
        folder->path.length = length;
    }
}

void folded_write(struct out *out, const struct profile *profile, uint32_t event)
{
    AUTO_PTR(table_destroy)
    struct profile_table *table = table_create_by_keys(profile, "comm", event, false);
    table_name_frames(profile);
    AUTO_FREE struct name_span *spans = NEW_ARRAY(struct name_span, profile->frames.count);
    struct folder folder = {.out = out, .profile = profile, .spans = spans};
    VEC_FOREACH (row, &table->rows) {
        folder.path.length = 0;
        put_name(&folder.path,
                 *table_text(table, row, 0) ? table_text(table, row, 0) : "[unnamed]");
        folder.tree = call_tree_create(table, row, CALLERS_FIRST);
        put_stacks(&folder, call_tree_root(folder.tree));
        call_tree_destroy(folder.tree);
    }
    out_deinit(&folder.path);
    out_deinit(&folder.names);
}
