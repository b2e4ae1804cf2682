// Prints addresses, and what they should be called.
#include <cstdio>

struct empty {
};
struct flag {
    char set;
};
struct holder : flag {
    char other;
};
struct {
    [[no_unique_address]] empty policy;
    long count;
    holder state;
} pool;

int main()
{
    std::printf("%p pool.count\n%p pool.state.set\n", &pool.count, &pool.state.set);
}
