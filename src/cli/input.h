/* The options of the commands that read recordings. */
#pragma once

#include "cli/command.h"
#include "profile/health.h"
#include "profile/profile.h"

struct input_settings {
    string_vec paths;
    bool force;
    bool quiet;
    bool dump;
    const char *helper;             /* what perf was told to run; nothing reads it */
    bool names_selection;           /* the output does, so standard error need not */
    struct profile_options profile; /* the command adds what it needs */
    struct sample_filter filter;
};

/* Groups for a struct input_settings. */
extern const struct option input_options[];  /* -i, -f, -q, -v, --symfs, --kallsyms, --vmlinux... */
extern const struct option file_options[];   /* -i and -f */
extern const struct option name_options[];   /* the same without -i */
extern const struct option dump_option[];    /* -D */
extern const struct option frames_option[];  /* --frames */
extern const struct option stack_options[];  /* --max-stack, --frames, --no-inline */
extern const struct option filter_options[]; /* --comms, --dsos, --symbols, --pid, --cpu, --time */
/* Names and filters, without the letters that mean something else to a command that measures. */
extern const struct option live_input_options[];

#define FRAMES_HELP "of Python and Java: source (the default), native or all"
/* Into an `enum frame_choice`. */
MUST_USE struct error *frames_parse(void *field, const char *text);
/* What --comms does, for a command that gives it another letter. */
MUST_USE struct error *comms_parse(void *comms, const char *text);

/* What --pid and --cpu do to an int_vec, and --max-stack to an int. */
MUST_USE struct error *id_list_option(void *numbers, const char *text);
MUST_USE struct error *stack_depth_option(void *depth, const char *text);

/* Fills in the default if no -i was given: standard input if it is a pipe, else perf.data. */
const string_vec *input_paths(struct input_settings *input);
/* The same, for a command that reads one recording. */
MUST_USE struct error *input_path(struct input_settings *input, const char **path);

/* Opens that recording. */
MUST_USE struct error *input_open(struct input_settings *input, struct perfdata_reader **reader);
/* After the last record: says on stderr if the recording was cut or not wholly decoded. */
void input_warn_of_caveat(const struct input_settings *input, const struct perfdata_reader *reader);

/* The same, and what was lost, for a command that shows samples and not shares of them. */
void input_warn_of_losses(struct perfdata_reader *reader, const struct pipeline_totals *totals);

/* Keeps the kinds of core apart if one of these names, which may be NULL, asks for one. */
void input_expect_events(struct input_settings *input, const char *const *names, size_t count);
/* Sets the options to what the web page needs. */
void input_collect_for_page(struct input_settings *input);

/* Reads and merges the recordings. `first`, if not NULL, is the first one's reader, which the
 * profile then owns. The caller destroys the profile, also after an error. */
MUST_USE struct error *input_load_profile(struct input_settings *input,
                                          struct perfdata_reader *first, struct profile **profile);
/* The `load` of a `struct frame_loader` whose context is the settings. It fails for a pipe. */
MUST_USE struct error *input_reload_profile(void *settings, enum frame_choice frames,
                                            struct profile **profile);
/* Finds the event to show, by name or by default, and says on stderr what would mislead about it.
 */
MUST_USE struct error *input_choose_event(const struct input_settings *input,
                                          const struct profile *profile, const char *name,
                                          uint32_t *event);
void input_warn_of_health(const struct input_settings *input, const struct profile *profile,
                          struct health_scope scope);
/* Both in turn. After an error there is no profile. */
MUST_USE struct error *input_read_profile(struct input_settings *input, struct profile **profile);

/* One pass over a recording's records, for a command that prints them as they come. Zero it. */
struct input_pass {
    struct perfdata_reader *reader;
    struct recorded_system system;
    struct pipeline pipeline;
};

/* Takes the reader, also if it fails, and prepares the filter. */
MUST_USE struct error *input_pass_begin(struct input_pass *pass, struct input_settings *input,
                                        struct perfdata_reader *reader);
/* Given how the pass ended, finishes `out` and says what was lost. */
MUST_USE struct error *input_pass_end(struct input_pass *pass, const struct input_settings *input,
                                      struct out *out, struct error *error);
void input_pass_deinit(struct input_pass *pass);

/* What -D does, to each recording in turn. It takes `first`, their first's reader or NULL. */
MUST_USE struct error *input_dump(struct input_settings *input, struct perfdata_reader *first,
                                  struct invocation *invocation);

/* With --debuginfod, fetches the debug files of the most sampled binaries first. */
void input_prefetch(const struct input_settings *input, struct catalog *catalog);
