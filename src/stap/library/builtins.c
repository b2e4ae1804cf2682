#include "stap/library/builtins.h"

#include "base/text.h"

#include <fnmatch.h>

const struct stap_builtin *const stap_language_builtins[] = {
    stap_string_builtins, stap_number_builtins, stap_session_builtins, NULL};

bool stap_is_point_name(const struct stap_builtin *builtin)
{
    return builtin && (text_equals(builtin->name, "pn") || text_equals(builtin->name, "pp"));
}

enum stap_type stap_signature_type(const struct stap_builtin *builtin, size_t position)
{
    char letter = builtin->signature[position ? position + 1 : 0];
    if (letter == 'v')
        return STAP_VOID;
    return letter == 's' ? STAP_STRING : STAP_LONG;
}

bool stap_needs_guru_mode(const char *name)
{
    static const char *const patterns[] = {"set_kernel_*", "set_user_*", "set_*_arg", "raise",
                                           "panic",        "mdelay",     "udelay",    "printk",
                                           "ftrace",       "dump_stack"};
    for (size_t i = 0; i < COUNT_OF(patterns); i++)
        if (fnmatch(patterns[i], name, 0) == 0)
            return true;
    return false;
}

const char *stap_why_lacking(const char *name)
{
    static const char search[] = "it needs a search of the kernel's tables, which no hit can make";
    static const char snmp[] = "it serves the probes of the SNMP counters, which there are not";
    static const char *const reasons[][2] = {
        {"addr_to_node", search},
        {"pid2task", search},
        {"task_start_time", search},
        {"ipmib_*", snmp},
        {"*mib_filter_key", snmp},
        {"nfsderror", "there is no nfsd family; a tracepoint's $status has the number"},
        {"module_size", "a script is not a kernel module"},
        {"target_set_report", "only membership is kept, which target_set_pid() tells"},
        {"task_backtrace", "only the current task's stack is copied at a hit"},
        {"switch_file", "the output goes to one file, and is not rotated"}};
    for (size_t i = 0; i < COUNT_OF(reasons); i++)
        if (fnmatch(reasons[i][0], name, 0) == 0)
            return reasons[i][1];
    return NULL;
}
