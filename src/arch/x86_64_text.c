/*
 * Zydis decodes; the text is ours, because its own AT&T syntax is not the one that objdump, gdb and
 * perf have taught everybody: it has Intel's mnemonics, no `*` on indirect calls and suffixes in
 * other places.
 */
#include <Zydis/Zydis.h>
#include <string.h>

#include "arch/x86_64.h"

struct text_cursor {
    char *at, *end;
};

struct decoded {
    ZydisDecodedInstruction is;
    ZydisDecodedOperand all[ZYDIS_MAX_OPERAND_COUNT];
    const ZydisDecodedOperand *shown[ZYDIS_MAX_OPERAND_COUNT]; /* in Intel's order */
    unsigned count;
    const ZydisDecodedOperand *memory; /* the first such among `shown` */
    bool att;
};

static void put(struct text_cursor *out, const char *text)
{
    while (*text && out->at < out->end)
        *out->at++ = *text++;
    *out->at = 0;
}

static void put_char(struct text_cursor *out, char c)
{
    put(out, (char[]){c, 0});
}

static void put_hex(struct text_cursor *out, uint64_t value)
{
    char digits[17], *first = digits + 16;

    *first = 0;
    do
        *--first = "0123456789abcdef"[value & 15];
    while (value >>= 4);
    put(out, "0x");
    put(out, first);
}

static void put_signed(struct text_cursor *out, int64_t value, const char *plus)
{
    put(out, value < 0 ? "-" : plus);
    put_hex(out, value < 0 ? -(uint64_t)value : (uint64_t)value);
}

static void put_register(struct text_cursor *out, const struct decoded *d, ZydisRegister reg)
{
    if (d->att)
        put(out, "%");
    if (ZydisRegisterGetClass(reg) != ZYDIS_REGCLASS_X87) {
        put(out, ZydisRegisterGetString(reg));
        return;
    }
    put(out, "st(");
    put_char(out, (char)('0' + ZydisRegisterGetId(reg)));
    put(out, ")");
}

static bool is_string_operation(const struct decoded *d)
{
    return d->is.meta.category == ZYDIS_CATEGORY_STRINGOP;
}

static void put_att_address(struct text_cursor *out, const struct decoded *d,
                            const ZydisDecodedOperandMem *mem)
{
    if (d->is.raw.disp.size)
        put_signed(out, mem->disp.value, "");
    put(out, "(");
    if (mem->base)
        put_register(out, d, mem->base);
    if (mem->index) {
        put(out, ",");
        put_register(out, d, mem->index);
        put(out, ",");
        put_char(out, (char)('0' + (mem->scale ? mem->scale : 1)));
    }
    put(out, ")");
}

static void put_intel_address(struct text_cursor *out, const struct decoded *d,
                              const ZydisDecodedOperandMem *mem)
{
    put(out, "[");
    if (mem->base)
        put_register(out, d, mem->base);
    if (mem->index) {
        put(out, mem->base ? "+" : "");
        put_register(out, d, mem->index);
        put(out, "*");
        put_char(out, (char)('0' + (mem->scale ? mem->scale : 1)));
    }
    if (d->is.raw.disp.size)
        put_signed(out, mem->disp.value, "+");
    put(out, "]");
}

static const char *intel_size(unsigned bits)
{
    static const char *const names[] = {
        [1] = "BYTE PTR ",   [2] = "WORD PTR ",     [4] = "DWORD PTR ",    [8] = "QWORD PTR ",
        [10] = "TBYTE PTR ", [16] = "XMMWORD PTR ", [32] = "YMMWORD PTR ", [64] = "ZMMWORD PTR "};

    return bits <= 512 && names[bits / 8] ? names[bits / 8] : "";
}

