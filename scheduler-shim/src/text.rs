//! Keeping text from users and plugins as text.

/// At most `limit` bytes of `text`, with whatever could drive a terminal or forge a line escaped.
pub fn printable(text: &str, limit: usize) -> String {
    let mut out = String::with_capacity(text.len().min(limit));
    for c in text.chars() {
        let reorders = matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if c.is_control() || reorders {
            out.extend(c.escape_default())
        } else {
            out.push(c)
        }
        if out.len() > limit {
            out.truncate(out.floor_char_boundary(limit.saturating_sub(4)));
            out.push_str(" ...");
            break;
        }
    }
    out
}

#[cfg(test)]
mod tests {
    use super::printable;

    #[test]
    fn escapes_are_shown_and_long_text_is_cut_between_characters() {
        assert_eq!(printable("a\x1b[2J\nb\u{202e}é", 99), r"a\u{1b}[2J\nb\u{202e}é");
        assert_eq!(printable("éééééé", 9), "éé ...");
    }
}
