public class Busy {
    static long crunch(long sum) {
        for (int i = 0; i < 100000; i++)
            sum = sum * 31 + (sum >> 7) + i;
        return sum;
    }

    public static void main(String[] arguments) {
        long sum = 1;
        for (int i = 0; i < 3000; i++)
            sum = crunch(sum);
        System.out.println(sum == 0 ? 0 : ProcessHandle.current().pid());
    }
}
