/* Stands for a vmlinux. Nothing names the bytes after `limit`. */
struct {
    long owner, waiters[3];
} big_lock __attribute__((aligned(64))) = {.owner = 1};
int limit __attribute__((aligned(64))) = 1;
long ticks[8] __attribute__((aligned(64)));

void _text(void)
{
}
