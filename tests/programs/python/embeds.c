/* Runs a script in an interpreter of its own: embeds SCRIPT ARGUMENT... With LIBRARY defined, it
 * loads that once it has run for a while. */
#include <dlfcn.h>
#include <time.h>

int Py_BytesMain(int count, char **arguments);

__attribute__((noinline)) static int host_function(int count, char **arguments)
{
#ifdef LIBRARY
    while (clock() < CLOCKS_PER_SEC / 100)
        continue;
    int (*run)(int, char **) = dlsym(dlopen(LIBRARY, RTLD_NOW | RTLD_GLOBAL), "Py_BytesMain");
#else
    int (*run)(int, char **) = Py_BytesMain;
#endif
    return run(count, arguments) != 0;
}

int main(int count, char **arguments)
{
    return 2 * host_function(count, arguments);
}
