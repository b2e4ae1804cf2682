#include "stap/probes/lookups.h"

#include "base/clock.h"
#include "stap/fetch/channel.h"
#include "stap/fetch/symbols.h"
#include "stap/probes/session.h"

#include <inttypes.h>
#include <unistd.h>

static struct stap_scene *scene_of(const struct stap_call *call)
{
    return &((struct stap_session *)call->backend)->scene;
}

static bool give_number(struct stap_call *call, int64_t number)
{
    call->result.number = number;
    return true;
}

static bool give_text(struct stap_call *call, struct out *text)
{
    call->result.string = stap_string(call->runtime, out_peek(text), text->length);
    out_deinit(text);
    return true;
}

static bool call_target(struct stap_call *call)
{
    return give_number(call, scene_of(call)->target);
}

static bool call_own_uid(struct stap_call *call)
{
    return give_number(call, getuid());
}

static bool call_is_target(struct stap_call *call)
{
    const struct stap_process *process =
        map_get_pointer(&scene_of(call)->processes, (uint64_t)call->arguments[0].number);
    return give_number(call, process && process->is_target);
}

static bool call_hz(struct stap_call *call)
{
    return give_number(call, (int64_t)(NS_PER_S / jiffy_ns()));
}

static bool call_name_of_pid(struct stap_call *call)
{
    const struct system_history *history = scene_of(call)->system.history;
    int32_t pid = (int32_t)call->arguments[0].number;
    struct record_moment moment = {call->hit->time, UINT64_MAX};
    const char *name = history ? history_task(history, pid, pid, moment).task.comm : NULL;
    call->result.string = name ? name : "";
    return true;
}

static bool call_syscall_name(struct stap_call *call)
{
    int64_t number = call->arguments[0].number;
    call->result.string = syscall_name(number);
    if (call->result.string)
        return true;
    bool is_foreign = number >= FOREIGN_SYSCALL;
    call->result.string = stap_stringf(call->runtime, "syscall%s_%" PRId64, is_foreign ? "32" : "",
                                       is_foreign ? number - FOREIGN_SYSCALL : number);
    return true;
}

static bool call_syscall_number(struct stap_call *call)
{
    for (int number = 0; number < SYSCALL_LIMIT; number++)
        if (text_equals_nullable(syscall_name(number), call->arguments[0].string))
            return give_number(call, number);
    return give_number(call, -1);
}

/* The call, the kernel's name for the argument, and its value. */
static bool call_show_argument(struct stap_call *call)
{
    struct out text = {0};
    const struct number_style *known =
        syscall_argument_style(call->arguments[0].string, call->arguments[1].string);
    struct number_style style = known ? *known : (struct number_style){.radix = 10};
    style.as_in_c = true;
    struct value value = signed_value(call->arguments[2].number);
    value.style = &style;
    out_value(&text, &value, false);
    return give_text(call, &text);
}

static enum stap_symbol_style style_of(const struct stap_call *call)
{
    return (enum stap_symbol_style)MIN((uint64_t)call->arguments[1].number, STYLE_LINE);
}

static bool call_symbol(struct stap_call *call)
{
    struct out text = {0};
    symbols_put_address(call->hit, (uint64_t)call->arguments[0].number, style_of(call), &text);
    return give_text(call, &text);
}

/* A row with an effect prints. Otherwise it gives as many whole lines as a string holds. */
static bool give_lines(struct stap_call *call, struct out *text)
{
    if (call->builtin->has_effect) {
        out_bytes(stap_output(call->runtime), text->data, text->length);
        out_deinit(text);
        return true;
    }
    size_t room = scene_of(call)->string_size - 1;
    const char *last = text->length > room ? memrchr(text->data, '\n', room) : NULL;
    if (last)
        text->length = (size_t)(last + 1 - text->data);
    return give_text(call, text);
}

static bool call_symbols(struct stap_call *call)
{
    struct out text = {0};
    char *end;
    for (const char *at = call->arguments[0].string;; at = end) {
        uint64_t address = strtoull(at, &end, 16);
        if (end == at)
            return give_lines(call, &text);
        symbols_put_address(call->hit, address, style_of(call), &text);
        out_char(&text, '\n');
    }
}

static bool call_stack(struct stap_call *call)
{
    struct out text = {0};
    if (call->hit->sample)
        symbols_put_stack(call->hit, call->arguments[0].number, style_of(call), &text);
    return give_lines(call, &text);
}

static uint8_t byte_of(const char *digits)
{
    return (uint8_t)strtoul((const char[]){digits[0], digits[1], 0}, NULL, 16);
}

static bool call_quote_bytes(struct stap_call *call)
{
    static const char special[] = "\a\b\f\n\r\t\v\"\\", letters[] = "abfnrtv\"\\";
    struct out text = {0};
    out_char(&text, '"');
    for (const char *at = call->arguments[0].string; at[0] && at[1]; at += 2) {
        uint8_t byte = byte_of(at);
        const char *escape = byte ? strchr(special, byte) : NULL;
        if (escape)
            out_printf(&text, "\\%c", letters[escape - special]);
        else
            out_printf(&text, byte >= ' ' && byte <= '~' ? "%c" : "\\x%02x", byte);
    }
    out_char(&text, '"');
    return give_text(call, &text);
}

