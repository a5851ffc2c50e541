//! Reading and editing an encoded message by field number. Each field that is not edited keeps its bytes, so an
//! edit needs no schema and loses nothing that a later Kubernetes has added.

use super::wire::{self, put_bytes};

/// What the API server puts before the envelope of an object.
pub const MAGIC: &[u8] = b"k8s\0";
/// The envelope's field that holds the object.
pub const ENVELOPED: u32 = 2;

#[derive(Clone, Default)]
pub struct Message {
    fields: Vec<Field>,
}

#[derive(Clone)]
struct Field {
    number: u32,
    /// With the tag.
    encoded: Vec<u8>,
    /// Where the value begins in `encoded`.
    start: usize,
}

impl Field {
    fn new(number: u32, value: &[u8]) -> Self {
        let mut encoded = Vec::new();
        put_bytes(&mut encoded, number, value);
        Self { number, start: encoded.len() - value.len(), encoded }
    }

    fn take(bytes: &mut &[u8]) -> Option<Self> {
        let whole = *bytes;
        let wire::Field { number, value } = wire::Field::take(bytes)?;
        let encoded = &whole[..whole.len() - bytes.len()];
        Some(Self { number, encoded: encoded.into(), start: encoded.len() - value.len() })
    }

    fn value(&self) -> &[u8] {
        &self.encoded[self.start..]
    }
}

impl Message {
    /// `None` if the bytes are no message.
    pub fn parse(mut bytes: &[u8]) -> Option<Self> {
        let mut fields = Vec::new();
        while !bytes.is_empty() {
            fields.push(Field::take(&mut bytes)?);
        }
        Some(Self { fields })
    }

    pub fn encode(&self) -> Vec<u8> {
        self.fields.iter().flat_map(|field| &field.encoded).copied().collect()
    }

    /// Each value at this path of field numbers, through any repeated fields.
    pub fn values_at(&self, path: &[u32]) -> Vec<Vec<u8>> {
        let Some((number, rest)) = path.split_first() else { return Vec::new() };
        let values = self.fields.iter().filter(|field| field.number == *number).map(Field::value);
        if rest.is_empty() {
            return values.map(Vec::from).collect();
        }
        values.filter_map(Self::parse).flat_map(|inner| inner.values_at(rest)).collect()
    }

    /// Replaces a field of strings or messages with these values.
    pub fn set(&mut self, number: u32, values: impl IntoIterator<Item = impl AsRef<[u8]>>) {
        self.fields.retain(|field| field.number != number);
        self.fields.extend(values.into_iter().map(|value| Field::new(number, value.as_ref())));
    }

    /// Edits the message in a field, which may be absent. `None` if the field holds something else.
    pub fn edit(&mut self, number: u32, edit: impl FnOnce(&mut Self)) -> Option<()> {
        let mut inner = Self::parse(&self.values_at(&[number]).concat())?;
        edit(&mut inner);
        self.set(number, [inner.encode()]);
        Some(())
    }
}

/// The object in a reply of the API server. `None` if the reply is not in protobuf.
pub fn open_envelope(reply: &[u8]) -> Option<&[u8]> {
    wire::value_of(reply.strip_prefix(MAGIC)?, ENVELOPED)
}

/// An object or a list, as the API server sends and takes it.
pub struct Enveloped {
    envelope: Message,
    object: Message,
}

impl Enveloped {
    /// `None` if the reply is not in protobuf.
    pub fn parse(reply: &[u8]) -> Option<Self> {
        let envelope = Message::parse(reply.strip_prefix(MAGIC)?)?;
        let object = Message::parse(&envelope.values_at(&[ENVELOPED]).pop()?)?;
        Some(Self { envelope, object })
    }

    pub fn object(&self) -> &Message {
        &self.object
    }

    pub fn object_mut(&mut self) -> &mut Message {
        &mut self.object
    }

    pub fn encode(mut self) -> Vec<u8> {
        self.envelope.set(ENVELOPED, [self.object.encode()]);
        [MAGIC, &self.envelope.encode()].concat()
    }
}

#[cfg(test)]
mod tests {
    use super::Message;

    /// A varint, a fixed32 and a fixed64 field, and then field 4: a message of a varint and the string "a".
    const ENCODED: &[u8] = b"\x08\x96\x01\x15abcd\x19abcdefgh\x22\x05\x08\x01\x12\x01a";

    #[test]
    fn an_edit_keeps_the_bytes_of_every_other_field() {
        let mut message = Message::parse(ENCODED).unwrap();
        assert_eq!(message.values_at(&[4, 2]), [b"a"]);
        message.edit(4, |inner| inner.set(2, ["b", "c"])).unwrap();
        assert_eq!(message.encode(), b"\x08\x96\x01\x15abcd\x19abcdefgh\x22\x08\x08\x01\x12\x01b\x12\x01c");
    }

    #[test]
    fn a_field_that_is_cut_short_is_refused() {
        let whole = Vec::from_iter((0..=ENCODED.len()).filter(|end| Message::parse(&ENCODED[..*end]).is_some()));
        assert_eq!(whole, [0, 3, 8, 17, 24]);
        assert!(Message::parse(b"\x12\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01").is_none());
    }
}
