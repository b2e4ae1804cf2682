#pragma once

#include <stdint.h>

enum {
    BUILD_ID_MAX = 20
};

struct build_id {
    uint8_t size; /* 0 if unknown */
    uint8_t bytes[BUILD_ID_MAX];
};
