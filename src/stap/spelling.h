/* Operators, types and constants as a script spells them. */
#pragma once

#include "stap/read.h"

const char *stap_operator_text(enum stap_operator op);
const char *stap_type_name(enum stap_type type);
void stap_value_print(struct out *out, enum stap_type type, union stap_value value);
