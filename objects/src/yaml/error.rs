use std::{fmt, io};

use granit_parser::{Marker, ScanError};
use serde::de;

use super::text::NOT_TEXT;

/// Why a file cannot be read, with the line at fault.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("invalid YAML: {fault} at line {line}, column {column}")]
    Invalid { fault: String, line: usize, column: usize },
    #[error("{limit} at line {line}")]
    Limit { limit: &'static str, line: usize },
    #[error("{NOT_TEXT}")]
    NotText,
    #[error("{0}")]
    Unreadable(String),
}

/// An error that has no position yet, because serde's visitors know none.
#[derive(Debug, thiserror::Error)]
pub enum Fault {
    #[error(transparent)]
    Parser(#[from] ScanError),
    #[error("{0}")]
    Limit(&'static str),
    #[error("{0}")]
    Content(String),
}

impl Fault {
    pub fn at(self, last_token: Marker) -> Error {
        let invalid = |fault, at: Marker| Error::Invalid { fault, line: at.line(), column: at.col() + 1 };
        match self {
            Self::Limit(limit) => Error::Limit { limit, line: last_token.line() },
            Self::Content(fault) => invalid(fault, last_token),
            Self::Parser(error) => match error.try_into_input_io_error() {
                Ok(error) if error.io_error().is_some_and(is_not_utf8) => Error::NotText,
                Ok(error) => Error::Unreadable(error.to_string()),
                Err(error) => invalid(error.info(), *error.marker()),
            },
        }
    }
}

fn is_not_utf8(error: &io::Error) -> bool {
    error.kind() == io::ErrorKind::InvalidData
}

impl de::Error for Fault {
    fn custom<T: fmt::Display>(fault: T) -> Self {
        Self::Content(fault.to_string())
    }
}
