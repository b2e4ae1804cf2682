//! Passes strings whose bytes go on past their length.
use std::path::Path;

// The standard library has this only from Rust 1.66.
#[inline(always)]
fn black_box<T>(mut value: T) -> T {
    unsafe { std::arch::asm!("/* {0} */", in(reg) &mut value as *mut T) };
    value
}

#[derive(Clone, Copy)]
pub enum Level {
    Low,
    High,
    Top,
}

#[inline(never)]
pub fn take(view: &str, owned: &String, path: &Path, level: Level) {
    black_box((view, owned, path, level));
}

#[inline(never)]
pub fn head(text: &str) -> &str {
    black_box(&text[..2])
}

#[inline(never)]
pub fn consume(owned: String, boxed: Box<str>) {
    black_box((owned, boxed));
}

fn main() {
    let endless = "x".repeat(20000);
    let mut owned = String::from("owned and more");
    owned.truncate(5);
    let level = black_box([Level::Low, Level::High, Level::Top])[1];
    take(black_box(&endless[..3]), black_box(&owned), black_box(Path::new("/etc/hosts")), level);
    black_box(head(black_box(&endless)));
    consume(black_box(owned), black_box("boxed".into()));
}
