/* Results that an optimiser need not compute. Each function is called once, with 1. */
#define APART __attribute__((noinline))

volatile long sink, one = 1;

APART long exported(long n)
{
    sink = n;
    return n + 5;
}

APART static long ignored(long n)
{
    sink = n;
    return n * 7 + 1000;
}

APART static long constant(long n)
{
    sink = n;
    return 42;
}

APART static long ignored_after_call(long n)
{
    sink = exported(n);
    return n * 5 + 1000;
}

int main(void)
{
    ignored(one);
    sink = constant(one);
    ignored_after_call(one);
    return 0;
}
