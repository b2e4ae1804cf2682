#include "binary/dwarf/unwind_table.h"

#include "arch/frame_shape.h"
#include "arch/instruction.h"
#include "base/arena.h"
#include "base/map.h"
#include "base/parallel.h"
#include "base/text.h"
#include "binary/dwarf/libdw_handle.h"

#include <dwarf.h>

struct unwind_table {
    struct binary *binary;
    pthread_mutex_t lock; /* for all below: libdw fills its own caches as it goes */
    bool opened, sought_debug_frame, is_go;
    const struct elf_file *file;
    enum arch arch;
    struct libdw_frames eh_frame;
    Dwarf_CFI *debug_frame;
    struct libdw_handle *debug;
    struct map rules, rows;
    struct arena arena;
};

enum frame_effort {
    OWN_TABLES,
    DEBUG_FILE_TOO,
    ANY_TABLE
};

/* An instruction, in the segment that holds it. */
struct code_position {
    uint64_t address;
    const uint8_t *code;
    size_t size, at;
};

struct unwind_table *unwind_table_create(struct binary *binary)
{
    struct unwind_table *table = NEW(struct unwind_table);
    table->binary = binary;
    pthread_mutex_init(&table->lock, NULL);
    return table;
}

void unwind_table_destroy(struct unwind_table *table)
{
    libdw_frames_deinit(&table->eh_frame);
    if (table->debug)
        libdw_handle_close(table->debug);
    map_deinit(&table->rules);
    map_deinit(&table->rows);
    arena_deinit(&table->arena);
    pthread_mutex_destroy(&table->lock);
    free(table);
}

static void open_once(struct unwind_table *table)
{
    if (table->opened)
        return;
    table->opened = true;
    const struct elf_file *file = binary_elf(table->binary);
    if (!file || !file->is_64 || file->swap || file->arch == ARCH_OTHER)
        return;
    table->file = file;
    table->arch = file->arch;
    table->is_go =
        elf_file_section(file, ".note.go.buildid") || elf_file_section(file, ".go.buildinfo");
    if (file->type != ET_REL) /* nothing has relocated a module's */
        libdw_frames_init(&table->eh_frame, file);
}

/* Debug files are slow to open, and a program that has .eh_frame seldom has anything else. */
static Dwarf_CFI *debug_frame(struct unwind_table *table, bool search)
{
    const struct elf_file *file = table->file;
    if (table->sought_debug_frame)
        return table->debug_frame;
    if (!elf_file_section(file, ".debug_frame")) {
        if (!search)
            return NULL;
        file = binary_debug_elf(table->binary);
    }
    table->sought_debug_frame = true;
    if (file && elf_file_section(file, ".debug_frame"))
        error_free(libdw_handle_open(file, NULL, &table->debug));
    table->debug_frame = table->debug ? dwarf_getcfi(table->debug->dwarf) : NULL;
    return table->debug_frame;
}

static bool find_place(struct unwind_table *table, uint64_t offset, bool returning,
                       struct code_position *place)
{
    open_once(table);
    const struct elf_file *file = table->file;
    if (!file)
        return false;
    VEC_FOREACH (segment, &file->segments) {
        if (segment->type == PT_LOAD && offset - returning - segment->offset < segment->file_size &&
            segment->offset <= file->size && segment->file_size <= file->size - segment->offset) {
            size_t at = offset - segment->offset;
            *place = (struct code_position){.address = segment->address + at,
                                            .code = file->data + segment->offset,
                                            .size = segment->file_size,
                                            .at = at};
            return true;
        }
    }
    return false;
}

/* The caller frees it. */
static Dwarf_Frame *find_frame(struct unwind_table *table, uint64_t address,
                               enum frame_effort effort)
{
    Dwarf_Frame *frame;
    if (table->eh_frame.cfi && dwarf_cfi_addrframe(table->eh_frame.cfi, address, &frame) == 0)
        return frame;
    /* Go's frame pointers lead from one stack to another, and its table does not. */
    Dwarf_CFI *other =
        table->is_go && effort != ANY_TABLE ? NULL : debug_frame(table, effort != OWN_TABLES);
    return other && dwarf_cfi_addrframe(other, address, &frame) == 0 ? frame : NULL;
}

Dwarf_Frame *unwind_table_frame(struct unwind_table *table, uint64_t address)
{
    LOCK_SCOPE(&table->lock);
    open_once(table);
    return table->file ? find_frame(table, address, ANY_TABLE) : NULL;
}

static union unwind_rule rule_of_kind(enum unwind_rule_kind kind)
{
    return (union unwind_rule){.kind = kind};
}

