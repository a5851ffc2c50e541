//! NodeResourcesFit and NodeResourcesBalancedAllocation.

mod balanced;
mod fit;
mod resource;
mod strategy;

pub use self::balanced::NodeResourcesBalancedAllocation;
pub use self::fit::NodeResourcesFit;
