//! The parser takes single characters, but they are decoded fastest by the line.

use std::io::{self, BufRead};

use granit_parser::ErrorKind;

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
        // Files that are joined keep their byte-order marks.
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
