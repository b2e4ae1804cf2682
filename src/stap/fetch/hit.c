#include "stap/fetch/hit.h"

#include "base/text.h"
#include "stap/fetch/symbols.h"
#include "stap/run/printf.h"

#include <ctype.h>
#include <inttypes.h>

enum {
    WORD = sizeof(uint64_t)
};

PRINTF_LIKE(2) static bool fail(struct stap_hit *hit, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = xvasprintf(format, arguments);
    va_end(arguments);
    hit->fault = arena_strdup(&hit->scene->scratch, text);
    return false;
}

struct sample_resolver *hit_resolver(struct stap_hit *hit)
{
    struct stap_scene *scene = hit->scene;
    if (hit->resolver || !scene_resolver(scene))
        return hit->resolver;
    if (hit->sample)
        resolver_select(scene->resolver, hit->sample, UINT64_MAX);
    else
        resolver_select_task(scene->resolver, hit->pid, hit->tid,
                             (struct record_moment){hit->time, UINT64_MAX});
    return hit->resolver = scene->resolver;
}

static bool word_at(struct stap_hit *hit, struct tracepoint_bytes bytes, size_t index, void *word)
{
    if (UNLIKELY((index + 1) * WORD > bytes.size))
        return fail(hit, "the hit's record does not hold this value");
    memcpy(word, bytes.data + index * WORD, WORD);
    return true;
}

static bool read_fault(struct stap_hit *hit, const struct hit_term *term)
{
    union stap_value address;
    if (!hit_evaluate(hit, term->a, &address))
        return false;
    bool user = term->space == SPACE_USER || (term->space == SPACE_EITHER && address.number > 0);
    return fail(hit, "%s %s fault at 0x%" PRIx64, user ? "user" : "kernel",
                term->kind == TERM_STRING ? "string copy" : "read", address.number);
}

/* An address that was computed from a failed read may still have been readable. */
static bool has_sound_address(struct stap_hit *hit, const struct hit_term *term)
{
    union stap_value unused;
    return hit_evaluate(hit, term->a, &unused) && (!term->b || hit_evaluate(hit, term->b, &unused));
}

static bool read_slot(struct stap_hit *hit, const struct hit_term *term, union stap_value *value)
{
    size_t index = layout_index(hit->layout, term);
    const struct stap_slot *slot = &hit->layout->slots.items[index];
    if (!word_at(hit, hit->values, index, &value->number))
        return false;
    if (hit->has_raw_registers)
        value->number = (int64_t)((uint64_t)value->number + (uint64_t)slot->offset);
    if (slot->status < 0)
        return true;
    if (hit->values.data[hit->layout->slots.count * WORD + (size_t)slot->status])
        return read_fault(hit, term);
    return has_sound_address(hit, term);
}

static bool read_text(struct stap_hit *hit, const struct hit_term *term, union stap_value *value)
{
    struct stap_text_slot slot = {0};
    if (!word_at(hit, hit->values, layout_index(hit->layout, term), &slot) ||
        !has_sound_address(hit, term))
        return false;
    if (slot.size < 0 || slot.start + (size_t)slot.size > hit->values.size)
        return read_fault(hit, term);
    const uint8_t *bytes = hit->values.data + slot.start;
    if (term->kind == TERM_STRING) {
        value->string = slot.size && !bytes[slot.size - 1] ? (const char *)bytes : "";
        return true;
    }
    char *digits = arena_alloc(&hit->scene->scratch, 2 * (size_t)slot.size + 1);
    value->string = digits;
    for (int i = 0; i < slot.size; i++) {
        *digits++ = "0123456789abcdef"[bytes[i] >> 4];
        *digits++ = "0123456789abcdef"[bytes[i] & 15];
    }
    return true;
}

