/* The names of the constants that system calls take, without their prefixes, as perf shows them. */
#include "query/syscall/table.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <linux/futex.h>
#include <sched.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

/* clang-format off */
#define BITS(prefix, name) {(uint64_t)prefix##name, (uint64_t)prefix##name, #name, #prefix #name}
#define PART(prefix, name, mask) {prefix##name, mask, #name, #prefix #name}
#define IS(prefix, name) {(uint64_t)prefix##name, UINT64_MAX, #name, #prefix #name}
#define STYLE(style, radix, ...) \
    static const struct number_style style = {radix, (const struct number_name[]){__VA_ARGS__, {0}}}

STYLE(directory, 10, IS(AT_FD, CWD));
STYLE(open_flags, 16, PART(O_, RDONLY, O_ACCMODE), PART(O_, WRONLY, O_ACCMODE),
      PART(O_, RDWR, O_ACCMODE), BITS(O_, CREAT), BITS(O_, EXCL), BITS(O_, NOCTTY), BITS(O_, TRUNC),
      BITS(O_, APPEND), BITS(O_, NONBLOCK), BITS(O_, SYNC), BITS(O_, DSYNC), BITS(O_, DIRECT),
      BITS(O_, TMPFILE), BITS(O_, DIRECTORY), BITS(O_, NOFOLLOW), BITS(O_, NOATIME), BITS(O_, PATH),
      BITS(O_, CLOEXEC));
STYLE(descriptor_flags, 16, BITS(O_, CLOEXEC), BITS(O_, NONBLOCK));
STYLE(at_flags, 16, BITS(AT_, SYMLINK_NOFOLLOW), BITS(AT_, SYMLINK_FOLLOW), BITS(AT_, NO_AUTOMOUNT),
      BITS(AT_, EMPTY_PATH));
STYLE(unlink_flags, 16, BITS(AT_, REMOVEDIR));
STYLE(access_mode, 16, {F_OK, UINT64_MAX, "F", "F_OK"}, {R_OK, R_OK, "R", "R_OK"},
      {W_OK, W_OK, "W", "W_OK"}, {X_OK, X_OK, "X", "X_OK"});
STYLE(whence, 10, IS(SEEK_, SET), IS(SEEK_, CUR), IS(SEEK_, END), IS(SEEK_, DATA), IS(SEEK_, HOLE));
STYLE(fcntl_command, 10, IS(F_, DUPFD), IS(F_, GETFD), IS(F_, SETFD), IS(F_, GETFL), IS(F_, SETFL),
      IS(F_, GETLK), IS(F_, SETLK), IS(F_, SETLKW), IS(F_, SETOWN), IS(F_, GETOWN),
      IS(F_, OFD_GETLK), IS(F_, OFD_SETLK), IS(F_, OFD_SETLKW), IS(F_, DUPFD_CLOEXEC),
      IS(F_, SETPIPE_SZ), IS(F_, GETPIPE_SZ), IS(F_, ADD_SEALS), IS(F_, GET_SEALS));
STYLE(protection, 16, IS(PROT_, NONE), BITS(PROT_, READ), BITS(PROT_, WRITE), BITS(PROT_, EXEC));
STYLE(map_flags, 16, BITS(MAP_, SHARED_VALIDATE), BITS(MAP_, SHARED), BITS(MAP_, PRIVATE),
      BITS(MAP_, FIXED), BITS(MAP_, ANONYMOUS), BITS(MAP_, GROWSDOWN), BITS(MAP_, DENYWRITE),
      BITS(MAP_, LOCKED), BITS(MAP_, NORESERVE), BITS(MAP_, POPULATE), BITS(MAP_, STACK),
      BITS(MAP_, HUGETLB), BITS(MAP_, FIXED_NOREPLACE));
