//! Tests of [`crate::input::read`]: from the text of a file to manifests.

mod applying;
mod reading;
mod support;
mod yaml;
