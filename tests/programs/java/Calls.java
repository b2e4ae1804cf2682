/**
 * Little but calls of every kind, so that samples fall into prologues, epilogues, adapters and stubs. Each method's
 * name ends in its depth, so a frame that is missed or made up shows.
 */
public class Calls {
    interface Shape { long step2(long x); }

    static class Direct implements Shape {
        public long step2(long x) { return leaf3(x) + 1; }
    }

    static class Wide implements Shape {
        public long step2(long x) { return wide3(x, 1, 2, 3, 4, 5, 6, 7, 8, 9); }
    }

    static class Slow implements Shape {
        public long step2(long x) { return interpreted3(x, 1, 2, 3, 4, 5, 6, 7, 8, 9); }
    }

    static class Locked implements Shape {
        public synchronized long step2(long x) { return allocate3(x); }
    }

    static class Foreign implements Shape {
        public long step2(long x) { return native3(x); }
    }

    static class Thrower implements Shape {
        public long step2(long x) {
            try {
                return throw3(x);
            } catch (IllegalStateException e) {
                return x;
            }
        }
    }

    static final IllegalStateException FAILURE = new IllegalStateException();
    static Object[] kept = new Object[64];

    static long leaf3(long x) { return x * 31; }
    static long leaf4(long x) { return x * 33; }
    static long throw3(long x) {
        if ((x & 0xff00) == 0) throw FAILURE;
        return x + 1;
    }

    static long wide3(long a, long b, long c, long d, long e, long f, long g, long h, long i, long j) {
        return leaf4(a + b + c + d + e + f + g + h + i + j);
    }

    static long interpreted3(long a, long b, long c, long d, long e, long f, long g, long h, long i, long j) {
        return wide4(a, b, c, d, e, f, g, h, i, j) + interpreted4(a);
    }

    static long wide4(long a, long b, long c, long d, long e, long f, long g, long h, long i, long j) {
        return a + b + c + d + e + f + g + h + i + j;
    }

    static long interpreted4(long x) {
        long local = x, other = 1;
        return local + other;
    }

    static long allocate3(long x) {
        kept[(int) x & 63] = new long[(int) x & 7];
        return x + 1;
    }

    /** It calls back4() now and then. */
    static native long native3(long x);
    static long back4(long x) { return x + 5; }

    static long round1(Shape[] shapes, long x) {
        for (int i = 0; i < 100; i++)
            for (Shape shape : shapes) x = shape.step2(x) * 0x9e3779b97f4a7c15L >>> 3;
        return x;
    }

    static long run0(long rounds) {
        Shape[] shapes = {new Direct(), new Wide(), new Slow(), new Locked(), new Foreign(), new Thrower()};
        long x = 1;
        for (long i = 0; i < rounds; i++) x = round1(shapes, x);
        return x;
    }

    public static void main(String[] arguments) {
        System.load(arguments[0]);
        System.out.println(run0(Long.parseLong(arguments[1])));
    }
}
