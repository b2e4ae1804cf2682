#include "view/text/contention_text.h"

#include "profile/table.h"

#include <inttypes.h>

#define LLC_HITS (COUNTS(LLC) | COUNTS(LOCAL_HITM))
#define LLC_MISSES                                                                                 \
    (COUNTS(LOCAL_DRAM) | COUNTS(REMOTE_DRAM) | COUNTS(REMOTE_HIT) | COUNTS(REMOTE_HITM))
#define SERVED_LOADS (COUNTS(FILL_BUFFER) | COUNTS(L1) | COUNTS(L2) | LLC_HITS | LLC_MISSES)
#define SERVED_STORES (COUNTS(STORE_L1_HIT) | COUNTS(STORE_L1_MISS) | COUNTS(STORE_NO_LEVEL))

enum {
    RULE_WIDTH = 49,
    NUMBER_WIDTH = 9,
    ADDRESS_WIDTH = 20
};

struct figure {
    const char *label;
    count_set counts;
    count_set whole; /* if not empty, the figure is a share of these */
};

static const struct figure overall_figures[] = {
    {"Total records", COUNTS(RECORDS)},
    {"Locked Load/Store Operations", COUNTS(LOCKED)},
    {"Load Operations", COUNTS(LOADS)},
    {"Loads - uncacheable", COUNTS(LOAD_UNCACHED)},
    {"Loads - IO", COUNTS(LOAD_IO)},
    {"Loads - Miss", COUNTS(LOAD_MISS)},
    {"Loads - no mapping", COUNTS(LOAD_NO_ADDRESS)},
    {"Load Fill Buffer Hit", COUNTS(FILL_BUFFER)},
    {"Load L1D hit", COUNTS(L1)},
    {"Load L2D hit", COUNTS(L2)},
    {"Load LLC hit", LLC_HITS},
    {"Load Local HITM", COUNTS(LOCAL_HITM)},
    {"Load Remote HITM", COUNTS(REMOTE_HITM)},
    {"Load Remote HIT", COUNTS(REMOTE_HIT)},
    {"Load Local DRAM", COUNTS(LOCAL_DRAM)},
    {"Load Remote DRAM", COUNTS(REMOTE_DRAM)},
    {"Load MESI State Exclusive", COUNTS(EXCLUSIVE)},
    {"Load MESI State Shared", COUNTS(SHARED)},
    {"Load LLC Misses", LLC_MISSES},
    {"Load access blocked by data", COUNTS(BLOCKED_BY_DATA)},
    {"Load access blocked by address", COUNTS(BLOCKED_BY_ADDRESS)},
    {"Load HIT Local Peer", COUNTS(LOCAL_PEER)},
    {"Load HIT Remote Peer", COUNTS(REMOTE_PEER)},
    {"LLC Misses to Local DRAM", COUNTS(LOCAL_DRAM), LLC_MISSES},
    {"LLC Misses to Remote DRAM", COUNTS(REMOTE_DRAM), LLC_MISSES},
    {"LLC Misses to Remote cache (HIT)", COUNTS(REMOTE_HIT), LLC_MISSES},
    {"LLC Misses to Remote cache (HITM)", COUNTS(REMOTE_HITM), LLC_MISSES},
    {"Store Operations", COUNTS(STORES)},
    {"Store - uncacheable", COUNTS(STORE_UNCACHED)},
    {"Store - no mapping", COUNTS(STORE_NO_ADDRESS)},
    {"Store L1D Hit", COUNTS(STORE_L1_HIT)},
    {"Store L1D Miss", COUNTS(STORE_L1_MISS)},
    {"Store No available memory level", COUNTS(STORE_NO_LEVEL)},
    {"No Page Map Rejects", COUNTS(UNMAPPED)},
    {"Unable to parse data source", COUNTS(UNPARSED)},
    {0},
};

static const struct figure shared_figures[] = {
    {"Load HITs on shared lines", COUNTS(LOADS)},
    {"Fill Buffer Hits on shared lines", COUNTS(FILL_BUFFER)},
    {"L1D hits on shared lines", COUNTS(L1)},
    {"L2D hits on shared lines", COUNTS(L2)},
    {"LLC hits on shared lines", LLC_HITS},
    {"Load hits on peer cache or nodes", COUNTS_PEER},
    {"Locked Access on shared lines", COUNTS(LOCKED)},
    {"Blocked Access on shared lines", COUNTS(BLOCKED_BY_DATA) | COUNTS(BLOCKED_BY_ADDRESS)},
    {"Store HITs on shared lines", COUNTS(STORES)},
    {"Store L1D hits on shared lines", COUNTS(STORE_L1_HIT)},
    {"Store No available memory level", COUNTS(STORE_NO_LEVEL)},
    {"Total Merged records", COUNTS_HITM | COUNTS(STORES)},
    {0},
};

