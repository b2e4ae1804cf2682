/* Has no `total` of its own. */
void outer1(void), outer2(void), travels1(void), travels2(void);

int main(void)
{
    outer1();
    outer2();
    travels1();
    travels2();
    return 0;
}
