#include "query/syscall/table.h"

#include "base/file.h"
#include "event/tracefs.h"
#include "query/syscall_names.h"

#include <asm/unistd.h>
#include <fnmatch.h>

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"
#define SYSCALL(name) [__NR_##name] = #name,
static const char *const known_to_headers[SYSCALL_LIMIT] = {SYSCALL_NAMES};

/* Calls since Linux 6.1, which have the same numbers on every architecture. */
enum {
    FIRST_NEWER = 451
};
static const char *const newer[] = {
    "cachestat",         "fchmodat2",         "map_shadow_stack", "futex_wake",
    "futex_wait",        "futex_requeue",     "statmount",        "listmount",
    "lsm_get_self_attr", "lsm_set_self_attr", "lsm_list_modules", "mseal",
    "setxattrat",        "getxattrat",        "listxattrat",      "removexattrat",
    "open_tree_attr",    "file_getattr",      "file_setattr",     "listns",
};

/* Calls that tracefs knows by the name of their implementation. */
static const char *const renamed[][2] = {
    {"stat", "newstat"},           {"fstat", "newfstat"},      {"lstat", "newlstat"},
    {"uname", "newuname"},         {"sendfile", "sendfile64"}, {"umount2", "umount"},
#ifdef __aarch64__
    {"fadvise64", "fadvise64_64"},
#endif
};

const char *syscall_name(long number)
{
    if (number >= FIRST_NEWER && number < FIRST_NEWER + (long)COUNT_OF(newer))
        return newer[number - FIRST_NEWER];
    return number >= 0 && number < SYSCALL_LIMIT ? known_to_headers[number] : NULL;
}

bool syscall_set_match(struct syscall_set *set, const char *glob, bool wanted)
{
    bool matched = false;
    for (long number = 0; number < SYSCALL_LIMIT; number++) {
        const char *name = syscall_name(number);
        if (name ? fnmatch(glob, name, FNM_CASEFOLD) == 0 : text_equals(glob, "*")) {
            set->has[number] = wanted;
            matched = true;
        }
    }
    return matched;
}

void syscall_set_filter(const struct syscall_set *set, struct out *filter)
{
    if (!memchr(set->has, false, sizeof set->has))
        return;
    /* The exit of rt_sigreturn has lost its number. */
    out_string(filter, set->has[__NR_rt_sigreturn] ? "id == -1" : "");
    /* That of a successful execveat has the number of execve. */
    if (set->has[__NR_execveat] && !set->has[__NR_execve])
        out_printf(filter, "%sid == %d", filter->length ? " || " : "", __NR_execve);
    for (int first = 0, end; first < SYSCALL_LIMIT; first = end + 1) {
        for (end = first; end < SYSCALL_LIMIT && set->has[end];)
            end++;
        out_string(filter, end > first && filter->length ? " || " : "");
        if (end == first + 1)
            out_printf(filter, "id == %d", first);
        else if (end > first)
            out_printf(filter, "(id >= %d && id < %d)", first, end);
    }
}

void syscalls_suggest(struct nearest_name *nearest)
{
    for (long number = 0; number < SYSCALL_LIMIT; number++)
        if (syscall_name(number))
            nearest_offer(nearest, syscall_name(number));
}

static bool is_one_of(const char *word, const char *words)
{
    size_t size = strlen(word);
    for (const char *at = words; (at = strstr(at, word)); at += size)
        if ((at == words || at[-1] == ',') && (at[size] == ',' || !at[size]))
            return true;
    return false;
}

static bool is_string(const char *call, const char *type, const char *name)
{
    if (text_equals(type, "const char *"))
        return !is_one_of(name, "buf,u_msg_ptr,cmdline_ptr");
    return text_equals(type, "char *") && is_one_of(call, "mount,umount2,utime,utimes");
}

