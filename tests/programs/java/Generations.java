import java.nio.charset.StandardCharsets;
import java.util.function.LongUnaryOperator;

/**
 * Loads, runs and unloads one class after another. They differ only in their names, so each takes the memory and the
 * code space of an earlier one. It prints when each ran, by CLOCK_MONOTONIC. With a second argument, it waits for
 * a line before the second and before the last, which runs longest.
 */
public class Generations {
    static class Loader extends ClassLoader {
        Class<?> define(byte[] bytes) { return defineClass(null, bytes, 0, bytes.length); }
    }

    static long run(String template, int number, int rounds, long x) throws Exception {
        String name = "Gen".concat(Integer.toString(10000 + number));
        byte[] bytes = template.replace("Gen00000", name).getBytes(StandardCharsets.ISO_8859_1);
        LongUnaryOperator work = (LongUnaryOperator) new Loader().define(bytes).getConstructor().newInstance();
        StringBuilder line = new StringBuilder(name).append(' ').append(System.nanoTime());
        for (int i = 0; i < rounds; i++) x = work.applyAsLong(x);
        System.out.println(line.append(' ').append(System.nanoTime()));
        return x;
    }

    public static void main(String[] arguments) throws Exception {
        byte[] bytes = Generations.class.getResourceAsStream("Gen00000.class").readAllBytes();
        String template = new String(bytes, StandardCharsets.ISO_8859_1);
        long x = 1;
        for (int number = 0, last = Integer.parseInt(arguments[0]) - 1; number <= last; number++) {
            if (arguments.length > 1 && (number == 1 || number == last)) System.in.read();
            x = run(template, number, number == last ? 200000 : 3000, x);
            if (number < last) System.gc();
        }
    }
}
