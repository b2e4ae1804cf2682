/* The loop that runs instructions. A call pushes a frame of ours, not of C's, so that no script can
 * overflow the stack. */
#include "stap/arithmetic.h"
#include "stap/run/machine.h"
#include "stap/run/printf.h"

#include <inttypes.h>
#include <signal.h>

enum {
    MOST_STRING_BYTES = 1 << 30,
    ACTIONS_BETWEEN_CHECKS = 1 << 24 /* more than the default limits allow */
};

static bool exceed(struct stap_runtime *runtime, const char *limit, const char *remedy)
{
    stap_fail(runtime, "%s exceeded", limit);
    runtime->remedy = remedy;
    return false;
}

/* The run's signals are blocked, and are taken only between handlers. */
static bool is_interrupted(void)
{
    sigset_t pending;
    return sigpending(&pending) == 0 &&
           (sigismember(&pending, SIGINT) || sigismember(&pending, SIGTERM) ||
            sigismember(&pending, SIGHUP));
}

static bool check_runaway(struct stap_runtime *runtime, int64_t actions)
{
    if (runtime->spilled_size > MOST_STRING_BYTES)
        stap_fail(runtime, "one run of the handler has made over 1 GB of strings");
    else if (actions < 0)
        exceed(
            runtime, "MAXACTION",
            "a loop or a recursion may never end; if it does, raise the limit with -D MAXACTION=N");
    else if (is_interrupted())
        stap_fail(runtime, "the handler was still running when sonde was told to end");
    else
        return true;
    runtime->uncatchable = true;
    return false;
}

/* After a round of a loop or before a call, with the actions that are then left. */
static inline bool may_go_on(struct stap_runtime *runtime, int64_t actions)
{
    return LIKELY((actions + 1) % ACTIONS_BETWEEN_CHECKS &&
                  runtime->spilled_size <= MOST_STRING_BYTES) ||
           check_runaway(runtime, actions);
}

static const char *concatenate(struct stap_runtime *runtime, const char *left, const char *right)
{
    size_t left_size = strlen(left), size = left_size + strlen(right);
    char *text = stap_string_room(runtime, &size);
    left_size = MIN(left_size, size);
    memcpy(mempcpy(text, left, left_size), right, size - left_size);
    return text;
}

static bool evaluate(struct stap_runtime *runtime, struct stap_hit *hit,
                     const struct stap_read *read, union stap_value *value)
{
    if (read->kind >= STAP_READ_VARIABLE)
        return read->get(read, hit, runtime, value);
    *value = read->constant;
    if (read->kind <= STAP_READ_STRING)
        return true;
    union stap_value left, right = {0};
    if (!evaluate(runtime, hit, read->operands[0], &left) ||
        (read->operand_count > 1 && !evaluate(runtime, hit, read->operands[1], &right)) ||
        (stap_divides(read->op) && !right.number))
        return false;
    value->number = stap_operate(read->op, left.number, right.number);
    return true;
}

static bool choose(struct stap_runtime *runtime, struct stap_hit *hit,
                   const struct stap_fetch *fetch, const union stap_value *operands,
                   union stap_value *result)
{
    for (const struct stap_choice *choice = fetch->choices; choice; choice = choice->next) {
        size_t equal = 0;
        for (union stap_value value; equal < fetch->operand_count; equal++) {
            const struct stap_read *operand = choice->operands[equal];
            if (!evaluate(runtime, hit, operand, &value) ||
                (operand->type == STAP_STRING ? !text_equals(value.string, operands[equal].string)
                                              : value.number != operands[equal].number))
                break;
        }
        if (equal == fetch->operand_count)
            return evaluate(runtime, hit, choice->read, result);
    }
    return stap_fail(runtime, "read fault at 0x%" PRIx64,
                     fetch->operand_count ? operands[0].number : 0);
}

static inline union stap_cell cell_of(const struct stap_store *store, const union stap_value *keys)
{
    if (!store->key_count)
        return store->scalar;
    const struct stap_entry *entry = stap_store_find(store, keys);
    return entry ? entry->cell : (union stap_cell){0};
}

static __attribute__((noinline)) union stap_cell *overflow(struct stap_runtime *runtime,
                                                           const struct stap_store *store)
{
    if (store->variable->global->size)
        stap_fail(runtime, "Array overflow, check size limit (%zu)", store->capacity);
    else
        stap_fail(runtime, "Array overflow, check MAXMAPENTRIES");
    runtime->remedy = "declare the array larger, as in 'global a[100000]', or with 'global a%' to "
                      "drop its oldest entries";
    return NULL;
}