static bool read_field(struct stap_hit *hit, const struct hit_term *term, union stap_value *value)
{
    /* The term has its position in the format that it was bound by, which is this event's. */
    const struct tracepoint_format *format = hit->sample->event->format;
    if (!format || (size_t)term->number >= format->fields.count)
        return fail(hit, "the hit has no field '%s'", term->text);
    const struct tracepoint_field *field = &format->fields.items[term->number];
    struct tracepoint_bytes raw = sample_raw(hit->sample);
    if (term->kind == TERM_FIELD_TEXT) {
        AUTO(out_deinit) struct out text = {0};
        struct tracepoint_bytes bytes = tracepoint_field_bytes(field, raw);
        if (field->companions || field->form != TRACEPOINT_STRING) {
            tracepoint_put_value(&text, field, raw, false);
            bytes = (struct tracepoint_bytes){(const uint8_t *)out_peek(&text), text.length};
        }
        value->string = bytes.size ? arena_copy(&hit->scene->scratch, bytes.data, bytes.size) : "";
        return true;
    }
    if (!term->a) {
        value->number = (int64_t)tracepoint_field_number(field, raw);
        return true;
    }
    struct tracepoint_bytes array = tracepoint_field_bytes(field, raw);
    size_t size = MAX(field->item_size, 1);
    if (!hit_evaluate(hit, term->a, value))
        return false;
    if ((uint64_t)value->number >= array.size / size)
        return fail(hit, "index %" PRId64 " is outside $%s", value->number, term->text);
    value->number = (int64_t)tracepoint_element(field, array, (uint64_t)value->number, size);
    return true;
}

static bool read_user_register(struct stap_hit *hit, int64_t bit, union stap_value *value)
{
    const struct sample *sample = hit->sample;
    uint64_t sampled = sample->event->attr.base.sample_regs_user, wanted = UINT64_C(1) << bit;
    value->number = 0; /* a kernel thread has none */
    if (!(sampled & wanted))
        return fail(hit, "the samples do not hold the user's registers");
    if (sample->user_registers)
        value->number =
            (int64_t)sample->user_registers[__builtin_popcountll(sampled & (wanted - 1))];
    return true;
}

static bool read_saved(struct stap_hit *hit, const struct hit_term *term, union stap_value *value)
{
    for (size_t i = 0; hit->entry && i < hit->entry->count; i++) {
        const struct stap_saved_value *saved = &hit->entry->values[i];
        if (saved->term != term)
            continue;
        *value = saved->value;
        hit->fault = saved->fault;
        return !saved->fault;
    }
    return fail(hit, "the entry of this call was not seen");
}

static const char *quote(struct arena *arena, const char *text)
{
    AUTO(out_deinit) struct out out = {0};
    for (; *text; text++)
        stap_escape_character(&out, (unsigned char)*text, '"');
    return arena_printf(arena, "\"%s\"", out_peek(&out));
}

static const char *format_value(struct arena *arena, int64_t letter, union stap_value value)
{
    switch (letter) {
    case 'd':
        return arena_printf(arena, "%" PRId64, value.number);
    case 'u':
        return arena_printf(arena, "%" PRIu64, value.number);
    case 'c':
        return arena_printf(arena, isprint((uint8_t)value.number) ? "'%c'" : "'\\%03o'",
                            (uint8_t)value.number);
    case 's':
        return quote(arena, value.string);
    default:
        return arena_printf(arena, "0x%" PRIx64, value.number);
    }
}

static bool build_text(struct stap_hit *hit, const struct hit_term *term, union stap_value *value)
{
    struct arena *arena = &hit->scene->scratch;
    union stap_value a, b;
    bool has_a = hit_evaluate(hit, term->a, &a);
    if (term->kind == TERM_FORMAT) {
        value->string = has_a ? format_value(arena, term->number, a) : "?";
        return true;
    }
    if (term->kind == TERM_CHOICE) {
        value->string = "";
        return !has_a || !a.number || hit_evaluate(hit, term->b, value);
    }
    if (!has_a || !hit_evaluate(hit, term->b, &b))
        return false;
    value->string = arena_printf(arena, "%s%s", a.string, b.string);
    return true;
}

static bool operate(struct stap_hit *hit, const struct hit_term *term, union stap_value *value)
{
    union stap_value a, b = {.number = term->b ? term->b->number : 0};
    if (!hit_evaluate(hit, term->a, &a) ||
        (term->b && term->b->kind != TERM_NUMBER && !hit_evaluate(hit, term->b, &b)))
        return false;
    return term_compute(term->op, a.number, b.number, &value->number) || fail(hit, "division by 0");
}

