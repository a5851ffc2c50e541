//! A client of the Kubernetes API server. It passes objects on as JSON text, and knows nothing of scheduling.
//!
//! ```text
//! access ─▶ api ─┬─▶ read:   Collection ─▶ Pager, EventStream
//!                └─▶ leader: Elector ─▶ Term ─▶ LeaderClient
//! ```
//!
//! All of it runs on a Tokio runtime. The program must install a rustls crypto provider before it connects.

mod access;
mod api;
mod connect;
mod credentials;
mod error;
pub mod identity;
mod leader;
mod read;
mod text;
mod throttle;
mod version;

pub use self::access::Access;
pub use self::api::{Api, Exchange, Verb, parse};
pub use self::connect::connect;
pub use self::credentials::UNAUTHORIZED;
pub use self::error::{ApiError, TRIES, with_retries};
pub use self::leader::{Candidate, Election, Elector, LeaderClient, Term};
pub use self::read::{Collection, EventStream, Listed, Offer, Pager, WatchEvent, collection_path, has_status_route};
pub use self::text::into_text;
pub use self::throttle::RateLimit;
pub use self::version::{follow_version, read_version};
