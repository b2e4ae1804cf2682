/* The values of a script. Their types are known before it runs, so a value carries no tag. */
#pragma once

#include <stdint.h>

enum stap_type {
    STAP_VOID, /* no value, or a type that is not known yet */
    STAP_LONG,
    STAP_STRING,
    STAP_STATS,
};

/* A string ends with a zero byte and is never NULL. One that is handed to a handler is borrowed
 * until that handler returns. */
union stap_value {
    int64_t number;
    const char *string;
};
