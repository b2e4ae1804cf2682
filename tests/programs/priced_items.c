/* Passes floating-point members by pointer. */
struct item {
    double price;
    float weight;
};

volatile double total;

__attribute__((noinline)) void sell(const struct item *item)
{
    total += item->price + (double)item->weight;
}

struct item items[] = {{1.5, 0.1F}, {-1e300, 3}, {0.1 + 0.2, __builtin_inff()}};

int main(void)
{
    for (int i = 0; i < 3; i++)
        sell(&items[i]);
    return 0;
}
