#include "binary/dwarf/unwind_table.h"

#include "arch/frame_marks.h"
#include "arch/instruction.h"
#include "base/arena.h"
#include "base/map.h"
#include "base/once.h"
#include "base/parallel.h"
#include "base/text.h"
#include "binary/dwarf/libdw_handle.h"

#include <unistd.h>

enum {
    LONGEST_PROLOGUE = 24 /* instructions */
};

struct unwind_table {
    struct binary *binary;
    struct once opened;
    bool is_go, is_image;
    const struct elf_file *file;
    enum arch arch; /* of 32-bit x86 too, whose calls and jumps read alike */
    const struct register_roles *roles;
    pthread_mutex_t lock; /* for all below: libdw fills its own caches as it goes */
    bool sought_debug_frame;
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
    uint64_t offset, address;
    struct frame_site site;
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

/* A runtime's saved code, such as a Lisp core, has frame pointers as its JIT code does. */
static bool is_saved_image(const struct binary *binary)
{
    struct stat status;
    char magic[SELFMAG];
    AUTO_CLOSE int fd = -1;
    if (binary_build_id(binary)->size || !binary_traits(binary)->is_file)
        return false;
    error_free(file_open_regular(binary_path(binary), &fd, &status));
    return read(fd, magic, sizeof magic) == sizeof magic && memcmp(magic, ELFMAG, SELFMAG) != 0;
}

static void open_file(struct unwind_table *table)
{
    const struct elf_file *file = binary_elf(table->binary);
    table->is_image = !file && is_saved_image(table->binary);
    if (!file || file->swap)
        return;
    bool is_i386 = file->machine == EM_386;
    if (!is_i386 && (!file->is_64 || file->arch == ARCH_OTHER))
        return;
    table->file = file;
    table->arch = is_i386 ? ARCH_X86_64 : file->arch;
    table->roles = is_i386 ? register_roles_32(table->arch) : register_roles(table->arch);
    table->is_go = !is_i386 && (elf_file_section(file, ".note.go.buildid") ||
                                elf_file_section(file, ".go.buildinfo"));
    if (file->type != ET_REL) /* nothing has relocated a module's */
        libdw_frames_init(&table->eh_frame, file);
}

static const struct elf_file *file_of(struct unwind_table *table)
{
    ONCE (&table->opened)
        open_file(table);
    return table->file;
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
    const struct elf_file *file = file_of(table);
    if (!file)
        return false;
    VEC_FOREACH (segment, &file->segments) {
        if (segment->type == PT_LOAD && offset - returning - segment->offset < segment->file_size &&
            segment->offset <= file->size && segment->file_size <= file->size - segment->offset) {
            size_t at = offset - segment->offset;
            *place = (struct code_position){.offset = offset,
                                            .address = segment->address + at,
                                            .site = {.arch = table->arch,
                                                     .code = file->data + segment->offset,
                                                     .size = segment->file_size,
                                                     .at = at,
                                                     .returning = returning}};
            return true;
        }
    }
    return false;
}

static bool follows_call(const struct code_position *place)
{
    return instruction_ends_in_call(place->site.arch, place->site.code, place->site.at);
}

/* The caller holds the lock, and frees it. */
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
    return file_of(table) ? find_frame(table, address, ANY_TABLE) : NULL;
}

/* Leaves `rule` alone if no table covers the address. */
static bool find_rule(struct unwind_table *table, uint64_t address, enum frame_effort effort,
                      union unwind_rule *rule)
{
    LOCK_SCOPE(&table->lock);
    AUTO_FREE Dwarf_Frame *frame = find_frame(table, address, effort);
    if (frame)
        *rule = unwind_rule_of_frame(table->roles, frame);
    return frame;
}

