/* The parts of a wait in words, for sort keys and views. All append unescaped text. */
#pragma once

#include "profile/waits/wait_table.h"

/* "cache.lock", "/var/log/app", "[a child]", "[a CPU]", "[kernel: folio_wait_bit]" */
void wait_write_object(const struct profile_wait *wait, struct out *out);
/* The waker or holder: "flush (cache.c:40)", "[process sshd]", "[a timer]", "[not ended]" */
void wait_write_actor(const struct profile_wait *wait, const struct wait_actor *actor,
                      struct out *out);
