/* One tracepoint's format, as tracefs has it: where its fields are, and what they hold. */
#pragma once

#include "base/arena.h"
#include "base/map.h"
#include "expr/value.h"

enum tracepoint_field_form {
    TRACEPOINT_NUMBER,
    TRACEPOINT_STRING,
    TRACEPOINT_NUMBERS,
    TRACEPOINT_STRINGS, /* an array of locations, as probes make for :string[N] */
};

struct tracepoint_field {
    const char *name;
    size_t offset, size;
    size_t item_size; /* of a number, or of an array's elements; 0 if the format does not tell */
    enum tracepoint_field_form form;
    enum value_kind kind;             /* of its value: text, unless it is one number */
    const struct number_style *style; /* hexadecimal if it is a pointer or is printed so */
    bool is_signed, is_pointer, big_endian;
    bool is_array;    /* of fixed size or not */
    bool is_dynamic;  /* it holds the place and size of its contents */
    bool is_relative; /* and that place counts from the field's end */
    bool is_bytes;    /* an array of char, u8 or s8, all of which perf takes for strings */
    bool in_kernel;   /* the kernel's filters see the same value as we do */
    /* In a probe: see event/probe_fields.h. */
    bool is_companion; /* it only helps to read another, and so is not for showing */
    bool is_symbol;    /* an address that is shown by name */
    const struct tracepoint_field *width; /* of a signed bit-field */
    struct field_companions *companions;  /* NULL unless its value is put together from several */
};

/* What the formats of one recording share. */
struct tracepoint_machine {
    bool big_endian;
    size_t long_size;
    struct map strings; /* the kernel's constants that fields point at, by address */
};

struct tracepoint_format {
    const char *name; /* "SYSTEM:EVENT" */
    uint64_t id;
    VEC(struct tracepoint_field) common, fields; /* the second are its own; both are in the arena */
    const char *print;                           /* what follows "print fmt:" */
    const struct tracepoint_machine *machine;
};

/* NULL if the text lacks a name or an id. Fields that cannot be understood are left out. */
struct tracepoint_format *tracepoint_format_parse(const char *system, const char *text,
                                                  const struct tracepoint_machine *machine,
                                                  struct arena *arena);
/* The bits of the field common_flags that say what the task was interrupted by. */
enum {
    TRACEPOINT_IN_HARD_IRQ = 0x08,
    TRACEPOINT_IN_SOFT_IRQ = 0x10,
    TRACEPOINT_IN_NMI = 0x40,
};

/* A common field or one of its own, or NULL. */
const struct tracepoint_field *tracepoint_field_find(const struct tracepoint_format *format,
                                                     const char *name);
