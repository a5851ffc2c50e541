//! The rules of gangs and quotas, as plainly and slowly as they can be written.

mod cluster;
pub mod generate;
mod room;
pub mod rules;

pub use self::cluster::*;
pub use self::room::{Applicant, Means, can_be_placed, debtor_in_idle_room, possible_debtors};
