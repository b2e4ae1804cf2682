/* What is copied out of a JVM: scopes, line tables, names and machine code. */
#include "fuzz.h"
#include "runtime/hotspot/debug_info.h"
#include "runtime/hotspot/lookahead.h"

static void run_ahead(struct cursor code)
{
    enum {
        CODE = 0x1000,
        STACK = 0x100000
    };
    struct stack_memory memory = {
        .dump = {.address = STACK, .size = cursor_left(&code), .bytes = code.at}};
    struct lookahead run = {.code = code, .code_start = CODE, .pc = CODE, .memory = &memory};
    for (unsigned i = 0; i < 16; i++)
        registers_set(&run.registers, i, STACK + 8 * i);
    for (int i = 0; i < 200 && lookahead_step(&run) <= LOOKAHEAD_CALLED; i++)
        BUG_UNLESS(run.pc - CODE <= cursor_left(&code));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct cursor input = cursor_over(data, size, NULL, 0);
    unsigned version = cursor_u8(&input);
    uint16_t place = cursor_u16(&input);
    struct cursor rest = cursor_take(&input, cursor_left(&input));

    struct hotspot_scope scopes[HOTSPOT_DEEPEST_SCOPE];
    BUG_UNLESS(hotspot_scopes(rest, version, place, scopes) <= place);
    hotspot_line(rest, version, (int16_t)place);
    AUTO(out_deinit) struct out name = {0};
    hotspot_put_class(&name, rest);
    BUG_UNLESS(name.length <= size && strlen(out_peek(&name)) == name.length);
    run_ahead(rest);
    return 0;
}
