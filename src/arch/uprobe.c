/* The rules are those of the kernel's arch/x86/kernel/uprobes.c and arch/arm64/kernel/probes. */
#include "arch/uprobe.h"

#include "arch/arm64.h"

#include <Zydis/Zydis.h>
#include <string.h>

static const struct uprobe_verdict emulated = {UPROBE_EMULATED}, stepped = {UPROBE_STEPPED};
static const struct uprobe_verdict undecodable = {UPROBE_IGNORED,
                                                  "not every kernel can decode that"};
static const struct uprobe_verdict unsupported = {UPROBE_IGNORED,
                                                  "the kernel would never fire a probe there"};

/* The one-byte opcodes that are invalid in 64-bit mode, do I/O or raise an interrupt. */
static bool x86_opcode_is_refused(uint8_t opcode)
{
    static const uint8_t refused[] = {0x06, 0x07, 0x0e, 0x16, 0x17, 0x1e, 0x1f, 0x27, 0x2f, 0x37,
                                      0x3f, 0x60, 0x61, 0x62, 0x6c, 0x6d, 0x6e, 0x6f, 0x82, 0x9a,
                                      0xcc, 0xcd, 0xce, 0xcf, 0xd4, 0xd5, 0xd6, 0xe4, 0xe5, 0xe6,
                                      0xe7, 0xea, 0xec, 0xed, 0xee, 0xef, 0xf1, 0xf4, 0xfa, 0xfb};

    return memchr(refused, opcode, sizeof refused);
}

static bool x86_opcode_branches(uint8_t opcode)
{
    return (opcode & 0xf0) == 0x70 || opcode == 0xe8 || opcode == 0xe9 || opcode == 0xeb;
}

static bool has_prefix(const ZydisDecodedInstruction *decoded, const char *prefixes)
{
    for (unsigned i = 0; i < decoded->raw.prefix_count; i++)
        if (strchr(prefixes, decoded->raw.prefixes[i].value))
            return true;
    return false;
}

/* The processor ignores a REX prefix that is not the last, and a rep that means nothing. The kernel
 * takes them for, or for a part of, the opcode. */
static bool has_misleading_prefix(const ZydisDecodedInstruction *decoded)
{
    for (unsigned i = 0; i < decoded->raw.prefix_count; i++) {
        uint8_t prefix = decoded->raw.prefixes[i].value;
        if (decoded->raw.prefixes[i].type == ZYDIS_PREFIX_TYPE_IGNORED &&
            ((prefix & 0xf0) == 0x40 ||
             (prefix >= 0xf2 && decoded->opcode_map != ZYDIS_OPCODE_MAP_DEFAULT)))
            return true;
    }
    return false;
}

/* An instruction that the kernel's opcode map lacks is refused if it has a VEX or an EVEX prefix,
 * and else taken to have no operands. */
static bool x86_opcode_map_has(const ZydisDecodedInstruction *decoded)
{
    switch (decoded->meta.isa_ext) {
    case ZYDIS_ISA_EXT_AVX512EVEX:
        return (decoded->meta.isa_set >= ZYDIS_ISA_SET_AVX512BW_128 &&
                decoded->meta.isa_set <= ZYDIS_ISA_SET_AVX512F_SCALAR);
    case ZYDIS_ISA_EXT_AVX:
    case ZYDIS_ISA_EXT_AVX2:
    case ZYDIS_ISA_EXT_AVX512VEX:
    case ZYDIS_ISA_EXT_AVXAES:
    case ZYDIS_ISA_EXT_BMI1:
    case ZYDIS_ISA_EXT_BMI2:
    case ZYDIS_ISA_EXT_F16C:
    case ZYDIS_ISA_EXT_FMA:
        return true;
    case ZYDIS_ISA_EXT_KEYLOCKER:
    case ZYDIS_ISA_EXT_KEYLOCKER_WIDE:
    case ZYDIS_ISA_EXT_SSE4A:
        return false;
    default:
        return decoded->encoding == ZYDIS_INSTRUCTION_ENCODING_LEGACY;
    }
}

/* The kernel reads the byte after a VEX or an EVEX prefix as if it were a one-byte opcode. */
static struct uprobe_verdict x86_vex_verdict(const ZydisDecodedInstruction *decoded)
{
    uint8_t opcode = decoded->opcode;

