/* A command is one table. It drives parsing, --help, completion and the manual. */
#pragma once

#include "base/terminal.h"
#include "base/vec.h"

enum option_kind {
    OPTION_END,
    OPTION_FLAG,    /* bool; --no-NAME clears it, or --NAME if the name starts with no- */
    OPTION_COUNT,   /* int, the number of times it was given */
    OPTION_STRING,  /* const char * */
    OPTION_STRINGS, /* string_vec of every value given; freed after the command has run */
    OPTION_INT,     /* int */
    OPTION_U64,     /* uint64_t */
    OPTION_DOUBLE,  /* double */
    OPTION_CUSTOM,  /* `parse` gets the field; it takes a value if `value` is set */
    OPTION_GROUP,   /* a table shared by commands, for the struct at `offset` */
};

enum option_value_rule {
    VALUE_REQUIRED,
    VALUE_IF_ATTACHED, /* -z or -z3, --name or --name=3 */
    VALUE_IF_PRESENT,  /* also takes the next argument, unless that starts with a dash */
};

struct option {
    enum option_kind kind;
    char letter;       /* or 0 */
    const char *name;  /* or NULL */
    size_t offset;     /* of the field, in the command's settings */
    const char *value; /* what the manual calls the value: "FILE" */
    const char *help;  /* NULL hides an option that is another's alias */
    enum option_value_rule rule;
    const char *implied; /* the value when an optional one is left out; may be NULL for `parse` */
    struct error *(*parse)(void *field, const char *value);
    const struct option *group;
    /* In a table's last row: frees what its options allocated. It may be called twice. */
    void (*release)(void *settings);
};

/* Rows of a table, in a file that defines SETTINGS as the type of its settings:
 *     {OPTION(STRING, 'o', "output", output), "FILE", "write to FILE"},
 *     {OPTION(FLAG, 'q', "quiet", quiet), NULL, "print no notices"},
 *     {OPTIONS_OF(input, input_options)},
 *     {0} */
#define OPTION(kind, letter, name, field) OPTION_##kind, letter, name, offsetof(SETTINGS, field)
#define OPTIONS_OF(field, table) OPTION_GROUP, 0, NULL, offsetof(SETTINGS, field), .group = (table)

/* What stood before the command; see global_options.h. */
struct global_options {
    bool paginate, no_pager, list_commands, list_options;
    const char *buildid_dir, *debugfs_dir;
    int verbosity;      /* as if -v were given so many times */
    struct pager pager; /* of --paginate, which leaves none for the command to start */
};

struct invocation {
    struct global_options globals;
    char **arguments; /* what is left after the options; ends with NULL */
    int argument_count;
    char **command_line; /* all of argv, unchanged; ends with NULL */
    int status;          /* the exit status if the command returns no error; 0 at first */
    /* Standard output, which is finished after a command that returns no error; and the pager that
     * the command may start for it. */
    struct out out;
    struct pager pager;
};

enum command_arguments {
    ARGUMENTS_NONE,
    ARGUMENTS_MIXED,      /* may stand between the options */
    ARGUMENTS_COMMAND,    /* the first one ends the options */
    ARGUMENTS_SUBCOMMAND, /* only a subcommand, which may be cut short or follow options */
};

struct command {
    const char *name;
    const char *summary;     /* one line, in lower case */
    const char *usage;       /* what follows "sonde NAME" */
    const char *description; /* paragraphs */
    const char *examples;    /* lines of "# why" and "sonde ..." */
    const struct option *options;
    /* perf's options that we refuse, split by spaces: "-W,--weight --kcore" */
    const char *lacks;
    const struct command *const *subcommands; /* named "NAME SUB"; ends with NULL; may be NULL */
    /* What it is under a link named perf, if some of its options mean other things there. */
    const struct command *as_perf;
    enum command_arguments arguments;
    size_t settings_size;
    const void *defaults; /* the settings before parsing; NULL for zeros */
    struct error *(*run)(void *settings, struct invocation *invocation);
};

#define COMMAND(name) extern const struct command name##_command;
#define HEADING(text)
#define BRIEF_HEADING(text)
#include "cli/commands.def"
#undef BRIEF_HEADING
#undef HEADING
#undef COMMAND

/* A line of commands.def: a command, or else the heading of those that follow. */
struct command_row {
    const struct command *command;
    const char *heading;
    bool brief;
};

/* Starts with a heading, and ends with a row that has neither. */
extern const struct command_row command_rows[];
/* In the order of commands.def; ends with NULL. */
extern const struct command *const all_commands[];
/* The error suggests the nearest name, or says that the command is perf's alone. */
MUST_USE struct error *command_find(const char *name, const struct command **found);
/* Its subcommand if the words begin by naming one, and that word is then skipped; else itself. */
const struct command *command_descend(const struct command *command, char ***words);
