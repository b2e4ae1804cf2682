// C++ names of every shape, and exceptions that pass through probed functions.
#include <cstdio>
#include <stdexcept>
#include <string>

#define APART __attribute__((noinline))
#define USE(value) __asm__ volatile("" : : "r"(value) : "memory")

volatile int seven = 7, eight = 8;

namespace shop
{
int opened = 1999;

struct Base {
    long serial = 41;
};

class Cart : public Base
{
  public:
    APART explicit Cart(int size) : items(size)
    {
        USE(this);
    }
    APART ~Cart()
    {
        USE(this);
    }
    APART int add(int count)
    {
        return items += count;
    }
    APART int add(const char *name, int &count)
    {
        USE(name);
        return items += count;
    }
    APART int size() const
    {
        return items;
    }
    APART int size()
    {
        return items + 1;
    }
    APART int operator+(int more) const
    {
        return items + more;
    }
    APART int operator*(int factor) const
    {
        return items * factor;
    }
    APART int operator()(int more) const
    {
        return items - more;
    }
    APART int operator[](int index) const
    {
        return items ^ index;
    }
    APART bool operator<(const Cart &other) const
    {
        return items < other.items;
    }
    APART explicit operator unsigned long() const
    {
        return items * 3UL;
    }
    APART std::string label() const
    {
        return std::to_string(items);
    }

  private:
    int items;
};

template <typename First, typename Second> APART long combine(First first, Second second)
{
    USE(first);
    return second + seven;
}

inline __attribute__((always_inline)) int folded(int value)
{
    USE(value);
    return value + seven;
}
} // namespace shop

namespace
{
APART int hidden(int value)
{
    return value * seven;
}
} // namespace

APART int add(int value)
{
    return value - seven;
}

APART int a_function_whose_name_is_far_too_long_for_the_kernel_to_take_as_it_is_one(int value)
{
    return value | seven;
}

APART int a_function_whose_name_is_far_too_long_for_the_kernel_to_take_as_it_is_two(int value)
{
    return value & seven;
}

APART int thrower(int value)
{
    if (value % 2)
        throw std::runtime_error("odd");
    return value;
}

APART int passes_through(int value)
{
    int result = thrower(value);
    USE(result);
    return result + 100;
}

APART int ends_in_tail_call(int value)
{
    return thrower(value + 1);
}

int main()
{
    shop::Cart cart(seven);
    int count = seven * 2;
    USE(cart.add(seven - 4));
    USE(cart.add("apple", count));
    USE(cart.size());
    USE(static_cast<const shop::Cart &>(cart).size());
    USE((cart + seven) + (cart * seven) + cart(seven) + cart[seven] + (cart < cart));
    USE(static_cast<unsigned long>(cart));
    USE(cart.label().size());
    USE(shop::combine(seven + 1, 'x' + 0L));
    USE(shop::combine("text", +seven));
    USE(shop::folded(seven));
    USE(shop::folded(eight));
    USE(hidden(seven) + add(seven) + shop::opened);
    USE(a_function_whose_name_is_far_too_long_for_the_kernel_to_take_as_it_is_one(seven));
    USE(a_function_whose_name_is_far_too_long_for_the_kernel_to_take_as_it_is_two(seven));
    auto lambda = [](int value) APART { return value << seven; };
    USE(lambda(seven));

    int caught = 0;
    for (int i = 0; i < seven + 3; i++) {
        try {
            USE(passes_through(i));
            USE(ends_in_tail_call(i));
        } catch (const std::runtime_error &) {
            caught++;
        }
    }
    std::printf("caught %d\n", caught);
}
