//! The image and the chart on real kubelets, beside kube-scheduler. Run `make test-cluster`.
//!
//! The kubelets and the API server are the judges: a kubelet rejects a pod that its node has no room for.

mod cluster;
mod handover;
mod installed;
mod moves;
mod pods;
mod preemption;
mod races;
mod release;
mod replica;

use std::env;
use std::ops::RangeInclusive;
use std::process::Command;
use std::time::Duration;

use berth_tests::run;

/// How long to go on watching for something that must not happen. It outlasts a scheduler's first backoff.
const QUIET: Duration = Duration::from_secs(2);

/// The numbers of a race's runs.
fn runs() -> RangeInclusive<u32> {
    let Some(text) = env::var_os("BERTH_RUNS") else { return 1..=2 };
    let count = text.to_str().and_then(|text| text.parse().ok()).filter(|count| *count > 0);
    1..=count.expect("BERTH_RUNS must be a positive number")
}

fn kubectl(args: &str) -> String {
    run(Command::new("kubectl").args(args.split(' ')))
}
