import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.locks.LockSupport;

/** Threads that stay where they are, under compiled, inlined and interpreted frames, for a thread dump to describe. */
public class Waiters {
    static final Object HELD = new Object();
    static volatile long count;

    static long descend(int depth, Runnable end) {
        return depth == 0 ? finish(end) : detour(depth, end) + 1;
    }

    static long detour(int depth, Runnable end) {
        return descend(depth - 1, end) + depth;
    }

    static long finish(Runnable end) {
        end.run();
        return 0;
    }

    static void nothing() {}

    static void sleep() {
        try {
            Thread.sleep(1000000);
        } catch (InterruptedException e) {
            throw new IllegalStateException(e);
        }
    }

    static void park() {
        for (;;) LockSupport.park();
    }

    static void lock() {
        synchronized (HELD) {
            count++;
        }
    }

    static void map() {
        new ConcurrentHashMap<Integer, Long>().computeIfAbsent(1, key -> descend(2, Waiters::park));
    }

    static void spïn() {
        for (;;) count++;
    }

    public static void main(String[] arguments) throws Exception {
        Runnable[] idle = {Waiters::nothing, () -> {}, () -> count++};
        for (int i = 0; i < 30000; i++) descend(5, idle[i % 3]);
        System.gc(); // so that the JVM has had the chance to free code
        Runnable[] ends = {Waiters::sleep, Waiters::park, Waiters::lock, Waiters::map, Waiters::spïn};
        synchronized (HELD) {
            for (int i = 0; i < ends.length; i++) {
                Runnable end = ends[i];
                Thread thread = new Thread(() -> descend(7, end), "waiter".concat(Integer.toString(i)));
                thread.setDaemon(true);
                thread.start();
                while (i < 4 ? thread.getState() == Thread.State.RUNNABLE : count < 20000) Thread.sleep(5);
            }
            System.out.println("ready");
            System.in.read();
        }
    }
}