/* RULE_ROW if the shape does not fit. */
static union unwind_rule rule_of_shape(const struct frame_shape *shape)
{
    union unwind_rule rule = rule_of_kind(shape->cfa_from_fp ? RULE_FROM_FP : RULE_FROM_SP);
    int64_t return_offset = shape->return_saved ? shape->return_offset : 0;
    rule.fp_saved = shape->fp_saved;
    rule.cfa_words = (uint64_t)shape->cfa_offset / 8;
    rule.return_words = -(uint64_t)return_offset / 8;
    rule.fp_words = shape->fp_saved ? shape->fp_offset / 8 - return_offset / 8 : 0;
    bool fits =
        (int64_t)rule.cfa_words * 8 == shape->cfa_offset &&
        (int64_t)rule.return_words * -8 == return_offset &&
        (return_offset != 0) == shape->return_saved &&
        (!shape->fp_saved || return_offset + (int64_t)rule.fp_words * 8 == shape->fp_offset);
    return fits ? rule : rule_of_kind(RULE_ROW);
}

enum saving {
    SAVING_NONE,
    SAVING_UNDEFINED,
    SAVING_AT_CFA,
    SAVING_OTHER
};

static enum saving saving_of(Dwarf_Frame *frame, int number, int64_t *offset)
{
    Dwarf_Op room[3], *ops;
    size_t count;
    if (dwarf_frame_register(frame, number, room, &ops, &count) != 0)
        return SAVING_OTHER;
    if (count == 0)
        return ops ? SAVING_UNDEFINED : SAVING_NONE;
    if (count != 2 || ops[0].atom != DW_OP_call_frame_cfa || ops[1].atom != DW_OP_plus_uconst)
        return SAVING_OTHER;
    *offset = (int64_t)ops[1].number;
    return SAVING_AT_CFA;
}

static union unwind_rule rule_of_frame(enum arch arch, Dwarf_Frame *frame)
{
    const struct register_roles *roles = register_roles(arch);
    struct frame_shape shape = {0};
    bool signal = false;
    int column = dwarf_frame_info(frame, NULL, NULL, &signal);
    enum saving return_address = saving_of(frame, column, &shape.return_offset);
    enum saving fp = saving_of(frame, roles->fp, &shape.fp_offset);
    if (return_address == SAVING_UNDEFINED)
        return rule_of_kind(RULE_ROOT);

    Dwarf_Op *cfa;
    size_t count;
    if (signal || column != roles->return_address || return_address == SAVING_OTHER ||
        fp == SAVING_OTHER || dwarf_frame_cfa(frame, &cfa, &count) != 0 || count != 1 ||
        cfa->atom != DW_OP_bregx || (cfa->number != roles->sp && cfa->number != roles->fp))
        return rule_of_kind(RULE_ROW);
    shape.cfa_from_fp = cfa->number == roles->fp;
    shape.cfa_offset = (int64_t)cfa->number2;
    shape.return_saved = return_address == SAVING_AT_CFA;
    shape.fp_saved = fp == SAVING_AT_CFA;
    /* A frame includes its return address. arm64's lazy binding forgets the words that the PLT
     * pushed. */
    if (shape.return_saved && shape.return_offset == 8 && !shape.fp_saved &&
        shape.cfa_offset < INT32_MAX) {
        shape.cfa_offset += 16;
        shape.return_offset = -8;
    }
    return rule_of_shape(&shape);
}

static bool is_stub(const struct unwind_table *table, uint64_t address)
{
    const struct elf_section *section = elf_file_section_at(table->file, address);
    return section && (strstr(section->name, "plt") || !strcmp(section->name, ".init") ||
                       !strcmp(section->name, ".fini"));
}

static union unwind_rule rule_of_code(const struct unwind_table *table,
                                      const struct code_position *place, bool returning)
{
    union unwind_rule otherwise = rule_of_kind(table->is_go ? RULE_GO : RULE_NONE);
    struct frame_shape shape;
    if ((table->is_go && returning) ||
        !frame_shape_infer(table->arch, place->code, place->size, place->at, &shape))
        return otherwise;
    union unwind_rule rule = rule_of_shape(&shape);
    rule.inferred = true;
    return rule.kind == RULE_ROW ? otherwise : rule;
}

/* What starts a coroutine plants a function's address as a return address, where no call left it.
 */
static bool is_stack_bottom(struct unwind_table *table, const struct code_position *place)
{
    if (frame_is_stack_bottom(table->arch, place->code, place->size, place->at))
        return true;
    if (instruction_ends_in_call(table->arch, place->code, place->at))
        return false;
    AUTO_FREE Dwarf_Frame *frame = find_frame(table, place->address, OWN_TABLES);
    return frame && rule_of_frame(table->arch, frame).kind == RULE_ROOT;
}

/* The loader's entry point has no table. Where there is one, it also tells where that code ends. */
static bool is_entry_code(struct unwind_table *table, const struct code_position *place,
                          bool returning)
{
    uint64_t entry = table->file->entry;
    if (!frame_is_entry_code(table->arch, place->code, place->size,
                             entry - (place->address - place->at), place->at - returning))
        return false;
    AUTO_FREE Dwarf_Frame *frame = find_frame(table, entry, OWN_TABLES);
    return !frame;
}

