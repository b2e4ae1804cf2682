/* Stands in for find(1) with its debug information: it has a visit() that is not inlined. */

__attribute__((noipa)) int visit(int entry)
{
    for (volatile int i = 0; i < 100000; i++)
        ;
    return entry;
}

int main(void)
{
    for (int entry = 0; entry < 25; entry++)
        visit(entry);
}
