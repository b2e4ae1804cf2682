#include "probe/sites/shadow_stack.h"

#include <ctype.h>

bool shadow_stack_is_allowed(const struct elf_file *file)
{
    struct cursor note = elf_file_read(file, ".note.gnu.property");
    cursor_take(&note, sizeof(Elf64_Nhdr) + sizeof "GNU");
    while (file->arch == ARCH_X86_64 && cursor_left(&note)) {
        uint32_t type = cursor_u32(&note);
        struct cursor value = cursor_take(&note, ALIGN_UP((uint64_t)cursor_u32(&note), 8));
        if (type == GNU_PROPERTY_X86_FEATURE_1_AND)
            return cursor_u32(&value) & GNU_PROPERTY_X86_FEATURE_1_SHSTK;
    }
    return false;
}

static bool environment_turns_it_on(void)
{
    const char *tunables = getenv("GLIBC_TUNABLES");
    const char *name = tunables ? strstr(tunables, "SHSTK") : NULL;
    return name && name > tunables && name[-1] != '-';
}

static bool some_process_has_one(void)
{
    AUTO_FREE char *cpus = file_read_trimmed("/proc/cpuinfo");
    if (!cpus || !strstr(cpus, " user_shstk"))
        return false;
    AUTO(arena_deinit) struct arena arena = {0};
    AUTO_VEC string_vec names = {0};
    error_free(file_list("/proc", &arena, &names));
    VEC_FOREACH (name, &names) {
        AUTO_FREE char *status =
            isdigit((unsigned char)**name) ? file_read_trimmed("/proc/%s/status", *name) : NULL;
        if (status && strstr(status, "\nx86_Thread_features:\tshstk"))
            return true;
    }
    return false;
}

bool shadow_stack_is_likely(const struct elf_file *file)
{
    static bool is_known, is_on;
    if (!shadow_stack_is_allowed(file))
        return false;
    if (!is_known)
        is_on = environment_turns_it_on() || some_process_has_one();
    is_known = true;
    return is_on;
}
