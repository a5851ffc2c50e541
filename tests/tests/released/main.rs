//! Berth's two promises, checked against what its releases built, wrote and printed.
//!
//! 1. A program that follows the last release's user docs keeps working, unless CHANGELOG.md gives an upgrade step.
//! 2. The plugins, configs and artifacts that users stored with any release open whole.

mod artifact;
mod c1ef727;
mod c29680d;
mod flags;
mod release;
mod sources;
