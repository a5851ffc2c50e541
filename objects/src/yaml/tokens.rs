//! The parser's events, with each alias replaced by what its anchor names.

use std::collections::HashMap;
use std::io::{BufReader, Read};
use std::ops::Range;

use granit_parser::{Event, Marker, ParseResult, Parser};
use serde::de::Error as _;

use super::error::Fault;
use super::scalar::Scalar;
use super::text::Characters;

/// The most levels that a visitor is led into. A value that is skipped does not count.
const MAX_DEPTH: usize = 128;
/// The API server takes 10,000 levels, and kubectl prints them in block style, within a list.
const MAX_SKIPPED_DEPTH: usize = 10_100;
/// The most that one document may spend on tokens that are kept, repeated or merged.
const MAX_DOCUMENT_BYTES: usize = 128 << 20;
/// What a token counts for in `MAX_DOCUMENT_BYTES`, beside its text.
const TOKEN_BYTES: usize = 64;
/// What a file's aliases may expand to at its start, and for each character read since.
const FREE_ALIAS_BYTES: usize = 32 << 20;
const ALIAS_BYTES_PER_CHARACTER: usize = 4;
/// What a token counts for in an alias's expansion, beside its text.
const ALIAS_TOKEN_BYTES: usize = 4;

#[derive(Clone)]
pub enum Token {
    Scalar(Scalar),
    SequenceStart,
    MappingStart,
    /// Closes a sequence or a mapping.
    End,
}

impl Token {
    fn text_length(&self) -> usize {
        match self {
            Self::Scalar(scalar) => scalar.text().len(),
            _ => 0,
        }
    }
}

pub struct Tokens<'a> {
    events: Box<dyn Iterator<Item = ParseResult<'static>> + 'a>,
    position: Marker,
    depth: usize,
    anchors: Anchors,
    /// What is left to give of an alias, in `anchors.kept`.
    alias: Range<usize>,
    /// What the whole file's aliases have expanded to.
    alias_bytes: usize,
    open_merges: usize,
}

impl<'a> Tokens<'a> {
    pub fn new(text: impl Read + 'a) -> Self {
        let characters = Characters::new(BufReader::with_capacity(1 << 16, text));
        let options = granit_parser::options! { emit_comments: false, block_nesting_limit: MAX_SKIPPED_DEPTH };
        Self {
            events: Box::new(Parser::new_from_fallible_iter_with_options(characters, options)),
            position: Marker::default(),
            depth: 0,
            anchors: Anchors::default(),
            alias: 0..0,
            alias_bytes: 0,
            open_merges: 0,
        }
    }

    pub fn position(&self) -> Marker {
        self.position
    }

    /// Tells whether there is another document.
    pub fn start_document(&mut self) -> Result<bool, Fault> {
        self.anchors = Anchors::default();
        for parsed in &mut self.events {
            if let (Event::DocumentStart(..), _) = parsed? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// A merge is held whole until its mapping ends, so its tokens count towards the document's limit.
    pub fn enter_merge(&mut self) {
        self.open_merges += 1;
    }

    pub fn leave_merge(&mut self) {
        self.open_merges -= 1;
    }

    pub fn next(&mut self) -> Result<Token, Fault> {
        self.next_within(MAX_DEPTH)
    }

    /// Passes over the rest of the sequence or mapping that has just begun.
    pub fn skip_to_end(&mut self) -> Result<(), Fault> {
        let depth = self.depth;
        while self.depth >= depth {
            self.next_within(MAX_SKIPPED_DEPTH)?;
        }
        Ok(())
    }

    fn next_within(&mut self, max_depth: usize) -> Result<Token, Fault> {
        let token = if self.alias.is_empty() { self.parse()? } else { self.repeat()? };
        match token {
            Token::Scalar(_) => {}
            Token::SequenceStart | Token::MappingStart => self.depth += 1,
            Token::End => self.depth -= 1,
        }
        if self.depth > max_depth {
            return Err(Fault::Limit("it is nested too deeply"));
        }
        self.anchors.keep(&token, self.depth)?;
        Ok(token)
    }

    fn parse(&mut self) -> Result<Token, Fault> {
        let (event, span) = self.events.next().ok_or_else(|| Fault::custom("it ends too soon"))??;
        self.position = span.start;
        if let Some(id) = event.anchor_id() {
            self.anchors.open(id, self.depth);
        }
        let token = match event {
            Event::Scalar(value, style, _, tag) => Token::Scalar(Scalar::new(value.into(), style, tag.as_deref())?),
            Event::SequenceStart(..) => Token::SequenceStart,
            Event::MappingStart(..) => Token::MappingStart,
            Event::SequenceEnd | Event::MappingEnd => Token::End,
            Event::Alias(anchor_id) => {
                let named = self.anchors.closed.get(&anchor_id);
                self.alias = named.ok_or_else(|| Fault::custom("an alias is inside its own anchor"))?.clone();
                return self.repeat();
            }
            _ => return Err(Fault::custom("a value is missing")),
        };
        if self.open_merges > 0 {
            self.anchors.spend(&token)?;
        }
        Ok(token)
    }

    fn repeat(&mut self) -> Result<Token, Fault> {
        let token = self.anchors.kept[self.alias.start].clone();
        self.alias.start += 1;
        self.anchors.spend(&token)?;
        self.alias_bytes += ALIAS_TOKEN_BYTES + token.text_length();
        if self.alias_bytes > FREE_ALIAS_BYTES + ALIAS_BYTES_PER_CHARACTER * self.position.index() {
            return Err(Fault::Limit("its aliases expand to many times the size of the file"));
        }
        Ok(token)
    }
}

/// The anchors of one document.
#[derive(Default)]
struct Anchors {
    /// The tokens of all anchored nodes.
    kept: Vec<Token>,
    /// The anchors whose nodes are still being read, outermost first.
    open: Vec<OpenAnchor>,
    /// Where each other anchor's node is in `kept`.
    closed: HashMap<usize, Range<usize>>,
    spent_bytes: usize,
}

struct OpenAnchor {
    id: usize,
    depth: usize,
    start: usize,
}

impl Anchors {
    fn open(&mut self, id: usize, depth: usize) {
        self.open.push(OpenAnchor { id, depth, start: self.kept.len() });
    }

    /// `depth` is the depth after the token.
    fn keep(&mut self, token: &Token, depth: usize) -> Result<(), Fault> {
        if self.open.is_empty() {
            return Ok(());
        }
        self.spend(token)?;
        self.kept.push(token.clone());
        if let Some(anchor) = self.open.pop_if(|anchor| anchor.depth == depth) {
            self.closed.insert(anchor.id, anchor.start..self.kept.len());
        }
        Ok(())
    }

    fn spend(&mut self, token: &Token) -> Result<(), Fault> {
        self.spent_bytes += TOKEN_BYTES + token.text_length();
        if self.spent_bytes > MAX_DOCUMENT_BYTES {
            return Err(Fault::Limit("its aliases expand too far"));
        }
        Ok(())
    }
}
