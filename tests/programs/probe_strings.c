/* Calls each string function of libc 20 times, on a first argument that is that function's alone.
 * It prints "NAME ADDRESS RESULTS" for each. Build it with -fno-builtin. */
#define _GNU_SOURCE
#include <locale.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <wchar.h>

enum {
    ROOM = 4096,
    CALLS = 20
};

/* `s` and `w` are the function's own, and `n` varies. */
// clang-format off
#define FUNCTIONS(F)                                                                               \
    F(memchr, s, 'q', n) F(memcmp, s, text, n) F(memcpy, s, text + 1, n)                           \
    F(memmove, s, s + 3, n) F(mempcpy, s, text + 2, n) F(memrchr, s, 'e', n) F(memset, s, 'x', n)  \
    F(memccpy, s, text + 1, 'z', n) F(memmem, s, n, "fox", 3) F(rawmemchr, s, 0)                   \
    F(stpcpy, s, text + n) F(stpncpy, s, text + 9, n) F(strcasecmp, s, text + n % 2)               \
    F(strcasecmp_l, s, text, locale) F(strcasestr, s, "FOX") F(strcat, s, text + n)                \
    F(strchr, s, 'z') F(strchrnul, s, '!') F(strcmp, s, text + n % 2) F(strcpy, s, text + n)       \
    F(strcspn, s, "xz") F(strlen, s) F(strncasecmp, s, text, n)                                    \
    F(strncasecmp_l, s, text, n, locale) F(strncat, s, text, n) F(strncmp, s, text, n)             \
    F(strncpy, s, text + 5, n) F(strnlen, s, n) F(strpbrk, s, "xz") F(strrchr, s, 'o')             \
    F(strspn, s, "the quick") F(strstr, s, "lazy") F(strtok, s, " ") F(strverscmp, s, text)        \
    F(wcschr, w, L'z') F(wcscmp, w, wide + n % 2) F(wcscpy, w, wide + n) F(wcslen, w)              \
    F(wcsncmp, w, wide, n) F(wcsnlen, w, n) F(wcsrchr, w, L'o') F(wmemchr, w, L'q', n)             \
    F(wmemcmp, w, wide, n) F(wmemset, w, L'x', n)
// clang-format on

static char text[400];
static wchar_t wide[400];

static unsigned long digest(unsigned long sum, const char *room)
{
    for (int i = 0; i < ROOM; i++)
        sum = sum * 31 + (unsigned char)room[i];
    return sum;
}

static void reset(char *room, int is_wide)
{
    for (unsigned i = 0; i < sizeof text; i++) {
        if (is_wide)
            ((volatile wchar_t *)room)[i] = wide[i];
        else
            ((volatile char *)room)[i] = text[i];
    }
}

int main(void)
{
    static const char sentence[] = "the quick brown fox jumps over the lazy dog ";
    for (unsigned i = 0; i < sizeof text - 1; i++)
        wide[i] = (unsigned char)(text[i] = sentence[i % (sizeof sentence - 1)]);
    locale_t locale = newlocale(LC_ALL_MASK, "C", NULL);
    char *s = mmap((void *)0x200000000, 100UL * ROOM, PROT_READ | PROT_WRITE,
                   MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
    wchar_t *w;
    unsigned long sum;
#define CALL(name, ...)                                                                            \
    w = (wchar_t *)(s += ROOM);                                                                    \
    sum = 0;                                                                                       \
    for (size_t n = 1; n < 17UL * CALLS; n += 17) {                                                \
        reset(s, #name[0] == 'w');                                                                 \
        sum = digest(sum + (unsigned long)name(__VA_ARGS__), s);                                   \
    }                                                                                              \
    printf(#name " %lu %lx\n", (unsigned long)s, sum);
    FUNCTIONS(CALL)
    return 0;
}
