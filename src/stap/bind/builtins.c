/* The functions whose values are fetched at the hit. Those with two underscores serve tapsets. */
#include "capture/bpf/ebpf_object.h"
#include "probe/fetch/convention.h"
#include "probe/sites/exits.h"
#include "stap/bind/context.h"
#include "stap/fetch/pt_regs.h"

#include <unistd.h>

enum {
    WORD = sizeof(uint64_t),
    MOST_WORDS = 24, /* of an argv */
    LONGEST_WORD = 256,
};

enum fetched_builtin {
    /* Below these, the code is that of a term without operands. */
    FETCH_UID = 100,
    FETCH_GID,
    FETCH_PARENT,
    FETCH_FUNCTION,
    FETCH_MODULE,
    FETCH_TYPE,
    FETCH_IS_RETURN,
    FETCH_HAS_REGISTERS,
    FETCH_READS_KERNEL,
    FETCH_USER_MODE,
    FETCH_USER_IP,
    FETCH_REGISTER,
    FETCH_UNSIGNED_REGISTER,
    FETCH_PARAMETER,
    FETCH_RESULT,
    FETCH_STACK,
    FETCH_USER_STACK,
    FETCH_WANT_STACK,
    FETCH_WANT_USER_STACK,
    FETCH_WANT_MAPPINGS,
    FETCH_WANT_NAMES,
    FETCH_ARGV,
    /* Each of these is followed by its like for a user's memory. */
    FETCH_NUMBER = 200,
    FETCH_STRING = 202,
    FETCH_BYTES = 204,
};

#define ROW(name_, signature_, code_)                                                              \
    {                                                                                              \
        .name = (name_), .signature = (signature_), .code = (code_)                                \
    }

const struct stap_builtin stap_fetched_builtins[] = {
    ROW("pid", "l:", TERM_PID),
    ROW("tid", "l:", TERM_TID),
    ROW("cpu", "l:", TERM_CPU),
    ROW("execname", "s:", TERM_COMM),
    ROW("ktime_get_ns", "l:", TERM_TIME),
    ROW("gettimeofday_ns", "l:", TERM_WALL_TIME),
    ROW("addr", "l:", TERM_SAMPLED_IP),
    ROW("__task_current", "l:", TERM_TASK),
    ROW("uid", "l:", FETCH_UID),
    ROW("gid", "l:", FETCH_GID),
    ROW("ppid", "l:", FETCH_PARENT),
    ROW("ppfunc", "s:", FETCH_FUNCTION),
    ROW("probemod", "s:", FETCH_MODULE),
    ROW("probe_type", "s:", FETCH_TYPE),
    ROW("is_return", "l:", FETCH_IS_RETURN),
    ROW("registers_valid", "l:", FETCH_HAS_REGISTERS),
    ROW("__reads_kernel", "l:", FETCH_READS_KERNEL),
    ROW("user_mode", "l:", FETCH_USER_MODE),
    ROW("uaddr", "l:", FETCH_USER_IP),
    ROW("register", "l:s", FETCH_REGISTER),
    ROW("u_register", "l:s", FETCH_UNSIGNED_REGISTER),
    ROW("ulong_arg", "l:l", FETCH_PARAMETER),
    ROW("returnval", "l:", FETCH_RESULT),
    ROW("backtrace", "s:", FETCH_STACK),
    ROW("ubacktrace", "s:", FETCH_USER_STACK),
    ROW("__with_stack", "l:", FETCH_WANT_STACK),
    ROW("__with_user_stack", "l:", FETCH_WANT_USER_STACK),
    ROW("__with_mappings", "l:", FETCH_WANT_MAPPINGS),
    ROW("__with_names", "l:", FETCH_WANT_NAMES),
    ROW("__user_argv", "s:l", FETCH_ARGV),
    ROW("__kernel_number", "l:ll", FETCH_NUMBER),
    ROW("__user_number", "l:ll", FETCH_NUMBER + 1),
    ROW("__kernel_string", "s:l", FETCH_STRING),
    ROW("__user_string", "s:l", FETCH_STRING + 1),
    ROW("__kernel_string", "s:ll", FETCH_STRING),
    ROW("__user_string", "s:ll", FETCH_STRING + 1),
    ROW("__kernel_bytes", "s:ll", FETCH_BYTES),
    ROW("__user_bytes", "s:ll", FETCH_BYTES + 1),
    /* With a constant bound of their own, in place of a string's. */
    ROW("__kernel_bytes", "s:lll", FETCH_BYTES),
    ROW("__user_bytes", "s:lll", FETCH_BYTES + 1),
    {0},
};

