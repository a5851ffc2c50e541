//! MoveCost: what plugins say against moving a running pod.

use berth_abi::{Code, Hook};

use super::runner::Framework;
use super::status::Status;

/// What the plugins add to the cost together, in evictions. `Err` forbids the move, and so does a failure.
pub(crate) fn move_cost(framework: &mut Framework) -> Result<u64, Status> {
    framework.set_dry(true);
    let mut cost = 0;
    for enabled in framework.profile().at(Hook::MoveCost) {
        if framework.call(enabled.plugin, Hook::MoveCost, &[])? == Code::Success {
            cost += framework.reply().values[0].clamp(0, u32::MAX.into()).unsigned_abs();
        }
    }
    Ok(cost)
}
