//! Leaving out the containers' logs that `kubectl cluster-info dump` prints between its lists.

use std::io::{self, BufRead, BufReader, Read};

const START: &[u8] = b"==== START logs for container ";
const END: &[u8] = b"==== END logs for container ";
/// A longer line is handled in pieces.
const MAX_PIECE: u64 = 1 << 16;

/// The text with each log's lines empty, so that errors keep their line numbers.
pub struct WithoutLogs<R> {
    text: BufReader<R>,
    piece: Vec<u8>,
    /// How much of `piece` has been read.
    position: usize,
    is_at_line_start: bool,
    is_in_log: bool,
}

impl<R: Read> WithoutLogs<R> {
    pub fn new(text: R) -> Self {
        let text = BufReader::with_capacity(MAX_PIECE as usize, text);
        Self { text, piece: Vec::new(), position: 0, is_at_line_start: true, is_in_log: false }
    }

    /// Reads the next piece, and tells whether the text had any left.
    fn next_piece(&mut self) -> io::Result<bool> {
        self.piece.clear();
        self.position = 0;
        let length = self.text.by_ref().take(MAX_PIECE).read_until(b'\n', &mut self.piece)?;
        self.is_in_log |= self.is_at_line_start && self.piece.starts_with(START);
        self.is_at_line_start = self.piece.ends_with(b"\n");
        if self.is_in_log {
            // A log need not end its last line.
            self.is_in_log = !self.piece.windows(END.len()).any(|window| window == END);
            self.piece.retain(|byte| *byte == b'\n');
        }
        Ok(length > 0)
    }
}

impl<R: Read> Read for WithoutLogs<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut filled = 0;
        while filled < buffer.len() && (self.position < self.piece.len() || self.next_piece()?) {
            let count = (&self.piece[self.position..]).read(&mut buffer[filled..])?;
            self.position += count;
            filled += count;
        }
        Ok(filled)
    }
}