static bool is_in_user_code(const struct stap_site_origin *origin)
{
    return origin->image && origin->image->kind == IMAGE_USER;
}

static bool has_program(const struct stap_binder *binder)
{
    AUTO_PTR(error_free) struct error *error = binder_check_program(binder);
    return !error;
}

static struct error *follow_kernel(struct stap_binder *binder, const char *member,
                                   const struct hit_term **task)
{
    int32_t offset;
    unsigned size;
    TRY(kernel_member(binder->session, "task_struct", member, &offset, &size));
    *task = term_load(binder->terms, term_with(binder->terms, *task, STAP_ADD, offset), size,
                      SPACE_KERNEL);
    return NULL;
}

/* The records of forks tell too, but they miss an orphan's new parent. */
static const struct hit_term *parent_term(struct stap_binder *binder)
{
    unsigned long long device = 0, inode = 0;
    ebpf_pid_namespace(&device, &inode);
    const struct hit_term *term = term_leaf(binder->terms, TERM_TASK, 0);
    AUTO_PTR(error_free) struct error *error = NULL;
    if (inode || binder->origin->kind <= ORIGIN_TASK || !has_program(binder) ||
        (error = follow_kernel(binder, "real_parent", &term)) ||
        (error = follow_kernel(binder, "tgid", &term)))
        return term_leaf(binder->terms, TERM_PARENT, 0);
    return term;
}

/* An ordinary user sees only their own tasks. */
static const struct hit_term *owner_term(struct stap_binder *binder, bool is_group)
{
    if (!binder->session->recording && (geteuid() != 0 || binder->origin->kind <= ORIGIN_TIMER))
        return term_leaf(binder->terms, TERM_NUMBER, is_group ? getgid() : getuid());
    return term_bits(binder->terms, term_leaf(binder->terms, TERM_USER_IDS, 0), is_group ? 32 : 0,
                     32, false);
}

static const char *type_of(const struct stap_site_origin *origin)
{
    static const char *const types[] = {[ORIGIN_MOMENT] = "begin_end_error",
                                        [ORIGIN_TIMER] = "hrtimer",
                                        [ORIGIN_TASK] = "utrace",
                                        [ORIGIN_EVENT] = "perf",
                                        [ORIGIN_TRACEPOINT] = "tracepoint",
                                        [ORIGIN_SYSCALL] = "tracepoint"};
    if (origin->kind != ORIGIN_CODE)
        return types[origin->kind];
    if (is_in_user_code(origin))
        return origin->is_return ? "uretprobe" : "uprobe";
    return origin->is_return ? "kretprobe" : "kprobe";
}

static const char *module_of(const struct stap_site_origin *origin)
{
    if (is_in_user_code(origin))
        return origin->image->path;
    return origin->image && origin->image->module ? origin->image->module : "kernel";
}