STYLE(remap_flags, 16, BITS(MREMAP_, MAYMOVE), BITS(MREMAP_, FIXED), BITS(MREMAP_, DONTUNMAP));
STYLE(advice, 10, IS(MADV_, NORMAL), IS(MADV_, RANDOM), IS(MADV_, SEQUENTIAL), IS(MADV_, WILLNEED),
      IS(MADV_, DONTNEED), IS(MADV_, FREE), IS(MADV_, REMOVE), IS(MADV_, DONTFORK),
      IS(MADV_, DOFORK), IS(MADV_, HUGEPAGE), IS(MADV_, NOHUGEPAGE), IS(MADV_, DONTDUMP));
STYLE(signal_number, 10, IS(SIG, HUP), IS(SIG, INT), IS(SIG, QUIT), IS(SIG, ILL), IS(SIG, TRAP),
      IS(SIG, ABRT), IS(SIG, BUS), IS(SIG, FPE), IS(SIG, KILL), IS(SIG, USR1), IS(SIG, SEGV),
      IS(SIG, USR2), IS(SIG, PIPE), IS(SIG, ALRM), IS(SIG, TERM), IS(SIG, CHLD), IS(SIG, CONT),
      IS(SIG, STOP), IS(SIG, TSTP), IS(SIG, TTIN), IS(SIG, TTOU), IS(SIG, URG), IS(SIG, XCPU),
      IS(SIG, XFSZ), IS(SIG, VTALRM), IS(SIG, PROF), IS(SIG, WINCH), IS(SIG, IO), IS(SIG, SYS));
STYLE(mask_change, 10, IS(SIG_, BLOCK), IS(SIG_, UNBLOCK), IS(SIG_, SETMASK));
STYLE(futex_operation, 16, PART(FUTEX_, WAIT, 0x7f), PART(FUTEX_, WAKE, 0x7f),
      PART(FUTEX_, REQUEUE, 0x7f), PART(FUTEX_, CMP_REQUEUE, 0x7f), PART(FUTEX_, WAKE_OP, 0x7f),
      PART(FUTEX_, LOCK_PI, 0x7f), PART(FUTEX_, UNLOCK_PI, 0x7f), PART(FUTEX_, WAIT_BITSET, 0x7f),
      PART(FUTEX_, WAKE_BITSET, 0x7f), BITS(FUTEX_, PRIVATE_FLAG), BITS(FUTEX_, CLOCK_REALTIME));
STYLE(clone_flags, 16, BITS(CLONE_, VM), BITS(CLONE_, FS), BITS(CLONE_, FILES),
      BITS(CLONE_, SIGHAND), BITS(CLONE_, PIDFD), BITS(CLONE_, VFORK), BITS(CLONE_, PARENT),
      BITS(CLONE_, THREAD), BITS(CLONE_, NEWNS), BITS(CLONE_, SYSVSEM), BITS(CLONE_, SETTLS),
      BITS(CLONE_, PARENT_SETTID), BITS(CLONE_, CHILD_CLEARTID), BITS(CLONE_, CHILD_SETTID),
      BITS(CLONE_, NEWUTS), BITS(CLONE_, NEWIPC), BITS(CLONE_, NEWUSER), BITS(CLONE_, NEWPID),
      BITS(CLONE_, NEWNET), {SIGCHLD, CSIGNAL, "SIGCHLD"});
STYLE(wait_options, 16, BITS(W, NOHANG), BITS(W, UNTRACED), BITS(W, EXITED), BITS(W, CONTINUED),
      BITS(W, NOWAIT));
STYLE(family, 10, IS(AF_, UNIX), IS(AF_, INET), IS(AF_, INET6), IS(AF_, NETLINK), IS(AF_, PACKET),
      IS(AF_, VSOCK));
STYLE(socket_type, 16, PART(SOCK_, STREAM, 0xf), PART(SOCK_, DGRAM, 0xf), PART(SOCK_, RAW, 0xf),
      PART(SOCK_, SEQPACKET, 0xf), BITS(SOCK_, CLOEXEC), BITS(SOCK_, NONBLOCK));
