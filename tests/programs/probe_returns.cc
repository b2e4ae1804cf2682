// Passes callbacks that throw, switch stacks and recurse through the C functions of
// probe_tail_calls.c.
#include <cstdio>
#include <initializer_list>
#include <ucontext.h>

extern "C" int each(int (*callback)(int), int value);
extern "C" int each_indirectly(int (*callback)(int), int value);
extern "C" int countdown(int value);

static ucontext_t home, away;
static char away_stack[1 << 16];

static int thrower(int value)
{
    throw value;
}

static int switcher(int value)
{
    swapcontext(&away, &home);
    return value;
}

static int resumer(int value)
{
    swapcontext(&home, &away);
    return value;
}

int main()
{
    int sum = 0;
    for (auto *through : {each, each_indirectly}) {
        try {
            through(thrower, 1);
        } catch (int thrown) {
            sum += thrown;
        }
    }
    getcontext(&away);
    away.uc_stack = {away_stack, 0, sizeof away_stack};
    away.uc_link = &home;
    makecontext(
        &away, [] { each(switcher, 0); }, 0);
    sum += each(resumer, 10);
    sum += each(resumer, 100);
    printf("%d %d\n", sum, countdown(200));
}
