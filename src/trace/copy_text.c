#include "trace/copy_text.h"

#include <arpa/inet.h>
#include <linux/magic.h>
#include <linux/netlink.h>
#include <sys/un.h>

#define PLAIN_IN_SHELL "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.,:/@%?"

static void spell_path(struct out *out, const char *names, size_t size, enum copy_form form)
{
    out_string(out, form == FORM_CUT_PATH ? "..." : "");
    out_string(out, size ? "" : "/");
    while (size) {
        const char *before = memrchr(names, 0, size - 1), *name = before ? before + 1 : names;
        out_char(out, '/');
        out_bytes(out, name, (size_t)(names + size - 1 - name));
        size = (size_t)(name - names);
    }
    out_string(out, form == FORM_DELETED_PATH ? " (deleted)" : "");
}

/* As /proc names them. */
static void spell_pseudo(struct out *out, const char *bytes)
{
    enum {
        PIDFS_MAGIC = 0x50494446
    };
    struct pseudo_file file;
    memcpy(&file, bytes, sizeof file);
    if (file.magic == SOCKFS_MAGIC)
        out_printf(out, "socket:[%llu]", file.inode);
    else if (file.magic == PIPEFS_MAGIC)
        out_printf(out, "pipe:[%llu]", file.inode);
    else if (file.magic == NSFS_MAGIC)
        out_printf(out, "namespace:[%llu]", file.inode);
    else if (file.magic == ANON_INODE_FS_MAGIC || file.magic == PIDFS_MAGIC)
        out_printf(out, "anon_inode:%s", file.magic == PIDFS_MAGIC ? "[pidfd]" : file.name);
    else
        out_printf(out, "/%s (deleted)", file.name);
}

/* Quoted for a shell, so that the words can be told apart. */
static void spell_argv(struct out *out, const char *words, size_t size, enum copy_form form)
{
    for (const char *word = words; word < words + size; word += strlen(word) + 1) {
        const char *quote = *word && !word[strspn(word, PLAIN_IN_SHELL)] ? "" : "'";
        out_printf(out, "%s%s", word > words ? " " : "", quote);
        for (const char *at = word; *at; at++)
            out_bytes(out, *at == '\'' ? "'\\''" : at, *at == '\'' ? 4 : 1);
        out_string(out, quote);
    }
    out_string(out, form == FORM_CUT_ARGV ? " ..." : "");
}

static void spell_local_address(struct out *out, const char *name, size_t size)
{
    if (size && *name)
        size = strnlen(name, size);
    for (size_t i = 0; i < size; i++)
        out_bytes(out, name[i] ? &name[i] : "@", 1);
}

static bool spell_address(struct out *out, const char *bytes, size_t size)
{
    union {
        struct sockaddr_storage any;
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
        struct sockaddr_nl netlink;
    } address = {0};
    memcpy(&address, bytes, MIN(size, sizeof address));
    char host[INET6_ADDRSTRLEN];
    size_t name_at = offsetof(struct sockaddr_un, sun_path);
    sa_family_t family = address.any.ss_family;
    if (size < sizeof family)
        return false;
    if (family == AF_UNIX)
        spell_local_address(out, bytes + name_at, size - name_at);
    else if (family == AF_INET && size >= offsetof(struct sockaddr_in, sin_zero))
        out_printf(out, "%s:%u", inet_ntop(AF_INET, &address.v4.sin_addr, host, sizeof host),
                   ntohs(address.v4.sin_port));
    else if (family == AF_INET6 && size >= offsetof(struct sockaddr_in6, sin6_scope_id))
        out_printf(out, "[%s]:%u", inet_ntop(AF_INET6, &address.v6.sin6_addr, host, sizeof host),
                   ntohs(address.v6.sin6_port));
    else if (family == AF_NETLINK && size >= sizeof address.netlink)
        out_printf(out, "netlink:%u", address.netlink.nl_pid);
    else
        out_printf(out, "family %u", family);
    return true;
}

bool copied_string_to_text(const struct copied_string *copy, size_t size, struct out *spelled)
{
    struct copied_string head = *copy;
    head.form = FORM_TEXT;
    spelled->length = 0;
    out_bytes(spelled, &head, sizeof head);
    size -= sizeof head;
    if (copy->form == FORM_ADDRESS) {
        if (!spell_address(spelled, copy->text, size))
            return false;
    } else if (copy->form == FORM_PSEUDO) {
        spell_pseudo(spelled, copy->text);
    } else if (copy->form == FORM_ARGV || copy->form == FORM_CUT_ARGV) {
        spell_argv(spelled, copy->text, size, copy->form);
    } else {
        spell_path(spelled, copy->text, size, copy->form);
    }
    out_char(spelled, 0);
    return true;
}
