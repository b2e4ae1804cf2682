/* Takes paths through the kernel and the tun module on which gcc has repeated an inlined call.
 * Each of 12 children changes its real user once, and then tun describes a descriptor 5 times. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/wait.h>
#include <unistd.h>

int main(void)
{
    for (int i = 0; i < 12; i++) {
        uid_t effective[] = {(uid_t)-1, 0, 1000, 2000};
        if (!fork())
            _exit(setreuid(1000, effective[i % 4]));
        wait(NULL);
    }
    char path[64], text[256];
    mknod("tun", S_IFCHR | 0600, makedev(10, 200));
    snprintf(path, sizeof path, "/proc/self/fdinfo/%d", open("tun", O_RDWR));
    for (int i = 0; i < 5; i++)
        if (read(open(path, O_RDONLY), text, sizeof text) <= 0)
            return 1;
    return 0;
}
