#include "record/waits/waited_file.h"

#include "base/text.h"

#include <arpa/inet.h>
#include <inttypes.h>
#include <limits.h>
#include <sys/un.h>
#include <unistd.h>

static void put_path(struct out *out, const struct noted_file *noted, size_t steps)
{
    out_string(out, noted->file_kind == NOTED_CUT_PATH ? "..." : "");
    while (steps--)
        if (*noted->names[steps])
            out_printf(out, "/%.*s", NOTED_NAME_SIZE, noted->names[steps]);
    out_string(out, out->length ? "" : "/");
}

static void put_inet(struct out *out, int family, const uint8_t *address, unsigned port)
{
    char text[INET6_ADDRSTRLEN] = "";
    inet_ntop(family, address, text, sizeof text);
    out_printf(out, family == AF_INET6 ? "[%s]:%u" : "%s:%u", text, port);
}

static bool peer_is_local(const struct noted_file *noted)
{
    struct in6_addr peer;
    memcpy(&peer, noted->peer, sizeof peer);
    bool is_short = noted->family == AF_INET;
    return memcmp(noted->local, noted->peer, is_short ? sizeof(in_addr_t) : sizeof peer) == 0 ||
           ((is_short || IN6_IS_ADDR_V4MAPPED(&peer)) &&
            noted->peer[is_short ? 0 : 12] == IN_LOOPBACKNET);
}

static void describe_inet(struct waited_file *file, const struct noted_file *noted)
{
    out_string(&file->name, noted->type == SOCK_STREAM ? "TCP " : "UDP ");
    if (noted->peer_port) {
        out_string(&file->name, noted->was_accepted ? "from " : "to ");
        put_inet(&file->name, noted->family, noted->peer, ntohs(noted->peer_port));
        file->is_local = peer_is_local(noted);
    } else {
        out_string(&file->name, "port ");
        put_inet(&file->name, noted->family, noted->local, noted->local_port);
    }
}

static void describe_unix(struct waited_file *file, const struct noted_file *noted)
{
    const size_t start = offsetof(struct sockaddr_un, sun_path);
    if (noted->name_size <= start) {
        out_printf(&file->name, "socket:[%" PRIu64 "]", (uint64_t)noted->inode);
        return;
    }
    const char *path = noted->names[0] + start;
    int size = (int)(MIN(noted->name_size, NOTED_NAME_SIZE) - start);
    out_printf(&file->name, "socket %s%.*s", *path ? "" : "@", size - !*path, path + !*path);
}

static void describe_socket(struct waited_file *file, const struct noted_file *noted)
{
    file->object = noted->was_accepted ? WAIT_ON_CLIENT : WAIT_ON_SOCKET;
    if (noted->listens)
        file->object = WAIT_ON_LISTENER;
    if (noted->family == AF_UNIX)
        describe_unix(file, noted);
    else if ((noted->family == AF_INET || noted->family == AF_INET6) && noted->type != SOCK_RAW)
        describe_inet(file, noted);
    else
        out_printf(&file->name, "socket:[%" PRIu64 "]", (uint64_t)noted->inode);
}

/* "[eventfd]" loses its brackets, which are for what sonde says rather than what it found. */
static void describe_anonymous(struct waited_file *file, const char *name, size_t size)
{
    size_t bracket = *name == '[' && size > 2;
    file->object = WAIT_ON_EVENTS;
    out_bytes(&file->name, name + bracket, size - 2 * bracket);
}

static void start_over(struct waited_file *file, uint64_t key)
{
    file->name.length = 0;
    *file = (struct waited_file){.key = key, .object = WAIT_ON_FILE, .name = file->name};
}

void waited_file_describe(struct waited_file *file, const struct noted_file *noted, size_t size)
{
    start_over(file, noted->key);
    if (noted->file_kind == NOTED_SOCKET) {
        describe_socket(file, noted);
    } else if (noted->file_kind == NOTED_PIPE) {
        file->object = WAIT_ON_PIPE;
        out_printf(&file->name, "pipe:[%" PRIu64 "]", (uint64_t)noted->inode);
    } else if (noted->file_kind == NOTED_ANONYMOUS) {
        describe_anonymous(file, noted->names[0], strnlen(noted->names[0], NOTED_NAME_SIZE));
    } else {
        put_path(&file->name, noted, (size - offsetof(struct noted_file, names)) / NOTED_NAME_SIZE);
    }
}

bool waited_file_read(struct waited_file *file, int32_t tid, int fd)
{
    AUTO_FREE char *link = xasprintf("/proc/%d/fd/%d", tid, fd);
    char path[PATH_MAX] = "";
    if (readlink(link, path, sizeof path - 1) <= 0)
        return false;
    start_over(file, 0);
    const char *anonymous = text_after(path, "anon_inode:");
    if (anonymous) {
        describe_anonymous(file, anonymous, strlen(anonymous));
        return true;
    }
    if (*path != '/')
        file->object = text_after(path, "pipe:") ? WAIT_ON_PIPE : WAIT_ON_SOCKET;
    out_string(&file->name, path);
    return true;
}
