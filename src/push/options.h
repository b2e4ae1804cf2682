/* What the command line says about sending profiles to Pyroscope. */
#pragma once

#include "base/vec.h"

#define PUSH_TOKEN_VARIABLE "SONDE_PUSH_TOKEN"

/* Zeros are the defaults. */
struct push_options {
    const char *url;   /* NULL for no pushing */
    string_vec labels; /* each NAME=VALUE, as typed */
    const char *token_file, *tenant, *ca_file;
    const char *folder;
    uint64_t folder_size;
};