static const struct figure line_figures[] = {
    {"Records", SERVED_LOADS | SERVED_STORES},
    {"Loads", SERVED_LOADS},
    {"Stores", COUNTS(STORES)},
    {"StL1Hit", COUNTS(STORE_L1_HIT)},
    {"StL1Miss", COUNTS(STORE_L1_MISS)},
    {"StN/A", COUNTS(STORE_NO_LEVEL)},
    {"FB", COUNTS(FILL_BUFFER)},
    {"L1", COUNTS(L1)},
    {"L2", COUNTS(L2)},
    {"LclHit", COUNTS(LLC)},
    {"LclHitm", COUNTS(LOCAL_HITM)},
    {"RmtHit", COUNTS(REMOTE_HIT)},
    {"RmtHitm", COUNTS(REMOTE_HITM)},
    {"LclDram", COUNTS(LOCAL_DRAM)},
    {"RmtDram", COUNTS(REMOTE_DRAM)},
    {0},
};

/* The two ways in which hardware reports a line that another core held. */
struct line_transfer {
    const char *name;
    count_set local, remote;
    enum latency_kind local_latency, remote_latency;
};

static const struct line_transfer *transfer_of(const struct contention *contention)
{
    static const struct line_transfer transfers[] = {
        {"Hitm", COUNTS(LOCAL_HITM), COUNTS(REMOTE_HITM), LATENCY_LOCAL_HITM, LATENCY_REMOTE_HITM},
        {"Peer", COUNTS(LOCAL_PEER), COUNTS(REMOTE_PEER), LATENCY_LOCAL_PEER, LATENCY_REMOTE_PEER},
    };
    return &transfers[contention->query.measure == COUNTS_PEER];
}

static void put_title(struct out *out, const char *title)
{
    out_repeat(out, '=', RULE_WIDTH);
    out_printf(out, "\n%*s\n", (RULE_WIDTH + (int)strlen(title)) / 2, title);
    out_repeat(out, '=', RULE_WIDTH);
    out_char(out, '\n');
}

static double share_of(const struct access_counts *part, const struct access_counts *whole,
                       count_set set)
{
    return percent_of(access_counts_sum(part, set), access_counts_sum(whole, set));
}

static void put_figures(struct out *out, const struct figure *figure,
                        const struct access_counts *counts)
{
    for (; figure->label; figure++) {
        uint64_t sum = access_counts_sum(counts, figure->counts);
        if (figure->whole && !access_counts_sum(counts, figure->whole))
            continue;
        out_printf(out, "  %-34s: ", figure->label);
        if (figure->whole)
            out_printf(out, "%10.1f%%", percent_of(sum, access_counts_sum(counts, figure->whole)));
        else
            out_unsigned(out, sum, 10);
        out_char(out, '\n');
    }
    out_char(out, '\n');
}

static void put_count(struct out *out, uint64_t count)
{
    out_char(out, ' ');
    out_unsigned(out, count, NUMBER_WIDTH - 1);
}

static void put_lines(struct out *out, const struct contention *contention)
{
    const struct line_transfer *transfer = transfer_of(contention);
    put_title(out, "Shared Data Cache Line Table");
    out_printf(out, "# Index%*s    Share%9s    Local   Remote", ADDRESS_WIDTH, "Address",
               transfer->name);
    for (const struct figure *figure = line_figures; figure->label; figure++)
        out_printf(out, "%*s", NUMBER_WIDTH, figure->label);
    out_string(out, "  Data\n");
    VEC_FOREACH (line, &contention->lines) {
        out_printf(out, "%7td%#*" PRIx64 "%8.2f%%", line - contention->lines.items, ADDRESS_WIDTH,
                   line->address,
                   share_of(&line->counts, &contention->all, contention->query.measure));
        put_count(out, access_counts_sum(&line->counts, transfer->local | transfer->remote));
        put_count(out, access_counts_sum(&line->counts, transfer->local));
        put_count(out, access_counts_sum(&line->counts, transfer->remote));
        for (const struct figure *figure = line_figures; figure->label; figure++)
            put_count(out, access_counts_sum(&line->counts, figure->counts));
        out_textf(out, "  %s\n", line->names);
    }
    out_char(out, '\n');
}

/* The columns of text after a sharer's numbers. Without a key, it is the data's name. */
struct text_column {
    const struct sort_key *key;
    size_t width;
};

struct sharer_table {
    const struct contention *contention;
    VEC(struct text_column) columns;
    struct out cell;
};

static const char *cell_of(struct sharer_table *table, const struct text_column *column,
                           const struct line_sharer *sharer)
{
    if (!column->key)
        return *sharer->data ? sharer->data : "-";
    table->cell.length = 0;
    sort_key_text(column->key, table->contention->profile,
                  &(struct sort_subject){.key = sharer->key}, &table->cell);
    return out_peek(&table->cell);
}

