/* Values that are easy to read wrongly. Unoptimised, narrow()'s prologue reuses the registers of
 * its arguments. */
#include <setjmp.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <uchar.h>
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

int tally(int amount)
{
    static int calls = 10;
    int twice = 2 * amount;
counted:
    return twice + ++calls;
}

void greet(char16_t *sixteen, char32_t *thirty_two, char16_t *unpaired, char16_t *endless)
{
}

/* Two of the strings end where their pages do, and no page follows. */
static void greet_widely(void)
{
    char16_t sixteen[] = u"a\u00e9\u20ac\U0001f600", unpaired[] = {0xd800, 'a', 0};
    char32_t thirty_two[] = U"\U0001f600\"\u00e9";
    long page = sysconf(_SC_PAGESIZE);
    char *pages = mmap(NULL, 4 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memset(pages, 'x', 4 * page);
    munmap(pages + page, page);
    munmap(pages + 3 * page, page);
    greet(memcpy(pages + page - sizeof sixteen, sixteen, sizeof sixteen), thirty_two, unpaired,
          (char16_t *)(pages + 3 * page) - 3);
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
    tally(4);
    greet_widely();
    for (int i = 0; i < 3; i++)
        lseek(-1, 40, SEEK_SET);
    return 0;
}
