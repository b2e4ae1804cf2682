/* Calls Pyroscope's push.v1.PusherService/Push, by the Connect protocol over libcurl. */
#pragma once

#include "base/memory.h"
#include "push/options.h"

enum push_outcome {
    PUSH_DELIVERED,
    PUSH_REFUSED,     /* the server will never take this request */
    PUSH_BUSY,        /* it is overloaded or failing */
    PUSH_UNREACHABLE, /* the network, the address or the credentials are at fault */
};

struct push_reply {
    enum push_outcome outcome;
    long status;          /* of HTTP; 0 without an answer */
    uint64_t retry_after; /* in nanoseconds, if the server said */
    const char *problem;  /* with its remedy, and without the token; it lasts until the next call */
};

struct push_client;

/* Checks the options and contacts nobody. It takes the token out of the environment, so call it
 * before a command is started. */
MUST_USE struct error *push_client_create(const struct push_options *options,
                                          struct push_client **client);
void push_client_destroy(struct push_client *client);
DEFINE_AUTO(struct push_client, push_client_destroy)

/* The address that requests go to. */
const char *push_client_url(const struct push_client *client);
struct push_reply push_client_send(struct push_client *client, const void *body, size_t size);
/* How long to wait after that reply, given the pause before it or 0. In nanoseconds. */
uint64_t push_next_pause(uint64_t pause, const struct push_reply *reply);
/* From any thread: ends this call and all later ones at that time on CLOCK_MONOTONIC. */
void push_client_give_up_at(struct push_client *client, uint64_t time);