static const char *header_of(const struct text_column *column)
{
    return column->key ? column->key->header : "Data";
}

static void add_text_column(struct sharer_table *table, const struct sort_key *key)
{
    struct text_column column = {key};
    column.width = text_width(header_of(&column));
    VEC_FOREACH (line, &table->contention->lines)
        VEC_FOREACH (sharer, &line->sharers) {
            size_t width = text_width(cell_of(table, &column, sharer));
            column.width = MAX(column.width, width);
        }
    VEC_PUSH(&table->columns, column);
}

static void put_texts(struct out *out, struct sharer_table *table, const struct line_sharer *sharer)
{
    VEC_FOREACH (column, &table->columns) {
        out_string(out, "  ");
        out_text_padded(out, sharer ? cell_of(table, column, sharer) : header_of(column),
                        column == &VEC_LAST(&table->columns) ? 0 : -(int)column->width);
    }
    out_char(out, '\n');
}

static void put_latency(struct out *out, const struct line_sharer *sharer, enum latency_kind kind)
{
    put_count(out, sharer->latencies[kind].cycles / MAX(sharer->latencies[kind].loads, 1));
}

static void put_line_sharers(struct out *out, struct sharer_table *table,
                             const struct shared_line *line)
{
    const struct contention *contention = table->contention;
    const struct line_transfer *transfer = transfer_of(contention);
    const count_set shares[] = {transfer->remote, transfer->local, COUNTS(STORE_L1_HIT),
                                COUNTS(STORE_L1_MISS), COUNTS(STORE_NO_LEVEL)};
    out_printf(out, "\n%7td", line - contention->lines.items);
    for (size_t i = 0; i < COUNT_OF(shares); i++)
        put_count(out, access_counts_sum(&line->counts, shares[i]));
    out_printf(out, "  %#" PRIx64, line->address);
    out_textf(out, "  %s\n", line->names);
    VEC_FOREACH (sharer, &line->sharers) {
        out_repeat(out, ' ', 7);
        for (size_t i = 0; i < COUNT_OF(shares); i++)
            out_printf(out, "%8.2f%%", share_of(&sharer->counts, &line->counts, shares[i]));
        out_printf(out, "    0x%-2" PRIx64, sharer->offset);
        if (contention->query.keys & SHARER_CODE)
            out_printf(out, "%#*" PRIx64, ADDRESS_WIDTH, sharer->code);
        put_latency(out, sharer, transfer->remote_latency);
        put_latency(out, sharer, transfer->local_latency);
        put_latency(out, sharer, LATENCY_OTHER_LOAD);
        put_count(out, access_counts_sum(&sharer->counts, SERVED_LOADS | SERVED_STORES));
        put_count(out, sharer->cpu_count);
        put_texts(out, table, sharer);
    }
}

static void put_sharers(struct out *out, const struct contention *contention, bool with_source)
{
    unsigned by = contention->query.keys;
    AUTO(arena_deinit) struct arena arena = {0};
    AUTO_VEC sort_key_vec keys = {0};
    const char *names = arena_printf(&arena, "%s,%s,%s,%s,%s", by & SHARER_PID ? "tgid" : "",
                                     by & SHARER_TID ? "pid" : "", by & SHARER_CODE ? "symbol" : "",
                                     by & (SHARER_CODE | SHARER_DSO) ? "dso" : "",
                                     by & SHARER_CODE && with_source ? "srcline" : "");
    BUG_UNLESS(!sort_keys_parse(names, false, &arena, &keys));
    struct sharer_table table = {.contention = contention};
    add_text_column(&table, NULL);
    VEC_FOREACH (key, &keys)
        add_text_column(&table, key);

    const char *name = transfer_of(contention)->name;
    put_title(out, "Shared Cache Line Distribution Pareto");
    out_printf(out, "# Index  Rmt%s  Lcl%s  StL1Hit StL1Miss    StN/A  Offset%s", name, name,
               by & SHARER_CODE ? "        Code address" : "");
    out_string(out, "   RmtCyc   LclCyc  LoadCyc  Records     CPUs");
    put_texts(out, &table, NULL);
    VEC_FOREACH (line, &contention->lines)
        put_line_sharers(out, &table, line);
    VEC_FREE(&table.columns);
    out_deinit(&table.cell);
}

void contention_write_text(struct out *out, const struct contention *contention, bool with_source)
{
    put_title(out, "Trace Event Information");
    put_figures(out, overall_figures, &contention->all);
    put_title(out, "Global Shared Cache Line Event Information");
    out_printf(out, "  %-34s: %10zu\n", "Total Shared Cache Lines", contention->shared_count);
    put_figures(out, shared_figures, &contention->shared);
    if (!contention->lines.count)
        return;
    put_lines(out, contention);
    put_sharers(out, contention, with_source);
}
