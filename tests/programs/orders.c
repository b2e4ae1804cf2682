/* orders COUNT [THREADS]: each thread handles the orders 0 to COUNT - 1. A quarter of them come
 * from from_batch() and the rest from from_web(). A COUNT of "-" reads counts from standard input,
 * and answers each when it is done. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef __clang__
#define APART __attribute__((noinline))
#else
#define APART __attribute__((noipa))
#endif

struct order {
    long id;
    unsigned char kind;
    int change;
    const char *name;
};

static const char *const names[] = {"apple", "pear", "a \"fig\"\033[0m\n"};

APART long handle(const struct order *order)
{
    return order->id + order->kind;
}

static APART long from_web(const struct order *order)
{
    return handle(order) + 1;
}

static APART long from_batch(const struct order *order)
{
    return handle(order) + 2;
}

static APART void *serve(void *count)
{
    for (long id = 0; id < *(long *)count; id++) {
        struct order order = {id, id % 4, (int)(id % 7) - 3, names[id % 3]};
        (order.kind ? from_web : from_batch)(&order);
    }
    return NULL;
}

int main(int argc, char **argv)
{
    long count = atol(argv[1]);
    for (char line[32]; strcmp(argv[1], "-") == 0 && fgets(line, sizeof line, stdin);) {
        serve(&(long){atol(line)});
        puts("done");
        (void)fflush(stdout);
    }
    pthread_t threads[16];
    int others = argc > 2 ? atoi(argv[2]) - 1 : 0;
    for (int i = 0; i < others; i++)
        pthread_create(&threads[i], NULL, serve, &count);
    serve(&count);
    for (int i = 0; i < others; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
