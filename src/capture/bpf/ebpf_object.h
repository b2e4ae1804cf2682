/* The one way to load eBPF: an object that clang built from a .bpf.c file, opened, adjusted and
 * then loaded by libbpf. Nothing is pinned, so the kernel removes all of it when this process ends,
 * in whatever way. Programs and maps go by their names in the source. */
#pragma once

#include "base/vec.h"

/* A zeroed object is closed. */
struct ebpf_object {
    struct bpf_object *libbpf;
    VEC(struct bpf_link *) links;
    VEC(struct map_insertion *) insertions;
};

/* Both fail quickly, and say why, if this user or this kernel cannot load tracing programs. */
MUST_USE struct error *ebpf_check_permission(void);
MUST_USE struct error *ebpf_object_init(struct ebpf_object *object, const void *image, size_t size);
void ebpf_object_deinit(struct ebpf_object *object);

/* Before loading. */
void ebpf_object_want(struct ebpf_object *object, const char *program, bool wanted);
void ebpf_object_resize(struct ebpf_object *object, const char *map, uint32_t entries);
/* Sets the one constant that the source has put in `section`. */
void ebpf_object_define(struct ebpf_object *object, const char *section, uint32_t value);
/* Puts an existing map, such as a ring, in the place of one that the source declares. */
MUST_USE struct error *ebpf_object_use_map(struct ebpf_object *object, const char *map, int fd);

/* `least_kernel` is for the error. */
MUST_USE struct error *ebpf_object_load(struct ebpf_object *object, const char *least_kernel);

/* After loading. The descriptors are the object's; that of an unwanted program is negative. */
int ebpf_object_program(const struct ebpf_object *object, const char *program);
int ebpf_object_map(const struct ebpf_object *object, const char *map);
MUST_USE struct error *ebpf_object_set(const struct ebpf_object *object, const char *map,
                                       const void *key, const void *value);
/* The first starts to put a map into an array of maps, and `fd` may then be closed. The second
 * waits for all that were started, which takes no longer for many than for one. */
void ebpf_object_insert_map(struct ebpf_object *object, const char *map, uint32_t index, int fd);
MUST_USE struct error *ebpf_object_await_maps(struct ebpf_object *object);
/* Runs a program where its section's name says, until the object is closed. */
MUST_USE struct error *ebpf_object_attach(struct ebpf_object *object, const char *program);

/* Our pid namespace, for bpf_get_ns_current_pid_tgid(). In the first one, where that is not needed,
 * both are left as they are. */
void ebpf_pid_namespace(unsigned long long *device, unsigned long long *inode);

/* How often a loaded program did not run because it would have interrupted another. */
uint64_t ebpf_program_misses(int fd);
