/* Objects of the traced program, as terms.
 *
 * An object is a struct probe_value, so members, pieces and optimised-out pointers are followed as
 * for any probe. That code speaks of places in tracefs's syntax, in which "#12" here stands for the
 * term with that id. */
#pragma once

#include "stap/bind/binder.h"

/* `address` says that the term is where the object is, and not its value. */
struct probe_value object_of_term(struct stap_binder *binder, const char *name,
                                  const struct stap_binding *binding);
MUST_USE struct error *object_parse_fetch(struct stap_binder *binder, const char *fetch,
                                          const struct hit_term **term);
MUST_USE struct error *object_address(struct stap_binder *binder, const struct probe_value *object,
                                      const struct hit_term **term);
/* Of an integer, a pointer or the bits of a float. */
MUST_USE struct error *object_number(struct stap_binder *binder, const struct probe_value *object,
                                     const struct hit_term **term);
enum stap_space object_space(const struct probe_value *object);
/* Applies the read's steps, and then its & or its $. */
MUST_USE struct error *object_bind(struct stap_binder *binder, struct probe_value object,
                                   const struct stap_read *read, struct stap_binding *binding);

/* A text of at most `size` bytes with its zero, or as many as a string holds for NULL. */
const struct hit_term *object_string(struct stap_binder *binder, const struct hit_term *address,
                                     const struct hit_term *size, enum stap_space space);

/* In pretty.c: `depth` is 1 for $x$ and 2 for $x$$. With 0 it is a number in hexadecimal. What
 * cannot be read is shown as "?". */
const struct hit_term *object_pretty(struct stap_binder *binder, struct probe_value object,
                                     int depth);
