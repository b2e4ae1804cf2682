/* With -DLIBRARY, a library whose variable the program copies, and a function in two versions.
 * Otherwise the program, which then waits for input if it has an argument. */
#ifdef LIBRARY

int shared_total = 1;
static int own_total = 5;

int library_add(int amount)
{
    own_total += amount;
    return shared_total + own_total;
}

#else

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

extern int shared_total;
int library_add(int amount);
size_t (*volatile measure)(const char *) = strlen;

int main(int argc, char **argv)
{
    if (argc > 1) {
        puts("ready");
        (void)fflush(stdout);
        (void)getchar();
    }
    shared_total = 4321;
    for (int i = 0; i < 100; i++)
        free(realloc(strdup("x"), 7000 + measure("a needle of ours")));
    return library_add(9) != 4335;
}

#endif
