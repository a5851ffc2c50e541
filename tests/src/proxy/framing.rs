//! How a watch sends its events.

use std::io::{self, BufRead};

use crate::json;

const PROTOBUF: &str = "application/vnd.kubernetes.protobuf";

#[derive(Clone, Copy)]
pub enum Framing {
    /// JSON, one event to a line.
    Lines,
    /// Protobuf, each event after its length.
    Frames,
}

/// The body of an injected failure.
pub fn status(code: u16) -> serde_json::Value {
    json!({"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": code, "message": format!("injected {code}")})
}

/// A protobuf field of fewer than 128 bytes.
fn short_field(number: u8, value: &[u8]) -> Vec<u8> {
    [&[number << 3 | 2, value.len() as u8], value].concat()
}

impl Framing {
    pub fn of(content_type: &str) -> Self {
        if content_type.starts_with(PROTOBUF) { Self::Frames } else { Self::Lines }
    }

    /// `None` at the end of the watch.
    pub fn read(self, watch: &mut impl BufRead) -> io::Result<Option<Vec<u8>>> {
        if watch.fill_buf()?.is_empty() {
            return Ok(None);
        }
        let mut event = Vec::new();
        match self {
            Self::Lines => {
                watch.read_until(b'\n', &mut event)?;
                event.pop();
            }
            Self::Frames => {
                let mut length = [0; 4];
                watch.read_exact(&mut length)?;
                event.resize(u32::from_be_bytes(length) as usize, 0);
                watch.read_exact(&mut event)?;
            }
        }
        Ok(Some(event))
    }

    pub fn wrap(self, event: &[u8]) -> Vec<u8> {
        match self {
            Self::Lines => [event, b"\n"].concat(),
            Self::Frames => [&(event.len() as u32).to_be_bytes(), event].concat(),
        }
    }

    pub fn is_bookmark(self, event: &[u8]) -> bool {
        match self {
            Self::Lines => event.starts_with(br#"{"type":"BOOKMARK""#),
            Self::Frames => event.starts_with(&short_field(1, b"BOOKMARK")),
        }
    }

    pub fn error_event(self, code: u16) -> Vec<u8> {
        match self {
            Self::Lines => json!({"type": "ERROR", "object": status(code)}).to_string().into(),
            Self::Frames => {
                let code_field = vec![6 << 3, code as u8 | 0x80, (code >> 7) as u8];
                let status = [short_field(3, format!("injected {code}").as_bytes()), code_field].concat();
                let enveloped = [b"k8s\0".to_vec(), short_field(2, &status)].concat();
                [short_field(1, b"ERROR"), short_field(2, &short_field(1, &enveloped))].concat()
            }
        }
    }
}
