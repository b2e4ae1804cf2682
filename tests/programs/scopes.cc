// Inlined functions that share a name, and that have no mangled one in gcc's debug information.
#include <concepts>

static volatile long sink;

#define INLINE __attribute__((always_inline))

namespace shop
{
namespace
{
struct Parser {
    INLINE void run()
    {
        sink = sink + 1;
    }
    struct Token {
        INLINE void run();
    };
};
inline void Parser::Token::run()
{
    sink = sink + 2;
}
template <class T> struct Writer {
    INLINE void run()
    {
        sink = sink + 3;
    }
};
} // namespace

#if __cpp_concepts
template <std::integral T>
#else
template <class T>
#endif
__attribute__((noinline)) void serve(T count)
{
    auto add = [&]() INLINE { sink = sink + count; };
    auto flip = [&]() INLINE { sink = sink ^ count; };
    add();
    flip();
}
} // namespace shop

int main(int argc, char **)
{
    struct Local {
        INLINE void run()
        {
            sink = sink + 4;
        }
    };
    shop::Parser().run();
    shop::Parser::Token().run();
    shop::Writer<int>().run();
    Local().run();
    shop::serve(argc);
}
