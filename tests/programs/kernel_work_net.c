/* The jobs of kernel_work that use the guest's own loopback and dummy devices. */
#include "kernel_work.h"

#include <arpa/inet.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/netlink.h>
#include <net/if.h>
#include <net/if_arp.h>
#include <netinet/tcp.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

static char bytes[1 << 16];

static struct sockaddr_in address_of(int fd)
{
    struct sockaddr_in address;
    CHECKED(getsockname(fd, (struct sockaddr *)&address, &(socklen_t){sizeof address}));
    return address;
}

/* From 127.0.0.2 to 127.0.0.3. Returns the client. */
static int make_pair(int type, int *server)
{
    int fds[2];
    for (uint32_t i = 0; i < 2; i++) {
        struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(0x7f000002 + i)}};
        fds[i] = CHECKED(socket(AF_INET, type, 0));
        CHECKED(bind(fds[i], (struct sockaddr *)&address, sizeof address));
        tell(i ? "dport" : "sport", ntohs(address_of(fds[i]).sin_port));
    }
    struct sockaddr_in address = address_of(fds[1]);
    if (type == SOCK_STREAM)
        CHECKED(listen(fds[1], 1));
    CHECKED(connect(fds[0], (struct sockaddr *)&address, sizeof address));
    *server = type == SOCK_STREAM ? CHECKED(accept(fds[1], NULL, NULL)) : fds[1];
    tell("client", fds[0]);
    tell("server", *server);
    return fds[0];
}

/* 100 bytes are answered by 200, twice. */
void streams(void)
{
    int server, client = make_pair(SOCK_STREAM, &server);
    CHECKED(setsockopt(client, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)));
    for (int i = 0; i < 2; i++) {
        CHECKED(write(client, bytes, 100));
        CHECKED(read(server, bytes, 100));
        CHECKED(write(server, bytes, 200));
        CHECKED(read(client, bytes, 200));
    }
    nap(30);
    close(server);
    close(client);
}

/* Five of 1,000 bytes arrive, and then the port is closed to one more. */
void datagrams(void)
{
    int server, client = make_pair(SOCK_DGRAM, &server);
    for (int i = 0; i < 5; i++) {
        CHECKED(send(client, bytes, 1000, 0));
        CHECKED(recv(server, bytes, 1000, 0));
    }
    close(server);
    CHECKED(send(client, bytes, 1000, 0));
}

/* Nobody reads, so a write waits for room until it gives up. */
void flood(void)
{
    int server, client = make_pair(SOCK_STREAM, &server);
    struct timeval patience = {.tv_usec = 50000};
    CHECKED(setsockopt(client, SOL_SOCKET, SO_SNDBUF, &(int){4096}, sizeof(int)));
    CHECKED(setsockopt(client, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience));
    while (write(client, bytes, sizeof bytes) == sizeof bytes)
        ;
}

/* The server drops everything, until the client has sent it again twice. */
void silence(void)
{
    int server, client = make_pair(SOCK_STREAM, &server);
    struct sock_fprog nothing = {1, &(struct sock_filter)BPF_STMT(BPF_RET | BPF_K, 0)};
    struct tcp_info info = {0};
    CHECKED(setsockopt(server, SOL_SOCKET, SO_ATTACH_FILTER, &nothing, sizeof nothing));
    CHECKED(write(client, bytes, 100));
    while (info.tcpi_retransmits < 2) {
        nap(50);
        CHECKED(getsockopt(client, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info}));
    }
    CHECKED(
        setsockopt(client, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger)));
    close(client);
}

static void change(int fd, unsigned long command, struct ifreq request)
{
    strcpy(request.ifr_name, "dummy0");
    CHECKED(ioctl(fd, command, &request));
}

void devices(void)
{
    int fd = CHECKED(socket(AF_INET, SOCK_DGRAM, 0));
    for (char last = 1; last <= 2; last++) {
        change(fd, SIOCSIFHWADDR,
               (struct ifreq){.ifr_hwaddr = {ARPHRD_ETHER, {2, 0, 0, 0, 10, last}}});
        change(fd, SIOCSIFMTU, (struct ifreq){.ifr_mtu = 1000 + 100 * last});
    }
    change(fd, SIOCSIFFLAGS, (struct ifreq){.ifr_flags = IFF_UP | IFF_NOARP | IFF_PROMISC});
    change(fd, SIOCSIFFLAGS, (struct ifreq){.ifr_flags = IFF_NOARP});
}

static void tell_audit(int fd, uint16_t type, const void *payload, size_t size)
{
    struct {
        struct nlmsghdr header;
        char payload[64];
    } message = {.header = {.nlmsg_len = (uint32_t)NLMSG_LENGTH(size),
                            .nlmsg_type = type,
                            .nlmsg_flags = NLM_F_REQUEST}};
    memcpy(message.payload, payload, size);
    CHECKED(send(fd, &message, message.header.nlmsg_len, 0));
}

void audit(void)
{
    int fd = CHECKED(socket(AF_NETLINK, SOCK_RAW, NETLINK_AUDIT));
    struct audit_status status = {.mask = AUDIT_STATUS_ENABLED, .enabled = 1};
    tell_audit(fd, AUDIT_SET, &status, sizeof status);
    tell_audit(fd, AUDIT_USER, "noted here", sizeof "noted here");
    status.enabled = 0;
    tell_audit(fd, AUDIT_SET, &status, sizeof status);
}
