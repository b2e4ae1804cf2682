/* The course of a script: begin, the hits of a live system or of a recording, and end. */
#pragma once

#include "stap/probes/session.h"

MUST_USE struct error *session_run(struct stap_session *session, const stap_handler_vec *handlers,
                                   struct stap_runtime *runtime);
