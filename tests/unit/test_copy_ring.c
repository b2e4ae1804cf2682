/* The way from a sample to its stack copy. The test plays the kernel, so it knows whose copy is
 * whose, and it writes over whatever has been freed. */
#include "capture/bpf/copy_ring.h"
#include "unit.h"

#include <linux/bpf.h>

enum {
    RING_SIZE = 2048,
    SAMPLE_SIZE = 64,
    EVENTS = 3,
    MOST_PIECES = 4,
    NO_COPY = 0
};

struct fake_ring {
    struct copy_ring ring;
    uint64_t consumed, produced;
    uint64_t data[2 * RING_SIZE / sizeof(uint64_t)];
    uint64_t copies;    /* made so far, which numbers them from 1 */
    uint64_t last_copy; /* where it starts */
};

static void fake_ring_init(struct fake_ring *fake)
{
    *fake = (struct fake_ring){.ring.buffer = {.size = RING_SIZE,
                                               .consumed = &fake->consumed,
                                               .produced = &fake->produced,
                                               .data = (const uint8_t *)fake->data}};
}

static void put_bytes(struct fake_ring *fake, uint64_t at, const void *bytes, size_t size)
{
    uint8_t *data = (uint8_t *)fake->data;
    for (size_t i = 0; i < size; i++, at++)
        data[at % RING_SIZE] = data[at % RING_SIZE + RING_SIZE] = ((const uint8_t *)bytes)[i];
}

/* All that a copy holds follows from its number. */
static size_t piece_count(uint64_t copy)
{
    return copy == NO_COPY ? 0 : 1 + copy % MOST_PIECES;
}

static uint16_t piece_size(uint64_t copy, size_t index)
{
    return (uint16_t)((copy * 7 + index * 13) % 50);
}

/* Returns the copy's number, or NO_COPY if the ring is too full. */
static uint64_t put_copy(struct fake_ring *fake, uint64_t position, uint64_t sp)
{
    if (fake->produced - fake->consumed > RING_SIZE - MOST_PIECES * 96)
        return NO_COPY;
    uint64_t copy = ++fake->copies;
    fake->last_copy = fake->produced;
    for (size_t i = 0; i < piece_count(copy); i++) {
        struct copy_piece piece = {.position = position,
                                   .sp = sp,
                                   .address = copy * MOST_PIECES + i,
                                   .size = piece_size(copy, i),
                                   .first = i == 0};
        uint32_t length = (uint32_t)sizeof piece + piece.size;
        uint8_t bytes[50];
        memset(bytes, (uint8_t)piece.address, sizeof bytes);
        put_bytes(fake, fake->produced, &length, sizeof length);
        put_bytes(fake, fake->produced + BPF_RINGBUF_HDR_SZ, &piece, sizeof piece);
        put_bytes(fake, fake->produced + BPF_RINGBUF_HDR_SZ + sizeof piece, bytes, piece.size);
        fake->produced += BPF_RINGBUF_HDR_SZ + (length + 7) / 8 * 8;
    }
    return copy;
}

struct copy_claim {
    uint64_t position, sp;
    size_t event;
    uint64_t copy; /* the answer */
};

static void assert_claim(struct fake_ring *fake, struct copy_claim claim)
{
    AUTO_VEC copy_piece_vec pieces = {0};
    copy_ring_claim(&fake->ring, claim.position, claim.sp, claim.event, &pieces);
    assert_int_equal(pieces.count, piece_count(claim.copy));
    for (size_t i = 0; i < pieces.count; i++) {
        const struct copy_piece *piece = pieces.items[i];
        assert_int_equal(piece->address, claim.copy * MOST_PIECES + i);
        assert_int_equal(piece->size, piece_size(claim.copy, i));
        for (size_t byte = 0; byte < piece->size; byte++)
            assert_int_equal(piece->bytes[byte], (uint8_t)piece->address);
    }
}

struct fake_cpu {
    struct fake_ring fake;
    uint64_t head;                  /* of its ring of samples */
    VEC(struct copy_claim) samples; /* not yet read */
    uint64_t seed;
};

