/* Reads what a recording says about itself: attrs, features, and the records that carry them in a
 * pipe. Cursors are in the writer's byte order. */
#pragma once

#include "perfdata/recording.h"

enum {
    EVENTS_MAX = 65536
};

/* The parts may come in any order, so some wait here for header_parser_complete(). */
struct header_parser {
    struct recording *recording;
    struct cursor event_names;
    VEC(struct named_config) old_names;
};

void header_parser_deinit(struct header_parser *parser);

MUST_USE struct error *header_parser_add_event(struct header_parser *parser, struct cursor attr,
                                               struct cursor ids);
bool header_parser_wants_feature(uint64_t id);
MUST_USE struct error *header_parser_add_feature(struct header_parser *parser, uint64_t id,
                                                 struct cursor data);
/* One entry of the table of names that perf wrote before 3.11. */
void header_parser_add_event_type(struct header_parser *parser, struct cursor entry);
/* A stream's `describe`. */
MUST_USE struct error *header_parser_add_record(void *parser, struct perf_event_header header,
                                                struct cursor body);
/* Names and groups the events, and fills in the rest of the recording from its features. */
MUST_USE struct error *header_parser_complete(struct header_parser *parser);

/* A string after its length, or "" and an overrun. */
const char *feature_string(struct cursor *cursor);
/* A feature that is one string; NULL if it is missing or damaged. */
const char *recording_feature_string(const struct recording *recording, enum feature_id id);
