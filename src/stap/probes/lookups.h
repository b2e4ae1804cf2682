/* The functions that run with the handler, since they look only at what cannot have changed. */
#pragma once

#include "stap/builtin.h"

/* The backend's `self` is a struct stap_session. */
extern const struct stap_builtin stap_lookup_builtins[];
