#include "probe/spec/pattern.h"
#include "probe/target_files.h"
#include "stap/probes/points.h"

#include <glob.h>

struct error *process_find_program(struct stap_session *session, const char *name,
                                   const char **path)
{
    const char *found = command_program(name, &session->arena);
    AUTO_FREE char *real = found ? realpath(found, NULL) : NULL;
    if (!real && !session->recording)
        return error_new("cannot find the program '%s'%s", name,
                         strchr(name, '/') ? "" : " in PATH");
    *path = arena_strdup(&session->arena, real ? real : name);
    return NULL;
}

static struct error *resolve_library(struct stap_point_reader *reader, const char *program,
                                     const char *pattern)
{
    struct stap_session *session = reader->session;
    AUTO_VEC string_vec libraries = {0};
    AUTO_VEC string_vec chosen = {0};
    if (session->recording || (strchr(pattern, '/') && !glob_has_wildcard(pattern)))
        VEC_PUSH(&chosen, pattern);
    else if (reader->origin.pid)
        TRY(process_files(reader->origin.pid, &session->arena, &libraries));
    else
        program_libraries(program, &session->arena, &libraries);
    VEC_FOREACH (library, &libraries)
        if (path_matches(pattern, *library))
            VEC_PUSH(&chosen, *library);
    if (!chosen.count)
        return error_new("%s loads no library that matches '%s'\n"
                         "give the whole path of one that it opens later",
                         program, pattern);
    if (!reader->origin.pid)
        reader->origin.program = program;
    return point_resolve_in_each(
        reader, &chosen, arena_printf(&session->arena, "process(\"%s\").library", program), false);
}

/* The file that a point means when it names none. */
static struct error *own_program(struct stap_point_reader *reader, const char **path)
{
    struct stap_session *session = reader->session;
    int pid = reader->origin.pid ? reader->origin.pid : session->options->pid;
    if (session->recording)
        return process_find_program(session, "*", path);
    if (!pid && session->needs_shell)
        return error_new("'%s' is not a plain command of a program that exists, so it does not say "
                         "which program is meant\nwrite process(\"PATH\")",
                         session->options->command);
    if (!pid && session->command)
        return process_find_program(session, session->command[0], path);
    if (!pid)
        return error_new("nothing says which program is meant\n"
                         "write process(\"PATH\"), or give -c or -x");
    AUTO_VEC string_vec files = {0};
    TRY(process_files(pid, &session->arena, &files));
    *path = files.count ? files.items[0] : NULL;
    return *path ? NULL : error_new("process %d runs no program", pid);
}

static struct error *resolve_in_program(struct stap_point_reader *reader, const char *path)
{
    struct stap_site_origin *origin = &reader->origin;
    struct stap_point_reader rest = *reader;
    origin->is_thread = point_take(reader, "thread");
    origin->is_return = point_take(reader, "end");
    if (origin->is_return || point_take(reader, "begin")) {
        origin->program = path;
        return point_add_site(reader, ORIGIN_TASK);
    }
    *reader = rest;
    if (point_take(reader, "syscall")) {
        origin->program = path;
        return point_resolve_syscall(reader, NULL);
    }
    if (point_is_over(reader) || reader->next->type == STAP_VOID)
        return code_points_resolve(*reader, "process", path, NULL);
    TRY(path ? NULL : own_program(reader, &path));
    const char *library;
    if (point_take_string(reader, "library", &library))
        return resolve_library(reader, path, library);
    return code_points_resolve(
        *reader, arena_printf(&reader->session->arena, "process(\"%s\")", path), path, NULL);
}

struct error *process_points_resolve(struct stap_point_reader *reader, const char *name)
{
    const char *path = NULL;
    reader->origin.of_process = true;
    if (!name || !glob_has_wildcard(name) || reader->session->recording) {
        TRY(name ? process_find_program(reader->session, name, &path) : NULL);
        return resolve_in_program(reader, path);
    }
    AUTO(globfree) glob_t found = {0};
    AUTO_PTR(error_free) struct error *error = NULL;
    if (glob(name, 0, NULL, &found) != 0)
        return error_new("no program matches '%s'", name);
    size_t before = reader->sites->count;
    for (size_t i = 0; i < found.gl_pathc; i++) {
        struct stap_point_reader one = *reader;
        struct error *failure = process_find_program(reader->session, found.gl_pathv[i], &path);
        error = error_first(error, failure ? failure : resolve_in_program(&one, path));
    }
    return reader->sites->count > before ? NULL : STEAL(error);
}
