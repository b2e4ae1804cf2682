/* With optimisation, outer() ends in a jump to inner(). */
volatile int one = 1;

__attribute__((noinline)) int inner(int value)
{
    return value + one;
}

__attribute__((noinline)) int outer(int value)
{
    return inner(value * 2);
}

int main(void)
{
    return outer(one * 21) != 43;
}
