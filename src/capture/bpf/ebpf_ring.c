#include "capture/bpf/ebpf_ring.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

struct error *ebpf_ring_init(struct ebpf_ring *ring, uint64_t size)
{
    size_t page = (size_t)getpagesize();
    int fd = bpf_map_create(BPF_MAP_TYPE_RINGBUF, NULL, 0, 0, (uint32_t)size, NULL);
    if (fd < 0)
        return error_errno(errno, "cannot create an eBPF ring");
    void *consumer = mmap(NULL, page, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    void *producer = MAP_FAILED;
    if (consumer != MAP_FAILED)
        producer = mmap(NULL, page + 2 * size, PROT_READ, MAP_SHARED, fd, (off_t)page);
    if (producer == MAP_FAILED) {
        struct error *error = error_errno(errno, "cannot map an eBPF ring");
        if (consumer != MAP_FAILED)
            munmap(consumer, page);
        close(fd);
        return error;
    }
    *ring = (struct ebpf_ring){.fd = fd,
                               .size = size,
                               .consumed = consumer,
                               .produced = producer,
                               .data = (const uint8_t *)producer + page};
    return NULL;
}

void ebpf_ring_deinit(struct ebpf_ring *ring)
{
    size_t page = (size_t)getpagesize();
    if (!ring->produced)
        return;
    munmap(ring->consumed, page);
    munmap((void *)ring->produced, page + 2 * ring->size);
    close(ring->fd);
}

const void *ebpf_ring_next(const struct ebpf_ring *ring, uint64_t *at, size_t *size)
{
    if (*at >= ebpf_ring_end(ring))
        return NULL;
    const uint8_t *header = ring->data + (*at & (ring->size - 1));
    uint32_t length = __atomic_load_n((const uint32_t *)header, __ATOMIC_ACQUIRE);
    if (length & BPF_RINGBUF_BUSY_BIT)
        return NULL;
    *at += BPF_RINGBUF_HDR_SZ + ALIGN_UP(length, 8);
    if (size)
        *size = length;
    return header + BPF_RINGBUF_HDR_SZ;
}
