#include "view/script/script_json.h"

#include "perfdata/data_source.h"
#include "profile/profile.h"
#include "view/cells.h"
#include "view/script/frame_json.h"
#include "view/script/script_extras.h"
#include "view/script/script_records.h"

/* What was written to the scratch buffer becomes a string. */
static void put_scratch(struct script_object *object, const char *key)
{
    out_trim_spaces(object->scratch);
    json_string(&object->json, key, out_peek(object->scratch));
    object->scratch->length = 0;
}

static void put_start(struct script_object *object, const void *record, int32_t pid, int32_t tid,
                      int32_t cpu, uint64_t time)
{
    struct json *json = &object->json;
    uint32_t fields = object->fields;
    char buffer[TASK_NAME_SIZE];
    if (fields & SHOW_COMM)
        json_string(json, "comm", task_name(resolver_task(object->resolver), buffer));
    if (fields & SHOW_PID)
        json_signed(json, "pid", pid);
    if (fields & SHOW_TID)
        json_signed(json, "tid", tid);
    if (fields & SHOW_CPU)
        json_signed(json, "cpu", cpu);
    if (fields & SHOW_MISC) {
        script_put_misc(object->scratch, record_header(record).type, record_header(record).misc);
        put_scratch(object, "misc");
    }
    if (fields & SHOW_TOD) {
        script_put_time_of_day(object->scratch, object->recording, time, true);
        put_scratch(object, "tod");
    }
    if (fields & SHOW_TIME)
        json_unsigned(json, "time", object->time);
}

static void put_numbers(struct json *json, const struct tracepoint_field *field,
                        struct tracepoint_bytes hit)
{
    struct tracepoint_bytes array = tracepoint_field_bytes(field, hit);
    size_t size = is_number_size(field->item_size) ? field->item_size : 1;
    json_array(json, field->name);
    for (size_t i = 0; i < array.size / size; i++) {
        uint64_t item = tracepoint_element(field, array, i, size);
        if (field->is_signed)
            json_signed(json, NULL, (int64_t)extend_bits(item, 8 * size, true));
        else
            json_unsigned(json, NULL, item);
    }
    json_end(json);
}

static void put_trace(struct script_object *object, const struct sample *sample)
{
    struct json *json = &object->json;
    json_object(json, "trace");
    VEC_FOREACH (field, &sample->event->format->fields) {
        if (field->is_companion)
            continue;
        if (field->form == TRACEPOINT_NUMBERS && !field->companions) {
            put_numbers(json, field, sample_raw(sample));
            continue;
        }
        struct value value = tracepoint_field_value(field, sample_raw(sample), object->scratch);
        if (field->is_pointer && kind_is_number(value.kind))
            address_write_json(json, field->name, value.number);
        else
            value_write_json(json, field->name, value);
    }
    object->scratch->length = 0;
    json_end(json);
}

static void put_place(struct script_object *object, const char *key, uint64_t address,
                      uint32_t fields)
{
    struct out *out = json_item(&object->json, key);
    frame_put_data(object->frames, out, object->resolver, address, fields);
    frame_drop_comma(out);
}

static void put_data_source(struct script_object *object, uint64_t word)
{
    static const char *const keys[SOURCE_PART_COUNT] = {"op",  "level", "snoop",
                                                        "tlb", "lock",  "blocked"};
    json_object(&object->json, "data_src");
    address_write_json(&object->json, "bits", word);
    for (enum source_part part = 0; part < SOURCE_PART_COUNT; part++) {
        source_part_write(object->scratch, word, part);
        put_scratch(object, keys[part]);
    }
    json_end(&object->json);
}

