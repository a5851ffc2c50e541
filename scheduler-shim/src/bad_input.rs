//! Telling the user's mistakes from Berth's failures.

/// Marks an error as the user's input, for exit status 2.
#[derive(Debug, thiserror::Error)]
#[error("bad input")]
pub struct BadInput;

/// The answer that `--fail-on-unplaced` turns into exit status 3.
#[derive(Debug, thiserror::Error)]
pub enum Unplaced {
    #[error("{0} pod(s) not placed")]
    Pods(usize),
    #[error("{0} workload(s) made no pods")]
    Workloads(usize),
}

pub fn exit_status(error: &anyhow::Error) -> u8 {
    match error {
        _ if error.is::<BadInput>() => 2,
        _ if error.is::<Unplaced>() => 3,
        _ => 1,
    }
}
