/* The names that completion offers: events and functions. What cannot be read offers nothing. */
#pragma once

#include "base/arena.h"
#include "base/map.h"
#include "base/out.h"

struct completion {
    const char *word;      /* as typed so far */
    size_t start;          /* of the name in it, as in "--event=cs,pa" */
    const char *program;   /* where functions are; NULL for the kernel */
    const char *recording; /* NULL for perf.data */
    struct out out;
    struct map offered;
    struct arena arena;
};

void completion_deinit(struct completion *completion);
/* Prints the whole word, once, if the name fits. `meaning` may be NULL. */
void completion_offer(struct completion *completion, const char *name, const char *meaning);

void complete_events(struct completion *completion);
void complete_metrics(struct completion *completion);
void complete_functions(struct completion *completion);
void complete_sampled_functions(struct completion *completion);
