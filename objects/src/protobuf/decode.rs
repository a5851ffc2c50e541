//! Writing an encoded object as JSON, so that one set of parsers reads both.
//!
//! The JSON is the API server's, without its nulls. Nothing is dropped unseen: a field that the schema lacks is an error.

use serde::Serialize;
use serde_json::value::RawValue;

use super::schema::{Field, Kind, SCHEMA, Shape};
use super::time::rfc3339;
use super::wire::{self, int, value_of};

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Undecodable {
    #[error("field {number} of {message} is unknown")]
    UnknownField { message: &'static str, number: u32 },
    #[error("the protobuf is malformed")]
    Malformed,
}

use Undecodable::Malformed;

/// Takes a bare `core/v1` Pod. As in kube-scheduler, its managed fields are left out: they can be half of it.
pub fn decode_pod(bytes: &[u8]) -> Result<String, Undecodable> {
    Writer::object(SCHEMA.pod, bytes, Some("managedFields"))
}

/// Takes a bare `core/v1` Node.
pub fn decode_node(bytes: &[u8]) -> Result<String, Undecodable> {
    Writer::object(SCHEMA.node, bytes, None)
}

struct Writer {
    json: Vec<u8>,
    left_out: Option<&'static str>,
}

/// Whether Go would write no value, or null.
fn is_absent(field: &Field, value: &[u8]) -> bool {
    match field.kind {
        Kind::Time | Kind::FieldsV1 => value.is_empty(),
        Kind::String => field.shape == Shape::OmitEmpty && value.is_empty(),
        Kind::Bool | Kind::Int32 | Kind::Int64 => field.shape == Shape::OmitEmpty && int(value) == 0,
        Kind::Quantity | Kind::IntOrString | Kind::Message(_) => false,
    }
}

/// Takes the next value if it belongs to the same field.
fn take_repeat<'a>(bytes: &mut &'a [u8], number: u32) -> Option<&'a [u8]> {
    let mut rest = *bytes;
    let next = wire::Field::take(&mut rest).filter(|next| next.number == number)?;
    *bytes = rest;
    Some(next.value)
}

impl Writer {
    fn object(message: usize, bytes: &[u8], left_out: Option<&'static str>) -> Result<String, Undecodable> {
        let mut writer = Self { json: Vec::with_capacity(2 * bytes.len()), left_out };
        writer.value(Kind::Message(message), bytes)?;
        String::from_utf8(writer.json).map_err(|_| Malformed)
    }

    /// Go writes fields in the order of their numbers, so each of the schema's is looked at once.
    fn fields(&mut self, message: usize, mut bytes: &[u8]) -> Result<(), Undecodable> {
        let mut later_fields = SCHEMA.messages[message].iter();
        while !bytes.is_empty() {
            let wire::Field { number, value } = wire::Field::take(&mut bytes).ok_or(Malformed)?;
            let Some(field) = later_fields.find(|field| field.number == number) else {
                return Err(Undecodable::UnknownField { message: SCHEMA.names[message], number });
            };
            let repeats = std::iter::from_fn(|| take_repeat(&mut bytes, number));
            match (field.name, field.kind) {
                (None, Kind::Message(inlined)) => self.fields(inlined, value)?,
                (Some(name), _) if field.name != self.left_out => self.field(name, field, value, repeats)?,
                _ => repeats.for_each(drop),
            }
        }
        Ok(())
    }