static void put_access(struct script_object *object, const struct sample *sample)
{
    struct json *json = &object->json;
    uint32_t fields = object->fields,
             names = fields & (SHOW_SYM | SHOW_SYMOFF | SHOW_DSO | SHOW_DSOFF);
    if (fields & SHOW_ADDR)
        address_write_json(json, "addr", sample->addr);
    if (fields & SHOW_ADDR && names && attr_is_page_fault(&sample->event->attr.base))
        put_place(object, "data", sample->addr, names);
    if (fields & SHOW_DATA_SRC)
        put_data_source(object, sample->data_src);
    if (fields & SHOW_WEIGHT)
        json_unsigned(json, "weight", sample->weight);
    if (fields & SHOW_INS_LAT)
        json_unsigned(json, "ins_lat", sample->instruction_latency);
    if (fields & SHOW_RETIRE_LAT)
        json_unsigned(json, "retire_lat", sample->retire_latency);
    if (fields & SHOW_PHYS_ADDR)
        address_write_json(json, "phys_addr", sample->physical_address);
    if (fields & SHOW_DATA_PAGE_SIZE)
        json_unsigned(json, "data_page_size", sample->data_page_size);
    if (fields & SHOW_CODE_PAGE_SIZE)
        json_unsigned(json, "code_page_size", sample->code_page_size);
}

static void put_registers(struct script_object *object, const char *key, uint64_t mask,
                          const record_word *values)
{
    json_object(&object->json, key);
    for (; values && mask; mask &= mask - 1) {
        unsigned bit = (unsigned)__builtin_ctzll(mask);
        const char *name = register_sample_name(object->recording->origin.arch, bit);
        AUTO_FREE char *number = name ? NULL : xasprintf("%u", bit);
        address_write_json(&object->json, name ? name : number, *values++);
    }
    json_end(&object->json);
}

static void put_branches(struct script_object *object, const struct sample *sample)
{
    struct json *json = &object->json;
    uint32_t shown = SHOW_IP | (object->fields & (SHOW_DSO | SHOW_DSOFF));
    shown |= object->fields & SHOW_BRSTACKSYM ? SHOW_SYM | SHOW_SYMOFF : 0;
    shown |= object->fields & SHOW_BRSTACKOFF ? SHOW_DSOFF : 0;
    json_array(json, "brstack");
    for (uint32_t i = 0; i < sample->branch_count; i++) {
        uint64_t flags = sample->branches[i].flags;
        struct branch_words words = branch_words_of(flags);
        json_object(json, NULL);
        put_place(object, "from", sample->branches[i].from, shown);
        put_place(object, "to", sample->branches[i].to, shown);
        if (flags & (BRANCH_MISPREDICTED | BRANCH_PREDICTED))
            json_bool(json, "mispredicted", !(flags & BRANCH_PREDICTED));
        if (flags & BRANCH_IN_TRANSACTION)
            json_bool(json, "in_tx", true);
        if (flags & BRANCH_ABORTED)
            json_bool(json, "abort", true);
        json_unsigned(json, "cycles", (uint16_t)(flags >> BRANCH_CYCLES_SHIFT));
        json_optional(json, "type", *words.type ? words.type : NULL);
        json_optional(json, "speculation", *words.speculation ? words.speculation : NULL);
        json_end(json);
    }
    json_end(json);
}

void script_put_sample_json(struct script_object *object, const struct sample *sample)
{
    struct json *json = &object->json;
    const struct perf_event_attr *attr = &sample->event->attr.base;
    uint32_t fields = object->fields;
    json_object(json, NULL);
    put_start(object, sample->record, sample->pid, sample->tid, sample->cpu, sample->time);
    if (fields & SHOW_PERIOD)
        json_unsigned(json, "period", sample->period);
    if (fields & SHOW_EVENT)
        json_string(json, "event", sample->event->name);
    if (fields & SHOW_TRACE && sample->event->format && sample->raw_size)
        put_trace(object, sample);
    put_access(object, sample);
    if (fields & SHOW_CGROUP)
        json_string(json, "cgroup", object->cgroup);
    if (fields & JSON_STACK_FIELDS) {
        frames_put_json(object->frames, json, "stack", object->resolver, fields,
                        object->with_stack);
        json_end(json);
    }
    if (fields & SHOW_IREGS)
        put_registers(object, "iregs", attr->sample_regs_intr, sample->interrupt_registers);
    if (fields & SHOW_UREGS)
        put_registers(object, "uregs", attr->sample_regs_user, sample->user_registers);
    if (fields & (SHOW_BRSTACK | SHOW_BRSTACKSYM | SHOW_BRSTACKOFF))
        put_branches(object, sample);
    json_finish(json, "");
}

