/* Values that are easy to read wrongly. Unoptimised, narrow()'s prologue reuses the registers of
 * its arguments. */
#include <setjmp.h>
#include <sys/wait.h>
#include <unistd.h>

struct reading {
    float single;
    double twice;
    long double wide;
    char label[16];
};

struct pair {
    long first, second;
};

long narrow(char a, short b, double skipped, int c, long d, unsigned char e)
{
    return a + b + (long)skipped + c + d + e;
}

long measure(struct reading *reading, struct pair pair, long after)
{
    return reading->label[0] + pair.first + after;
}

static jmp_buf landing;

/* The calls with 1 and 0 never return. */
int leap(int depth)
{
    if (!depth)
        longjmp(landing, 1);
    if (depth != 2 || !setjmp(landing))
        leap(depth - 1);
    return depth;
}

int main(void)
{
    struct reading reading = {.single = 2.5F, .twice = -0.75, .wide = 1, .label = "a\033[1m\"\n"};
    if (!fork())
        _exit(0);
    wait(NULL);
    narrow(-1, -2, 0, -3, -4, 250);
    measure(&reading, (struct pair){1, 2}, 3);
    leap(3);
    for (int i = 0; i < 3; i++)
        lseek(-1, 40, SEEK_SET);
    return 0;
}
