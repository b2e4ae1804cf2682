/* The files of a running process, as it sees them through its own namespaces. */
#pragma once

#include "binary/catalog.h"
#include "binary/elf/elf_file.h"

/* Opens the BINARY_FILE that `key` describes, if it is still that file. On success `*fd` is open
 * too, unless `fd` is NULL. Returns NULL if the file cannot be had. */
struct elf_file *live_open_binary(const struct binary_key *key, int *fd);
/* The plainest path that leads us to that file; if it cannot be had, the one that would. */
ALLOCATOR char *live_binary_path(const struct binary_key *key);
/* An O_PATH descriptor, or -1. Symbolic links are resolved as by a process with that root, except
 * before Linux 5.6. */
int live_open_in_root(int root, const char *path, int flags);
/* The kernel's vDSO for programs like ours, or NULL. */
struct elf_file *live_open_vdso(void);

/* Where a process keeps its JIT files. It stays valid after the process has gone. */
struct live_jit {
    int pid, inner_pid; /* the second is what the process itself sees */
    uid_t uid;
    time_t started;
    uint64_t clock_offset; /* what its time namespace adds to CLOCK_MONOTONIC */
    int root_fd, tmp_fd;
};

/* If the process has gone already, our own namespace and user stand in, and this returns false. */
bool live_jit_init(struct live_jit *jit, int pid);
/* Likewise, but the parent's namespace and user stand in. */
void live_jit_init_fork(struct live_jit *jit, int pid, const struct live_jit *parent);
void live_jit_deinit(struct live_jit *jit);

/* These return a descriptor of a regular file that is ours, root's or the process's own, or -1.
 * errno is then EPERM if somebody else's was there. */
int live_jit_open_map(const struct live_jit *jit);
int live_jit_open_dump(const struct live_jit *jit, const char *path);
/* The same test for any path; `owner` is the one other user that is believed. */
int jit_file_open(const char *path, uid_t owner, time_t not_before);
