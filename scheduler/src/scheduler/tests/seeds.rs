//! The seeds of the generated tests. `BERTH_SEEDS=N` tries more of them.

use fastrand::Rng;

pub fn count(default: u64) -> u64 {
    std::env::var("BERTH_SEEDS").map_or(default, |seeds| seeds.parse().unwrap())
}

/// Names itself if the test fails.
pub struct Seed(u64);

impl Seed {
    pub fn new(number: u64) -> Self {
        Self(number)
    }

    pub fn random(&self) -> Rng {
        Rng::with_seed(self.0)
    }
}

impl Drop for Seed {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("seed {}", self.0);
        }
    }
}
