//! Volumes while pods are placed: the volume controller binds what the scheduler has chosen, and provisioners make the rest.
//! The scheduler's copy of each object serves as the stored object.

mod binding;
mod capacity;
mod provisioner;
mod store;

pub use self::binding::{provision_at_once, release_ephemeral, write};
