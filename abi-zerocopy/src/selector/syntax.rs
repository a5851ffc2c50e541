//! What Kubernetes allows in a label.

/// Whether `text` is a valid label key or resource name, such as `zone` or `example.com/zone`.
pub fn is_qualified_name(text: &str) -> bool {
    let name = match text.split_once('/') {
        Some((prefix, name)) if is_dns_subdomain(prefix) => name,
        _ => text,
    };
    !name.is_empty() && is_label_value(name)
}

pub fn is_label_value(text: &str) -> bool {
    text.is_empty() || (text.len() <= 63 && is_word(text, u8::is_ascii_alphanumeric, b"-_."))
}

/// Whether the text can be the name of most kinds of object.
pub fn is_dns_subdomain(text: &str) -> bool {
    let is_lowercase_or_digit = |byte: &u8| byte.is_ascii_lowercase() || byte.is_ascii_digit();
    text.len() <= 253 && text.split('.').all(|part| is_word(part, is_lowercase_or_digit, b"-"))
}

/// Whether `text` is made of letters, with `punctuation` allowed anywhere but at its ends.
fn is_word(text: &str, is_letter: impl Fn(&u8) -> bool, punctuation: &[u8]) -> bool {
    let bytes = text.as_bytes();
    bytes.first().is_some_and(&is_letter)
        && bytes.last().is_some_and(&is_letter)
        && bytes.iter().all(|byte| is_letter(byte) || punctuation.contains(byte))
}
