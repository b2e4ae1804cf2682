// Several seconds of work for a compiler: clang++ -std=c++17 -O2 -c compile.cc -o /dev/null
// Debian's clang has no frame pointers and stacks of tens of kilobytes.
#include <filesystem>
#include <future>
#include <iostream>
#include <map>
#include <regex>
#include <variant>

int main(int, char **argv)
{
    std::regex pattern(argv[1]);
    std::wregex wide(L"a+");
    std::map<std::string, std::variant<int, double, std::string>> found;
    for (std::string line; std::getline(std::cin, line);) {
        std::smatch match;
        if (std::regex_search(line, match, pattern))
            found[match[0]] = std::regex_replace(line, pattern, "x");
    }
    auto size = std::async([&] { return found.size(); });
    std::cout << size.get() << std::regex_match(L"aa", wide) << std::filesystem::current_path();
}