static void put_memory(struct text_cursor *out, const struct decoded *d,
                       const ZydisDecodedOperand *operand)
{
    const ZydisDecodedOperandMem *mem = &operand->mem;
    bool absolute = !mem->base && !mem->index;

    if (!d->att && mem->type != ZYDIS_MEMOP_TYPE_AGEN)
        put(out, intel_size(operand->size));
    if (mem->segment == ZYDIS_REGISTER_FS || mem->segment == ZYDIS_REGISTER_GS ||
        is_string_operation(d) || (absolute && !d->att)) {
        put_register(out, d, mem->segment ? mem->segment : ZYDIS_REGISTER_DS);
        put(out, ":");
    }
    if (absolute)
        put_hex(out, (uint64_t)mem->disp.value);
    else
        (d->att ? put_att_address : put_intel_address)(out, d, mem);

    static const char *const broadcasts[ZYDIS_BROADCAST_MODE_MAX_VALUE + 1] = {
        [ZYDIS_BROADCAST_MODE_1_TO_2] = "{1to2}",   [ZYDIS_BROADCAST_MODE_1_TO_4] = "{1to4}",
        [ZYDIS_BROADCAST_MODE_1_TO_8] = "{1to8}",   [ZYDIS_BROADCAST_MODE_1_TO_16] = "{1to16}",
        [ZYDIS_BROADCAST_MODE_1_TO_32] = "{1to32}",
    };

    if (!d->is.avx.broadcast.is_static && broadcasts[d->is.avx.broadcast.mode])
        put(out, broadcasts[d->is.avx.broadcast.mode]);
}

static void put_operand(struct text_cursor *out, const struct decoded *d,
                        const ZydisDecodedOperand *operand)
{
    if (d->att && (d->is.mnemonic == ZYDIS_MNEMONIC_CALL || d->is.mnemonic == ZYDIS_MNEMONIC_JMP))
        put(out, "*");
    if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY) {
        put_memory(out, d, operand);
    } else if (operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE && !d->is.raw.imm[0].size) {
        put(out, "1");
    } else if (operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
        unsigned bits = operand->imm.is_signed ? d->is.operand_width : operand->size;

        put(out, d->att ? "$" : "");
        put_hex(out, bits && bits < 64 ? operand->imm.value.u & ((UINT64_C(1) << bits) - 1)
                                       : operand->imm.value.u);
    } else if (operand->reg.value == ZYDIS_REGISTER_ST0 &&
               operand->visibility != ZYDIS_OPERAND_VISIBILITY_EXPLICIT) {
        put(out, d->att ? "%st" : "st");
    } else {
        put_register(out, d, operand->reg.value);
    }
    if (operand == d->shown[0] && d->is.avx.mask.reg > ZYDIS_REGISTER_K0) {
        put(out, "{");
        put_register(out, d, d->is.avx.mask.reg);
        put(out,
            d->is.encoding == ZYDIS_INSTRUCTION_ENCODING_EVEX && d->is.raw.evex.z ? "}{z}" : "}");
    }
}

static void put_operands(struct text_cursor *out, const struct decoded *d)
{
    static const char *const roundings[] = {"{sae}", "{rn-sae}", "{rd-sae}", "{ru-sae}",
                                            "{rz-sae}"};
    const char *rounding =
        d->is.avx.has_sae || d->is.avx.rounding.mode ? roundings[d->is.avx.rounding.mode] : NULL;

    /* It goes with the last operand that is not an immediate. */
    unsigned last =
        d->count - 1 - (d->count && d->shown[d->count - 1]->type == ZYDIS_OPERAND_TYPE_IMMEDIATE);
    for (unsigned i = 0; i < d->count; i++) {
        unsigned index = d->att ? d->count - 1 - i : i;
        put(out, i ? "," : "");
        if (rounding && index == last && d->att) {
            put(out, rounding);
            put(out, ",");
        }
        put_operand(out, d, d->shown[index]);
        if (rounding && index == last && !d->att)
            put(out, rounding);
    }
}

static const char *size_suffix(unsigned bits)
{
    if (bits == 8 || bits == 16)
        return bits == 8 ? "b" : "w";
    return bits == 32 ? "l" : "q";
}

