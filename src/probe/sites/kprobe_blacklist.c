#include "probe/sites/kprobe_blacklist.h"

static uint64_t address_of(struct probe_image *image, const char *name)
{
    const struct symbol_entry *symbol = image_symbol_named(image, name);
    return symbol ? symbol->address : 0;
}

/* Lines of "START-END\tNAME [MODULE]", there only if debugfs is mounted. */
static void read_blacklist(struct kprobe_blacklist *text)
{
    AUTO_FREE char *list = file_read_trimmed("/sys/kernel/debug/kprobes/blacklist");
    for (char *rest = list, *line; (line = strsep(&rest, "\n"));) {
        const char *name = strchr(line, '\t');
        if (name)
            *map_at(&text->blacklist, hash_bytes(name + 1, strcspn(name + 1, " "))) = 1;
    }
}

void kprobe_blacklist_init(struct kprobe_blacklist *text, struct probe_image *image)
{
    static const char *const closed[][2] = {{"__noinstr_text_start", "__noinstr_text_end"},
                                            {"__kprobes_text_start", "__kprobes_text_end"},
                                            {"__entry_text_start", "__entry_text_end"}};
    *text = (struct kprobe_blacklist){.image = image, .end = UINT64_MAX};
    if (!image->running)
        return;
    read_blacklist(text);
    if (image->kind != IMAGE_KERNEL)
        return;
    const struct elf_section *section = image->elf ? elf_file_section(image->elf, ".text") : NULL;
    uint64_t end = section ? section->address + section->size : address_of(image, "_etext");
    text->start = section ? section->address : address_of(image, "_stext");
    text->end = end ? end : UINT64_MAX;
    for (size_t i = 0; i < COUNT_OF(closed); i++) {
        text->closed[i].start = address_of(image, closed[i][0]);
        text->closed[i].end = text->closed[i].start ? address_of(image, closed[i][1]) : 0;
    }
}

void kprobe_blacklist_deinit(struct kprobe_blacklist *text)
{
    map_deinit(&text->blacklist);
}

const char *kprobe_blacklist_refusal(const struct kprobe_blacklist *text, uint64_t address,
                                     const struct symbol_entry *symbol)
{
    if (text->image->kind != IMAGE_USER && !symbol)
        return "outside any function that the kernel has a name for";
    if (address < text->start || address >= text->end)
        return "in start-up code, which the kernel has freed";
    bool closed = text->blacklist.count && symbol &&
                  map_get(&text->blacklist, hash_bytes(symbol->name, strlen(symbol->name)));
    for (size_t i = 0; i < COUNT_OF(text->closed); i++)
        closed |= address >= text->closed[i].start && address < text->closed[i].end;
    return closed ? "on the kernel's blacklist of code that probes themselves run" : NULL;
}
