/* %( CONDITION %? TOKENS %: TOKENS %) */
#pragma once

#include "stap/syntax/lexer.h"

/* What conditions can ask about. A zeroed one describes this machine. */
struct stap_platform {
    const char *release; /* of the kernel */
    const char *version; /* of SystemTap, as --compatible gives it */
    const char *config;  /* the kernel's, which is read when first needed */
};

/* Leaves the chosen tokens. The %( %) of a @define stay as they are. */
MUST_USE struct error *stap_choose_conditionals(stap_token_vec *tokens,
                                                struct stap_platform *platform,
                                                struct arena *arena);