/* AT&T syntax puts the size of a memory operand in the mnemonic when no register tells it. */
static const char *att_suffix(const struct decoded *d, const char *name)
{
    if (!d->memory)
        return "";

    unsigned bits = d->memory->size;
    ZydisInstructionCategory category = d->is.meta.category;

    if (name[0] == 'f') {
        if (strstr(name, "cw") || strstr(name, "sw") || name[1] == 'b' || bits > 80)
            return "";
        unsigned short_bits = name[1] == 'i' ? 16 : 32;
        if (bits == short_bits || bits == 2 * short_bits)
            return bits == short_bits ? "s" : "l";
        return name[1] == 'i' ? "ll" : "t";
    }
    if (strstr(name, "cvtsi2") || strstr(name, "cvtusi2") || d->is.mnemonic == ZYDIS_MNEMONIC_CRC32)
        return size_suffix(bits);
    if (category != ZYDIS_CATEGORY_SHIFT && category != ZYDIS_CATEGORY_ROTATE)
        for (unsigned i = 0; i < d->count; i++)
            if (d->shown[i]->type == ZYDIS_OPERAND_TYPE_REGISTER)
                return "";
    switch (category) {
    case ZYDIS_CATEGORY_SHIFT:
    case ZYDIS_CATEGORY_ROTATE:
        return d->count > 2 ? "" : size_suffix(bits);
    case ZYDIS_CATEGORY_BINARY:
    case ZYDIS_CATEGORY_LOGICAL:
    case ZYDIS_CATEGORY_DATAXFER:
    case ZYDIS_CATEGORY_BITBYTE:
    case ZYDIS_CATEGORY_WIDENOP:
    case ZYDIS_CATEGORY_STRINGOP:
        return size_suffix(bits);
    default:
        return "";
    }
}

static const char *translate(const char *const (*pairs)[2], const char *word)
{
    for (; (*pairs)[0]; pairs++)
        if (strcmp((*pairs)[0], word) == 0)
            return (*pairs)[1];
    return word;
}

static void put_prefixes(struct text_cursor *out, const struct decoded *d)
{
    static const struct {
        ZydisInstructionAttributes attribute;
        const char *text;
    } prefixes[] = {
        {ZYDIS_ATTRIB_HAS_XACQUIRE, "xacquire "}, {ZYDIS_ATTRIB_HAS_XRELEASE, "xrelease "},
        {ZYDIS_ATTRIB_HAS_LOCK, "lock "},         {ZYDIS_ATTRIB_HAS_REP, "rep "},
        {ZYDIS_ATTRIB_HAS_REPE, "repz "},         {ZYDIS_ATTRIB_HAS_REPNE, "repnz "},
        {ZYDIS_ATTRIB_HAS_BND, "bnd "},           {ZYDIS_ATTRIB_HAS_NOTRACK, "notrack "},
    };

    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (d->is.attributes & prefixes[i].attribute)
            put(out, prefixes[i].text);
}

static bool put_conditional(struct text_cursor *out, const struct decoded *d, const char *name)
{
    static const char *const conditions[][2] = {
        {"z", "e"}, {"nz", "ne"}, {"nb", "ae"}, {"nbe", "a"}, {"nl", "ge"}, {"nle", "g"}, {NULL}};
    ZydisInstructionCategory category = d->is.meta.category;
    const char *stem = name[0] == 'j' ? "j" : NULL;
    if (category == ZYDIS_CATEGORY_CMOV || category == ZYDIS_CATEGORY_SETCC)
        stem = category == ZYDIS_CATEGORY_CMOV ? "cmov" : "set";

    if (stem) {
        put(out, stem);
        put(out, translate(conditions, name + strlen(stem)));
    }
    return stem;
}

/* A vector comparison's last operand is its predicate, and moves into the mnemonic: cmpltsd,
 * vpcmpneqb. */
static bool put_comparison(struct text_cursor *out, struct decoded *d, const char *name)
{
    static const char *const predicates[] = {
        "eq",    "lt",     "le",     "unord",    "neq",    "nlt",    "nle",    "ord",
        "eq_uq", "nge",    "ngt",    "false",    "neq_oq", "ge",     "gt",     "true",
        "eq_os", "lt_oq",  "le_oq",  "unord_s",  "neq_us", "nlt_uq", "nle_uq", "ord_s",
        "eq_us", "nge_uq", "ngt_uq", "false_os", "neq_os", "ge_oq",  "gt_oq",  "true_us",
    };
    const char *stem = strstr(name, "cmp");

    if (!stem || d->count < 3 || strlen(stem) > 5 ||
        d->shown[d->count - 1]->type != ZYDIS_OPERAND_TYPE_IMMEDIATE)
        return false;

    uint64_t predicate = d->shown[d->count - 1]->imm.value.u;
    bool integer = name[1] == 'p';

    if (predicate >= (name[0] == 'v' && !integer ? 32 : 8) || (integer && predicate % 4 == 3))
        return false;
    put(out, name[0] == 'v' ? "v" : "");
    put(out, integer ? "pcmp" : "cmp");
    put(out, predicates[predicate]);
    put(out, stem + 3);
    d->count--;
    return true;
}

