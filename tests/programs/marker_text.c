/* A marker whose second argument points to text. */
#include <sys/sdt.h>

__attribute__((noinline)) void say(int number, const char *word)
{
    DTRACE_PROBE2(shop, word, number, word);
}

int main(int count, char **words)
{
    for (int i = 1; i < count; i++)
        say(-i, words[i]);
    return 0;
}