/* Bytes in hexadecimal, as words that end with zeros: the first, the last and a delimiter. */
static bool call_words(struct stap_call *call)
{
    struct out text = {0};
    int64_t word = 0, first = call->arguments[1].number, last = call->arguments[2].number;
    for (const char *at = call->arguments[0].string; at[0] && at[1]; at += 2) {
        char byte = (char)byte_of(at);
        word += !byte;
        if (last >= 0 && word > last)
            break;
        if (byte && word >= first)
            out_char(&text, byte);
        else if (word > first && at[2])
            out_string(&text, call->arguments[3].string);
    }
    return give_text(call, &text);
}

/* The bytes of some arguments in a row, each of which has them in hexadecimal. */
static struct out joined_bytes(const struct stap_call *call, size_t first, size_t count)
{
    struct out bytes = {0};
    for (size_t i = first; i < first + count; i++)
        for (const char *at = call->arguments[i].string; at[0] && at[1]; at += 2)
            out_char(&bytes, (char)byte_of(at));
    return bytes;
}

static void put_utf8(struct out *text, uint32_t code)
{
    int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    out_char(text, (char)((more ? 0xff80U >> more : 0) | code >> 6 * more));
    while (more--)
        out_char(text, (char)(0x80 | (code >> 6 * more & 0x3f)));
}

/* UTF-16 or UTF-32, by the size of a unit, from two blocks that should have so many bytes. */
static bool call_decode(struct stap_call *call)
{
    size_t width = call->arguments[0].number == 2 ? 2 : 4;
    AUTO(out_deinit) struct out bytes = joined_bytes(call, 2, 2);
    AUTO(out_deinit) struct out text = {0};
    uint32_t code = 1, high = 0;
    for (size_t at = 0; code && at + width <= bytes.length; at += width) {
        code = 0;
        memcpy(&code, bytes.data + at, width);
        if (width == 2 && !high && code >> 10 == 0xd800 >> 10) {
            high = code;
            continue;
        }
        if (high ? code >> 10 != 0xdc00 >> 10 : code >> 11 == 0xd800 >> 11 || code > 0x10ffff)
            return stap_fail(call->runtime, "the string is not UTF-%zu", width * 8);
        put_utf8(&text, high ? 0x10000 + ((high & 0x3ff) << 10 | (code & 0x3ff)) : code);
        high = 0;
    }
    if (code && (int64_t)bytes.length < call->arguments[1].number)
        return stap_fail(call->runtime, "read fault before the end of the string");
    call->result.string = stap_string(call->runtime, out_peek(&text), strlen(out_peek(&text)));
    return true;
}

/* A name, the size of the environment, and four blocks from its start. */
static bool call_environment(struct stap_call *call)
{
    AUTO(out_deinit) struct out bytes = joined_bytes(call, 2, 4);
    const char *name = call->arguments[0].string, *at = out_peek(&bytes), *end = at + bytes.length;
    for (; at + strlen(at) < end; at += strlen(at) + 1) {
        const char *rest = text_after(at, name);
        if (rest && *rest == '=') {
            call->result.string = stap_string(call->runtime, rest + 1, strlen(rest + 1));
            return true;
        }
    }
    call->result.string = "";
    return (int64_t)bytes.length >= call->arguments[1].number ||
           stap_fail(call->runtime,
                     "%s is not in the first %zu bytes of the environment, "
                     "and no more are read",
                     name, bytes.length);
}

static bool call_input_char(struct stap_call *call)
{
    call->result.string = ((struct stap_session *)call->backend)->input.byte;
    return true;
}

static bool call_input_line(struct stap_call *call)
{
    call->result.string = out_peek(&((struct stap_session *)call->backend)->input.line);
    return true;
}

#define ROW(name_, signature_, call_)                                                              \
    {                                                                                              \
        .name = (name_), .signature = (signature_), .call = (call_),                               \
        .has_effect = (signature_)[0] == 'v'                                                       \
    }

const struct stap_builtin stap_lookup_builtins[] = {
    ROW("target", "l:", call_target),
    ROW("__own_uid", "l:", call_own_uid),
    ROW("target_set_pid", "l:l", call_is_target),
    ROW("HZ", "l:", call_hz),
    ROW("__name_of_pid", "s:l", call_name_of_pid),
    ROW("syscall_name", "s:l", call_syscall_name),
    ROW("syscall_num", "l:s", call_syscall_number),
    ROW("__show_argument", "s:ssl", call_show_argument),
    ROW("__symbol", "s:ll", call_symbol),
    ROW("__symbols", "s:sl", call_symbols),
    ROW("__print_symbols", "v:sl", call_symbols),
    ROW("__stack", "s:ll", call_stack),
    ROW("__print_stack", "v:ll", call_stack),
    ROW("__quote_bytes", "s:s", call_quote_bytes),
    ROW("__words", "s:slls", call_words),
    ROW("__decode", "s:llss", call_decode),
    ROW("__environment", "s:slssss", call_environment),
    ROW("__input_char", "s:", call_input_char),
    ROW("__input_line", "s:", call_input_line),
    {0},
};
