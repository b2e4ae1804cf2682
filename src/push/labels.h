/* The labels that tell one series of profiles from another, within the server's default limits. */
#pragma once

#include "base/arena.h"
#include "base/vec.h"

struct push_label {
    const char *name, *value;
};

typedef VEC(struct push_label) push_label_vec;

/* Appends those of --label. */
MUST_USE struct error *push_labels_parse(const string_vec *texts, struct arena *arena,
                                         push_label_vec *labels);
/* Appends it, as valid text of a size that the server takes, unless the name is there already or
 * the value is NULL or empty. */
void push_labels_offer(push_label_vec *labels, struct arena *arena, const char *name,
                       const char *value);

/* The short id of the container that a cgroup is in, or NULL. */
const char *cgroup_container(const char *path, struct arena *arena);
/* The name of the innermost systemd service that a cgroup is in, without its instance; or NULL. */
const char *cgroup_service(const char *path, struct arena *arena);
/* Whether it is a unit for one login or one run, whose name would make a new series each time. */
bool cgroup_is_transient(const char *path);

/* The text with an underscore for each character that a name may not have. */
const char *push_name_of(const char *text, struct arena *arena);
