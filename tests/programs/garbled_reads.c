/* A preloaded library that damages one in 40 of the reads of another process, by $GARBLE_SEED. The
 * first ones are spared, since nothing more is read of a JVM whose tables are bad. */
#define _GNU_SOURCE
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

static uint64_t mix(uint64_t value)
{
    value = (value ^ value >> 31) * 0x9e3779b97f4a7c15;
    return value ^ value >> 29;
}

ssize_t process_vm_readv(pid_t pid, const struct iovec *ours, unsigned long our_count,
                         const struct iovec *theirs, unsigned long their_count, unsigned long flags)
{
    static _Atomic uint64_t reads;
    ssize_t got = syscall(SYS_process_vm_readv, pid, ours, our_count, theirs, their_count, flags);
    uint64_t number = ++reads;
    uint64_t random = mix(mix(number + (strtoull(getenv("GARBLE_SEED"), NULL, 10) << 32)));
    if (got <= 0 || our_count != 1 || number < 600 || random % 40)
        return got;
    for (ssize_t i = 0; i <= got / 32; i++) {
        random = mix(random + 1);
        ((uint8_t *)ours->iov_base)[random % (uint64_t)got] =
            random >> 40 & 1 ? 0xff : random >> 48;
    }
    return got;
}