/* NULL after an error. */
static inline union stap_cell *cell_to_write(struct stap_runtime *runtime, struct stap_store *store,
                                             const union stap_value *keys)
{
    if (!store->key_count)
        return &store->scalar;
    struct stap_entry *entry = stap_store_ensure(store, keys);
    return LIKELY(entry) ? &entry->cell : overflow(runtime, store);
}

static inline bool update(struct stap_runtime *runtime, const struct stap_instruction *at,
                          union stap_value *r)
{
    int64_t value = r[at->c].number;
    if (UNLIKELY(stap_divides(at->op) && !value))
        return stap_fail(runtime, "division by 0");
    union stap_cell *cell = cell_to_write(runtime, at->store, r + at->b);
    if (!cell)
        return false;
    int64_t old = cell->number;
    if (at->op == STAP_ADD)
        cell->number = stap_operate(STAP_ADD, old, value);
    else
        cell->number = at->op == STAP_STORE ? value : stap_operate(at->op, old, value);
    r[at->a].number = at->postfix ? old : cell->number;
    return true;
}

static bool set_string(struct stap_runtime *runtime, const struct stap_instruction *at,
                       union stap_value *r)
{
    union stap_cell *cell = cell_to_write(runtime, at->store, r + at->b);
    if (!cell)
        return false;
    const char *text = r[at->c].string;
    if (at->op == STAP_CONCATENATE && cell->string)
        text = concatenate(runtime, cell->string, text);
    stap_store_set_string(at->store, cell, text);
    r[at->a].string = text;
    return true;
}

static bool accumulate(struct stap_runtime *runtime, const struct stap_instruction *at,
                       union stap_value *r)
{
    union stap_cell *cell = cell_to_write(runtime, at->store, r + at->b);
    if (!cell)
        return false;
    if (!cell->aggregate)
        cell->aggregate = stap_aggregate_create(at->store->variable);
    stap_aggregate_add(cell->aggregate, at->store->variable, r[at->c].number);
    r[at->a] = r[at->c];
    return true;
}

/* The instructions that look into an aggregate. */
static bool extract(struct stap_runtime *runtime, const struct stap_instruction *at,
                    union stap_value *r)
{
    const struct stap_aggregate *aggregate = cell_of(at->store, r + at->b).aggregate;
    const struct stap_histogram_shape *shape = at->store->variable->histogram;
    if (!aggregate && at->opcode == STAP_DO_STATISTIC &&
        (at->c == STAP_COUNT || at->c == STAP_SUM)) {
        r[at->a].number = 0;
    } else if (!aggregate) {
        return stap_fail(runtime, "empty aggregate");
    } else if (at->opcode == STAP_DO_STATISTIC) {
        r[at->a].number = stap_aggregate_get(aggregate, at->c);
    } else if (at->opcode == STAP_DO_BUCKET) {
        if ((uint64_t)r[at->c].number >= stap_bucket_count(shape))
            return stap_fail(runtime, "histogram index out of range");
        r[at->a].number = aggregate->buckets[r[at->c].number];
    } else if (at->c) {
        stap_histogram_print(stap_text_start(runtime), aggregate, shape);
        r[at->a].string = stap_text_finish(runtime);
    } else {
        stap_histogram_print(runtime->out, aggregate, shape);
    }
    return true;
}

static struct stap_iterator *iterator_in(union stap_value value)
{
    return (struct stap_iterator *)value.string;
}

static bool iterate(struct stap_runtime *runtime, const struct stap_instruction *at,
                    union stap_value *r)
{
    /* Nothing needs freeing when a loop is left, by whatever way. */
    struct stap_iterator *iterator = map_get_pointer(&runtime->iterators, (uintptr_t)&r[at->a]);
    if (!iterator) {
        iterator = NEW(struct stap_iterator);
        map_set_pointer(&runtime->iterators, (uintptr_t)&r[at->a], iterator);
    }
    r[at->a].string = (const char *)iterator;
    const struct stap_loop *loop = at->loop;
    if (!loop->of_histogram) {
        stap_iterate_slice(iterator, loop->store, r + at->b, at->c, loop->order);
        return true;
    }
    const struct stap_aggregate *aggregate = cell_of(loop->store, r + at->b).aggregate;
    if (!aggregate)
        return stap_fail(runtime, "empty aggregate");
    stap_iterate_histogram(iterator, loop->store, aggregate, loop->order);
    return true;
}

