/* A comparison for scripts. docs/diff.md gives its shape. */
#pragma once

#include "base/json.h"
#include "profile/comparison/gate.h"

/* One item of the open array. `gate` may be NULL. */
void diff_write_json(struct json *json, const struct comparison *comparison,
                     const struct gate *gate);
