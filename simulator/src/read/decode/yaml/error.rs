use std::{fmt, io};

use anyhow::anyhow;
use granit_parser::{Marker, ScanError};
use serde::de;

pub const NOT_TEXT: &str = "it is not text in UTF-8, or in UTF-16 with a byte-order mark";

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Parser(#[from] ScanError),
    #[error("{0}")]
    Limit(&'static str),
    #[error("{0}")]
    Content(String),
}

impl Error {
    /// The message for the user. `position` is that of the last token.
    pub fn at(self, position: Marker) -> anyhow::Error {
        match self {
            Self::Limit(limit) => anyhow!("{limit} at line {}", position.line()),
            Self::Content(fault) => invalid(&fault, position),
            Self::Parser(error) => match error.try_into_input_io_error() {
                Ok(error) if error.io_error().is_some_and(is_not_utf8) => anyhow!(NOT_TEXT),
                Ok(error) => error.into(),
                Err(error) => invalid(&error.info(), *error.marker()),
            },
        }
    }
}

fn invalid(fault: &str, position: Marker) -> anyhow::Error {
    anyhow!("invalid YAML: {fault} at line {}, column {}", position.line(), position.col() + 1)
}

fn is_not_utf8(error: &io::Error) -> bool {
    error.kind() == io::ErrorKind::InvalidData
}

impl de::Error for Error {
    fn custom<T: fmt::Display>(fault: T) -> Self {
        Self::Content(fault.to_string())
    }
}
