/* Passes structs, enums, arrays and addresses whose values the tests know. */
#include <stdlib.h>
#include <string.h>

#define KEEP __attribute__((noinline))
#define USE(value) __asm__ volatile("" : : "g"(value) : "memory")

enum colour {
    RED,
    GREEN = 5,
    BLUE = -2,
    AZURE = BLUE
};
enum access {
    READ = 1,
    WRITE = 2,
    APPEND = 8
};

struct point {
    int x, y;
};

struct shape {
    struct point corner;
    enum colour colour;
    double scale;
    int depth : 4;
    char tag[4];
    short sides[2];
};

struct slice {
    size_t len;
    const char *data;
};

struct large {
    long words[40];
};

int numbers[4] = {11, 22, -33, 44};
const char *names[2] = {"one", "two"};
const char *pointed;
char in_place[8];
char longer[32];
int small = -5;
struct large large = {{7}};

KEEP void callback(void)
{
    USE(1);
}

KEEP int show(struct point point, const struct shape *shape, enum colour colour, enum access access,
              void (*call)(void), const int *number)
{
    USE(point.x);
    USE(point.y);
    USE(shape);
    USE(colour);
    USE(access);
    USE(call);
    USE(number);
    return 3;
}

KEEP void cut(const struct slice *slice)
{
    USE(slice);
}

int main(int argc, char **argv)
{
    pointed = strdup("SELECT 1");
    strcpy(in_place, "inside");
    strcpy(longer, "in a longer array");
    struct shape shape = {{3, -4}, GREEN, 1.5, -3, {'a', 'b', 'c', 'd'}, {5, 6}};
    show((struct point){argc, -2}, &shape, BLUE, READ | APPEND, callback, &numbers[2]);
    cut(&(struct slice){3, "abcdef"});
    return 0;
}
