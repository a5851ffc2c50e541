//! How many more copies of a pod fit.

use berth_scheduler::Scheduler;

use super::outcomes::Outcomes;
use super::simulation::Simulation;
use crate::controllers::Copies;
use crate::controllers::load::load_all_but_pending;
use crate::error::Error;
use crate::report::Outcome;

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
                // Preemption would blame `preemptionPolicy: Never`, which the copies have and the user's pod lacks.
                let limit = message.split_once(" preemption: ").map_or(&*message, |(verdicts, _)| verdicts);
                return Ok(Fit { copies, limit: limit.trim_end_matches(" still not schedulable,").into() });
            }
            None => {
                return Ok(Fit { copies, limit: "its template sets spec.nodeName, so no scheduler places it".into() });
            }
        }
    }
    Ok(Fit { copies: MAX_COPIES, limit: "counting stops here".into() })
}