static void put_mnemonic(struct text_cursor *out, struct decoded *d)
{
    static const char *const att_names[][2] = {
        {"cbw", "cbtw"}, {"cwde", "cwtl"},    {"cdqe", "cltq"},  {"cwd", "cwtd"}, {"cdq", "cltd"},
        {"cqo", "cqto"}, {"pushfq", "pushf"}, {"popfq", "popf"}, {NULL}};
    /* With any register but the top of the stack as the destination, AT&T's names for these are
     * crossed. */
    static const char *const crossed[][2] = {
        {"fsub", "fsubr"},   {"fsubr", "fsub"},   {"fsubp", "fsubrp"},
        {"fsubrp", "fsubp"}, {"fdiv", "fdivr"},   {"fdivr", "fdiv"},
        {"fdivp", "fdivrp"}, {"fdivrp", "fdivp"}, {NULL}};
    const char *name = ZydisMnemonicGetString(d->is.mnemonic);
    bool zero_extends = d->is.mnemonic == ZYDIS_MNEMONIC_MOVZX;

    put_prefixes(out, d);
    if (put_conditional(out, d, name) || put_comparison(out, d, name))
        return;
    if (d->is.mnemonic == ZYDIS_MNEMONIC_MOV &&
        (d->is.raw.imm[0].size == 64 || d->is.raw.disp.size == 64)) {
        put(out, "movabs");
    } else if (is_string_operation(d)) {
        put(out, (char[]){name[0], name[1], name[2], name[3], 0});
        put(out, d->att ? att_suffix(d, name) : "");
    } else if (!d->att) {
        put(out, name);
    } else if (zero_extends || d->is.mnemonic == ZYDIS_MNEMONIC_MOVSX ||
               d->is.mnemonic == ZYDIS_MNEMONIC_MOVSXD) {
        put(out, zero_extends ? "movz" : "movs");
        put(out, size_suffix(d->all[1].size));
        put(out, size_suffix(d->all[0].size));
    } else {
        put(out,
            translate(name[0] == 'f' && d->is.opcode != 0xd8 && !d->memory ? crossed : att_names,
                      name));
        put(out, att_suffix(d, name));
    }
}

static bool is_shown(const struct decoded *d, unsigned index)
{
    const ZydisDecodedOperand *operand = &d->all[index];

    if (is_string_operation(d))
        return index < 2;
    if (d->is.mnemonic == ZYDIS_MNEMONIC_NOP)
        return index == 0;
    if (operand->type ==
        ZYDIS_OPERAND_TYPE_IMMEDIATE) /* not a target, nor AT&T's unspoken 1 of a shift */
        return !operand->imm.is_relative && (!d->att || d->is.raw.imm[0].size);
    return index < d->is.operand_count_visible && operand->encoding != ZYDIS_OPERAND_ENCODING_MASK;
}

bool x86_64_format(const uint8_t *code, size_t size, enum asm_syntax syntax,
                   struct instruction_text *text)
{
    struct text_cursor mnemonic = {text->mnemonic, text->mnemonic + sizeof(text->mnemonic) - 1};
    struct text_cursor operands = {text->operands, text->operands + sizeof(text->operands) - 1};
    struct decoded d;
    ZydisDecoder decoder;

    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    if (!ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, code, size, &d.is, d.all)))
        return false;
    d.att = syntax == SYNTAX_ATT;
    d.count = 0;
    d.memory = NULL;
    for (unsigned i = 0; i < d.is.operand_count; i++) {
        if (!is_shown(&d, i))
            continue;
        d.shown[d.count++] = &d.all[i];
        if (!d.memory && d.all[i].type == ZYDIS_OPERAND_TYPE_MEMORY)
            d.memory = &d.all[i];
    }
    text->operands[0] = 0;
    put_mnemonic(&mnemonic, &d);
    put_operands(&operands, &d);
    return true;
}