static inline bool call_builtin(struct stap_runtime *runtime, struct stap_hit *hit,
                                const struct stap_instruction *at, union stap_value *r)
{
    struct stap_call call = {.builtin = at->builtin,
                             .arguments = r + at->b,
                             .runtime = runtime,
                             .hit = hit,
                             .backend = runtime->backend->self};
    if (!at->builtin->call(&call))
        return false;
    r[at->a] = call.result;
    return true;
}

static inline void fill_frame(const struct stap_code *code, union stap_value *registers,
                              const union stap_value *arguments)
{
    for (uint32_t i = 0; i < code->local_count; i++)
        registers[i] = i < code->parameter_count ? arguments[i] : code->initial[i];
}

/* Leaves frames until one has a catch for the error, and returns that one. Otherwise it returns
 * NULL, and the innermost place that is in the script. */
static struct stap_frame *unwind(struct stap_runtime *runtime, struct stap_frame *frame,
                                 struct stap_place *place)
{
    *place = (struct stap_place){0};
    for (;; frame--) {
        uint32_t number = (uint32_t)(frame->at - frame->code->instructions.items);
        if (!place->source || place->source->kind == STAP_SOURCE_BUILT_IN)
            *place = frame->code->places.items[number];
        VEC_FOREACH (catch, &frame->code->catches)
            if (!runtime->uncatchable && number >= catch->start && number < catch->end) {
                frame->registers[catch->message].string =
                    stap_string(runtime, runtime->message.data, runtime->message.length);
                frame->at = frame->code->instructions.items + catch->handler;
                return frame;
            }
        if (frame == runtime->frames)
            return NULL;
    }
}

/* The instructions that do not jump, and whose own work outweighs a second dispatch. */
static bool perform(struct stap_runtime *runtime, struct stap_hit *hit,
                    const struct stap_instruction *at, union stap_value *r)
{
    switch (at->opcode) {
    case STAP_DO_COMPARE_STRINGS:
        r[at->a].number = stap_operate(at->op, strcmp(r[at->b].string, r[at->c].string), 0);
        return true;
    case STAP_DO_CONCATENATE:
        r[at->a].string = concatenate(runtime, r[at->b].string, r[at->c].string);
        return true;
    case STAP_DO_MATCH:
        runtime->matched_text = r[at->b].string;
        r[at->a].number = regexec(at->regex, runtime->matched_text, 0, NULL, 0) == 0;
        runtime->matched_regex = r[at->a].number ? at->regex : NULL;
        return true;
    case STAP_DO_CHOOSE: {
        union stap_value value;
        if (!choose(runtime, hit, at->fetch, r + at->b, &value))
            return false;
        r[at->a] = value;
        return true;
    }
    case STAP_DO_PRINT:
        stap_format_values(runtime->out, at->format, r + at->b);
        return true;
    case STAP_DO_SPRINT:
        stap_format_values(stap_text_start(runtime), at->format, r + at->b);
        r[at->a].string = stap_text_finish(runtime);
        return true;
    case STAP_DO_SET_STRING:
        return set_string(runtime, at, r);
    case STAP_DO_CONTAINS:
        r[at->a].number = stap_store_contains(at->store, r + at->b, at->c);
        return true;
    case STAP_DO_DELETE:
        stap_store_delete(at->store, r + at->b, at->c);
        return true;
    case STAP_DO_ITERATE:
        return iterate(runtime, at, r);
    case STAP_DO_LIMIT:
        iterator_in(r[at->a])->left = r[at->b].number;
        return true;
    default:
        return extract(runtime, at, r);
    }
}

#define OPERATOR(op)                                                                               \
    case op:                                                                                       \
        r[at->a].number = stap_operate(op, r[at->b].number, r[at->c].number);                      \
        continue

