use std::collections::BTreeMap;

mod shop {
    pub struct Ledger<T>(pub T);

    impl<T: Copy + Into<u64>> Ledger<T> {
        #[inline(never)]
        pub fn total(&self, rounds: u64) -> u64 {
            (0..rounds).fold(self.0.into(), |sum, i| (sum ^ i).wrapping_mul(31).rotate_left(5))
        }
    }
}

fn main() {
    let rounds = 1_000_000 * std::env::args().count() as u64;
    let totals: BTreeMap<u32, u64> =
        (0..100).map(|key| (key, shop::Ledger(key).total(rounds))).collect();
    println!("{}", totals.values().max().unwrap());
}
