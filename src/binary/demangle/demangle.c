#include "binary/demangle/demangle.h"

#include "base/text.h"
#include "binary/demangle/libraries.h"

#include <ctype.h>

enum {
    LONGEST_MANGLED = 8 << 10 /* a demangler's stack grows with the name */
};

/* Each may cut `mangled` short. */
typedef bool name_reader(char *mangled, enum demangle_style style, struct out *text);

static bool cut_suffix(char *mangled)
{
    char *suffix = strchr(mangled, '.');
    if (suffix)
        *suffix = 0;
    return suffix;
}

/* A legacy Rust name is also a valid C++ one, so Rust goes first. */
static bool read_rust_or_cpp(char *mangled, enum demangle_style style, struct out *text)
{
    bool signature = style == DEMANGLE_SIGNATURE;
    return demangle_rust(mangled, text) || demangle_cpp(mangled, signature, text) ||
           (cut_suffix(mangled) && demangle_cpp(mangled, signature, text));
}

/* Only attributes such as " const" follow the list, and a variable has none. */
static void drop_parameters(struct out *text)
{
    size_t at = text->length;
    while (at && (islower((unsigned char)text->data[at - 1]) || text->data[at - 1] == ' '))
        at--;
    if (!at || text->data[at - 1] != ')')
        return;
    for (size_t depth = 0; at--;) {
        depth += text->data[at] == ')';
        if (text->data[at] == '(' && --depth == 0) {
            text->length = at;
            return;
        }
    }
}

/* A thunk, which libiberty does not read, is "_DThn16_" (LDC) or "_DTi16_D" before its target. */
static char *d_thunk_target(char *mangled)
{
    const char *offset = text_after(mangled, "_DThn");
    offset = offset ? offset : text_after(mangled, "_DTi");
    char *target = offset ? mangled + (offset - mangled) + strspn(offset, "0123456789") : NULL;
    if (!target || *target != '_')
        return mangled;
    if (target[1] != 'D') {
        *target = 'D';
        *--target = '_';
    }
    return target;
}

static bool read_d(char *mangled, enum demangle_style style, struct out *text)
{
    cut_suffix(mangled);
    mangled = d_thunk_target(mangled);
    if (!demangle_d(mangled, text))
        return false;
    if (style == DEMANGLE_NAME)
        drop_parameters(text);
    return true;
}

/* A character that is not an assembler's is its code in hexadecimal, after one dollar or two. */
static const char *read_ocaml_escape(const char *at, struct out *text)
{
    const char *digits = at + 1 + (at[1] == '$');
    if (*at != '$' || strspn(digits, "0123456789abcdef") < 2)
        return NULL;
    int code = (int)strtol((const char[]){digits[0], digits[1], 0}, NULL, 16);
    /* Where a dollar is the separator, "$add" is not an escape. */
    if (!ispunct(code) && (code < 0x80 || digits == at + 1))
        return NULL;
    out_char(text, (char)code);
    return digits + 2;
}

/* "caml", a module and its value, which are separated by "__", "." or "$" as the version has it. */
static bool read_ocaml(char *mangled, enum demangle_style style, struct out *text)
{
    bool has_value = false;
    for (const char *at = mangled + strlen("caml"), *next; *at; at = next) {
        if ((next = read_ocaml_escape(at, text)))
            continue;
        bool underscores = text_after(at, "__"), separates = underscores || strchr(".$", *at);
        out_char(text, separates ? '.' : *at);
        next = at + 1 + underscores;
        has_value |= separates && *next;
    }
    return has_value;
}

static bool read_ada(char *mangled, enum demangle_style style, struct out *text)
{
    return demangle_gnat(mangled, text) || (cut_suffix(mangled) && demangle_gnat(mangled, text));
}

static name_reader *reader_for(const char *name)
{
    if (text_after(name, "caml"))
        return isupper((unsigned char)name[strlen("caml")]) ? read_ocaml : NULL;
    if (name[0] != '_')
        return NULL;
    if (name[1] == 'Z' || name[1] == 'R' || text_after(name, "_GLOBAL_"))
        return read_rust_or_cpp;
    return name[1] == 'D' ? read_d : NULL;
}

static char *demangle_with(name_reader *read, const char *name, enum demangle_style style)
{
    size_t length = read ? strcspn(name, "@") : 0;
    if (!length || length > LONGEST_MANGLED)
        return NULL;
    AUTO_FREE char *mangled = xstrndup(name, length);
    AUTO(out_deinit) struct out plain = {0};
    return read(mangled, style, &plain) ? xasprintf("%s%s", out_peek(&plain), name + length) : NULL;
}

char *demangle(const char *name, enum demangle_style style)
{
    return demangle_with(reader_for(name), name, style);
}

char *demangle_ada(const char *name)
{
    return demangle_with(read_ada, name, DEMANGLE_NAME);
}