static struct error *register_term(struct stap_binder *binder, const struct hit_term *name,
                                   bool is_signed, const struct hit_term **term)
{
    const struct stap_site_origin *origin = binder->origin;
    unsigned bits;
    if (name->kind != TERM_TEXT)
        return error_new("the name of a register must be known before the run");
    int word = pt_regs_find(name->text, &bits);
    if (word < 0)
        return error_new("this architecture has no register '%s'", name->text);
    if (word == WORD_IP)
        *term = term_leaf(binder->terms, TERM_SAMPLED_IP, 0);
    else if (origin->kind == ORIGIN_SYSCALL && pt_regs_sample_bit(word) >= 0)
        *term = term_leaf(binder->terms, TERM_USER_REGISTER, pt_regs_sample_bit(word));
    else
        *term = term_leaf(binder->terms, TERM_REGISTER, word);
    *term = term_bits(binder->terms, *term, 0, bits, is_signed);
    return NULL;
}

/* An unoptimised prologue stores the arguments, and may reuse their registers as it goes. The term
 * stays NULL if no parameter has that number. */
static struct error *stored_parameter(struct stap_binder *binder, int64_t index,
                                      const struct hit_term **term)
{
    const struct stap_site_origin *origin = binder->origin;
    if (origin->site.address == origin->entry.address || image_is_go(origin->image))
        return NULL;
    AUTO_VEC stap_variable_vec variables = {0};
    binder->on_entry = origin->is_return;
    context_variables(binder, &variables);
    VEC_FOREACH (variable, &variables) {
        struct probe_value object;
        if (variable->role != STAP_PARAMETER)
            continue;
        if (!context_object(binder, variable, &object))
            return NULL;
        struct ctype_shape shape = ctype_shape(object.image, object.type);
        if (shape.kind == CTYPE_RECORD || shape.size > WORD)
            return error_new("the number of this argument depends on how '%s' is passed\n"
                             "read it by its name, as $NAME",
                             variable->name);
        if (shape.kind != CTYPE_FLOAT && !index--)
            return object_number(binder, &object, term);
    }
    return NULL;
}

static struct error *parameter_term(struct stap_binder *binder, const struct hit_term *position,
                                    const struct hit_term **term)
{
    struct stap_site_origin *origin = binder->origin;
    struct hit_terms *terms = binder->terms;
    bool is_syscall = origin->kind == ORIGIN_SYSCALL;
    int64_t index = position->number - 1;
    if (position->kind != TERM_NUMBER || index < 0 ||
        index >= (is_syscall ? SYSCALL_MOST_ARGUMENTS : UINT8_MAX))
        return error_new(
            "the number of an argument must be known before the run, and count from 1");
    if (!is_syscall && (origin->kind != ORIGIN_CODE || origin->entry.inlined ||
                        origin->entry.address != origin->entry.frame_entry))
        return error_new("arguments have numbers only at the entry of a function that is not "
                         "inlined, and in system calls");
    const char *name =
        is_syscall ? NULL : convention_register_at(origin->image, &origin->site, (size_t)index);
    struct frame_address frame = frame_address_on_entry(ARCH_HOST);
    if (is_syscall) {
        *term = term_leaf(terms, TERM_SYSCALL_ARGUMENT, index);
    } else if (name) {
        *term = NULL;
        TRY(stored_parameter(binder, index, term));
        TRY(*term ? NULL : object_parse_fetch(binder, name, term));
    } else if (origin->site.address == origin->entry.address ||
               frame_address_at(origin->image, origin->site.address, &frame)) {
        TRY(object_parse_fetch(binder, register_fetch(ARCH_HOST, frame.register_number), term));
        int64_t offset = frame.offset + WORD * (index - PARAMETER_REGISTERS);
        *term = term_load(terms, term_with(terms, *term, STAP_ADD, offset), WORD,
                          is_in_user_code(origin) ? SPACE_USER : SPACE_KERNEL);
    } else {
        return error_new("the unwind tables do not locate the frame of %s", origin->function);
    }
    if (origin->is_return)
        *term = term_on_entry(terms, *term);
    return NULL;
}

