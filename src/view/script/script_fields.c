#include "view/script/script_fields.h"

#include "base/input/lacked_name.h"
#include "base/text.h"

#include <strings.h>

#define WEIGHT_FIELDS (SHOW_WEIGHT | SHOW_INS_LAT | SHOW_RETIRE_LAT)
#define CODE_FIELDS (SHOW_IP | SHOW_SYM | SHOW_SYMOFF | SHOW_DSO)

static const struct field_name {
    const char *name;
    enum script_field field;
    uint64_t needs;     /* one of these sample types */
    const char *remedy; /* the option that records it */
} field_names[] = {
    {"comm", SHOW_COMM},
    {"tid", SHOW_TID, PERF_SAMPLE_TID},
    {"pid", SHOW_PID, PERF_SAMPLE_TID},
    {"time", SHOW_TIME, PERF_SAMPLE_TIME, "-T"},
    {"tod", SHOW_TOD, PERF_SAMPLE_TIME, "-k monotonic"},
    {"cpu", SHOW_CPU, PERF_SAMPLE_CPU, "--sample-cpu"},
    {"misc", SHOW_MISC},
    {"period", SHOW_PERIOD},
    {"event", SHOW_EVENT},
    {"trace", SHOW_TRACE},
    {"ip", SHOW_IP, PERF_SAMPLE_IP},
    {"sym", SHOW_SYM},
    {"symoff", SHOW_SYMOFF},
    {"dso", SHOW_DSO},
    {"dsoff", SHOW_DSOFF},
    {"srcline", SHOW_SRCLINE},
    {"addr", SHOW_ADDR, PERF_SAMPLE_ADDR, "-d"},
    {"data_src", SHOW_DATA_SRC, PERF_SAMPLE_DATA_SRC, "-d"},
    {"iregs", SHOW_IREGS, PERF_SAMPLE_REGS_INTR, "-I"},
    {"uregs", SHOW_UREGS, PERF_SAMPLE_REGS_USER, "--user-regs"},
    {"brstack", SHOW_BRSTACK, PERF_SAMPLE_BRANCH_STACK, "-b"},
    {"brstacksym", SHOW_BRSTACKSYM, PERF_SAMPLE_BRANCH_STACK, "-b"},
    {"brstackoff", SHOW_BRSTACKOFF, PERF_SAMPLE_BRANCH_STACK, "-b"},
    {"weight", SHOW_WEIGHT, PERF_SAMPLE_WEIGHT_TYPE, "-W"},
    {"ins_lat", SHOW_INS_LAT, PERF_SAMPLE_WEIGHT_STRUCT, "-W"},
    {"retire_lat", SHOW_RETIRE_LAT, PERF_SAMPLE_WEIGHT_STRUCT, "-W"},
    {"phys_addr", SHOW_PHYS_ADDR, PERF_SAMPLE_PHYS_ADDR, "--phys-data"},
    {"data_page_size", SHOW_DATA_PAGE_SIZE, PERF_SAMPLE_DATA_PAGE_SIZE, "--data-page-size"},
    {"code_page_size", SHOW_CODE_PAGE_SIZE, PERF_SAMPLE_CODE_PAGE_SIZE, "--code-page-size"},
    {"cgroup", SHOW_CGROUP, PERF_SAMPLE_CGROUP, "--all-cgroups"},
};

static const struct lacked_name lacking[] = {
    {"flags callindent brstackinsn brstackinsnlen brstackdisasm brcntr", "-F +brstacksym"},
    {"insn insnlen disasm", "sonde annotate"},
    {"srccode", "-F +srcline, or sonde annotate --source-only"},
    {"bpf-output synth", "-F +trace"},
    {"metric ipc", "sonde report --metrics or --ratio"},
    {"vcpu machine_pid", "-F +pid,+tid"},
    {0},
};

/* A field that we never print can be removed. */
static struct error *find_field(const char *name, bool removing, uint32_t *field)
{
    struct nearest_name nearest = {.wanted = name};
    for (size_t i = 0; i < COUNT_OF(field_names); i++) {
        *field = field_names[i].field;
        if (strcasecmp(name, field_names[i].name) == 0)
            return NULL;
        nearest_offer(&nearest, field_names[i].name);
    }
    *field = 0;
    AUTO_PTR(error_free) struct error *lacked = refuse_lacked_name(lacking, "field", name);
    if (lacked)
        return removing ? NULL : STEAL(lacked);
    return nearest_hint(&nearest, error_usage("'%s' is not a field", name));
}

