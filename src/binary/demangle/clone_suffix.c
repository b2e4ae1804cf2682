#include "binary/demangle/clone_suffix.h"

#include "base/text.h"

const char *symbol_name_suffix(const char *symbol)
{
    static const char *const suffixes[] = {
        ".isra.",   ".constprop.", ".part.",        ".cold",    ".llvm.",  ".lto_priv.",
        ".__uniq.", ".localalias", ".specialized.", ".argprom", ".__part."};
    for (const char *dot = symbol; (dot = strchr(dot, '.')); dot++) {
        for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
            const char *rest = text_after(dot, suffixes[i]);
            if (rest && (rest[-1] == '.' ? *rest >= '0' && *rest <= '9' : !*rest || *rest == '.'))
                return dot;
        }
    }
    return NULL;
}