static enum copy_kind copy_kind_of(const char *call, const char *type, const char *name)
{
    if (is_string(call, type, name))
        return COPY_TEXT;
    if (text_equals(name, "argv"))
        return COPY_ARGV;
    bool fills = is_one_of(call, "accept,accept4,getsockname,getpeername,recvfrom,recvmsg");
    if (strstr(type, "struct sockaddr "))
        return fills ? COPY_ADDRESS_OUT : COPY_ADDRESS;
    if (strstr(type, "struct user_msghdr "))
        return fills ? COPY_MESSAGE_OUT : COPY_MESSAGE;
    bool is_descriptor = (text_ends_with(name, "fd") && !text_equals(name, "max_fd")) ||
                         is_one_of(name, "fildes,fd_in,fd_out,fdin,fdout");
    return is_descriptor && !strchr(type, '*') ? COPY_DESCRIPTOR : COPY_NOTHING;
}

static struct hit_field describe_argument(const char *call, const char *type, const char *name)
{
    struct hit_field field = {.name = name,
                              .kind = VALUE_UNSIGNED,
                              .style = syscall_argument_style(call, name),
                              .size = 8};
    const char *bare = text_after(type, "const ") ? text_after(type, "const ") : type;
    if (strchr(type, '*') || text_after(bare, "cap_user_")) {
        field.kind = copy_kind_of(call, type, name) ? VALUE_TEXT : VALUE_UNSIGNED;
        field.style = &hex_style;
    } else if (is_one_of(bare, "int,__s32,pid_t,clockid_t,key_t,key_serial_t,mqd_t,timer_t") ||
               text_equals(name, "fd")) {
        field.kind = VALUE_SIGNED;
        field.size = 4;
    } else if (is_one_of(bare, "unsigned,unsigned int,u32,__u32,uid_t,gid_t,qid_t,rwf_t") ||
               text_after(bare, "enum ")) {
        field.size = 4;
    } else if (is_one_of(bare, "long,off_t,loff_t")) {
        field.kind = VALUE_SIGNED;
    } else if (text_equals(bare, "umode_t")) {
        field.size = 2;
        field.style = &octal_style;
    }
    return field;
}

/* In tracefs each is a line such as "\tfield:const char * filename;\toffset:24;...". */
static const char *find_declarations(struct syscall_table *table, const char *name)
{
    if (table->recorded) {
        const char *line = strstr(table->recorded, arena_printf(&table->arena, "\n%s:", name));
        line = line ? line + strlen(name) + 2 : NULL;
        return line ? arena_copy(&table->arena, line, strcspn(line, "\n")) : NULL;
    }
    for (size_t i = 0; i < COUNT_OF(renamed); i++)
        name = text_equals(name, renamed[i][0]) ? renamed[i][1] : name;
    AUTO_FREE char *format =
        table->tracefs
            ? file_read_trimmed("%s/events/syscalls/sys_enter_%s/format", table->tracefs, name)
            : NULL;
    if (!format)
        return NULL;
    AUTO(out_deinit) struct out all = {0};
    for (const char *next = strstr(format, "__syscall_nr;");
         next && (next = strstr(next, "\tfield:"));) {
        next += strlen("\tfield:");
        if (text_after(next, "__data_loc"))
            break;
        out_printf(&all, "%.*s;", (int)strcspn(next, ";"), next);
    }
    return arena_strdup(&table->arena, out_peek(&all));
}

static void find_path(struct syscall_type *type)
{
    for (size_t i = type->hit.fields.count - 2; i--;) {
        const char *name = type->hit.fields.items[i].name;
        enum copy_kind kind = type->copies.arguments[i];
        if (kind != COPY_DESCRIPTOR &&
            (kind != COPY_TEXT || !is_one_of(name, "filename,pathname,path,oldname,specialfile")))
            continue;
        type->has_folder = (text_ends_with(name, "dfd") || type->is_exec) &&
                           kind == COPY_DESCRIPTOR && i + 1 < SYSCALL_MOST_ARGUMENTS &&
                           type->copies.arguments[i + 1] == COPY_TEXT;
        type->path_argument = (uint8_t)i;
        type->hit.has_path = true;
    }
}