/* A moment that some events sample, or none, when the kernel filters or loses their samples. */
static void interrupt(struct fake_cpu *cpu)
{
    uint64_t sp = 1 + random_below(&cpu->seed, 2);
    uint64_t copy = put_copy(&cpu->fake, cpu->head, sp);
    /* Without a copy, a sample cannot be told from a lost one at the same depth just before it. */
    if (copy == NO_COPY)
        sp = 100;
    for (size_t event = 0; event < EVENTS; event++) {
        if (random_below(&cpu->seed, 4) == 0)
            cpu->head += SAMPLE_SIZE; /* some other record */
        if (random_below(&cpu->seed, 2))
            continue;
        VEC_PUSH(&cpu->samples, (struct copy_claim){
                                    .position = cpu->head, .sp = sp, .event = event, .copy = copy});
        cpu->head += SAMPLE_SIZE;
    }
}

static void each_sample_gets_its_own_copy_or_none(void **state)
{
    size_t found = 0, missing = 0;
    for (uint64_t seed = 0; seed < 20; seed++) {
        struct fake_cpu cpu = {.seed = seed};
        fake_ring_init(&cpu.fake);
        for (size_t step = 0, read = 0; step < 500; step++) {
            for (uint64_t left = random_below(&cpu.seed, 5); left; left--)
                interrupt(&cpu);
            bool behind = read < cpu.samples.count;
            copy_ring_release(&cpu.fake.ring, behind ? cpu.samples.items[read].position : cpu.head);
            if (!behind)
                assert_int_equal(cpu.fake.consumed, cpu.fake.last_copy);
            for (uint64_t left = random_below(&cpu.seed, 9); left && read < cpu.samples.count;
                 left--) {
                struct copy_claim claim = cpu.samples.items[read++];
                assert_claim(&cpu.fake, claim);
                found += claim.copy != NO_COPY;
                missing += claim.copy == NO_COPY;
            }
        }
        VEC_FREE(&cpu.samples);
    }
    assert_true(found > 1000 && missing > 100);
}

static void an_event_does_not_get_one_copy_twice(void **state)
{
    struct fake_ring fake;
    fake_ring_init(&fake);
    uint64_t copy = put_copy(&fake, 0, 8);
    assert_claim(&fake, (struct copy_claim){.position = 0, .sp = 8, .copy = copy});
    copy_ring_release(&fake.ring, 64);
    assert_claim(&fake, (struct copy_claim){.position = 64, .sp = 8, .event = 1, .copy = copy});
    assert_claim(&fake, (struct copy_claim){.position = 128, .sp = 8, .copy = NO_COPY});
}

static void a_copy_is_found_behind_that_of_an_interruption(void **state)
{
    struct fake_ring fake;
    fake_ring_init(&fake);
    uint64_t copy = put_copy(&fake, 0, 8);
    put_copy(&fake, 0, 16);
    assert_claim(&fake, (struct copy_claim){.sp = 8, .copy = copy});
}

static void a_piece_that_is_being_written_is_not_read(void **state)
{
    struct fake_ring fake;
    fake_ring_init(&fake);
    uint64_t copy = put_copy(&fake, 0, 8);
    uint32_t length, busy;
    memcpy(&length, fake.data, sizeof length);
    busy = length | BPF_RINGBUF_BUSY_BIT;
    put_bytes(&fake, 0, &busy, sizeof busy);
    assert_claim(&fake, (struct copy_claim){.sp = 8, .copy = NO_COPY});
    assert_int_equal(fake.consumed, 0);
    put_bytes(&fake, 0, &length, sizeof length);
    assert_claim(&fake, (struct copy_claim){.sp = 8, .copy = copy});
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_sample_gets_its_own_copy_or_none),
        cmocka_unit_test(an_event_does_not_get_one_copy_twice),
        cmocka_unit_test(a_copy_is_found_behind_that_of_an_interruption),
        cmocka_unit_test(a_piece_that_is_being_written_is_not_read),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
