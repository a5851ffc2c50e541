//! A line on the terminal that shows a long run to be alive.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressState, ProgressStyle};

/// A quick run shows nothing.
const PATIENCE: Duration = Duration::from_secs(1);

/// The line is cleared when dropped, and hidden unless standard error is a terminal.
pub struct Progress(ProgressBar);

impl Progress {
    pub fn start(activity: &'static str) -> Self {
        let line = move |state: &ProgressState, out: &mut dyn std::fmt::Write| {
            let seconds = state.elapsed().as_secs();
            let _ = match state.pos() {
                _ if state.elapsed() < PATIENCE => Ok(()),
                0 => write!(out, "{activity}, {seconds} s"),
                pods => write!(out, "{activity}, {seconds} s: {pods} pods"),
            };
        };
        let style = ProgressStyle::with_template("{line}").unwrap_or_else(|_| ProgressStyle::default_spinner());
        let bar = ProgressBar::new_spinner().with_style(style.with_key("line", line));
        if !bar.is_hidden() {
            bar.enable_steady_tick(Duration::from_millis(250));
        }
        Self(bar.with_finish(ProgressFinish::AndClear))
    }

    pub fn count_pod(&self) {
        self.0.inc(1);
    }
}
