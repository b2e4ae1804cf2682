/* The side of `sonde stap` that knows probes: see docs/internals/stap-probes.md. */
#pragma once

#include "stap/backend.h"

/* It borrows the options. */
MUST_USE struct error *stap_backend_create(const struct stap_options *options,
                                           struct stap_backend *backend);
