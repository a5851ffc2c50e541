//! The file format:
//!
//! ```text
//! "BERTHAOT" | header length, u32 LE | header, JSON | code | SHA-256 of all that precedes
//! ```

use std::env::consts::{ARCH, OS};

use berth_module::REWRITE_VERSION;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

const MAGIC: &[u8; 8] = b"BERTHAOT";

/// Everything about this build that shapes compiled code. `aot` checks Wasmer's version and
/// compiles with these settings. Berth's own version is left out, so that an upgrade keeps the cache.
pub fn compiler_version() -> String {
    format!("wasmer-7.4.2 llvm-22 O3 canonical-nans rewrite-{REWRITE_VERSION} {ARCH}-{OS}")
}

/// What an artifact was made from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Header {
    /// The module's SHA-256.
    pub module: String,
    /// The module's file name, for people.
    pub name: String,
    pub compiler: String,
    pub cpu: String,
}

/// Why a file is not used.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Damage {
    #[error("it cannot be read: {0}")]
    Unreadable(String),
    #[error("it is not an artifact")]
    NotAnArtifact,
    #[error("its checksum is wrong")]
    Checksum,
    #[error("its name does not match its contents")]
    Misnamed,
    #[error("other users can write it")]
    Shared,
    #[error("it is an unfinished write")]
    Unfinished,
}

/// Compiled code whose checksum holds.
#[derive(Debug)]
pub struct Artifact {
    header: Header,
    code: Vec<u8>,
}

pub(crate) fn encode(header: &Header, code: &[u8]) -> Vec<u8> {
    let header = serde_json::json!(header).to_string();
    let mut bytes = [MAGIC, &(header.len() as u32).to_le_bytes()[..], header.as_bytes(), code].concat();
    bytes.extend(Sha256::digest(&bytes));
    bytes
}

impl Artifact {
    /// Crate-private, so that every `Artifact` comes from a trusted cache.
    pub(crate) fn decode(bytes: &[u8]) -> Result<Self, Damage> {
        let (header, code) = Header::split(bytes)?;
        Ok(Self { header, code: code.to_vec() })
    }

    pub fn header(&self) -> &Header {
        &self.header
    }

    pub fn code(&self) -> &[u8] {
        &self.code
    }
}

impl Header {
    /// Checks a file's bytes, and gives its header and its code.
    pub fn split(bytes: &[u8]) -> Result<(Self, &[u8]), Damage> {
        let (body, checksum) = bytes.split_last_chunk::<32>().ok_or(Damage::NotAnArtifact)?;
        let rest = body.strip_prefix(MAGIC).ok_or(Damage::NotAnArtifact)?;
        let (len, rest) = rest.split_first_chunk().ok_or(Damage::NotAnArtifact)?;
        let (header, code) = rest.split_at_checked(u32::from_le_bytes(*len) as usize).ok_or(Damage::Checksum)?;
        let header = serde_json::from_slice(header).map_err(|_| Damage::Checksum)?;
        if Sha256::digest(body)[..] != *checksum {
            return Err(Damage::Checksum);
        }
        Ok((header, code))
    }
}
