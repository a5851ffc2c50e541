//! The teams, from the objects that define them.
//!
//! ```text
//! ElasticQuotas, Queues, Namespaces ─▶ terms ─▶ directory (a cache) ─▶ tree ─▶ Teams
//! ```

mod directory;
mod elastic_quota;
mod queue;
mod team;
mod terms;
mod tree;

pub use self::directory::{Directory, NAMESPACES};
pub use self::elastic_quota::{ELASTIC_QUOTAS, KOORDINATOR_QUOTAS};
pub use self::queue::QUEUES;
pub use self::team::Team;
pub use self::tree::{Membership, Teams};
