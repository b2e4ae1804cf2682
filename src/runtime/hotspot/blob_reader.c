#include "runtime/hotspot/blob_reader.h"

#include "base/text.h"

enum {
    NOT_INSTALLED = UINT8_MAX, /* an nmethod's state while it is being written */
    MOST_PARTS = 4096,
    LARGEST_FRAME_WORDS = 1 << 20
};

/* By the start of a blob's name. All of these but methods and upcalls stay for ever. */
static const struct {
    const char *name;
    enum code_blob_kind kind;
} kinds[] = {
    {"nmethod", CODE_COMPILED},
    {"native nmethod", CODE_NATIVE_WRAPPER},
    {"Interpreter", CODE_INTERPRETER},
    {"I2C/C2I adapters", CODE_ADAPTER},
    {"MethodHandles adapters", CODE_ADAPTER},
    {"vtable chunks", CODE_FRAMELESS},
    {"InlineCacheBuffer", CODE_FRAMELESS},
    {"native signature handlers", CODE_FRAMELESS},
    {"upcall_stub", CODE_UPCALL},
    {"UpcallStub", CODE_UPCALL},
};

static bool is_method(const struct code_blob *blob)
{
    return blob->kind == CODE_COMPILED || blob->kind == CODE_NATIVE_WRAPPER;
}

/* A name is a constant of libjvm's, or as good as one. */
static const struct hotspot_site *site_of_name(struct jvm *jvm, uint64_t address)
{
    const struct hotspot_site *site = map_get_pointer(&jvm->blob_names, address);
    if (site)
        return site;
    struct vm_object room;
    const char *name = vm_read_string(&jvm->vm, address, &room);
    if (!*name)
        return NULL;
    site = hotspot_stub_site(&jvm->sites, name);
    map_set_pointer(&jvm->blob_names, address, site);
    return site;
}

/* Pointers into a blob became offsets from it in Java 23. */
static uint64_t offset_in_blob(const struct vm_structs *vm, const struct code_blob *blob,
                               struct cursor header, enum vm_field field)
{
    return vm_get(vm, header, field) - (vm->places[field].width == 8 ? blob->start : 0);
}

static struct cursor range_of(struct cursor whole, uint64_t from, uint64_t to)
{
    return cursor_slice(&whole, from, to - from);
}

static struct cursor copy_range(const struct vm_structs *vm, struct code_blob *blob, size_t index,
                                uint64_t address, uint64_t size)
{
    blob->copies[index] = vm_copy(vm, address, size);
    size = blob->copies[index] ? size : 0;
    blob->copied += size;
    return cursor_over(blob->copies[index], size, NULL, 0);
}

/* Java 23 moved the scopes out of the blob, and Java 25 the metadata. */
static void read_debug_info(const struct vm_structs *vm, struct code_blob *blob,
                            struct cursor whole)
{
    uint64_t pcs = vm_get(vm, whole, NMETHOD_PCS), size = cursor_left(&whole);
    uint64_t scopes = offset_in_blob(vm, blob, whole, NMETHOD_SCOPES);
    uint64_t metadata = vm_get(vm, whole, NMETHOD_METADATA);
    if (!vm_has(vm, NMETHOD_IMMUTABLE_DATA)) {
        blob->metadata = range_of(whole, metadata, scopes);
        blob->scopes = range_of(whole, scopes, pcs);
        blob->pcs = range_of(whole, pcs, vm_get(vm, whole, NMETHOD_DEPENDENCIES));
        return;
    }
    struct cursor apart = copy_range(vm, blob, 1, vm_get(vm, whole, NMETHOD_IMMUTABLE_DATA) + pcs,
                                     vm_get(vm, whole, NMETHOD_IMMUTABLE_SIZE) - pcs);
    blob->pcs = cursor_take(&apart, scopes - pcs);
    blob->scopes = cursor_take(&apart, cursor_left(&apart));
    uint64_t skipped = vm_get(vm, whole, BLOB_RELOCATION_SIZE);
    if (vm_has(vm, BLOB_MUTABLE_DATA))
        blob->metadata = copy_range(vm, blob, 2, vm_get(vm, whole, BLOB_MUTABLE_DATA) + skipped,
                                    vm_get(vm, whole, BLOB_MUTABLE_SIZE) - skipped);
    else
        blob->metadata = range_of(whole, vm_get(vm, whole, BLOB_DATA) + metadata, size);
}

static void read_method(const struct vm_structs *vm, struct code_blob *blob, struct cursor whole)
{
    blob->site = NULL;
    blob->method = vm_get(vm, whole, NMETHOD_METHOD);
    blob->compile_id = vm_get(vm, whole, NMETHOD_ID);
    if (blob->kind == CODE_NATIVE_WRAPPER)
        return;
    blob->stubs_start = blob->start + vm_get(vm, whole, NMETHOD_STUBS);
    blob->deopt_handlers[0] = blob->start + offset_in_blob(vm, blob, whole, NMETHOD_DEOPT);
    blob->deopt_handlers[1] = blob->start + offset_in_blob(vm, blob, whole, NMETHOD_DEOPT_HANDLE);
    blob->original_pc_slot = vm_get(vm, whole, NMETHOD_ORIGINAL_PC);
    read_debug_info(vm, blob, whole);
}

