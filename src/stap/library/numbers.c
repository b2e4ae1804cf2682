/* Floating point in longs, random numbers, dates, and the names of errors and signals. */
#include "query/syscall/table.h"
#include "stap/arithmetic.h"
#include "stap/library/builtins.h"
#include "stap/run/machine.h"

#include <inttypes.h>
#include <math.h>
#include <signal.h>
#include <time.h>
#include <unistd.h>

enum {
    KERNEL_SIGRTMIN = 32,
    KERNEL_SIGRTMAX = 64,
    MOST_DECIMALS = 100
};

static double real_argument(const struct stap_call *call, size_t number)
{
    double real;
    memcpy(&real, &call->arguments[number], sizeof real);
    return real;
}

static bool give_real(struct stap_call *call, double real)
{
    memcpy(&call->result, &real, sizeof real);
    return true;
}

static bool call_fp_operator(struct stap_call *call)
{
    double a = real_argument(call, 0), b = real_argument(call, 1);
    switch (call->builtin->code) {
    case STAP_ADD:
        return give_real(call, a + b);
    case STAP_SUBTRACT:
        return give_real(call, a - b);
    case STAP_MULTIPLY:
        return give_real(call, a * b);
    case STAP_DIVIDE:
        return give_real(call, a / b);
    case STAP_REMAINDER:
        return give_real(call, remainder(a, b));
    case STAP_EQUAL:
        return stap_give_number(call, a == b);
    case STAP_LESS:
        return stap_give_number(call, a < b);
    default:
        return stap_give_number(call, a <= b);
    }
}

static bool call_fp_sqrt(struct stap_call *call)
{
    return give_real(call, sqrt(real_argument(call, 0)));
}

static bool call_long_to_fp(struct stap_call *call)
{
    return give_real(call, (double)call->arguments[0].number);
}

static bool call_fp32_to_fp64(struct stap_call *call)
{
    return stap_give_number(call, stap_widen_float(call->arguments[0].number));
}

static bool call_string_to_fp(struct stap_call *call)
{
    char *end;
    double real = strtod(call->arguments[0].string, &end);
    if (end == call->arguments[0].string || *end)
        return stap_fail(call->runtime, "'%s' is not a number", call->arguments[0].string);
    return give_real(call, real);
}

static bool call_fp_to_string(struct stap_call *call)
{
    int decimals = (int)MIN(MAX(call->arguments[1].number, 0), MOST_DECIMALS);
    return stap_give_string(call,
                            stap_stringf(call->runtime, "%.*f", decimals, real_argument(call, 0)));
}

static double round_to_odd(double real)
{
    double whole = trunc(real);
    return whole != real && fmod(whole, 2) == 0 ? whole + copysign(1, real) : whole;
}

static bool call_fp_to_long(struct stap_call *call)
{
    static double (*const modes[])(double) = {nearbyint, trunc, floor,       ceil,
                                              round,     trunc, round_to_odd};
    uint64_t mode = (uint64_t)call->arguments[1].number;
    if (mode >= COUNT_OF(modes))
        return stap_fail(call->runtime, "the rounding modes are 0 to 6");
    double whole = modes[mode](real_argument(call, 0));
    if (!(whole >= -0x1p63 && whole < 0x1p63))
        return stap_fail(call->runtime, "%g does not fit in a long", whole);
    return stap_give_number(call, (int64_t)whole);
}

static bool call_randint(struct stap_call *call)
{
    struct stap_runtime *runtime = call->runtime;
    if (call->arguments[0].number < 0)
        return stap_fail(runtime, "range out of bounds");
    uint64_t random;
    arc4random_buf(&random, sizeof random);
    return stap_give_number(
        call, (int64_t)(((unsigned __int128)random * (uint64_t)call->arguments[0].number) >> 64));
}

static bool call_ctime(struct stap_call *call)
{
    time_t seconds = call->arguments[0].number;
    if (seconds < INT32_MIN || seconds > INT32_MAX)
        return stap_fail(call->runtime, "Time too far in the %s to be converted",
                         seconds < 0 ? "past" : "future");
    bool is_local = call->builtin->code;
    struct tm parts;
    char text[64];
    size_t size = strftime(text, sizeof text, is_local ? "%a %b %e %T %Y %Z" : "%a %b %e %T %Y",
                           is_local ? localtime_r(&seconds, &parts) : gmtime_r(&seconds, &parts));
    return stap_give_string(call, stap_string(call->runtime, text, size));
}

