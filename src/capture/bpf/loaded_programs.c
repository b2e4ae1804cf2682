#include "capture/bpf/loaded_programs.h"

#include "base/arena.h"
#include "base/file.h"
#include "base/out.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>

static void put_name(struct out *out, const uint8_t *tag, const char *name)
{
    out_string(out, "bpf_prog_");
    for (size_t i = 0; i < BPF_TAG_SIZE; i++)
        out_printf(out, "%02x", tag[i]);
    if (name && *name)
        out_printf(out, "_%s", name);
}

static void visit_program(int fd, bpf_function_visitor *visitor, void *context)
{
    struct bpf_prog_info counts = {0};
    uint32_t size = sizeof counts;
    if (bpf_obj_get_info_by_fd(fd, &counts, &size) != 0 || !counts.nr_jited_ksyms)
        return;
    uint32_t count = counts.nr_jited_ksyms;
    AUTO(arena_deinit) struct arena arena = {0};
    uint64_t *starts = ARENA_ARRAY(&arena, uint64_t, count);
    uint32_t *sizes = ARENA_ARRAY(&arena, uint32_t, count);
    uint8_t *tags = arena_alloc(&arena, (size_t)count * BPF_TAG_SIZE);
    struct bpf_func_info *types = ARENA_ARRAY(&arena, struct bpf_func_info, count);
    struct bpf_prog_info info = {.nr_jited_ksyms = count,
                                 .jited_ksyms = (uintptr_t)starts,
                                 .nr_jited_func_lens = count,
                                 .jited_func_lens = (uintptr_t)sizes,
                                 .nr_prog_tags = count,
                                 .prog_tags = (uintptr_t)tags,
                                 .nr_func_info = count,
                                 .func_info_rec_size = sizeof *types,
                                 .func_info = (uintptr_t)types};
    size = sizeof info;
    if (bpf_obj_get_info_by_fd(fd, &info, &size) != 0)
        return;
    struct btf *btf = counts.nr_func_info ? btf__load_from_kernel_by_id(counts.btf_id) : NULL;
    for (size_t i = 0; i < count && starts[i]; i++) {
        const struct btf_type *type = btf ? btf__type_by_id(btf, types[i].type_id) : NULL;
        const char *own_name = i ? "F" : counts.name;
        AUTO(out_deinit) struct out name = {0};
        put_name(&name, tags + i * BPF_TAG_SIZE,
                 type ? btf__name_by_offset(btf, type->name_off) : own_name);
        visitor(context, starts[i], sizes[i], out_peek(&name));
    }
    btf__free(btf);
}

void loaded_programs_visit(bpf_function_visitor *visitor, void *context)
{
    for (uint32_t id = 0; bpf_prog_get_next_id(id, &id) == 0;) {
        AUTO_CLOSE int fd = bpf_prog_get_fd_by_id(id);
        if (fd >= 0)
            visit_program(fd, visitor, context);
    }
}
