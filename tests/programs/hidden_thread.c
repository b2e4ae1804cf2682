/* Preloaded, it keeps the thread HIDDEN_THREAD out of the folders that the main thread lists, as
 * if that thread had been born at the worst moment of an attach. */
#define _GNU_SOURCE
#include <dirent.h>
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct dirent *readdir(DIR *folder)
{
    struct dirent *(*next)(DIR *) = (struct dirent * (*)(DIR *)) dlsym(RTLD_NEXT, "readdir64");
    const char *hidden = getenv("HIDDEN_THREAD");
    struct dirent *entry = next(folder);
    if (entry && hidden && gettid() == getpid() && !strcmp(entry->d_name, hidden))
        entry = next(folder);
    return entry;
}

struct dirent64 *readdir64(DIR *folder)
{
    return (struct dirent64 *)readdir(folder);
}