/* Only the codelets that enter a method matter. The others run in a finished frame. */
static void read_codelets(struct jvm *jvm, struct code_blob *blob, struct cursor whole)
{
    static const uint8_t link_frame[] = {0x50, 0x55, 0x48, 0x8b, 0xec}; /* push rax; enter */
    const struct vm_structs *vm = &jvm->vm;
    uint64_t queue = vm_read(vm, 0, INTERPRETER_QUEUE), first = vm_read(vm, queue, QUEUE_BUFFER);
    struct cursor rest = cursor_slice(&whole, first - blob->start, vm_read(vm, queue, QUEUE_END));
    for (size_t i = 0; i < MOST_PARTS && cursor_left(&rest); i++) {
        struct cursor codelet = cursor_take(&rest, vm_get(vm, rest, CODELET_SIZE));
        struct vm_object room;
        if (!text_after(vm_read_string(vm, vm_get(vm, codelet, CODELET_DESCRIPTION), &room),
                        "method entry point"))
            continue;
        uint64_t start = blob->start + (uint64_t)(codelet.at - whole.start);
        const uint8_t *link =
            memmem(codelet.at, cursor_left(&codelet), link_frame, sizeof link_frame);
        VEC_PUSH(&blob->parts,
                 (struct code_blob_part){
                     .start = start,
                     .end = start + cursor_left(&codelet),
                     .enters_method = true,
                     .frame_linked =
                         link ? start + (uint64_t)(link - codelet.at) + sizeof link_frame : 0});
    }
}

/* The list of stubs is not exported. Without libjvm's symbol table they have their blob's name. */
static void read_stubs(struct jvm *jvm, struct code_blob *blob)
{
    struct {
        uint64_t next, group, name, start, end;
    } stub = {.next = jvm->stub_list ? vm_read_word(&jvm->vm, jvm->stub_list) : 0};
    for (size_t i = 0; i < MOST_PARTS && stub.next; i++) {
        if (!runtime_read(jvm->vm.process, stub.next, &stub, sizeof stub))
            return;
        if (stub.start >= blob->start && stub.end <= blob->end)
            VEC_PUSH(&blob->parts, (struct code_blob_part){.start = stub.start,
                                                           .end = stub.end,
                                                           .site = site_of_name(jvm, stub.name)});
    }
}

static enum code_blob_kind kind_of(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (text_after(name, kinds[i].name))
            return kinds[i].kind;
    return CODE_STUB;
}

bool code_blob_has_header(const struct jvm *jvm, const struct code_blob *blob, struct cursor header)
{
    const struct vm_structs *vm = &jvm->vm;
    return vm_get(vm, header, BLOB_NAME) == blob->name &&
           vm_get(vm, header, BLOB_SIZE) == blob->end - blob->start &&
           (!is_method(blob) || (vm_get(vm, header, NMETHOD_ID) == blob->compile_id &&
                                 vm_get(vm, header, NMETHOD_STATE) != NOT_INSTALLED));
}

struct code_blob *code_blob_read(struct jvm *jvm, uint64_t start, struct cursor header)
{
    const struct vm_structs *vm = &jvm->vm;
    AUTO_PTR(code_blob_destroy) struct code_blob *blob = NEW(struct code_blob);
    blob->start = start;
    blob->end = start + vm_get(vm, header, BLOB_SIZE);
    blob->name = vm_get(vm, header, BLOB_NAME);
    blob->site = site_of_name(jvm, blob->name);
    if (!blob->site)
        return NULL;
    const char *name = blob->site->function->name;
    blob->kind = kind_of(name);

    struct cursor whole = copy_range(vm, blob, 0, start, blob->end - start);
    uint64_t code = offset_in_blob(vm, blob, whole, BLOB_CODE);
    uint64_t words = vm_get(vm, whole, BLOB_FRAME_WORDS);
    uint64_t complete = vm_get(vm, whole, BLOB_FRAME_COMPLETE);
    blob->code_start = start + code;
    blob->code = range_of(whole, code, vm_get(vm, whole, BLOB_DATA));
    blob->frame_size = words <= LARGEST_FRAME_WORDS ? 8 * words : 0;
    blob->frame_complete = complete < cursor_left(&blob->code) ? blob->code_start + complete : 0;

    bool has_stubs = text_after(name, "StubRoutines") || text_after(name, "StubGen");
    /* The stubs for calls to foreign functions are the only ones with a frame that are freed. */
    blob->is_permanent = blob->kind == CODE_STUB ? has_stubs || (words && !strstr(name, "nep_"))
                                                 : !is_method(blob) && blob->kind != CODE_UPCALL;
    if (is_method(blob))
        read_method(vm, blob, whole);
    else if (blob->kind == CODE_INTERPRETER)
        read_codelets(jvm, blob, whole);
    else if (has_stubs)
        read_stubs(jvm, blob);
    bool is_sound = cursor_left(&blob->code) && code_blob_has_header(jvm, blob, header) &&
                    code_blob_has_header(jvm, blob, whole);
    return is_sound ? STEAL(blob) : NULL;
}

void code_blob_destroy(struct code_blob *blob)
{
    for (size_t i = 0; i < COUNT_OF(blob->copies); i++)
        free(blob->copies[i]);
    VEC_FREE(&blob->parts);
    VEC_FREE(&blob->stub_shapes);
    map_deinit(&blob->sites);
    map_deinit(&blob->shapes);
    free(blob);
}
