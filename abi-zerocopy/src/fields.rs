//! Numbers in the fields of records. All are little-endian, and a partial number at the end is dropped.

pub(crate) fn numbers(field: &[u8]) -> impl Iterator<Item = u32> + use<'_> {
    field.as_chunks().0.iter().map(|number| u32::from_le_bytes(*number))
}

pub(crate) fn bytes(numbers: impl IntoIterator<Item = u32>) -> Vec<u8> {
    numbers.into_iter().flat_map(u32::to_le_bytes).collect()
}

pub(crate) fn wide_numbers(field: &[u8]) -> impl Iterator<Item = i64> + use<'_> {
    field.as_chunks().0.iter().map(|number| i64::from_le_bytes(*number))
}
