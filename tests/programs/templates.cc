// Much inlined template code, for checking lines and inline chains.
#include <algorithm>
#include <cstdio>
#include <ctime>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

namespace shop
{
template <typename Key> struct Ledger {
    std::map<Key, std::vector<std::shared_ptr<std::string>>> ordered;
    std::unordered_map<Key, std::function<size_t(size_t)>> rules;

    __attribute__((noinline)) size_t add(const Key &key, size_t value)
    {
        auto &names = ordered[key];
        names.push_back(std::make_shared<std::string>(std::to_string(value * 2654435761U % 1000)));
        std::stable_sort(names.begin(), names.end(),
                         [](const auto &a, const auto &b) { return *a < *b; });
        names.resize(std::min<size_t>(names.size(), 40));
        rules[key] = [value](size_t other) { return value ^ other; };
        return rules[key](names.size());
    }
};
} // namespace shop

int main()
{
    shop::Ledger<int> numbers;
    shop::Ledger<std::string> words;
    size_t sum = 0;
    for (size_t i = 0; i % 256 || std::clock() < CLOCKS_PER_SEC / 10; i++)
        sum += numbers.add(static_cast<int>(i % 7), i) + words.add(std::to_string(i % 5), i);
    std::printf("%zu\n", sum);
}
