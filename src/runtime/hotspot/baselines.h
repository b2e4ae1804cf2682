/* The counters of the JVMs that a capture attaches to, read before its first sample. Without them,
 * nothing could be proved of the samples that come before sonde has met the process's records. */
#pragma once

#include "capture/live.h"
#include "runtime/hotspot/jvm.h"

/* NULL if there is no such JVM. */
void *jvm_baselines_create(struct live_capture *live);
/* These accept NULL. */
void jvm_baselines_destroy(void *baselines);
/* Initialises the `reclaim` of a JVM that is ready, if it is one of them. */
bool jvm_baselines_take(const void *baselines, struct jvm *jvm);
