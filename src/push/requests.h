/* A profile as the bodies of push.v1.PusherService/Push. Its tasks are sorted into series by their
 * labels, and a series is cut into as many profiles as the server's default limits ask for. */
#pragma once

#include "profile/profile.h"
#include "push/labels.h"

struct request_maker {
    const push_label_vec *labels; /* of --label, which win over ours */
    const char *service;          /* NULL to name one for each process */
    bool every_event;             /* of the profile is sent */
    /* Takes each body, and may empty it. */
    struct error *(*take)(void *context, struct out *body);
    void *context;
};

/* The profile has one input, and STACKS_BY_ADDRESS. */
MUST_USE struct error *push_requests_make(const struct request_maker *maker,
                                          const struct profile *profile, uint32_t event);
