//! Every behaviour is checked in both tiers. The compiled one needs `make dist`.

mod answers;
mod bulk;
mod containment;
mod isolation;
mod pools;
mod support;