static void put_mapping(struct json *json, const struct sideband *record)
{
    address_write_json(json, "start", record->mmap.start);
    json_unsigned(json, "size", record->mmap.size);
    address_write_json(json, "offset", record->mmap.offset);
    json_string(json, "prot", mapping_rights_of(record).text);
    if (record->mmap.build_id.size)
        json_string(json, "build_id", build_id_text(&record->mmap.build_id).text);
    json_string(json, "path", record->mmap.path);
}

static void put_switch(struct json *json, const struct sideband *record)
{
    bool leaves = record->misc & PERF_RECORD_MISC_SWITCH_OUT;
    json_bool(json, "out", leaves);
    json_bool(json, "preempted", leaves && record->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT);
    if (record->type == PERF_RECORD_SWITCH_CPU_WIDE) {
        json_signed(json, leaves ? "next_pid" : "prev_pid", record->other.pid);
        json_signed(json, leaves ? "next_tid" : "prev_tid", record->other.tid);
    }
}

static void put_namespaces(struct json *json, struct cursor *body)
{
    cursor_u64(body);
    json_array(json, "namespaces");
    for (uint64_t i = 0, count = cursor_u64(body); i < count && cursor_left(body); i++) {
        json_object(json, NULL);
        json_string(json, "kind", namespace_name(i));
        json_unsigned(json, "device", cursor_u64(body));
        json_unsigned(json, "inode", cursor_u64(body));
        json_end(json);
    }
    json_end(json);
}

static void put_text_poke(struct script_object *object, struct cursor *body)
{
    address_write_json(&object->json, "addr", cursor_u64(body));
    uint16_t sizes[2];
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        sizes[i] = cursor_u16(body);
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        for (struct cursor bytes = cursor_take(body, sizes[i]); cursor_left(&bytes);)
            byte_write(object->scratch, cursor_u8(&bytes));
        put_scratch(object, i ? "new" : "old");
    }
}

void script_put_record_json(struct script_object *object, const struct sideband *record)
{
    struct json *json = &object->json;
    struct cursor body = sideband_body(record);
    json_object(json, NULL);
    json_string(json, "record", record_type_name(record->type));
    if (record->type != RECORD_FINISHED_ROUND)
        put_start(object, record->record, record->pid, record->tid, record->cpu, record->time);
    switch (record->type) {
    case PERF_RECORD_COMM:
        json_string(json, "name", record->comm);
        json_bool(json, "exec", record->misc & PERF_RECORD_MISC_COMM_EXEC);
        break;
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        json_signed(json, "ppid", record->parent.pid);
        json_signed(json, "ptid", record->parent.tid);
        break;
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
        put_mapping(json, record);
        break;
    case PERF_RECORD_SWITCH:
    case PERF_RECORD_SWITCH_CPU_WIDE:
        put_switch(json, record);
        break;
    case PERF_RECORD_NAMESPACES:
        put_namespaces(json, &body);
        break;
    case PERF_RECORD_CGROUP:
        json_unsigned(json, "id", record->cgroup.id);
        json_string(json, "path", record->cgroup.path);
        break;
    case PERF_RECORD_LOST:
        json_unsigned(json, "lost", record->lost);
        break;
    case PERF_RECORD_KSYMBOL:
        address_write_json(json, "start", record->ksymbol.start);
        json_unsigned(json, "size", record->ksymbol.size);
        json_unsigned(json, "type", record->ksymbol.type);
        json_unsigned(json, "flags", record->ksymbol.flags);
        json_string(json, "name", record->ksymbol.name);
        break;
    case PERF_RECORD_BPF_EVENT:
        json_unsigned(json, "type", cursor_u16(&body));
        json_unsigned(json, "flags", cursor_u16(&body));
        json_unsigned(json, "id", cursor_u32(&body));
        break;
    case PERF_RECORD_TEXT_POKE:
        put_text_poke(object, &body);
        break;
    default:
        break;
    }
    json_finish(json, "");
}