static bool call_time_zone(struct stap_call *call)
{
    time_t now = time(NULL);
    struct tm parts;
    localtime_r(&now, &parts);
    if (call->builtin->signature[0] == 'l')
        return stap_give_number(call, -parts.tm_gmtoff);
    return stap_give_string(call, stap_stringf(call->runtime, "%s", parts.tm_zone));
}

static bool call_errno_str(struct stap_call *call)
{
    int64_t code = call->arguments[0].number;
    const char *name = syscall_error_name(code > 0 ? -code : code);
    if (name && !text_equals(name, "EUNKNOWN"))
        return stap_give_string(call, name);
    return stap_give_string(call, code
                                      ? stap_stringf(call->runtime, "E#%" PRIu64,
                                                     code < 0 ? 0 - (uint64_t)code : (uint64_t)code)
                                      : "");
}

static bool call_signal_str(struct stap_call *call)
{
    int64_t number = call->arguments[0].number;
    if (number < 1 || number > KERNEL_SIGRTMAX)
        return stap_give_string(call, "");
    if (number > KERNEL_SIGRTMIN)
        return stap_give_string(
            call, stap_stringf(call->runtime, "RTMIN+%d", (int)number - KERNEL_SIGRTMIN));
    if (number == KERNEL_SIGRTMIN || number == SIGIO)
        return stap_give_string(call, number == SIGIO ? "IO/POLL" : "RTMIN");
    return stap_give_string(call, sigabbrev_np((int)number));
}

static bool call_mem_page_size(struct stap_call *call)
{
    return stap_give_number(call, getpagesize());
}

const struct stap_builtin stap_number_builtins[] = {
    {.name = "ctime", .signature = "s:l", .call = call_ctime},
    {.name = "errno_str", .signature = "s:l", .call = call_errno_str},
    {.name = "fp32_to_fp64", .signature = "l:l", .call = call_fp32_to_fp64},
    {.name = "fp_add", .signature = "l:ll", .call = call_fp_operator, .code = STAP_ADD},
    {.name = "fp_div", .signature = "l:ll", .call = call_fp_operator, .code = STAP_DIVIDE},
    {.name = "fp_eq", .signature = "l:ll", .call = call_fp_operator, .code = STAP_EQUAL},
    {.name = "fp_le", .signature = "l:ll", .call = call_fp_operator, .code = STAP_LESS_EQUAL},
    {.name = "fp_lt", .signature = "l:ll", .call = call_fp_operator, .code = STAP_LESS},
    {.name = "fp_mul", .signature = "l:ll", .call = call_fp_operator, .code = STAP_MULTIPLY},
    {.name = "fp_rem", .signature = "l:ll", .call = call_fp_operator, .code = STAP_REMAINDER},
    {.name = "fp_sqrt", .signature = "l:l", .call = call_fp_sqrt},
    {.name = "fp_sub", .signature = "l:ll", .call = call_fp_operator, .code = STAP_SUBTRACT},
    {.name = "fp_to_long", .signature = "l:lll", .call = call_fp_to_long},
    {.name = "fp_to_string", .signature = "s:ll", .call = call_fp_to_string},
    {.name = "long_to_fp", .signature = "l:l", .call = call_long_to_fp},
    {.name = "mem_page_size", .signature = "l:", .call = call_mem_page_size},
    {.name = "randint", .signature = "l:l", .call = call_randint},
    {.name = "signal_str", .signature = "s:l", .call = call_signal_str},
    {.name = "string_to_fp", .signature = "l:s", .call = call_string_to_fp},
    {.name = "tz_ctime", .signature = "s:l", .call = call_ctime, .code = true},
    {.name = "tz_gmtoff", .signature = "l:", .call = call_time_zone},
    {.name = "tz_name", .signature = "s:", .call = call_time_zone},
    {0},
};
