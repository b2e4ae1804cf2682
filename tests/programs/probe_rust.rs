// Rust names and values for probes.
fn black_box<T: Copy>(value: T) -> T {
    unsafe { std::ptr::read_volatile(&value) }
}

mod shop {
    pub struct Order {
        pub id: i32,
        pub weight: u64,
    }

    pub trait Priced {
        fn price(&self, tax: i64) -> i64;
    }

    impl Priced for Order {
        #[inline(never)]
        fn price(&self, tax: i64) -> i64 {
            self.weight as i64 * 2 + tax
        }
    }

    impl Order {
        #[inline(never)]
        pub fn ship(&self, days: u32) -> i32 {
            self.id + days as i32
        }
    }

    #[inline(never)]
    pub fn handle(order: &Order, extra: i64) -> i64 {
        order.id as i64 + order.weight as i64 + extra
    }
}

fn main() {
    use shop::Priced;
    let order = shop::Order { id: black_box(-7), weight: black_box(500) };
    black_box(black_box(shop::handle as fn(&shop::Order, i64) -> i64)(&order, 11));
    black_box(black_box(shop::Order::ship as fn(&shop::Order, u32) -> i32)(&order, 3));
    black_box(black_box(&order as &dyn Priced).price(black_box(-5)));
}
