//! Telling the user's mistakes from Berth's failures.

/// Marks an error as the user's input, for exit status 2.
#[derive(Debug, thiserror::Error)]
#[error("bad input")]
pub struct BadInput;
