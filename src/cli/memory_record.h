/* What `mem record` and `c2c record` share. */
#pragma once

#include "cli/record.h"

struct memory_record_settings {
    struct record_settings record;
    string_vec events;
    const char *types;
    uint64_t least_latency;
};

extern const struct memory_record_settings memory_record_defaults;
extern const struct option memory_record_options[];
#define MEMORY_RECORD_LACKS RECORDING_LACKS("--exclude-perf --latency")

/* The `run` of a command with those settings. */
struct error *memory_record_run(void *settings, struct invocation *invocation);
/* The `run` of `mem` and `c2c` themselves, which only asks for a subcommand. */
struct error *memory_ask_for_subcommand(void *settings, struct invocation *invocation);
