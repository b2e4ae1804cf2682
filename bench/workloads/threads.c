/* A thousand short threads, fifty at a time, each sorting its own numbers. */
#include <pthread.h>
#include <stdlib.h>

static int compare(const void *a, const void *b)
{
    return *(const int *)a - *(const int *)b;
}

static void *sort(void *unused)
{
    int numbers[30000];
    unsigned seed = 1;
    for (int i = 0; i < 30000; i++)
        numbers[i] = rand_r(&seed) / 2;
    qsort(numbers, 30000, sizeof *numbers, compare);
    return unused;
}

int main(void)
{
    for (int round = 0; round < 20; round++) {
        pthread_t threads[50];
        for (int i = 0; i < 50; i++)
            pthread_create(&threads[i], NULL, sort, NULL);
        for (int i = 0; i < 50; i++)
            pthread_join(threads[i], NULL);
    }
    return 0;
}