    if (x86_opcode_is_refused(opcode) || (opcode == 0x8e && decoded->raw.modrm.reg == 2))
        return unsupported;
    if (x86_opcode_branches(opcode) || opcode == 0x90)
        return (struct uprobe_verdict){UPROBE_MISHANDLED,
                                       "the kernel would take it for a jump, and skip it"};
    if ((opcode & 0xf6) == 0xc2 || opcode == 0x9d)
        return (struct uprobe_verdict){
            UPROBE_MISHANDLED,
            "the kernel would take it for a return or a popf, and crash the program"};
    if (decoded->meta.category == ZYDIS_CATEGORY_AVX2GATHER ||
        decoded->meta.category == ZYDIS_CATEGORY_GATHER ||
        decoded->meta.category == ZYDIS_CATEGORY_SCATTER)
        return (struct uprobe_verdict){UPROBE_REPEATED,
                                       "a page fault in it would count as another hit"};
    return x86_opcode_map_has(decoded) ? stepped : undecodable;
}

static struct uprobe_verdict x86_one_byte_verdict(const ZydisDecodedInstruction *decoded)
{
    uint8_t opcode = decoded->opcode;
    bool high_register = decoded->raw.rex.B;

    if (x86_opcode_is_refused(opcode) || (opcode == 0x8e && decoded->raw.modrm.reg == 2))
        return unsupported;
    if (opcode == 0x90 && high_register && decoded->mnemonic == ZYDIS_MNEMONIC_XCHG)
        return (struct uprobe_verdict){UPROBE_MISHANDLED,
                                       "the kernel would take it for a nop, and skip it"};
    if (opcode == 0x9c)
        return (struct uprobe_verdict){UPROBE_MISHANDLED,
                                       "it would save the trap flag, which kills the program "
                                       "when it is restored"};
    if (decoded->mnemonic == ZYDIS_MNEMONIC_XBEGIN)
        return (struct uprobe_verdict){UPROBE_MISHANDLED, "the transaction would always abort"};
    if (decoded->meta.category == ZYDIS_CATEGORY_STRINGOP && has_prefix(decoded, "\xf2\xf3"))
        return (struct uprobe_verdict){UPROBE_REPEATED, "each repetition would count as a hit"};
    bool pushes =
        (opcode & 0xf8) == 0x50 &&
        (decoded->length == 1 || (decoded->length == 2 && decoded->raw.prefixes[0].value == 0x41));
    return pushes || opcode == 0x90 ? emulated : stepped;
}

static struct uprobe_verdict x86_verdict(const uint8_t *code, size_t size)
{
    ZydisDecoder decoder;
    ZydisDecodedInstruction decoded;

    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    if (!ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, NULL, code, size, &decoded)))
        return undecodable;
    if (has_prefix(&decoded, "\xf0\x26\x2e\x36\x3e"))
        return (struct uprobe_verdict){UPROBE_IGNORED,
                                       "the kernel never fires a probe on an instruction with a "
                                       "lock, notrack or segment prefix"};
    if (decoded.encoding == ZYDIS_INSTRUCTION_ENCODING_VEX ||
        decoded.encoding == ZYDIS_INSTRUCTION_ENCODING_EVEX)
        return x86_vex_verdict(&decoded);
    if (!x86_opcode_map_has(&decoded) || has_misleading_prefix(&decoded))
        return undecodable;
    bool one_byte = decoded.opcode_map == ZYDIS_OPCODE_MAP_DEFAULT;
    if (one_byte ? x86_opcode_branches(decoded.opcode) : decoded.raw.imm[0].is_relative)
        return has_prefix(&decoded, "\x66") ? unsupported : emulated;
    if (one_byte)
        return x86_one_byte_verdict(&decoded);
    /* The step ends one instruction late, and the thread cannot take a signal until then. */
    if (decoded.meta.category == ZYDIS_CATEGORY_SYSCALL)
        return (struct uprobe_verdict){
            UPROBE_MISHANDLED, "the kernel would run the next instruction at a wrong address"};
    return stepped;
}

static bool arm64_is_exclusive(uint32_t word)
{
    return (word & 0x3f800000) == 0x08000000;
}

/* Of an exclusive one. casp shares their encoding. */
static bool arm64_stores_exclusively(uint32_t word)
{
    return !arm64_field(word, 22, 1) && (word >> 31 || !arm64_field(word, 21, 1));
}

