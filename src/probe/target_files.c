#include "probe/target_files.h"

#include "base/out.h"
#include "base/proc.h"
#include "base/text.h"
#include "binary/live_process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

const char *command_program(const char *command, struct arena *arena)
{
    const char *path = file_find_program(command, arena);
    AUTO_CLOSE int fd = path ? open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC) : -1;
    char head[256] = "";
    if (fd < 0 || pread(fd, head, sizeof head - 1, 0) < 2 || !text_after(head, "#!"))
        return path;
    head[strcspn(head, "\n")] = '\0';
    AUTO_VEC string_vec words = {0};
    text_split(head + 2, " \t", arena, &words);
    if (words.count > 1 && text_equals(path_basename(words.items[0]), "env"))
        return file_find_program(words.items[1], arena);
    return words.count ? words.items[0] : NULL;
}

static char *output_of(char *const arguments[])
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC))
        return NULL;
    AUTO_CLOSE int reader = ends[0];
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    pid_t child;
    int failure = posix_spawn(&child, arguments[0], &actions, NULL, arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    if (failure)
        return NULL;
    AUTO(out_deinit) struct out text = {0};
    for (ssize_t size; (size = read(reader, out_reserve(&text, PIPE_BUF), PIPE_BUF)) > 0;)
        text.length += (size_t)size;
    waitpid(child, NULL, 0);
    return out_take(&text);
}

void program_libraries(const char *program, struct arena *arena, string_vec *paths)
{
    AUTO_PTR(elf_file_close) struct elf_file *file = NULL;
    AUTO_PTR(error_free) struct error *unreadable = elf_file_open(program, &file);
    const struct elf_segment *segment = unreadable ? NULL : elf_file_segment(file, PT_INTERP);
    AUTO_FREE char *real = realpath(program, NULL);
    if (!segment || !real)
        return;
    struct cursor linker = elf_file_slice(file, segment->offset, segment->file_size);
    AUTO_FREE char *text = output_of((char *[]){arena_strdup(arena, cursor_string(&linker)),
                                                arena_strdup(arena, "--list"), real, NULL});

    /* Lines are "\tNAME => PATH (ADDRESS)" or "\tPATH (ADDRESS)". */
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        const char *arrow = strstr(line, " => "), *end = strrchr(line, '(');
        const char *path = arrow ? arrow + strlen(" => ") : line + strspn(line, "\t ");
        if (end && end > path && memchr(path, '/', (size_t)(end - path)))
            VEC_PUSH(paths, arena_copy(arena, path, (size_t)(end - 1 - path)));
    }
}

static void add_file(int pid, const struct proc_mapping *line, struct arena *arena,
                     string_vec *paths)
{
    AUTO_FREE char *path = live_binary_path(&(struct binary_key){.path = line->path,
                                                                 .inode = line->inode,
                                                                 .pid = pid,
                                                                 .start = line->start,
                                                                 .end = line->end});
    VEC_PUSH(paths, arena_strdup(arena, path));
}

struct error *process_files(int pid, struct arena *arena, string_vec *paths)
{
    AUTO_FREE char *maps = NULL;
    pid = proc_live_thread(pid);
    TRY(error_context(file_read(arena_printf(arena, "/proc/%d/maps", pid), &maps, NULL),
                      "cannot inspect process %d", pid));
    const char *link = arena_printf(arena, "/proc/%d/exe", pid);
    char program[PATH_MAX] = "";
    struct stat status;
    if (readlink(link, program, sizeof program - 1) > 0 && stat(link, &status) == 0)
        add_file(pid, &(struct proc_mapping){.path = program, .inode = status.st_ino}, arena,
                 paths);
    struct proc_mapping line;
    for (char *rest = maps; proc_mapping_next(&rest, &line);)
        if (*line.path == '/' && (line.prot & PROT_EXEC) && !text_equals(line.path, program))
            add_file(pid, &line, arena, paths);
    return NULL;
}