/* The cases that cannot fail continue. The others break, with `ok` set. */
struct stap_place stap_interpret(struct stap_runtime *runtime, const struct stap_code *code,
                                 struct stap_hit *hit, int64_t actions)
{
    struct stap_frame *frame = runtime->frames;
    union stap_value *r = runtime->stack;
    const struct stap_instruction *next = code->instructions.items;
    for (uint32_t i = 0; i < code->local_count; i++)
        r[i] = code->initial[i];
    for (;;) {
        const struct stap_instruction *at = next++;
        bool ok = true;
        switch (at->opcode) {
            OPERATOR(STAP_ADD);
            OPERATOR(STAP_SUBTRACT);
            OPERATOR(STAP_MULTIPLY);
            OPERATOR(STAP_SHIFT_LEFT);
            OPERATOR(STAP_SHIFT_RIGHT);
            OPERATOR(STAP_SHIFT_RIGHT_UNSIGNED);
            OPERATOR(STAP_BIT_AND);
            OPERATOR(STAP_BIT_OR);
            OPERATOR(STAP_BIT_XOR);
            OPERATOR(STAP_EQUAL);
            OPERATOR(STAP_NOT_EQUAL);
            OPERATOR(STAP_LESS);
            OPERATOR(STAP_LESS_EQUAL);
            OPERATOR(STAP_GREATER);
            OPERATOR(STAP_GREATER_EQUAL);
            OPERATOR(STAP_NEGATE);
            OPERATOR(STAP_COMPLEMENT);
            OPERATOR(STAP_NOT);
        case STAP_DIVIDE:
        case STAP_REMAINDER:
            if (r[at->c].number)
                r[at->a].number = stap_operate(at->opcode, r[at->b].number, r[at->c].number);
            else
                ok = stap_fail(runtime, "division by 0");
            break;
        case STAP_DO_CONSTANT:
            r[at->a] = at->value;
            continue;
        case STAP_DO_MOVE:
            r[at->a] = r[at->b];
            continue;
        case STAP_DO_JUMP_IF:
            if (r[at->a].number)
                next = code->instructions.items + at->c;
            continue;
        case STAP_DO_JUMP_UNLESS:
            if (!r[at->a].number)
                next = code->instructions.items + at->c;
            continue;
        case STAP_DO_JUMP:
            next = code->instructions.items + at->c;
            continue;
        case STAP_DO_LOOP:
            next = code->instructions.items + at->c;
            ok = may_go_on(runtime, --actions);
            break;
        case STAP_DO_READ: {
            union stap_value value;
            ok = at->read->get(at->read, hit, runtime, &value);
            if (LIKELY(ok))
                r[at->a] = value;
            break;
        }
        case STAP_DO_BUILTIN:
            ok = call_builtin(runtime, hit, at, r);
            break;
        case STAP_DO_CALL:
            if (!may_go_on(runtime, --actions)) {
                ok = false;
            } else if (frame - runtime->frames >= runtime->options.limits.nesting ||
                       r + code->frame_size >= runtime->stack_end) {
                ok = exceed(
                    runtime, "MAXNESTING",
                    "a recursion may never end; if it does, raise the limit with -D MAXNESTING=N");
            } else {
                *frame++ = (struct stap_frame){.code = code, .at = at, .registers = r};
                fill_frame(at->code, r + code->frame_size, r + at->b);
                r += code->frame_size;
                code = at->code;
                next = code->instructions.items;
            }
            break;
        case STAP_DO_RETURN:
            frame--;
            frame->registers[frame->at->a] = r[at->a];
            r = frame->registers;
            code = frame->code;
            next = frame->at + 1;
            continue;
        case STAP_DO_NEXT:
            code = at->code;
            next = code->instructions.items;
            fill_frame(code, r, frame[-1].registers + frame[-1].at->b);
            continue;
        case STAP_DO_END:
            return (struct stap_place){0};
        case STAP_DO_LOAD:
            r[at->a] = stap_cell_value(at->store, cell_of(at->store, r + at->b));
            continue;
        case STAP_DO_UPDATE:
            ok = update(runtime, at, r);
            break;
        case STAP_DO_ACCUMULATE:
            ok = accumulate(runtime, at, r);
            break;
        case STAP_DO_STEP:
            if (!stap_iterator_next(iterator_in(r[at->a]), r + at->b))
                next = code->instructions.items + at->c;
            continue;
        default:
            ok = perform(runtime, hit, at, r);
        }
        if (LIKELY(ok))
            continue;
        struct stap_place place;
        *frame = (struct stap_frame){.code = code, .at = at, .registers = r};
        frame = unwind(runtime, frame, &place);
        if (!frame)
            return place;
        code = frame->code;
        next = frame->at;
        r = frame->registers;
    }
}