/* ["ls", "-l"] */
static const struct hit_term *argv_term(struct stap_binder *binder, const struct hit_term *argv)
{
    struct hit_terms *terms = binder->terms;
    const struct hit_term *rest = term_text(terms, ", ...");
    for (int64_t i = MOST_WORDS; i >= 0; i--) {
        const struct hit_term *word =
            term_load(terms, term_with(terms, argv, STAP_ADD, i * WORD), WORD, SPACE_USER);
        const struct hit_term *text =
            object_string(binder, word, term_leaf(terms, TERM_NUMBER, LONGEST_WORD), SPACE_USER);
        text = term_join(terms, term_text(terms, i ? ", " : ""), term_format(terms, text, 's'));
        rest = term_make(
            terms, (struct hit_term){.kind = TERM_CHOICE,
                                     .a = word,
                                     .b = i < MOST_WORDS ? term_join(terms, text, rest) : rest});
    }
    return term_join(terms, term_join(terms, term_text(terms, "["), rest), term_text(terms, "]"));
}

/* An event's own string is at hand, though the script takes it for an address. */
static const struct hit_term *field_text(struct stap_binder *binder, const struct hit_term *address)
{
    bool is_saved = address->kind == TERM_ENTRY;
    struct hit_term field = is_saved ? *address->a : *address;
    if (field.kind != TERM_FIELD || field.a)
        return NULL;
    const struct tracepoint_format *format = is_saved
                                                 ? binder->origin->recorded_entry->format
                                                 : origin_format(binder->session, binder->origin);
    if (format->fields.items[field.number].kind != VALUE_TEXT)
        return NULL;
    field.kind = TERM_FIELD_TEXT;
    const struct hit_term *text = term_make(binder->terms, field);
    return is_saved ? term_on_entry(binder->terms, text) : text;
}

static struct error *memory_term(struct stap_binder *binder, const struct stap_read *read,
                                 const struct hit_term **term)
{
    const struct hit_term *operands[3] = {0};
    for (size_t i = 0; i < MIN(read->operand_count, COUNT_OF(operands)); i++)
        operands[i] = binder_term(binder->terms, read->operands[i]);
    const struct hit_term *address = operands[0], *size = operands[1], *bound = operands[2];
    int code = read->builtin->code;
    BUG_UNLESS(address);
    enum stap_space space = code & 1 ? SPACE_USER : SPACE_KERNEL;
    code &= ~1;
    if (code == FETCH_STRING) {
        *term = field_text(binder, address);
        *term = *term ? *term : object_string(binder, address, size, space);
        return NULL;
    }
    BUG_UNLESS(size);
    if (code == FETCH_BYTES) {
        struct hit_term bytes = *object_string(binder, address, size, space);
        bytes.kind = TERM_BYTES;
        if (bound && bound->kind == TERM_NUMBER && bound->number > 0)
            bytes.number = MIN(bound->number, LAYOUT_LONGEST_TEXT);
        *term = term_make(binder->terms, bytes);
        return NULL;
    }
    /* A negative size is that of a signed number. */
    unsigned bytes =
        size->number >= -WORD && size->number <= WORD ? (unsigned)labs(size->number) : 0;
    if (size->kind != TERM_NUMBER || !bytes)
        return error_new("the size of a number must be 1 to 8, and known before the run");
    *term = term_bits(binder->terms, term_load(binder->terms, address, bytes, space), 0, bytes * 8,
                      size->number < 0);
    return NULL;
}

static const struct hit_term *user_ip_term(struct stap_binder *binder)
{
    const struct stap_site_origin *origin = binder->origin;
    struct hit_terms *terms = binder->terms;
    if (origin->kind <= ORIGIN_TASK)
        return term_leaf(terms, TERM_NUMBER, 0);
    const struct hit_term *ip = term_leaf(terms, TERM_USER_REGISTER, pt_regs_sample_bit(WORD_IP));
    /* Most recordings have no registers, and then only a sample in user space tells. */
    if (origin->recorded && !origin->recorded->attr.base.sample_regs_user)
        ip = term_binary(terms, term_leaf(terms, TERM_SAMPLED_IP, 0), STAP_MULTIPLY,
                         term_leaf(terms, TERM_USER_MODE, 0));
    return term_binary(terms, ip, STAP_BIT_OR, term_leaf(terms, TERM_WANT, NEEDS_MAPPINGS));
}

