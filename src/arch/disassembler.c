#include "arch/disassembler.h"

#include "arch/arm64.h"
#include "arch/x86_64.h"
#include "base/library.h"

#include <capstone/capstone.h>
#include <stdio.h>
#include <string.h>

#define QUOTED(text) #text
#define VERSIONED(name, version) name QUOTED(version)

struct capstone {
    LIBRARY_FUNCTION(cs_open);
    LIBRARY_FUNCTION(cs_close);
    LIBRARY_FUNCTION(cs_malloc);
    LIBRARY_FUNCTION(cs_free);
    LIBRARY_FUNCTION(cs_disasm_iter);
};

struct disassembler {
    enum arch arch;
    enum asm_syntax syntax;
    struct capstone capstone;
    csh handle;
    cs_insn *decoded; /* set once capstone is open */
};

static struct error *open_capstone(struct disassembler *self)
{
    static const struct library_symbol symbols[] = {
        LIBRARY_SYMBOL(struct capstone, cs_open), LIBRARY_SYMBOL(struct capstone, cs_close),
        LIBRARY_SYMBOL(struct capstone, cs_malloc), LIBRARY_SYMBOL(struct capstone, cs_free),
        LIBRARY_SYMBOL(struct capstone, cs_disasm_iter)};
    TRY(library_load(VERSIONED("libcapstone.so.", CS_API_MAJOR),
                     VERSIONED("libcapstone", CS_API_MAJOR), symbols, COUNT_OF(symbols),
                     &self->capstone));
    if (self->capstone.cs_open(CS_ARCH_ARM64, CS_MODE_LITTLE_ENDIAN, &self->handle) != CS_ERR_OK)
        return error_new("the installed capstone library cannot decode arm64");
    self->decoded = self->capstone.cs_malloc(self->handle);
    return NULL;
}

struct error *disassembler_create(enum arch arch, enum asm_syntax syntax,
                                  struct disassembler **disassembler)
{
    if (arch != ARCH_X86_64 && arch != ARCH_AARCH64)
        return error_new("cannot decode its instructions: only x86-64 and arm64 are supported");
    AUTO_FREE struct disassembler *self = NEW(struct disassembler);
    self->arch = arch;
    self->syntax = syntax;
    if (arch == ARCH_AARCH64)
        TRY(open_capstone(self));
    *disassembler = STEAL(self);
    return NULL;
}

void disassembler_destroy(struct disassembler *disassembler)
{
    if (disassembler->decoded) {
        disassembler->capstone.cs_free(disassembler->decoded, 1);
        disassembler->capstone.cs_close(&disassembler->handle);
    }
    free(disassembler);
}

static bool format_arm64(struct disassembler *self, const struct instruction *instruction,
                         const uint8_t *code, struct instruction_text *text)
{
    size_t size = instruction->length;
    uint64_t address = instruction->address;
    if (size != 4)
        return false;
    if (arm64_format_extension(arm64_word(code), text))
        return true;
    if (!self->capstone.cs_disasm_iter(self->handle, &code, &size, &address, self->decoded)) {
        strcpy(text->mnemonic, ".inst");
        snprintf(text->operands, sizeof text->operands, "0x%08x", arm64_word(code));
        return true;
    }
    snprintf(text->mnemonic, sizeof text->mnemonic, "%s", self->decoded->mnemonic);
    snprintf(text->operands, sizeof text->operands, "%s", self->decoded->op_str);
    text->ends_in_target = instruction->target_kind != TARGET_NONE;
    if (text->ends_in_target) {
        char *space = strrchr(text->operands, ' ');
        *(space ? space + 1 : text->operands) = 0;
    }
    return true;
}

void disassembler_format(struct disassembler *disassembler, const struct instruction *instruction,
                         const uint8_t *code, struct instruction_text *text)
{
    text->ends_in_target = instruction->target_kind == TARGET_CODE;
    if (disassembler->arch == ARCH_X86_64
            ? x86_64_format(code, instruction->length, disassembler->syntax, text)
            : format_arm64(disassembler, instruction, code, text))
        return;
    strcpy(text->mnemonic, "(bad)");
    text->operands[0] = 0;
}