static void describe(struct syscall_type *call, const char *declarations, struct arena *arena)
{
    struct hit_type *type = &call->hit;
    for (char *rest = declarations ? arena_strdup(arena, declarations) : NULL;
         rest && type->fields.count < SYSCALL_MOST_ARGUMENTS;) {
        char *declaration = strsep(&rest, ";"), *name = strrchr(declaration, ' ');
        if (!name || name[1 + strspn(name + 1, NAME_CHARACTERS)])
            break;
        *name++ = 0;
        enum copy_kind kind = copy_kind_of(type->name, declaration, name);
        call->copies.arguments[type->fields.count] = kind;
        call->copies.any |= kind != COPY_NOTHING;
        VEC_PUSH(&type->fields, describe_argument(type->name, declaration, name));
    }
    for (int i = 0; !declarations && i < SYSCALL_MOST_ARGUMENTS; i++)
        VEC_PUSH(&type->fields, (struct hit_field){.name = arena_printf(arena, "arg%d", i),
                                                   .kind = VALUE_UNSIGNED,
                                                   .style = &hex_style,
                                                   .size = 8});
    bool gives_address = is_one_of(type->name, "mmap,mremap,brk,shmat");
    VEC_PUSH(&type->fields, (struct hit_field){.name = "ret",
                                               .kind = VALUE_SIGNED,
                                               .style = gives_address ? &hex_style : NULL});
    VEC_PUSH(&type->fields, (struct hit_field){.name = "errno", .kind = VALUE_TEXT});
}

const struct syscall_type *syscall_table_find(struct syscall_table *table, int64_t number,
                                              bool foreign)
{
    uint64_t key = key_pair(foreign, (uint32_t)number);
    struct syscall_type *type = map_get_pointer(&table->types, key);
    if (type)
        return type;
    if (!table->types.count && !table->recorded)
        error_free(tracefs_locate(&table->tracefs));
    const char *name = foreign ? NULL : syscall_name(number);
    const char *declarations = name ? find_declarations(table, name) : NULL;
    if (!name)
        name = arena_printf(&table->arena, "syscall%s_%d", foreign ? "32" : "", (int)number);
    type = ARENA_NEW(&table->arena, struct syscall_type);
    *type = (struct syscall_type){
        .hit = {.name = name, .shape = HIT_SYSCALL, .filter = table->filter},
        .declarations = declarations,
        .number = number,
        .is_exec = text_after(name, "execve"),
        .never_returns = is_one_of(name, "exit,exit_group"),
        .makes_task = text_after(name, "clone") || text_ends_with(name, "fork"),
    };
    describe(type, declarations, &table->arena);
    find_path(type);
    map_set_pointer(&table->types, key, type);
    return type;
}

void syscall_table_list(struct syscall_table *table, const struct syscall_set *set,
                        hit_type_vec *types)
{
    for (int number = 0; number < SYSCALL_LIMIT; number++)
        if (set->has[number] && syscall_name(number))
            VEC_PUSH(types, &syscall_table_find(table, number, false)->hit);
}

void syscall_table_deinit(struct syscall_table *table)
{
    MAP_FOREACH (slot, &table->types)
        VEC_FREE(&((struct syscall_type *)map_slot_pointer(slot))->hit.fields);
    map_deinit(&table->types);
    arena_deinit(&table->arena);
    free(table->tracefs);
}

const char *syscall_error_name(int64_t result)
{
    enum {
        FIRST_INTERNAL = 512,
        LAST_ERROR = 4095
    };
    static const char *const internal[] = {"ERESTARTSYS", "ERESTARTNOINTR", "ERESTARTNOHAND",
                                           "ENOIOCTLCMD", "ERESTART_RESTARTBLOCK"};
    if (result >= 0 || result < -LAST_ERROR)
        return NULL;
    if (-result >= FIRST_INTERNAL && -result < FIRST_INTERNAL + (int)COUNT_OF(internal))
        return internal[-result - FIRST_INTERNAL];
    const char *name = strerrorname_np((int)-result);
    return name ? name : "EUNKNOWN";
}
