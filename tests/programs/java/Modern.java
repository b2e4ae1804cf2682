import java.lang.foreign.*;
import java.lang.invoke.*;

/** For Java 22 and later: a virtual thread, unless it has an argument, and qsort() calling back through the foreign function interface. */
public class Modern {
    static volatile long state;

    static void spin() {
        long x = state;
        for (int i = 0; i < 3000000; i++) x = x * x + i;
        state = x;
    }

    static void fresh() { spin(); }
    static void thawed() { spin(); }

    static void descend(int depth) {
        if (depth > 0) {
            descend(depth - 1);
            return;
        }
        for (int i = 0; i < 15; i++) fresh();
        for (int i = 0; i < 15; i++) {
            Thread.yield();
            thawed();
        }
    }

    static int compare(MemorySegment a, MemorySegment b) {
        spin();
        return 1;
    }

    static void sort() throws Throwable {
        Linker linker = Linker.nativeLinker();
        MethodHandle qsort = linker.downcallHandle(linker.defaultLookup().find("qsort").get(), FunctionDescriptor.ofVoid(
            ValueLayout.ADDRESS, ValueLayout.JAVA_LONG, ValueLayout.JAVA_LONG, ValueLayout.ADDRESS));
        FunctionDescriptor type = FunctionDescriptor.of(ValueLayout.JAVA_INT, ValueLayout.ADDRESS, ValueLayout.ADDRESS);
        MethodHandle compare = MethodHandles.lookup().findStatic(Modern.class, "compare", type.toMethodType());
        Arena arena = Arena.global();
        qsort.invokeExact(arena.allocate(64), 16L, 4L, linker.upcallStub(compare, type, arena));
    }

    public static void main(String[] arguments) throws Throwable {
        Thread.Builder kind = arguments.length > 0 ? Thread.ofPlatform() : Thread.ofVirtual();
        kind.start(() -> descend(300)).join();
        sort();
    }
}
