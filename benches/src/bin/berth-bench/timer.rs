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
const ROUNDS: usize = 5;

/// Does one iteration, and tells how long the part that counts took.
pub type Work<'a> = &'a mut dyn FnMut() -> Result<Duration>;

pub fn timed(work: impl FnOnce() -> Result<()>) -> Result<Duration> {
    let started = Instant::now();
    work().map(|()| started.elapsed())
}

pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

pub fn nanos(time: Duration) -> f64 {
    time.as_nanos() as f64
}

pub struct Timer(Criterion);

impl Default for Timer {
    fn default() -> Self {
        Self(Criterion::default().without_plots().sample_size(SAMPLES).nresamples(2000).warm_up_time(MEASUREMENT / 5))
    }
}

impl Timer {
    /// The median, and how many samples it is of.
    pub fn time(&mut self, name: &str, work: Work) -> Result<(f64, usize)> {
        let first = work()?;
        let warm = if first > VERY_SLOW { first } else { work()? };
        if warm > SLOW {
            let times = if first > VERY_SLOW { vec![first] } else { vec![warm, work()?, work()?] };
            let (samples, median) = (times.len(), median(times.into_iter().map(nanos).collect()));
            println!("{name}\n{:24}time:   {} ({samples} samples)", "", crate::report::time(median));
            return Ok((median, samples));
        }

        let (group, name) = name.split_once('/').unwrap_or(("", name));
        let (mut group, mut means) = (self.0.benchmark_group(group), Vec::new());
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
        Ok((median(means.split_off(means.len() - SAMPLES)), SAMPLES))
    }

    /// Times several things in turns, so that a drift in the machine's speed cancels in their ratio.
    pub fn compare<const N: usize>(&mut self, mut sides: [(&str, Work); N]) -> Result<[f64; N]> {
        let mut times = [const { Vec::new() }; N];
        for round in 1..=ROUNDS {
            for ((name, work), times) in sides.iter_mut().zip(&mut times) {
                times.push(self.time(&format!("{name}/{round}"), work)?.0);
            }
        }
        Ok(times.map(median))
    }
}
