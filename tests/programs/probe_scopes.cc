/* Variables of one name, in several namespaces. */
#define KEEP __attribute__((noinline))

volatile int count = 1;

namespace left
{
volatile int count = 2, shared = 20;
KEEP void run()
{
    count = count + shared;
}
} // namespace left

namespace right
{
namespace
{
volatile int count = 3;
}
volatile int shared = 30;
KEEP void run()
{
    count = count + shared;
}
} // namespace right

int main()
{
    left::run();
    right::run();
    return 0;
}