/* The end of the chain of frame pointers may be out of sight, on the goroutine's stack. */
static bool is_go_root(const struct unwind_table *table, uint64_t offset)
{
    static const char *const roots[] = {"runtime.goexit", "runtime.mstart", "runtime.rt0_go"};
    const struct symbol *symbol = binary_symbol(table->binary, offset);
    for (size_t i = 0; symbol && i < COUNT_OF(roots); i++) {
        const char *rest = text_after(symbol->raw_name, roots[i]);
        if (rest && (!*rest || text_equals(rest, ".abi0")))
            return true;
    }
    return false;
}

static union unwind_rule work_out_rule(struct unwind_table *table, uint64_t offset, bool returning)
{
    struct code_position place;
    if (!find_place(table, offset, returning, &place))
        return rule_of_kind(table->file ? RULE_NONE : RULE_NO_BINARY);

    uint64_t running = place.address - returning;
    AUTO_FREE Dwarf_Frame *frame = find_frame(table, running, OWN_TABLES);
    union unwind_rule rule = frame ? rule_of_frame(table->arch, frame) : rule_of_kind(RULE_NONE);
    /* The usual case must not touch the code, whose pages are not mapped yet. */
    if (frame && rule.kind != RULE_ROW && (!returning || place.address % 16))
        return rule;
    if (frame_is_signal_return(table->arch, place.code, place.size, place.at))
        return rule_of_kind(RULE_SIGNAL_RETURN);
    if (returning && is_stack_bottom(table, &place))
        return rule_of_kind(RULE_ROOT);
    if (frame)
        return rule;
    if (table->is_go ? is_go_root(table, offset - returning)
                     : is_entry_code(table, &place, returning))
        return rule_of_kind(RULE_ROOT);
    if (!is_stub(table, running))
        frame = find_frame(table, running, DEBUG_FILE_TOO);
    return frame ? rule_of_frame(table->arch, frame) : rule_of_code(table, &place, returning);
}

union unwind_rule unwind_table_rule(struct unwind_table *table, uint64_t offset, bool returning)
{
    LOCK_SCOPE(&table->lock);
    uint64_t *bits = map_at(&table->rules, offset * 2 + returning);
    if (!*bits)
        *bits = work_out_rule(table, offset, returning).bits;
    return (union unwind_rule){.bits = *bits};
}

static struct unwind_expression keep(struct unwind_table *table, const Dwarf_Op *ops, size_t count)
{
    return (struct unwind_expression){arena_copy(&table->arena, ops, count * sizeof *ops), count};
}

static const struct unwind_row *row_of_frame(struct unwind_table *table, Dwarf_Frame *frame)
{
    const struct register_roles *roles = register_roles(table->arch);
    struct unwind_expression places[REGISTER_COUNT];
    struct unwind_row head = {0};
    Dwarf_Op room[3], *ops;
    size_t count, used = 0;
    if (dwarf_frame_cfa(frame, &ops, &count) != 0 || count == 0)
        return NULL;
    head.cfa = keep(table, ops, count);
    int column = dwarf_frame_info(frame, NULL, NULL, &head.signal);
    for (int number = 0; number < roles->count; number++) {
        /* libdw calls registers undefined that nothing touched, so those count as unchanged. */
        if (dwarf_frame_register(frame, number == roles->return_address ? column : number, room,
                                 &ops, &count) != 0 ||
            count == 0)
            continue;
        head.saved |= UINT64_C(1) << number;
        places[used++] = keep(table, ops, count);
    }
    struct unwind_row *row = arena_alloc(&table->arena, sizeof *row + used * sizeof *places);
    *row = head;
    memcpy(row->places, places, used * sizeof *places);
    return row;
}

const struct unwind_row *unwind_table_row(struct unwind_table *table, uint64_t offset,
                                          bool returning)
{
    LOCK_SCOPE(&table->lock);
    const struct unwind_row *row = map_get_pointer(&table->rows, offset - returning);
    struct code_position place;
    if (row || !find_place(table, offset, returning, &place))
        return row;
    AUTO_FREE Dwarf_Frame *frame = find_frame(table, place.address - returning, OWN_TABLES);
    row = frame ? row_of_frame(table, frame) : NULL;
    if (row)
        map_set_pointer(&table->rows, offset - returning, row);
    return row;
}

bool unwind_table_is_return_address(struct unwind_table *table, uint64_t offset)
{
    enum unwind_rule_kind kind = unwind_table_rule(table, offset, true).kind;
    if (kind == RULE_NO_BINARY || kind == RULE_GO || kind == RULE_SIGNAL_RETURN ||
        kind == RULE_ROOT)
        return true;
    LOCK_SCOPE(&table->lock);
    struct code_position place;
    return find_place(table, offset, true, &place) &&
           instruction_ends_in_call(table->arch, place.code, place.at);
}

bool unwind_table_frame_size(struct unwind_table *table, uint64_t offset, bool returning,
                             uint64_t *bytes)
{
    const struct symbol *function = binary_symbol(table->binary, offset - returning);
    LOCK_SCOPE(&table->lock);
    struct code_position place;
    return function && find_place(table, offset, returning, &place) && table->arch == ARCH_X86_64 &&
           frame_size_below_pointer(place.code, place.size, place.at - (offset - function->start),
                                    place.at, bytes);
}
