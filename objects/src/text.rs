//! Keeping text from users and plugins as text.

use std::io::{self, Write};

fn is_unsafe(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// At most `limit` bytes of `text`, with whatever could drive a terminal or forge a line escaped.
pub fn printable(text: &str, limit: usize) -> String {
    let mut out = String::with_capacity(text.len().min(limit));
    for c in text.chars() {
        if is_unsafe(c) {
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

/// Takes serde_json's output, and escapes the unsafe characters that JSON allows in a string.
pub struct PrintableJson<W>(pub W);

impl<W: Write> Write for PrintableJson<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        // serde_json never splits a character between two writes.
        let text = str::from_utf8(bytes).map_err(io::Error::other)?;
        let mut done = 0;
        for (at, c) in text.char_indices().filter(|(_, c)| *c > ' ' && is_unsafe(*c)) {
            write!(self.0, "{}\\u{:04x}", &text[done..at], u32::from(c))?;
            done = at + c.len_utf8();
        }
        self.0.write_all(&bytes[done..])?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

#[cfg(test)]
mod tests {
    use super::{PrintableJson, printable};

    #[test]
    fn json_keeps_its_meaning_and_shows_no_control() {
        let (text, mut out) = ("a\x1b\x7f\u{9b}2J\u{202e}é\n", PrintableJson(Vec::new()));
        serde_json::to_writer_pretty(&mut out, &[text]).unwrap();
        assert_eq!(str::from_utf8(&out.0).unwrap(), "[\n  \"a\\u001b\\u007f\\u009b2J\\u202eé\\n\"\n]");
        assert_eq!(serde_json::from_slice::<[String; 1]>(&out.0).unwrap(), [text]);
    }

    #[test]
    fn escapes_are_shown_and_long_text_is_cut_between_characters() {
        assert_eq!(printable("a\x1b[2J\nb\u{202e}é", 99), r"a\u{1b}[2J\nb\u{202e}é");
        assert_eq!(printable("éééééé", 9), "éé ...");
    }
}