    fn field<'a>(
        &mut self,
        name: &str,
        field: &Field,
        first: &'a [u8],
        repeats: impl Iterator<Item = &'a [u8]>,
    ) -> Result<(), Undecodable> {
        if is_absent(field, first) {
            return Ok(());
        }
        self.separate();
        for part in [b"\"", name.as_bytes(), b"\":"] {
            self.json.extend_from_slice(part);
        }
        let values = std::iter::once(first).chain(repeats);
        match field.shape {
            Shape::Repeated => self.list(field.kind, values),
            Shape::Map => self.map(field.kind, values),
            Shape::Always | Shape::OmitEmpty | Shape::Optional => self.value(field.kind, first),
        }
    }

    fn list<'a>(&mut self, kind: Kind, items: impl Iterator<Item = &'a [u8]>) -> Result<(), Undecodable> {
        self.json.push(b'[');
        for item in items {
            self.separate();
            self.value(kind, item)?;
        }
        self.json.push(b']');
        Ok(())
    }

    fn map<'a>(&mut self, kind: Kind, entries: impl Iterator<Item = &'a [u8]>) -> Result<(), Undecodable> {
        self.json.push(b'{');
        for entry in entries {
            self.separate();
            self.value(Kind::String, value_of(entry, 1).ok_or(Malformed)?)?;
            self.json.push(b':');
            self.value(kind, value_of(entry, 2).ok_or(Malformed)?)?;
        }
        self.json.push(b'}');
        Ok(())
    }

    fn value(&mut self, kind: Kind, bytes: &[u8]) -> Result<(), Undecodable> {
        let part = |number| value_of(bytes, number).ok_or(Malformed);
        match kind {
            Kind::String => self.put(String::from_utf8_lossy(bytes)),
            Kind::Bool => self.put(int(bytes) != 0),
            Kind::Int32 | Kind::Int64 => self.put(int(bytes)),
            Kind::Quantity => self.value(Kind::String, part(1)?),
            Kind::Time => self.put(rfc3339(int(part(1)?)).ok_or(Malformed)?),
            Kind::IntOrString if int(part(1)?) == 0 => self.value(Kind::Int32, part(2)?),
            Kind::IntOrString => self.value(Kind::String, part(3)?),
            // It is parsed first, because a client's bytes must not reach into the rest of the object.
            Kind::FieldsV1 => self.put(serde_json::from_slice::<&RawValue>(part(1)?).map_err(|_| Malformed)?),
            Kind::Message(message) => {
                self.json.push(b'{');
                self.fields(message, bytes)?;
                self.json.push(b'}');
                Ok(())
            }
        }
    }

    fn put(&mut self, value: impl Serialize) -> Result<(), Undecodable> {
        serde_json::to_writer(&mut self.json, &value).map_err(|_| Malformed)
    }

    fn separate(&mut self) {
        if !matches!(self.json.last(), Some(b'{' | b'[')) {
            self.json.push(b',');
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::protobuf::encode_pod;

    fn round_trip(pod: &Value) -> Value {
        decode_pod(&encode_pod(pod)).unwrap().parse().unwrap()
    }

    #[test]
    fn empty_values_stay_where_json_has_them() {
        let container = json!({"name": "", "args": ["", "\"\n"], "resources": {}});
        let pod = json!({
            "metadata": {"labels": {"a": ""}, "deletionTimestamp": "9999-12-31T23:59:59Z"},
            "spec": {"containers": [container], "priority": -1, "enableServiceLinks": false, "affinity": {}},
            "status": {},
        });
        assert_eq!(round_trip(&pod), pod);
    }

    #[test]
    fn fields_of_later_releases_are_read() {
        let spec = json!({"schedulingGroup": {"podGroupName": "a"}});
        let pod = json!({"metadata": {}, "spec": spec, "status": {"allocatedResources": {"cpu": "1"}}});
        assert_eq!(round_trip(&pod), pod);
    }

    #[test]
    fn an_unknown_field_is_named() {
        let error = decode_pod(b"\x12\x03\x9a\x06\x00").unwrap_err();
        assert_eq!(error.to_string(), "field 99 of PodSpec is unknown");
    }

    #[test]
    fn any_bytes_give_json_or_an_error() {
        let node = json!({"metadata": {"name": "a", "managedFields": [{"fieldsV1": {"f:a": {}}}]}});
        let encoded = crate::protobuf::encode_node(&node);
        for position in 0..encoded.len() {
            for byte in [0, 1, b'"', b'}', 0x80, 0xff] {
                let mut damaged = encoded.clone();
                damaged[position] = byte;
                assert!(decode_node(&damaged).ok().is_none_or(|json| json.parse::<Value>().is_ok()));
            }
        }
    }
}
