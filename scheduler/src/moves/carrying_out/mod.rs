//! Carrying plans out on a live cluster.
//!
//! | File | Its job |
//! | --- | --- |
//! | `rebalancer` | When to plan, and when to stop |
//! | `agenda` | The moves that have yet to start: whether they still make sense, and which is next |
//! | `in_progress` | The moves that have started, under this leader or another |
//! | `one_move` | One of those, from holding its destination until its replacement is Ready |
//! | `pod_marks` | What is written on a pod that moves |
//! | `pacing`, `health` | The timers, and which workloads have a pod that is not Ready |

mod agenda;
mod health;
mod in_progress;
mod one_move;
mod outbox;
mod pacing;
mod pod_marks;
mod rebalancer;
mod settings;

pub(crate) use self::outbox::Outbox;
pub(crate) use self::rebalancer::Rebalancer;
