/* Functions whose calls a compiler may drop or merge without a trace, and some whose calls it must
 * keep. A counter in a function would be an effect, so main knows the numbers: "NAME CALLS". */
#include <stdio.h>
#include <string.h>

volatile int sink, rounds = 20;
const char *volatile text = "text";

__attribute__((noinline)) int square(int value)
{
    return value * value;
}

__attribute__((noinline)) int through_pure(int value)
{
    return square(value + 1) + 3;
}

__attribute__((noinline)) size_t length(const char *of)
{
    return strlen(of) + 1;
}

void guarded(int wanted)
{
    if (wanted)
        sink = 2;
}
void (*volatile guarded_pointer)(int) = guarded;

static inline void inlined(int value)
{
    sink ^= value;
}

__attribute__((noinline)) void stores(int value)
{
    sink = value;
}

__attribute__((noinline)) void through_store(int value)
{
    stores(value + 1);
}

__attribute__((noinline)) void guarded_apart(int wanted)
{
    if (wanted)
        sink += 3;
}

struct stack {
    long *items;
    int top;
};

/* clang merges its two copies, and then says of no code that it came from here. */
void merged(struct stack *stack)
{
    stack->items[stack->top] = stack->items[stack->top + 1];
    stack->top ^= 1;
}
void (*volatile merged_pointer)(struct stack *) = merged;

__attribute__((noinline)) void step(struct stack *stack, int kind)
{
    if (kind) {
        sink = 5;
        through_store(kind);
        merged(stack);
    } else {
        guarded_apart(sink);
        merged(stack);
    }
}

void overwritten(struct stack *stack)
{
    stack->top = 7;
}
void (*volatile overwritten_pointer)(struct stack *) = overwritten;

int main(void)
{
    int count = rounds;
    long items[3] = {0};
    struct stack stack = {items, 0};
    for (int i = 0; i < count; i++) {
        const char *word = text;
        square(i);
        sink = through_pure(i) + through_pure(i);
        sink = (int)(length(word) + length(word));
        guarded(0);
        guarded_pointer(i);
        inlined(i);
        inlined(sink);
        step(&stack, i & 1);
        merged_pointer(&stack);
        overwritten_pointer(&stack);
        overwritten(&stack);
        stack.top = 0;
    }
    printf("square %d\nthrough_pure %d\nlength %d\nguarded %d\ninlined %d\n", 3 * count, 2 * count,
           2 * count, 2 * count, 2 * count);
    printf("stores %d\nthrough_store %d\nguarded_apart %d\nmerged %d\n", count / 2, count / 2,
           count / 2, 2 * count);
    printf("overwritten %d\n", 2 * count);
    return 0;
}
