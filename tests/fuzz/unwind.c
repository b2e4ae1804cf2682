/* Arbitrary registers and stack bytes, unwound through the real code of the C library. */
#include "unwind/unwind.h"
#include "binary/elf/elf_file.h"
#include "fuzz.h"

#include <dlfcn.h>

enum {
    STACK_ADDRESS = 0x7f0000,
    CAPACITY = 64,
};

struct library {
    struct binary *binary;
    struct unwinder *unwinder;
    struct catalog *catalog;
    uint64_t size;
};

/* Nearly every word is an address in the library, so that the unwinder gets far. */
static struct binary *find(void *context, uint64_t address, uint64_t *offset)
{
    const struct library *library = context;
    *offset = address % library->size;
    return address % 97 ? library->binary : NULL;
}

static void open_library(struct library *library)
{
    static const struct catalog_options options;
    static const struct binary_origin origin = {ARCH_HOST, .live = true};
    Dl_info place;
    BUG_UNLESS(dladdr(dlsym(RTLD_DEFAULT, "getppid"), &place));
    library->catalog = catalog_create(&options);
    library->binary = catalog_get(
        library->catalog, &(struct binary_key){BINARY_FILE, place.dli_fname, .origin = &origin});
    BUG_UNLESS(binary_elf(library->binary));
    library->size = binary_elf(library->binary)->size;
    library->unwinder = unwinder_create();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct library library; /* opened once, for all inputs */
    if (!library.binary)
        open_library(&library);
    struct cursor input = cursor_over(data, size, NULL, 0);
    struct unwind_input thread = {ARCH_HOST, .registers.known = ~(uint64_t)cursor_u32(&input)};
    for (size_t i = 0; i < REGISTER_COUNT; i++) {
        uint32_t value = cursor_u32(&input);
        thread.registers.values[i] = value >> 31 ? value : STACK_ADDRESS + (value & 0x1f8);
    }
    thread.chain_count = cursor_u8(&input) % 8;
    thread.chain = cursor_array(&input, thread.chain_count, sizeof(uint64_t));
    if (input.overrun)
        return 0;
    thread.memory.dump = (struct stack_part){STACK_ADDRESS, cursor_left(&input), input.at};
    uint64_t addresses[CAPACITY], stack_pointers[CAPACITY];
    struct unwind_frames frames = {
        .addresses = addresses, .stack_pointers = stack_pointers, .capacity = CAPACITY};
    enum unwind_end end =
        unwind_stack(library.unwinder, &(struct unwind_space){find, &library}, &thread, &frames);
    BUG_UNLESS(end < UNWIND_END_COUNT && frames.count <= CAPACITY);
    return 0;
}