static struct error *find_class(const char *name, int *class)
{
    static const char *const names[CLASS_COUNT] = {"hw", "sw", "trace", "raw", "break"};
    for (*class = 0; *class < CLASS_COUNT; ++*class)
        if (strcasecmp(name, names[*class]) == 0)
            return NULL;
    return error_usage("'%s' is not a type of event: use hw, sw, trace, raw or break", name);
}

struct error *script_fields_parse(void *argument, const char *text)
{
    struct script_fields *fields = argument;
    AUTO(arena_deinit) struct arena arena = {0};
    const char *colon = strchr(text, ':');
    int only = -1;
    if (colon)
        TRY(find_class(text_trim(arena_copy(&arena, text, (size_t)(colon - text))), &only));
    AUTO_VEC string_vec words = {0};
    text_split(colon ? colon + 1 : text, ",", &arena, &words);
    if (!colon && !words.count)
        return error_usage("expected fields, such as comm,tid,time,ip,sym");

    uint32_t added = 0, removed = 0;
    size_t signs = 0;
    VEC_FOREACH (word, &words) {
        bool removing = **word == '-', has_sign = removing || **word == '+';
        uint32_t field;
        TRY(find_field(*word + has_sign, removing, &field));
        signs += has_sign;
        added = removing ? added & ~field : added | field;
        removed = removing ? removed | field : removed & ~field;
    }
    if (signs && signs < words.count)
        return error_usage("either list the fields, or put + or - before each of them");
    if (added & SHOW_TRACE && colon && only != CLASS_TRACEPOINT)
        return error_usage("only tracepoints have the field 'trace'");
    for (int class = 0; class < CLASS_COUNT; class ++) {
        if (colon && class != only)
            continue;
        __typeof__(fields->by_class[0]) *choice = &fields->by_class[class];
        choice->replaced |= !signs;
        choice->added = (signs ? choice->added & ~removed : 0) | added;
        choice->removed = (signs ? choice->removed & ~added : 0) | removed;
    }
    return NULL;
}

static enum event_class class_of(const struct recording_event *event)
{
    switch (event->attr.base.type) {
    case PERF_TYPE_HARDWARE:
    case PERF_TYPE_HW_CACHE:
        return CLASS_HARDWARE;
    case PERF_TYPE_SOFTWARE:
        return CLASS_SOFTWARE;
    case PERF_TYPE_TRACEPOINT:
        return CLASS_TRACEPOINT;
    case PERF_TYPE_BREAKPOINT:
        return CLASS_BREAKPOINT;
    default:
        return CLASS_RAW;
    }
}

static bool has_field(const struct recording *recording, const struct recording_event *event,
                      const struct field_name *field)
{
    if (field->field == SHOW_TOD && !recording->features[FEATURE_CLOCK_DATA].data)
        return false;
    return !field->needs || event->attr.base.sample_type & field->needs;
}

struct error *script_fields_check(const struct script_fields *fields,
                                  const struct recording *recording)
{
    for (const struct field_name *field = field_names; field < field_names + COUNT_OF(field_names);
         field++) {
        const struct recording_event *lacks = NULL;
        bool found = false;
        VEC_FOREACH (event, &recording->events) {
            if (!(fields->by_class[class_of(*event)].added & field->field))
                continue;
            found |= has_field(recording, *event, field);
            lacks = lacks ? lacks : *event;
        }
        if (!lacks || found)
            continue;
        struct error *error = error_new("the samples of %s have no %s", lacks->name, field->name);
        return field->remedy ? error_hint(error, "record with %s", field->remedy) : error;
    }
    return NULL;
}

uint32_t script_fields_of(const struct script_fields *fields, const struct recording *recording,
                          const struct recording_event *event, bool with_stack, uint32_t also)
{
    enum event_class class = class_of(event);
    uint32_t shown = also | SHOW_COMM | SHOW_TID | SHOW_CPU | SHOW_TIME | SHOW_EVENT;
    if (class == CLASS_TRACEPOINT)
        shown |= SHOW_TRACE | (with_stack ? CODE_FIELDS : 0);
    else
        shown |= SHOW_PERIOD | CODE_FIELDS;
    if (event->attr.base.type == PERF_TYPE_RAW)
        shown |= SHOW_ADDR | SHOW_DATA_SRC | WEIGHT_FIELDS | SHOW_PHYS_ADDR | SHOW_DATA_PAGE_SIZE |
                 SHOW_CODE_PAGE_SIZE;
    shown = fields->by_class[class].replaced ? 0 : shown & ~fields->by_class[class].removed;
    shown |= fields->by_class[class].added;
    shown |= shown & SHOW_DSOFF ? SHOW_DSO : 0;
    for (size_t i = 0; i < COUNT_OF(field_names); i++)
        if (!has_field(recording, event, &field_names[i]))
            shown &= ~(uint32_t)field_names[i].field;
    return shown;
}
