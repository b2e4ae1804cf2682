#include "view/text/build_ids.h"

void build_id_write_line(struct out *out, const struct build_id *id, const char *path, bool aligned)
{
    out_textf(out, "%-*s%s%s\n", aligned ? 2 * BUILD_ID_MAX : 0, build_id_text(id).text,
              path ? " " : "", path ? path : "");
}
