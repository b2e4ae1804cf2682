/* Juggles descriptors and sockets. Before each lseek() it appends to "expected" the offset that it
 * will give and what /proc calls the descriptor. With "wait", it first waits for a line of input.
 */
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <fcntl.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

static int expected;

static void show(int fd, int step)
{
    char link[64], path[4096] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    int size = (int)readlink(link, path, sizeof path - 1);
    char line[4200];
    size = snprintf(line, sizeof line, "%d %.*s\n", 7000 + step, size < 0 ? 0 : size, path);
    if (write(expected, line, size) == size)
        lseek(fd, 7000 + step, SEEK_SET);
}

static int create(const char *path)
{
    return open(path, O_CREAT | O_RDWR, 0600);
}

static void use_sockets(void)
{
    struct sockaddr_un local = {AF_UNIX, "meeting"};
    int listener = socket(AF_UNIX, SOCK_STREAM, 0), client = socket(AF_UNIX, SOCK_STREAM, 0);
    unlink(local.sun_path);
    if (bind(listener, (void *)&local, sizeof local) || listen(listener, 1) ||
        connect(client, (void *)&local, sizeof local))
        return;
    show(client, 20);

    struct sockaddr_in own = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}}, from;
    socklen_t size = sizeof own;
    int datagrams = socket(AF_INET, SOCK_DGRAM, 0);
    if (bind(datagrams, (void *)&own, size) || getsockname(datagrams, (void *)&own, &size))
        return;
    char byte = 0;
    struct msghdr message = {&own, sizeof own, &(struct iovec){&byte, 1}, 1};
    if (sendto(datagrams, &byte, 1, 0, (void *)&own, size) < 0 ||
        sendmsg(datagrams, &message, 0) < 0)
        return;
    recvfrom(datagrams, &byte, 1, 0, (void *)&from, &size);
    message.msg_name = memset(&from, 0, sizeof from);
    if (recvmsg(datagrams, &message, 0) == 1)
        printf("%d\n", ntohs(own.sin_port));
}

int main(int argc, char **argv)
{
    expected = open("expected", O_CREAT | O_WRONLY | O_APPEND, 0600);
    if (argc == 4) {
        show(40, 10);
        show(41, 11);
        return 0;
    }
    int early = create("early");
    if (argc == 2 && (close(create("ready")) || getchar() < 0))
        return 1;
    show(early, 0);
    int fd = create("first");
    show(fd, 1);
    close(fd);
    show(fd, 2);
    show(fd = create("second file"), 3);
    dup2(fd, 40);
    dup3(fd, 41, O_CLOEXEC);
    dup2(early, fd);
    show(fd, 4);
    mkdir("folder", 0700);
    rename("second file", "folder/moved");
    show(40, 5);
    unlink("early");
    show(early, 6);
    if (!fork()) {
        show(41, 7);
        execl(argv[0], "renamed", "two words", "", "it's", NULL);
    }
    wait(NULL);
    int ends[2];
    if (pipe(ends))
        return 1;
    show(ends[0], 12);
    show(eventfd(0, 0), 13);
    show(memfd_create("memory", 0), 14);
    show(open("/proc/self/stat", O_RDONLY), 15);
    show(open("/", O_RDONLY), 16);
    show(openat(open("folder", O_PATH), "./moved", O_RDONLY), 17);
    use_sockets();
    return 0;
}
