#include <stdio.h>

#include "arch/arm64.h"

static const struct {
    uint32_t word;
    const char *mnemonic, *operands;
} fixed[] = {
    {0xd503233f, "paciasp", ""}, {0xd503237f, "pacibsp", ""}, {0xd50323bf, "autiasp", ""},
    {0xd50323ff, "autibsp", ""}, {0xd50320ff, "xpaclri", ""}, {0xd503219f, "autia1716", ""},
    {0xd65f0bff, "retaa", ""},   {0xd65f0fff, "retab", ""},   {0xd503229f, "csdb", ""},
    {0xd503241f, "bti", ""},     {0xd503245f, "bti", "c"},    {0xd503249f, "bti", "j"},
    {0xd50324df, "bti", "jc"},
};

struct register_name {
    char text[4];
};

static struct register_name register_name(uint32_t word, unsigned low, char width, const char *last)
{
    struct register_name name;
    uint32_t number = arm64_field(word, low, 5);

    if (number == 31)
        snprintf(name.text, sizeof(name.text), "%s", last);
    else
        snprintf(name.text, sizeof(name.text), "%c%u", width, number);
    return name;
}

/* The forms `op Rs, Rt, [Xn]`, of which a load has no Rs and a store no Rt. */
static void format_atomic(uint32_t word, const char *stem, bool acquire, bool release,
                          unsigned first_low, bool both, struct instruction_text *text)
{
    static const char *const sizes[] = {"b", "h", "", ""};
    bool wide = word >> 30 == 3;
    struct register_name first =
        register_name(word, first_low, wide ? 'x' : 'w', wide ? "xzr" : "wzr");
    struct register_name second = register_name(word, 0, wide ? 'x' : 'w', wide ? "xzr" : "wzr");
    struct register_name base = register_name(word, 5, 'x', "sp");

    snprintf(text->mnemonic, sizeof(text->mnemonic), "%s%s%s%s", stem, acquire ? "a" : "",
             release ? "l" : "", sizes[word >> 30]);
    snprintf(text->operands, sizeof(text->operands), "%s, %s%s[%s]", first.text,
             both ? second.text : "", both ? ", " : "", base.text);
}

bool arm64_format_extension(uint32_t word, struct instruction_text *text)
{
    static const char *const operations[] = {"add",  "clr",  "eor",  "set",
                                             "smax", "smin", "umax", "umin"};
    bool acquire = arm64_field(word, 23, 1), release = arm64_field(word, 22, 1);

    for (size_t i = 0; i < COUNT_OF(fixed); i++) {
        if (fixed[i].word == word) {
            snprintf(text->mnemonic, sizeof(text->mnemonic), "%s", fixed[i].mnemonic);
            snprintf(text->operands, sizeof(text->operands), "%s", fixed[i].operands);
            return true;
        }
    }
    if ((word & 0x3fa07c00) == 0x08a07c00) {
        format_atomic(word, "cas", arm64_field(word, 22, 1), arm64_field(word, 15, 1), 16, true,
                      text);
    } else if ((word & 0x3ffffc00) == 0x38bfc000) {
        format_atomic(word, "ldapr", false, false, 0, false, text);
    } else if ((word & 0x3f20fc00) == 0x38208000) {
        format_atomic(word, "swp", acquire, release, 16, true, text);
    } else if ((word & 0x3f208c00) == 0x38200000) {
        bool loads = acquire || arm64_field(word, 0, 5) != 31;
        char stem[8];

        snprintf(stem, sizeof(stem), "%s%s", loads ? "ld" : "st",
                 operations[arm64_field(word, 12, 3)]);
        format_atomic(word, stem, acquire, release, 16, loads, text);
    } else {
        return false;
    }
    return true;
}
