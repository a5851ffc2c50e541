//! From a file's bytes to the characters that the parser takes.

use std::io::{self, BufRead, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;
use granit_parser::ErrorKind;

pub const NOT_TEXT: &str = "it is not text in UTF-8, or in UTF-16 with a byte-order mark";

/// A file's text in UTF-8, without a byte-order mark. Invalid UTF-8 is passed on, for the parser to refuse.
pub fn decode(bytes: impl Read) -> impl Read {
    DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes)
}

/// The parser takes single characters, but they are decoded fastest by the line.
pub struct Characters<R> {
    text: R,
    line: String,
    /// How much of `line` has been taken.
    position: usize,
}

impl<R: BufRead> Characters<R> {
    pub fn new(text: R) -> Self {
        Self { text, line: String::new(), position: 0 }
    }

    #[cold]
    fn read_line(&mut self) -> io::Result<()> {
        self.line.clear();
        self.position = 0;
        self.text.read_line(&mut self.line)?;
        // `cat` leaves a mark at the start of each file that it joins. kubectl takes that, but the parser does not.
        self.position = self.line.len() - self.line.trim_start_matches('\u{feff}').len();
        Ok(())
    }
}

impl<R: BufRead> Iterator for Characters<R> {
    type Item = Result<char, ErrorKind>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        if self.position == self.line.len()
            && let Err(error) = self.read_line()
        {
            return Some(Err(ErrorKind::InputIo { error: error.into() }));
        }
        let character = self.line[self.position..].chars().next()?;
        self.position += character.len_utf8();
        Some(Ok(character))
    }
}
