//! Berth's scheduler as a state machine: changes and time go in, [`Action`]s come out. It does no
//! I/O and reads no clock, so `run`, `simulate` and the tests share all of it.
//!
//! ```text
//! change ─▶ queue ─▶ attempt ─▶ assumed ─▶ Permit ─▶ PreBind ─▶ Bind action ─▶ bound
//!             ▲         │ rejected            └────────┴───────────┴─ failed: Unreserve, forget ─┐
//!             └─────────┴────────────────────────────────────────────────────────────────────────┘
//! ```
//!
//! The [`Scheduler`] routes between owners. Each has a folder, keeps its own invariants behind private fields, takes
//! what it needs as arguments, and returns what happened.
//!
//! | Folder | Owner | Its job |
//! | --- | --- | --- |
//! | `cache` | `Cache` | The cluster, with assumed pods counted on their nodes and their devices held |
//! | `holds` | `Holds` | The room that is held for pods that have preempted, or saved for a group |
//! | `queue` | `Queue` | The pods that wait for an attempt: admission, turns and backoff |
//! | [`framework`] | `Framework` | Calling plugins, and nothing else |
//! | `reuse` | `Memos` | Plugins' answers, kept for equal pods |
//! | `preemption` | `Evaluator`, `RoomSearch` | Finding victims for a pod, or for a group's member |
//! | `groups` | `GroupAttempt` | Placing a group of pods as one decision |
//! | `binding` | `Binder` | Each assumed pod, from Reserve until the API server has answered |
//! | [`guard`] | `Guard` | Other schedulers' decisions, judged and counted before they are stored |
//! | `rivals` | `Rivals` | Other schedulers' pending pods, to which Berth gives way without the guard |
//! | [`moves`] | `Board`, `Rebalancer` | Planning which running pods move where, and carrying that out |
//! | `status` | `PodStatuses` | What each pending pod's status says |
//! | `reports` | `Reporter` | The status of custom resources and the gauges that plugins report |
//!
//! `mode` has all that differs between the drivers.

mod action;
mod answer;
mod binding;
mod cache;
mod clashes;
mod clock;
mod cluster_copy;
pub mod configuration;
pub mod default_plugins;
pub mod duration;
mod events;
mod explanation;
mod failure;
pub mod framework;
mod groups;
pub mod guard;
mod holds;
pub mod ingest;
mod installation;
mod judgement;
pub mod metrics;
mod mode;
pub mod moves;
mod plan;
pub mod plugin;
mod plugin_gauges;
mod pod_group;
mod preemption;
mod queue;
mod rebalancing_args;
mod refusals;
mod report;
mod reports;
mod reuse;
mod rivals;
mod scheduler;
mod selection;
pub mod shadow;
mod status;
mod waiting_jobs;

pub use berth_objects::text;

pub use self::action::{Action, Eviction, FailureKind, NodeReport, ObjectRef, PodRef, Ticket, Write, WriteId};
pub use self::answer::Answer;
pub use self::clock::{Millis, Stopwatch};
pub use self::cluster_copy::ClusterCopy;
pub use self::events::EventSet;
pub use self::explanation::Explanation;
pub use self::installation::{Installation, NAME_LABEL};
pub use self::mode::Mode;
pub use self::scheduler::Scheduler;
