/* The regression gate's findings, as messages. */
#pragma once

#include "profile/comparison/gate.h"

/* A gate that passed says so too, unless `quiet`. */
void gate_tell(const struct gate *gate, const struct comparison *comparison, bool quiet);
