//! Reading the modules that the user names.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::Context;
use berth_module::{MAX_MODULE_BYTES, Module};

/// Marks an error as the user's input, for exit status 2.
#[derive(Debug, thiserror::Error)]
#[error("{}", .0.display())]
pub struct BadInput(PathBuf);

/// Reads and validates a module; `-` is standard input.
pub fn read_module(path: &Path) -> anyhow::Result<Module> {
    let bad_input = || BadInput(path.into());
    let bytes = read(path).with_context(bad_input)?;
    Module::parse(bytes).with_context(bad_input)
}

fn read(path: &Path) -> io::Result<Vec<u8>> {
    let source: Box<dyn Read> = if path == "-" { Box::new(io::stdin()) } else { Box::new(File::open(path)?) };
    let mut bytes = Vec::new();
    source.take(MAX_MODULE_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}
