//! Medians, in nanoseconds: through criterion, or by hand for what is too slow for its ten samples.

use std::time::{Duration, Instant};

use anyhow::Result;
use criterion::{Criterion, SamplingMode};

const SAMPLES: usize = 10;
const MEASUREMENT: Duration = Duration::from_millis(200);
/// Slower work gets three samples.
const SLOW: Duration = Duration::from_millis(50);
/// Slower work gets one, without a warm-up.
const VERY_SLOW: Duration = Duration::from_secs(1);
/// For two things that are compared.
const TURN: Duration = Duration::from_millis(3);
const COMPARISON: Duration = Duration::from_secs(2);

/// Does one iteration, and tells how long the part that counts took.
pub type Work<'a> = &'a mut dyn FnMut() -> Result<Duration>;

pub fn timed(work: impl FnOnce() -> Result<()>) -> Result<Duration> {
    let started = Instant::now();
    work()?;
    Ok(started.elapsed())
}

pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

pub fn nanos(time: Duration) -> f64 {
    time.as_nanos() as f64
}

pub struct Median {
    pub nanos: f64,
    pub samples: usize,
}

pub struct Timer(Criterion);

impl Default for Timer {
    fn default() -> Self {
        Self(Criterion::default().without_plots().sample_size(SAMPLES).nresamples(2000).warm_up_time(MEASUREMENT / 5))
    }
}

impl Timer {
    pub fn time(&mut self, name: &str, work: Work) -> Result<Median> {
        let first = work()?;
        let warm = if first > VERY_SLOW { first } else { work()? };
        if warm > SLOW {
            let times = if first > VERY_SLOW { vec![first] } else { vec![warm, work()?, work()?] };
            let samples = times.len();
            let median = median(times.into_iter().map(nanos).collect());
            println!("{name}\n{:24}time:   {} ({samples} samples)", "", crate::report::time(median));
            return Ok(Median { nanos: median, samples });
        }

        let (group, name) = name.split_once('/').unwrap_or(("", name));
        let mut group = self.0.benchmark_group(group);
        let mut means = Vec::new();
        group.sampling_mode(SamplingMode::Flat).measurement_time(MEASUREMENT.max(warm * 3 * SAMPLES as u32 / 2));
        group.bench_function(name, |bencher| {
            bencher.iter_custom(|iterations| {
                let total = (0..iterations).map(|_| work().expect("it worked before")).sum();
                means.push(nanos(total) / iterations as f64);
                total
            })
        });
        group.finish();
        // The earlier ones are the warm-up.
        Ok(Median { nanos: median(means.split_off(means.len() - SAMPLES)), samples: SAMPLES })
    }

    /// After criterion has timed each, the two take short turns. A shared machine's speed drifts by
    /// more than some targets allow, and this way the drift cancels in their ratio.
    pub fn compare(&mut self, mut sides: [(&str, Work); 2]) -> Result<[f64; 2]> {
        for (name, work) in &mut sides {
            self.time(name, work)?;
        }
        let mut turns = Vec::new();
        let started = Instant::now();
        while turns.len() < SAMPLES || started.elapsed() < COMPARISON {
            turns.push([turn(sides[0].1)?, turn(sides[1].1)?]);
        }
        turns.sort_by(|a, b| (a[0] / a[1]).total_cmp(&(b[0] / b[1])));
        Ok(turns[turns.len() / 2])
    }
}

/// The first iteration only wins the CPU's caches back from the other side.
fn turn(work: Work) -> Result<f64> {
    work()?;
    let mut times = Vec::new();
    let started = Instant::now();
    while times.is_empty() || started.elapsed() < TURN {
        times.push(nanos(work()?));
    }
    Ok(median(times))
}
