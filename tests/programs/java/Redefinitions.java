import java.lang.instrument.ClassDefinition;
import java.lang.instrument.Instrumentation;
import java.nio.charset.StandardCharsets;

/**
 * Its own agent, which redefines one class again and again. Each version has another source file, and the JVM frees
 * the methods of the last without unloading any class. It prints when each ran, as Generations does.
 */
public class Redefinitions {
    static Instrumentation instrumentation;

    public static void premain(String options, Instrumentation given) { instrumentation = given; }

    public static void main(String[] arguments) throws Exception {
        byte[] bytes = Redefinitions.class.getResourceAsStream("Gen00000.class").readAllBytes();
        String template = new String(bytes, StandardCharsets.ISO_8859_1);
        Gen00000 work = new Gen00000();
        long x = 1;
        for (int number = 0; number < Integer.parseInt(arguments[0]); number++) {
            String name = "Gen".concat(Integer.toString(10000 + number));
            bytes = template.replace("Gen00000.java", name.concat(".java")).getBytes(StandardCharsets.ISO_8859_1);
            instrumentation.redefineClasses(new ClassDefinition(Gen00000.class, bytes));
            System.gc();
            if (arguments.length > 1 && number == 1) System.in.read();
            StringBuilder line = new StringBuilder(name).append(' ').append(System.nanoTime());
            for (int i = 0; i < 6000; i++) x = work.applyAsLong(x);
            System.out.println(line.append(' ').append(System.nanoTime()));
        }
        if (arguments.length > 1) System.in.read();
    }
}
