/* POSIX extended regular expressions, over bytes. */
#pragma once

#include "base/memory.h"

#include <regex.h>

/* Refuses those that would take libc unbounded time or memory. */
MUST_USE struct error *stap_regex_compile(regex_t *regex, const char *pattern);
