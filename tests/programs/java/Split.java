import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;

/** Spends the given milliseconds of CPU time in each phase, and prints what each took. */
public class Split {
    static long state = 1;

    static long thrice(long x) {
        for (int left = 3000; left > 0; left -= 1 + (int) (x & 1)) x = x * x + (x >>> 7) + left; // thrice
        return x;
    }

    static long once(long x) {
        for (int left = 1000; left > 0; left -= 1 + (int) (x & 1)) x = x * x + (x >>> 7) + left; // once
        return x;
    }

    static long both(long x) {
        x = thrice(x); // calls thrice
        return once(x); // calls once
    }

    static void compiled() {
        for (int i = 0; i < 500; i++) state = both(state);
    }

    /** The tests keep it from being compiled. */
    static void interpreted() {
        long x = state;
        // Calls of one length could keep step with the sampling clock.
        int few = 15000 + (int) (System.nanoTime() & 0x7fff), many = 3 * few;
        for (int i = 0; i < few; i++) x = x * x + i; // short loop
        for (int i = 0; i < many; i++) x = x * x + i; // long loop
        state = x;
    }

    static final byte[] BYTES = new byte[1 << 16];

    static void copy(int size) {
        for (int i = 0; i < 500; i++) System.arraycopy(BYTES, i & 7, BYTES, 1 << 15, size + i);
    }

    static void copying() {
        copy(30000);
    }

    public static void main(String[] arguments) {
        ThreadMXBean clock = ManagementFactory.getThreadMXBean();
        String[] phases = {"compiled", "interpreted", "copying"};
        // Until it is compiled, it copies through the JVM's C++ and not through a stub.
        for (int i = 0; i < 10000; i++) copy(1);
        for (int phase = 0; phase < phases.length; phase++) {
            long start = clock.getCurrentThreadCpuTime(), spent = 0;
            for (; spent < Long.parseLong(arguments[phase]) * 1000000; spent = clock.getCurrentThreadCpuTime() - start) {
                if (phase == 0) compiled();
                else if (phase == 1) interpreted();
                else copying();
            }
            System.out.print(phases[phase]);
            System.out.print(' ');
            System.out.println(spent);
        }
        Runtime.getRuntime().halt(0);
    }
}
