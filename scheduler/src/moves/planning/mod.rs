//! Making a plan, by every plugin's filters.
//!
//! | File | Its job |
//! | --- | --- |
//! | `mobility` | Which pods may move, at what cost, and with whom |
//! | `board` | Trying a move, and taking it back |
//! | `sizes` | The arithmetic that chooses which moves are worth trying |
//! | `consolidation`, `packing` | Emptying nodes |
//! | `making_room`, `search` | Making room for pending pods |

mod board;
mod consolidation;
mod making_room;
mod manifests;
mod mobility;
mod packing;
mod pins;
mod search;
mod sizes;

pub use self::manifests::Manifests;

use self::board::Board;
use self::mobility::Mobility;
use crate::framework::Environment;
use crate::plan::{Plan, Request};

/// Leaves the cluster as it was.
pub(crate) fn plan(request: &Request, manifests: &Manifests, env: &mut Environment) -> Plan {
    let mobility = Mobility::survey(&request.limits, manifests, env);
    let mut board = Board::new(env, manifests, &mobility, &request.limits);
    let mut plan = Plan::default();
    if request.makes_room {
        making_room::extend(&mut plan, &mut board);
    }
    if request.consolidates {
        consolidation::extend(&mut plan, &mut board);
    }
    board.clear();
    if plan.moves.is_empty() {
        plan.placements.clear();
    }
    plan
}