/* Whether a store-exclusive comes before the next load-exclusive, so that its load is behind. */
static bool arm64_awaits_store(const uint8_t *code, size_t size, uint64_t at, unsigned steps,
                               unsigned branches)
{
    for (; steps && at < size && size - at >= 4; steps--) {
        uint32_t word = arm64_word(code + at);
        struct instruction instruction = instruction_decode(ARCH_AARCH64, code + at, 4, at);

        if (arm64_is_exclusive(word))
            return arm64_stores_exclusively(word);
        at += 4;
        if (instruction.kind == INSTRUCTION_JUMP && instruction.target_kind == TARGET_CODE)
            at = instruction.target;
        else if (instruction.kind != INSTRUCTION_BRANCH && instruction.kind != INSTRUCTION_OTHER &&
                 instruction.kind != INSTRUCTION_NOP)
            return false;
        if (instruction.kind == INSTRUCTION_BRANCH && branches &&
            arm64_awaits_store(code, size, instruction.target, steps - 1, branches - 1))
            return true;
    }
    return false;
}

static struct uprobe_verdict arm64_verdict(const uint8_t *code, size_t size, size_t at)
{
    enum {
        EXCLUSIVE_STEPS = 32, /* the architecture promises progress for no longer a sequence */
        EXCLUSIVE_BRANCHES = 2,
    };
    static const struct {
        uint32_t mask, bits;
        enum uprobe_handling handling;
    } rules[] = {
        {0x7c000000, 0x14000000, UPROBE_EMULATED},   /* b, bl */
        {0x7c000000, 0x34000000, UPROBE_EMULATED},   /* cbz, cbnz, tbz, tbnz */
        {0xff000010, 0x54000000, UPROBE_EMULATED},   /* b.cond */
        {0xffdffc1f, 0xd61f0000, UPROBE_EMULATED},   /* br, blr */
        {0xfffffc1f, 0xd65f0000, UPROBE_EMULATED},   /* ret */
        {0x1f000000, 0x10000000, UPROBE_EMULATED},   /* adr, adrp */
        {0xffffffff, 0xd503201f, UPROBE_STEPPED},    /* nop */
        {0xffffffff, 0xd50320ff, UPROBE_STEPPED},    /* xpaclri */
        {0xffffffbf, 0xd503211f, UPROBE_STEPPED},    /* pacia1716, pacib1716 */
        {0xffffff9f, 0xd503231f, UPROBE_STEPPED},    /* paciaz, paciasp, pacibz, pacibsp */
        {0xffffff3f, 0xd503241f, UPROBE_STEPPED},    /* bti */
        {0xfffff01f, 0xd503201f, UPROBE_IGNORED},    /* any other hint: autiasp, yield */
        {0xfff8f01f, 0xd500401f, UPROBE_IGNORED},    /* msr of an immediate */
        {0xfff00000, 0xd5100000, UPROBE_IGNORED},    /* msr */
        {0xffffffe0, 0xd53b4220, UPROBE_IGNORED},    /* mrs of daif */
        {0xffc00000, 0xd5000000, UPROBE_STEPPED},    /* other mrs, barriers, cache operations */
        {0xfc000000, 0xd4000000, UPROBE_IGNORED},    /* svc, brk, retaa, braa, blraa */
        {0x1c000000, 0x14000000, UPROBE_MISHANDLED}, /* newer branches, such as bc.cond */
        {0x3f000000, 0x18000000, UPROBE_IGNORED},    /* ldr of a literal, prfm */
        {0x3f000000, 0x1c000000, UPROBE_MISHANDLED}, /* the same into a vector register */
        {0x3f800000, 0x08000000, UPROBE_IGNORED},    /* ldxr, stxr */
        {0x3b200c00, 0x19000400, UPROBE_MISHANDLED}, /* cpy, set: three that belong together */
    };

    if (at % 4 || size - at < 4)
        return undecodable;
    uint32_t word = arm64_word(code + at);
    enum uprobe_handling handling = UPROBE_STEPPED;

    for (size_t i = COUNT_OF(rules); i--;)
        if ((word & rules[i].mask) == rules[i].bits)
            handling = rules[i].handling;
    if (handling == UPROBE_IGNORED)
        return unsupported;
    if (handling == UPROBE_MISHANDLED)
        return (struct uprobe_verdict){
            handling, "the kernel would run it at another address, where it does something else"};
    if (arm64_awaits_store(code, size, at, EXCLUSIVE_STEPS, EXCLUSIVE_BRANCHES))
        return (struct uprobe_verdict){UPROBE_MISHANDLED,
                                       "a trap between an exclusive load and its store would make "
                                       "the program retry for ever"};
    return (struct uprobe_verdict){handling};
}

struct uprobe_verdict uprobe_verdict_at(enum arch arch, const uint8_t *code, size_t size, size_t at)
{
    if (at >= size)
        return undecodable;
    return arch == ARCH_AARCH64 ? arm64_verdict(code, size, at) : x86_verdict(code + at, size - at);
}
