/* timed_nesting DEPTH: opens that many spans, and closes them from the innermost outwards. */
#include <stdlib.h>

static volatile int level;

__attribute__((noipa)) void opens(int n)
{
    level = n;
}

__attribute__((noipa)) void closes(int n)
{
    level = n - 1;
}

int main(int argc, char **argv)
{
    int depth = atoi(argv[argc - 1]);
    for (int n = 0; n < depth; n++)
        opens(n);
    for (int n = depth; n--;)
        closes(n);
    return 0;
}
