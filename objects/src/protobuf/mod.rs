//! Kubernetes' protobuf encoding of Pods and Nodes, to and from the API server's JSON.
//!
//! Encoded bytes match Go's, down to the empty values of non-pointer fields, because guests
//! dereference those unchecked. A value of the wrong type counts as absent, and unknown keys are
//! dropped. [`Message`] edits any object that the API server has encoded.

mod decode;
mod encode;
mod field_set;
mod message;
mod schema;
mod time;
pub mod wire;

pub use self::decode::{Undecodable, decode_node, decode_pod};
pub use self::encode::{encode_node, encode_node_list, encode_pod};
pub use self::message::{ENVELOPED, Enveloped, MAGIC, Message, open_envelope};
