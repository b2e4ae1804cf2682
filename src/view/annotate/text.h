/* One annotation as text. */
#pragma once

#include "annotate/listing.h"
#include "view/annotate/columns.h"

typedef void annotation_writer(struct out *out, const struct annotate_columns *columns,
                               const struct annotation *annotation);

annotation_writer annotate_write_stdio;  /* addresses and instructions as objdump has them */
annotation_writer annotate_write_stdio2; /* labels and arrows, as in the terminal UI */
annotation_writer annotate_write_source; /* the source alone */

/* What stands to the right of the costs in a row of --stdio2, without an end of line. */
void annotate_write_row(struct out *out, const struct annotate_style *style,
                        const struct annotation *annotation, const struct listing_row *row);
