//! Labels, and the selectors that match them. Everything in Berth that selects by label does it here.

mod label_selector;
mod labels;
mod node_term;
mod operator;
mod requirement;
mod syntax;
mod toleration;

pub use self::label_selector::{LabelSelector, OwnedSelector};
pub use self::labels::Labels;
pub use self::labels::LabelsData;
#[cfg(test)]
pub use self::labels::Pair;
pub use self::node_term::{NodeSelectorTerm, OwnedNodeSelectorTerm};
pub use self::operator::Operator;
pub use self::requirement::{InvalidSelector, OwnedRequirement, Requirement};
pub use self::syntax::{is_dns_subdomain, is_qualified_name};
pub use self::toleration::tolerates_value;
