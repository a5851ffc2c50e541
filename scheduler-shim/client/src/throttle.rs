//! Keeping requests to a rate.

use std::time::{Duration, Instant};

use parking_lot::Mutex;

#[derive(Clone, Copy)]
pub struct RateLimit {
    /// Requests a second. It must be positive.
    pub qps: f64,
    /// How many requests may go at once after a pause.
    pub burst: u32,
}

pub struct Throttle {
    interval: Duration,
    burst: Duration,
    /// When the requests granted so far would all have been sent, at the steady rate.
    spent_until: Mutex<Instant>,
}

impl Throttle {
    pub fn new(RateLimit { qps, burst }: RateLimit) -> Self {
        let interval = Duration::from_secs_f64((1.0 / qps).min(3600.0));
        Self { interval, burst: interval * burst.max(1), spent_until: Mutex::new(Instant::now()) }
    }

    /// A second allowance of the same size.
    pub fn another(&self) -> Self {
        Self { interval: self.interval, burst: self.burst, spent_until: Mutex::new(Instant::now()) }
    }

    pub async fn wait(&self) {
        let delay = self.reserve();
        if !delay.is_zero() {
            tokio::time::sleep(delay).await;
        }
    }

    /// Takes the next turn, and tells how far off it is.
    fn reserve(&self) -> Duration {
        let now = Instant::now();
        let mut spent_until = self.spent_until.lock();
        *spent_until = now.max(*spent_until) + self.interval;
        (*spent_until - now).saturating_sub(self.burst)
    }
}
