/* Passes strings whose bytes go on past their length. */
#include <string>
#include <string_view>

#define KEEP __attribute__((noinline))
#define USE(value) __asm__ volatile("" : : "g"(value) : "memory")

KEEP void take(const std::string &owned, std::string_view view)
{
    USE(&owned);
    USE(view.data());
    USE(view.size());
}

KEEP std::string make(size_t size)
{
    return std::string(size, 'm');
}

KEEP std::string_view head(std::string_view text)
{
    USE(text.data());
    return text.substr(0, 2);
}

int main(int argc, char **)
{
    std::string endless(20000, 'x');
    std::string_view all = endless;
    take("short", all.substr(0, 3));
    take("a text that is too long to be kept in the object", all.substr(0, 0));
    take(std::string("a\0b", 3), all.substr(0, 1000));
    return make(argc + 29).size() + head(all).size() != 32;
}
