/* The order of a table's rows: by cost, and then by each key. Private to the table. */
#pragma once

#include "profile/table.h"

/* Ranks the cells, which must have their text, and sorts the rows. */
void table_sort_rows(struct profile_table *table);
