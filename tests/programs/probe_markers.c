/* A marker behind a semaphore at three inlined sites, and one with each kind of operand. */
#define _SDT_HAS_SEMAPHORES 1 /* NOLINT: the header asks for this name */
#include <sys/sdt.h>

#define SEMAPHORE __attribute__((section(".probes"))) volatile unsigned short

SEMAPHORE shop_sale_semaphore;
SEMAPHORE shop_kinds_semaphore;
volatile int seven = 7;
long stock = -77;

static inline __attribute__((always_inline)) void sale(int price, long count)
{
    if (shop_sale_semaphore)
        DTRACE_PROBE2(shop, sale, price, count);
}

int main(void)
{
    for (int i = 0; i < seven; i++)
        sale(i, -i);
    sale(100, seven);
    sale(-seven, 300);
    DTRACE_PROBE4(shop, kinds, -5, stock, (unsigned char)(seven * 30), (short)-seven);
    return 0;
}
