/* Functions whose first instruction the kernel would step. Each is called for n from 0 to 49.
 * Build it with -fcf-protection. */
#include <setjmp.h>
#include <signal.h>
#include <stddef.h>
#include <sys/sdt.h>

#define APART __attribute__((noipa))

volatile long total;
static sigjmp_buf recovery;

APART void note(long n)
{
    total += n;
}

APART long pushes(long n)
{
    note(n);
    return n;
}

APART void changes_its_argument(int n, const long *cell)
{
    note(n * 3 + 1);
}

APART long overwrites(long n, long *cell)
{
    total = n;
    return n > 7 ? pushes(n) : 0;
}

APART long starts_a_loop(long n)
{
    long rounds = total;
    do
        total = ++rounds;
    while (--n > 0);
    return rounds;
}

APART long skips_blanks(long n, const char *text)
{
    total = n;
    for (;;) {
        switch (*text++) {
        case 0:
            continue;
        case 1:
            return n + 3;
        case 2:
            return n * 7;
        case 3:
            return n - total;
        case 4:
            return n ^ 5;
        default:
            return 0;
        }
    }
}

APART long threaded(long n, const char *text)
{
    static const void *const labels[] = {&&again, &&done};
    long left = n + 9;
    __asm__ volatile("" : "+r"(left));
again:
    if (--left < 0)
        return 0;
    goto *labels[(int)*text++];
done:
    return left;
}

APART long dispatches(long n, long (*function)(long))
{
    return n > 90 ? function(n) : 0;
}

APART long crashes(long n, const long *cell)
{
    return *cell > 3 ? pushes(n) : 0;
}

APART void in_order(long n)
{
    total = n;
    total = n * 5; /* line of second */
    DTRACE_PROBE1(test, third, n);
    note(n);
}

static void recover(int number)
{
    siglongjmp(recovery, 1);
}

int main(void)
{
    (void)signal(SIGSEGV, recover);
    for (volatile long n = 0; n < 50; n++) {
        long cell = n;
        changes_its_argument((int)n, &cell);
        total = -1;
        overwrites(n, &cell);
        starts_a_loop(n);
        skips_blanks(n, "\0\0\0\2");
        threaded(n, "\0\0\1");
        dispatches(n, pushes);
        in_order(n);
        if (!sigsetjmp(recovery, 1))
            crashes(n, n % 2 ? &cell : NULL);
    }
    return 0;
}