static const struct hit_term *plain_term(struct stap_binder *binder, int code)
{
    const struct stap_site_origin *origin = binder->origin;
    struct hit_terms *terms = binder->terms;
    switch (code) {
    case FETCH_UID:
    case FETCH_GID:
        return owner_term(binder, code == FETCH_GID);
    case FETCH_PARENT:
        return parent_term(binder);
    case FETCH_FUNCTION:
        return term_text(terms, origin->function ? origin->function : "");
    case FETCH_MODULE:
        return term_text(terms, module_of(origin));
    case FETCH_TYPE:
        return term_text(terms, type_of(origin));
    case FETCH_IS_RETURN:
        return term_leaf(terms, TERM_NUMBER, origin->is_return && origin->kind != ORIGIN_TASK);
    case FETCH_HAS_REGISTERS:
        return term_leaf(terms, TERM_NUMBER,
                         origin->kind == ORIGIN_CODE || origin->kind == ORIGIN_EVENT);
    case FETCH_READS_KERNEL:
        return term_leaf(terms, TERM_NUMBER, parent_term(binder)->kind != TERM_PARENT);
    case FETCH_USER_MODE:
        return origin->kind == ORIGIN_EVENT ? term_leaf(terms, TERM_USER_MODE, 0)
                                            : term_leaf(terms, TERM_NUMBER, origin->of_process);
    case FETCH_USER_IP:
        return user_ip_term(binder);
    case FETCH_STACK:
    case FETCH_USER_STACK:
        return term_leaf(terms, TERM_STACK, code == FETCH_USER_STACK);
    case FETCH_WANT_STACK:
    case FETCH_WANT_USER_STACK:
        return term_leaf(terms, TERM_WANT,
                         term_leaf(terms, TERM_STACK, code == FETCH_WANT_USER_STACK)->needs);
    case FETCH_WANT_MAPPINGS:
        return term_leaf(terms, TERM_WANT, NEEDS_MAPPINGS);
    case FETCH_WANT_NAMES:
        return term_leaf(terms, TERM_WANT, NEEDS_NAMES);
    default:
        return term_leaf(terms, (enum hit_term_kind)code, 0);
    }
}

static struct error *result_term(struct stap_binder *binder, const struct hit_term **term)
{
    struct stap_binding binding = {0};
    if (binder->origin->kind == ORIGIN_CODE && binder->origin->is_return) {
        TRY(binder->origin->dispensable ? NULL : context_check_result(binder->origin));
        binding.term = term_leaf(binder->terms, TERM_REGISTER, WORD_RESULT);
    } else {
        TRY(variable_bind(binder, &(struct stap_read){.name = "return"}, &binding));
    }
    *term = binding.term;
    return NULL;
}

struct error *builtin_term(struct stap_binder *binder, const struct stap_read *read,
                           const struct hit_term **term)
{
    int code = read->builtin->code;
    if (!read->operand_count) {
        if (code == FETCH_RESULT)
            return result_term(binder, term);
        *term = plain_term(binder, code);
        return NULL;
    }
    const struct hit_term *first = binder_term(binder->terms, read->operands[0]);
    if (code == FETCH_PARAMETER)
        return parameter_term(binder, first, term);
    if (code == FETCH_ARGV) {
        *term = argv_term(binder, first);
        return NULL;
    }
    if (code < FETCH_NUMBER)
        return register_term(binder, first, code == FETCH_REGISTER, term);
    return memory_term(binder, read, term);
}
