//! Comparing short strings.

/// Whether two strings are equal. WebAssembly has no `memcmp`, and Rust's goes byte by byte.
#[inline]
pub(crate) fn same(a: &str, b: &str) -> bool {
    if cfg!(target_arch = "wasm32") { same_by_words(a.as_bytes(), b.as_bytes()) } else { a == b }
}

#[inline]
fn same_by_words(a: &[u8], b: &[u8]) -> bool {
    if a.len() != b.len() {
        return false;
    }
    // Keys share prefixes, so the last word comes first. It also covers what whole words leave.
    match (a.last_chunk::<8>(), b.last_chunk::<8>()) {
        (Some(a_end), Some(b_end)) => {
            a_end == b_end && a.as_chunks::<8>().0.iter().zip(b.as_chunks().0).all(|(a, b)| a == b)
        }
        _ => a.iter().zip(b).all(|(a, b)| a == b),
    }
}

#[cfg(test)]
mod tests {
    use super::same_by_words;

    #[test]
    fn a_difference_is_found_at_every_length_and_position() {
        for len in 0..40 {
            let text = vec![b'a'; len];
            assert!(same_by_words(&text, &text) && !same_by_words(&text, &vec![b'a'; len + 1]));
            for at in 0..len {
                let mut other = text.clone();
                other[at] = b'b';
                assert!(!same_by_words(&text, &other), "{len} {at}");
            }
        }
    }
}
