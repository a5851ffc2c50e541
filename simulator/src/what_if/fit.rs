//! How many more copies of a pod fit.

use berth_scheduler::Scheduler;

use crate::error::Error;
use crate::input::Copies;
use crate::load::load_all_but_pending;
use crate::outcomes::Outcomes;
use crate::report::Outcome;
use crate::simulation::Simulation;

const MAX_COPIES: usize = 500_000;

pub struct Fit {
    pub copies: usize,
    /// Why one more does not fit.
    pub limit: String,
}

/// Places one copy after another, until one finds no node.
pub fn count_copies(scheduler: &mut Scheduler, mut source: Copies, progress: &dyn Fn()) -> Result<Fit, Error> {
    for copies in 0..MAX_COPIES {
        let pods = load_all_but_pending(scheduler, &source.make_next().map_err(Error::BadInput)?)?;
        let mut outcomes = Outcomes::default();
        outcomes.add_all(&pods, &Outcome::default());
        Simulation::new(scheduler, &mut outcomes, progress).run(pods)?;
        match outcomes.into_list().pop() {
            Some(Outcome { node: Some(_), .. }) => {}
            Some(Outcome { message, .. }) => {
                let message = message.unwrap_or_default();
                // The policy that it would blame is ours, not the user's.
                let limit = message.split_once(" preemption: ").map_or(&*message, |(verdicts, _)| verdicts);
                return Ok(Fit { copies, limit: limit.into() });
            }
            None => {
                return Ok(Fit { copies, limit: "its template sets spec.nodeName, so no scheduler places it".into() });
            }
        }
    }
    Ok(Fit { copies: MAX_COPIES, limit: "counting stops here".into() })
}
