/* Markers whose arguments are floats and indexed elements. */
#include <sys/sdt.h>

#define KEEP __attribute__((noipa))

short table[2000] = {[3] = -33};

KEEP void element(const int *whole, const double *real, long index)
{
    DTRACE_PROBE3(operands, element, index, whole[index], real[index]);
}

KEEP void of_table(long index)
{
    DTRACE_PROBE1(operands, of_table, table[index]);
}

KEEP void real(double wide, float narrow)
{
    DTRACE_PROBE2(operands, real, wide, narrow);
}

int main(void)
{
    static int whole[2000] = {[2] = -30, [100] = 7, [1999] = 9};
    static double reals[2000] = {[2] = 2.5, [100] = -0.25, [1999] = 9};
    element(whole, reals, 2);
    element(whole, reals, 100);
    element(whole, reals, 1999);
    of_table(3);
    real(1.5, 0.1f);
    return 0;
}
