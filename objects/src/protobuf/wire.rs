//! Protobuf's wire format.

const VARINT: u64 = 0;
const FIXED_64: u64 = 1;
const LENGTH_DELIMITED: u64 = 2;
const FIXED_32: u64 = 5;

fn put_varint(out: &mut Vec<u8>, mut value: u64) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

fn put_tag(out: &mut Vec<u8>, number: u32, wire_type: u64) {
    put_varint(out, (u64::from(number) << 3) | wire_type);
}

pub(super) fn put_int(out: &mut Vec<u8>, number: u32, value: i64) {
    put_tag(out, number, VARINT);
    put_varint(out, value.cast_unsigned());
}

pub(super) fn put_bytes(out: &mut Vec<u8>, number: u32, bytes: &[u8]) {
    put_tag(out, number, LENGTH_DELIMITED);
    put_varint(out, bytes.len() as u64);
    out.extend_from_slice(bytes);
}

pub(super) fn put_nested(out: &mut Vec<u8>, number: u32, body: impl FnOnce(&mut Vec<u8>)) {
    put_tag(out, number, LENGTH_DELIMITED);
    let start = out.len();
    body(out);
    // The length is known only now: append it, then move it in front of the body.
    let len = out.len() - start;
    put_varint(out, len as u64);
    let width = out.len() - start - len;
    out[start..].rotate_right(width);
}

/// What comes before a field's value.
pub struct Header {
    pub number: u32,
    /// Of the value, in bytes.
    pub length: usize,
}

impl Header {
    /// `None` if the bytes end too soon, or start with no field.
    pub fn take(bytes: &mut &[u8]) -> Option<Self> {
        let tag = take_varint(bytes)?;
        let length = match tag & 7 {
            VARINT => varint_length(bytes)?,
            FIXED_64 => 8,
            LENGTH_DELIMITED => take_varint(bytes)?.try_into().ok()?,
            FIXED_32 => 4,
            _ => return None,
        };
        Some(Self { number: (tag >> 3).try_into().ok()?, length })
    }
}

pub struct Field<'a> {
    pub number: u32,
    pub value: &'a [u8],
}

impl<'a> Field<'a> {
    /// `None` if the bytes start with no whole field.
    pub fn take(bytes: &mut &'a [u8]) -> Option<Self> {
        let Header { number, length } = Header::take(bytes)?;
        Some(Self { number, value: bytes.split_off(..length)? })
    }
}

/// The first value of a message's field, which is empty if the field is absent. `None` if the bytes are no message.
pub fn value_of(mut message: &[u8], number: u32) -> Option<&[u8]> {
    while !message.is_empty() {
        let field = Field::take(&mut message)?;
        if field.number == number {
            return Some(field.value);
        }
    }
    Some(&[])
}

/// Reads the value of an integer or a bool. That of an absent field is 0.
pub fn int(mut value: &[u8]) -> i64 {
    take_varint(&mut value).unwrap_or(0).cast_signed()
}

fn varint_length(bytes: &[u8]) -> Option<usize> {
    Some(bytes.iter().take(10).position(|byte| *byte < 0x80)? + 1)
}

fn take_varint(bytes: &mut &[u8]) -> Option<u64> {
    let groups = bytes.split_off(..varint_length(bytes)?)?;
    Some(groups.iter().rev().fold(0, |value, group| value << 7 | u64::from(group & 0x7f)))
}
