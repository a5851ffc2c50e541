//! Kubernetes' protobuf encoding of Pods and Nodes, made from the API server's JSON.
//!
//! The bytes match Go's, down to the empty values of non-pointer fields, because guests
//! dereference those unchecked. A value of the wrong type counts as absent, and unknown keys are
//! dropped. [`Message`] edits any object that the API server has encoded.

mod encode;
mod field_set;
mod message;
mod schema;
mod wire;

pub use self::encode::{encode_node, encode_node_list, encode_pod};
pub use self::message::{Enveloped, Message};