static const char *name_of(struct stap_hit *hit)
{
    struct sample_resolver *resolver = hit_resolver(hit);
    const char *name = resolver ? resolver_task(resolver)->comm : NULL;
    if (LIKELY(name && hit->tid))
        return name;
    if (!hit->tid)
        return arena_printf(&hit->scene->scratch, "swapper/%d", MAX(hit->cpu, 0));
    return hit->pid == hit->scene->own_pid ? "sonde" : "<unknown>";
}

static int64_t number_of(struct stap_hit *hit, const struct hit_term *term)
{
    switch (term->kind) {
    case TERM_NUMBER:
        return term->number;
    case TERM_PID:
        return hit->pid;
    case TERM_TID:
        return hit->tid;
    case TERM_CPU:
        return hit->cpu;
    case TERM_TIME:
        return (int64_t)hit->time;
    case TERM_WALL_TIME:
        if (UNLIKELY(hit->scene->lacks_date))
            notice("the recording does not hold its date, so gettimeofday counts from the boot; "
                   "give perf record -k mono");
        hit->scene->lacks_date = false;
        return (int64_t)(hit->time + hit->scene->wall_offset);
    case TERM_PARENT:
        return scene_process(hit->scene, hit->pid)->parent;
    case TERM_SAMPLED_IP:
        return (int64_t)(hit->sample->ip - hit->ip_skew);
    case TERM_USER_MODE:
        return (hit->sample->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_USER;
    case TERM_SYSCALL_NUMBER:
        return hit->syscall;
    default:
        return 0;
    }
}

bool hit_evaluate(struct stap_hit *hit, const struct hit_term *term, union stap_value *value)
{
    switch (term->kind) {
    case TERM_TEXT:
        value->string = term->text;
        return true;
    case TERM_COMM:
        value->string = name_of(hit);
        return true;
    case TERM_STACK:
        value->string = symbols_list_stack(hit, term->number);
        return true;
    case TERM_UNARY:
    case TERM_BINARY:
        return operate(hit, term, value);
    case TERM_FORMAT ... TERM_CHOICE:
        return build_text(hit, term, value);
    case TERM_ENTRY:
        return read_saved(hit, term->a, value);
    case TERM_USER_REGISTER:
        return read_user_register(hit, term->number, value);
    case TERM_FIELD:
    case TERM_FIELD_TEXT:
        return read_field(hit, term, value);
    case TERM_SYSCALL_ARGUMENT:
    case TERM_SYSCALL_RESULT:
        return hit->values.data
                   ? read_slot(hit, term, value)
                   : word_at(hit, hit->syscall_words, (size_t)term->number, &value->number);
    case TERM_REGISTER:
    case TERM_ARGUMENT ... TERM_LOAD:
        return read_slot(hit, term, value);
    case TERM_STRING:
    case TERM_BYTES:
        return read_text(hit, term, value);
    default:
        value->number = number_of(hit, term);
        return true;
    }
}

static const char **text_of(struct stap_saved_value *saved)
{
    if (saved->fault)
        return &saved->fault;
    return term_is_text(saved->term) ? &saved->value.string : NULL;
}

struct stap_saved_call *hit_save(struct stap_hit *hit)
{
    size_t count = hit->layout->saved.count, text_size = 0;
    size_t size = sizeof(struct stap_saved_call) + count * sizeof(struct stap_saved_value);
    struct stap_saved_call *call = xcalloc(1, size);
    call->count = count;
    for (size_t i = 0; i < count; i++) {
        struct stap_saved_value *saved = &call->values[i];
        saved->term = hit->layout->saved.items[i];
        if (!hit_evaluate(hit, saved->term, &saved->value))
            saved->fault = hit->fault;
        const char **text = text_of(saved);
        text_size += text ? strlen(*text) + 1 : 0;
    }
    if (!text_size)
        return call;
    call = xreallocarray(call, 1, size + text_size);
    char *next = (char *)call + size;
    for (size_t i = 0; i < count; i++) {
        const char **text = text_of(&call->values[i]);
        if (text) {
            const char *copy = next;
            next = stpcpy(next, *text) + 1;
            *text = copy;
        }
    }
    return call;
}
