/* Sends a recorder's finished files to Pyroscope. One thread turns each into requests and puts them
 * in the spool, and another sends what is there, so neither the recorder nor the first ever waits
 * for the server. */
#pragma once

#include "push/options.h"

struct pusher;

/* Checks the options, and starts nothing: see push_client_create(). `service` is as for a struct
 * request_maker. */
MUST_USE struct error *pusher_create(const struct push_options *options, const char *service,
                                     bool quiet, struct pusher **pusher);
/* Gives the server a few seconds for what is left, and says what became of it all. Accepts NULL. */
void pusher_destroy(struct pusher *pusher);
DEFINE_AUTO(struct pusher, pusher_destroy)

/* Takes a finished recording, which may be deleted once this returns. */
void pusher_add(void *pusher, const char *path);
