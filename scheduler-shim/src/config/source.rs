//! `guestURL`.

use std::fmt;
use std::path::PathBuf;

use anyhow::{Result, bail};

/// Where a module comes from.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Source {
    File(PathBuf),
    /// An `http://` or `https://` URL.
    Http(String),
    /// A reference, without `oci://`.
    Oci(String),
}

impl Source {
    pub(super) fn parse(url: &str) -> Result<Self> {
        Ok(match url.split_once("://").filter(|(_, rest)| !rest.is_empty()) {
            Some(("file", path)) => Self::File(path.into()),
            Some(("http" | "https", _)) => Self::Http(url.into()),
            Some(("oci", reference)) => Self::Oci(reference.into()),
            _ => bail!("guestURL: {url:?} is not like file://PATH, https://HOST/PATH or oci://REGISTRY/NAME:TAG"),
        })
    }

    /// The URL as it was written, with any password or token.
    pub fn url(&self) -> String {
        if let Self::Http(url) = self { url.clone() } else { self.to_string() }
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(path) => path.display().fmt(f),
            // A login, or the query of a signed URL, must stay out of the log.
            Self::Http(url) => match reqwest::Url::parse(url) {
                Ok(url) => write!(f, "{}{}", url.origin().ascii_serialization(), url.path()),
                Err(_) => f.write_str("an invalid URL"),
            },
            Self::Oci(reference) => write!(f, "oci://{reference}"),
        }
    }
}