static bool is_stub(const struct unwind_table *table, uint64_t address)
{
    const struct elf_section *section = elf_file_section_at(table->file, address);
    return section && (strstr(section->name, "plt") || !strcmp(section->name, ".init") ||
                       !strcmp(section->name, ".fini"));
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

/* Where the function starts in its segment, or SIZE_MAX. */
static size_t function_start(const struct unwind_table *table, const struct code_position *place)
{
    const struct symbol *function =
        binary_symbol(table->binary, place->offset - place->site.returning);
    uint64_t distance = function ? place->offset - function->start : UINT64_MAX;
    return distance <= place->site.at ? place->site.at - distance : SIZE_MAX;
}

static enum frame_finding infer_shape(const struct unwind_table *table,
                                      const struct code_position *place, struct frame_shape *shape)
{
    if (!table->file->is_64 || (table->is_go && place->site.returning))
        return FRAME_UNKNOWN;
    enum frame_exit leaving = frame_shape_from_exit(&place->site, shape);
    if (leaving == EXIT_FOUND)
        return FRAME_FOUND;
    /* Only now is it worth loading symbols. */
    return table->is_go ? FRAME_UNKNOWN
                        : frame_shape_from_function(&place->site, function_start(table, place),
                                                    leaving, shape);
}

static union unwind_rule rule_of_code(const struct unwind_table *table,
                                      const struct code_position *place)
{
    union unwind_rule otherwise = unwind_rule_of_kind(table->is_go ? RULE_GO : RULE_NONE);
    struct frame_shape shape;
    enum frame_finding finding = infer_shape(table, place, &shape);
    if (finding != FRAME_FOUND)
        return finding == FRAME_OUTERMOST ? unwind_rule_of_kind(RULE_ROOT) : otherwise;
    union unwind_rule rule = unwind_rule_of_shape(table->roles, &shape);
    rule.inferred = true;
    return rule.kind == RULE_ROW && table->is_go ? otherwise : rule;
}

/* What starts a coroutine plants a function's address as a return address, where no call left it.
 */
static bool is_stack_bottom(struct unwind_table *table, const struct code_position *place)
{
    if (frame_is_stack_bottom(&place->site))
        return true;
    if (follows_call(place))
        return false;
    union unwind_rule rule;
    return find_rule(table, place->address, OWN_TABLES, &rule) && rule.kind == RULE_ROOT;
}

/* The loader's entry point has no table. Where there is one, it also tells where that code ends. */
static bool is_entry_code(struct unwind_table *table, const struct code_position *place)
{
    uint64_t entry = table->file->entry;
    if (!frame_is_entry_code(&place->site, entry - (place->address - place->site.at),
                             table->file->type == ET_EXEC))
        return false;
    union unwind_rule rule;
    return !find_rule(table, entry, OWN_TABLES, &rule);
}

/* No compiler makes a call without a frame. A trampoline whose table was left empty does. */
static bool is_frameless(const struct unwind_table *table, union unwind_rule rule)
{
    return rule.kind == RULE_FROM_SP &&
           (table->arch == ARCH_X86_64 ? rule.cfa_words == 1 : !rule.return_words);
}

static union unwind_rule work_out_rule(struct unwind_table *table, uint64_t offset, bool returning)
{
    struct code_position place;
    if (!find_place(table, offset, returning, &place))
        return unwind_rule_of_kind(table->file || table->is_image ? RULE_NONE : RULE_NO_BINARY);

    uint64_t running = place.address - returning;
    union unwind_rule rule = unwind_rule_of_kind(RULE_NONE);
    bool is_covered = find_rule(table, running, OWN_TABLES, &rule);
    bool frameless_call = returning && is_frameless(table, rule);
    /* The usual case must not touch the code, whose pages are not mapped yet. */
    if (is_covered && rule.kind != RULE_ROW && !frameless_call &&
        (!returning || place.address % 16))
        return rule;
    if (frame_is_signal_return(&place.site))
        return unwind_rule_of_kind(RULE_SIGNAL_RETURN);
    if ((returning && is_stack_bottom(table, &place)) ||
        (frameless_call && follows_call(&place) && rule_of_code(table, &place).kind == RULE_ROOT))
        return unwind_rule_of_kind(RULE_ROOT);
    if (is_covered)
        return rule;
    if (table->is_go ? is_go_root(table, offset - returning) : is_entry_code(table, &place))
        return unwind_rule_of_kind(RULE_ROOT);
    if (!is_stub(table, running) && find_rule(table, running, DEBUG_FILE_TOO, &rule))
        return rule;
    return returning && !table->is_go && !follows_call(&place) ? rule : rule_of_code(table, &place);
}

static uint64_t key_of(uint64_t offset, bool returning, bool inferred)
{
    return offset << 2 | (uint64_t)inferred << 1 | returning;
}

static union unwind_rule infer_rule(struct unwind_table *table, uint64_t offset, bool returning)
{
    struct code_position place;
    return find_place(table, offset, returning, &place) ? rule_of_code(table, &place)
                                                        : unwind_rule_of_kind(RULE_NONE);
}

/* Reading code takes long, so the lock is not held for it, and two threads may both do it. */
static union unwind_rule shared_rule(struct unwind_table *table, uint64_t offset, bool returning,
                                     bool inferred)
{
    uint64_t key = key_of(offset, returning, inferred);
    mutex_lock(&table->lock);
    union unwind_rule rule = {.bits = map_get(&table->rules, key)};
    pthread_mutex_unlock(&table->lock);
    if (rule.bits)
        return rule;
    rule = (inferred ? infer_rule : work_out_rule)(table, offset, returning);
    LOCK_SCOPE(&table->lock);
    *map_at(&table->rules, key) = rule.bits;
    return rule;
}

union unwind_rule unwind_table_rule(struct unwind_table *table, uint64_t offset, bool returning)
{
    return shared_rule(table, offset, returning, false);
}

union unwind_rule unwind_table_inferred_rule(struct unwind_table *table, uint64_t offset,
                                             bool returning)
{
    return shared_rule(table, offset, returning, true);
}

const struct unwind_row *unwind_table_row(struct unwind_table *table, uint64_t offset,
                                          bool returning, bool inferred)
{
    LOCK_SCOPE(&table->lock);
    uint64_t key = key_of(offset, returning, inferred);
    const struct unwind_row *row = map_get_pointer(&table->rows, key);
    struct code_position place;
    struct frame_shape shape;
    if (row || !find_place(table, offset, returning, &place))
        return row;
    if (!inferred) {
        AUTO_FREE Dwarf_Frame *frame = find_frame(table, place.address - returning, OWN_TABLES);
        row = frame ? unwind_row_of_frame(table->roles, frame, &table->arena) : NULL;
    } else if (infer_shape(table, &place, &shape) == FRAME_FOUND) {
        row = unwind_row_of_shape(table->roles, &shape, &table->arena);
    }
    if (row)
        map_set_pointer(&table->rows, key, row);
    return row;
}

bool unwind_table_is_return_address(struct unwind_table *table, uint64_t offset)
{
    enum unwind_rule_kind kind = unwind_table_rule(table, offset, true).kind;
    if (kind == RULE_NO_BINARY || kind == RULE_GO || kind == RULE_SIGNAL_RETURN ||
        kind == RULE_ROOT)
        return true;
    struct code_position place;
    return find_place(table, offset, true, &place) ? follows_call(&place) : table->is_image;
}

bool unwind_table_is_fake_return(struct unwind_table *table, uint64_t offset)
{
    struct code_position place;
    if (!find_place(table, offset, false, &place))
        return false;
    const struct elf_section *section = elf_file_section_at(table->file, place.address);
    if (section && !(section->flags & SHF_EXECINSTR))
        return false;
    return function_start(table, &place) == place.site.at || frame_never_returns(&place.site);
}

bool unwind_table_starts_thread(struct unwind_table *table, uint64_t offset)
{
    struct code_position place;
    return find_place(table, offset, false, &place) && frame_starts_thread(&place.site);
}

static bool find_callee(struct unwind_table *table, uint64_t offset, struct code_position *call,
                        size_t *at)
{
    return find_place(table, offset, true, call) && frame_direct_callee(&call->site, at) &&
           !is_stub(table, call->address + (*at - call->site.at));
}

bool unwind_table_direct_callee(struct unwind_table *table, uint64_t offset, uint64_t *callee)
{
    struct code_position call;
    size_t at;
    if (!find_callee(table, offset, &call, &at))
        return false;
    *callee = offset + (at - call.site.at);
    return true;
}

bool unwind_table_find_in_callee(struct unwind_table *table, uint64_t offset, uint64_t bytes,
                                 uint64_t *found)
{
    struct code_position place;
    const struct frame_site *site = &place.site;
    size_t at;
    if (!find_callee(table, offset, &place, &at))
        return false;
    for (unsigned i = 0; i < LONGEST_PROLOGUE && at < site->size; i++) {
        *found = offset + (at - site->at);
        union unwind_rule rule = work_out_rule(table, *found, false);
        if (rule.kind == RULE_FROM_SP && 8 * (uint64_t)rule.cfa_words == bytes)
            return true;
        struct instruction next =
            instruction_decode(site->arch, site->code + at, site->size - at, at);
        if (!instruction_falls_through(&next))
            break;
        at += next.length;
    }
    return false;
}

bool unwind_table_frame_size(struct unwind_table *table, uint64_t offset, bool returning,
                             uint64_t *bytes)
{
    struct code_position place;
    return find_place(table, offset, returning, &place) && table->arch == ARCH_X86_64 &&
           frame_size_below_pointer(place.site.code, place.site.size, function_start(table, &place),
                                    place.site.at, bytes);
}
