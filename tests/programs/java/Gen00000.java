/** What Generations.java loads under other names. */
public class Gen00000 implements java.util.function.LongUnaryOperator {
    public long applyAsLong(long x) {
        for (int i = 0; i < 2000; i++) x = x * x + i;
        return x;
    }
}
