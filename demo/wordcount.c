/* The program that scripts/demo profiles. It makes up a text, counts its words and ranks them.
 * Its hash function is poor, which the profile should reveal. */
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

#define NOINLINE __attribute__((noinline))

enum {
    WORDS = 400000,
    VOCABULARY = 20000,
    BUCKETS = 4096,
    WORD_SIZE = 12
};

struct entry {
    struct entry *next;
    const char *word;
    int count;
};

struct table {
    struct entry *buckets[BUCKETS];
    struct entry entries[VOCABULARY];
    size_t used;
};

NOINLINE void invent_text(char (*words)[WORD_SIZE])
{
    unsigned state = 1;
    for (int i = 0; i < WORDS; i++) {
        state = state * 1103515245 + 12345;
        snprintf(words[i], WORD_SIZE, "w%u", (state >> 8) % VOCABULARY);
    }
}

static unsigned hash(const char *word)
{
    unsigned sum = 0;
    while (*word)
        sum += (unsigned char)*word++;
    return sum % BUCKETS;
}

NOINLINE bool same_word(const char *a, const char *b)
{
    while (*a && *a == *b)
        a++, b++;
    return *a == *b;
}

NOINLINE struct entry *find_word(struct table *table, const char *word)
{
    struct entry **link = &table->buckets[hash(word)];
    while (*link && !same_word((*link)->word, word))
        link = &(*link)->next;
    if (!*link) {
        *link = &table->entries[table->used++];
        (*link)->word = word;
    }
    return *link;
}

NOINLINE void count_words(struct table *table, char (*words)[WORD_SIZE])
{
    for (int i = 0; i < WORDS; i++)
        find_word(table, words[i])->count++;
}

static int by_count(const void *a, const void *b)
{
    return ((const struct entry *)b)->count - ((const struct entry *)a)->count;
}

NOINLINE void print_most_common(struct table *table)
{
    qsort(table->entries, table->used, sizeof table->entries[0], by_count);
    printf("%zu distinct words; \"%s\" is the most common\n", table->used, table->entries[0].word);
}

int main(void)
{
    static char words[WORDS][WORD_SIZE];
    static struct table table;
    invent_text(words);
    count_words(&table, words);
    print_most_common(&table);
    return 0;
}
