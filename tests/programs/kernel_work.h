/* What the parts of kernel_work share. */
#pragma once
#define _GNU_SOURCE

#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define CHECKED(call) checked((call), #call)

static inline int checked(long result, const char *call)
{
    if (result < 0) {
        perror(call);
        exit(1);
    }
    return (int)result;
}

static inline void tell(const char *name, long value)
{
    fprintf(stderr, "@%s %ld\n", name, value);
}

static inline void nap(int milliseconds)
{
    syscall(SYS_nanosleep, &(struct timespec){milliseconds / 1000, milliseconds % 1000 * 1000000L},
            0);
}

void streams(void), datagrams(void), devices(void), flood(void), silence(void), audit(void);
void vectors(void), heap(void), masks(void), bad_stack(void), keys(void);
