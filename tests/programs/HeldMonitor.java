/** Three threads queue for a monitor, which another holds for long. */
public class HeldMonitor {
    static final Object table = new Object();
    static long hits;

    static void query() {
        synchronized (table) {
            hits++;
        }
    }

    static void reload(Thread[] threads) throws InterruptedException {
        synchronized (table) {
            for (Thread thread : threads) {
                thread.start();
                while (thread.getState() != Thread.State.BLOCKED)
                    Thread.sleep(1);
            }
            Thread.sleep(300);
        }
    }

    public static void main(String[] arguments) throws InterruptedException {
        Thread[] threads = new Thread[3];
        for (int i = 0; i < threads.length; i++)
            threads[i] = new Thread(HeldMonitor::query);
        reload(threads);
    }
}
