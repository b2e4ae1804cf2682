#include "query/value.h"

static size_t payload_size(const struct value *value)
{
    if (value->kind == VALUE_TEXT)
        return strlen(value->text) + 1;
    return value->kind == VALUE_STACK ? value->number * sizeof *value->stack : 0;
}

void value_pack(const struct value *value, struct out *bytes)
{
    uint64_t head[] = {value->kind, value->number, (uintptr_t)value->style};
    size_t size = payload_size(value);
    out_bytes(bytes, head, sizeof head);
    out_bytes(bytes, value->text, size);
    out_repeat(bytes, 0, (ptrdiff_t)(ALIGN_UP(size, 8) - size));
}

struct value value_unpack(const char **bytes)
{
    uint64_t head[3];
    memcpy(head, *bytes, sizeof head);
    struct value value = {.kind = head[0],
                          .number = head[1],
                          .style = (const void *)(uintptr_t)head[2],
                          .text = *bytes + sizeof head};
    *bytes = value.text + ALIGN_UP(payload_size(&value), 8);
    return value;
}
