//! The two promises of docs/architecture.md, checked against what release 0.1.0 built, wrote and printed.

mod answers;
mod artifact;
mod release;
mod sources;