STYLE(message_flags, 16, BITS(MSG_, OOB), BITS(MSG_, PEEK), BITS(MSG_, TRUNC), BITS(MSG_, DONTWAIT),
      BITS(MSG_, WAITALL), BITS(MSG_, ERRQUEUE), BITS(MSG_, NOSIGNAL), BITS(MSG_, MORE),
      BITS(MSG_, CMSG_CLOEXEC));
STYLE(epoll_operation, 10, IS(EPOLL_CTL_, ADD), IS(EPOLL_CTL_, DEL), IS(EPOLL_CTL_, MOD));
STYLE(clock_name, 10, IS(CLOCK_, REALTIME), IS(CLOCK_, MONOTONIC), IS(CLOCK_, PROCESS_CPUTIME_ID),
      IS(CLOCK_, THREAD_CPUTIME_ID), IS(CLOCK_, MONOTONIC_RAW), IS(CLOCK_, REALTIME_COARSE),
      IS(CLOCK_, MONOTONIC_COARSE), IS(CLOCK_, BOOTTIME));
STYLE(resource, 10, IS(RLIMIT_, CPU), IS(RLIMIT_, FSIZE), IS(RLIMIT_, DATA), IS(RLIMIT_, STACK),
      IS(RLIMIT_, CORE), IS(RLIMIT_, NPROC), IS(RLIMIT_, NOFILE), IS(RLIMIT_, MEMLOCK),
      IS(RLIMIT_, AS));

/* Globs for the call and the argument. The first row that matches applies. */
static const struct {
    const char *call, *argument;
    const struct number_style *style;
} styles[] = {
    {"*", "?(old|new|from_|to_)dfd", &directory},
    {"open?(at|_by_handle_at)", "flags", &open_flags},
    {"@(pipe2|dup3|eventfd2|epoll_create1|accept4|signalfd4|inotify_init1|timerfd_create)", "flags",
     &descriptor_flags},
    {"unlinkat", "flag", &unlink_flags},
    {"@(newfstatat|statx|linkat|fchownat|utimensat|execveat)", "flag?(s)", &at_flags},
    {"*access*", "mode", &access_mode},
    {"lseek", "whence", &whence},
    {"fcntl", "cmd", &fcntl_command},
    {"*", "prot", &protection},
    {"mmap", "flags", &map_flags},
    {"mremap", "flags", &remap_flags},
    {"*madvise", "behavior", &advice},
    {"*", "sig", &signal_number},
    {"rt_sigprocmask", "how", &mask_change},
    {"futex", "op", &futex_operation},
    {"@(clone|unshare)", "*flags", &clone_flags},
    {"wait*", "options", &wait_options},
    {"socket*", "family", &family},
    {"socket*", "type", &socket_type},
    {"@(send|recv)@(to|from|msg|mmsg)", "flags", &message_flags},
    {"epoll_ctl", "op", &epoll_operation},
    {"*", "@(which_clock|clockid)", &clock_name},
    {"*rlimit*", "resource", &resource},
    {"umask", "mask", &octal_style},
    {"ioctl", "cmd", &hex_style},
    {"*", "@(*flag|*flags|*addr|*mask|start|brk|newsp|tls|arg|arg[2-5]|off)", &hex_style},
};
/* clang-format on */

/* This is asked some 30,000 times as a trace starts, and most of the globs are plain names. */
static bool matches(const char *glob, const char *name)
{
    return strpbrk(glob, "*?@") ? fnmatch(glob, name, FNM_EXTMATCH) == 0 : strcmp(glob, name) == 0;
}

const struct number_style *syscall_argument_style(const char *call, const char *argument)
{
    for (size_t i = 0; i < COUNT_OF(styles); i++)
        if (matches(styles[i].argument, argument) && matches(styles[i].call, call))
            return styles[i].style;
    return NULL;
}
