import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.lang.invoke.MethodHandles;
import java.util.function.LongSupplier;

/** For each line "classes N", defines, runs and drops N classes that it has never had, and answers. */
public class NewClasses {
    public static class Work implements LongSupplier {
        public long getAsLong() {
            long sum = 1;
            for (int i = 0; i < 1_000_000; i++)
                sum = sum * 31 + i;
            return sum;
        }
    }

    public static void main(String[] arguments) throws Exception {
        byte[] bytes = NewClasses.class.getResourceAsStream("NewClasses$Work.class").readAllBytes();
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        long rounds = 0;
        for (String line; (line = input.readLine()) != null; ) {
            for (int left = Integer.parseInt(line.split(" ")[1]); left > 0; left--) {
                Class<?> work = MethodHandles.lookup().defineHiddenClass(bytes, true).lookupClass();
                ((LongSupplier) work.getConstructor().newInstance()).getAsLong();
            }
            if (++rounds % 20 == 0)
                System.gc();
            System.out.println(rounds);
        }
    }
}
