use std::cell::RefCell;
use std::io::{ErrorKind, Read};

use anyhow::{Context, Result, anyhow};
use serde::de::{self, Deserialize, Deserializer};
use serde_saphyr::budget::BudgetBreach;
use serde_saphyr::{DuplicateKeyPolicy, Options, UserMessageFormatter};

use super::document;
use super::reader::Reader;
use crate::input::picker::Picker;

pub const NOT_TEXT: &str = "it is not text in UTF-8, or in UTF-16 with a byte-order mark";
const NO_READER: &str = "no YAML file is being read";

thread_local! {
    /// serde-saphyr takes no seed for a stream of documents, so this is how [`Document`] reaches the picker.
    static READER: RefCell<Option<Reader>> = const { RefCell::new(None) };
}

/// A document that has been read to the end, with the picker's fault in it if there is one.
struct Document(Result<()>);

impl<'de> Deserialize<'de> for Document {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        READER.with_borrow_mut(|reader| {
            let reader = reader.as_mut().ok_or_else(|| de::Error::custom(NO_READER))?;
            document::read(deserializer, reader)?;
            Ok(Self(reader.picker.end_document()))
        })
    }
}

/// `size` bounds the length of the text.
pub fn read(text: impl Read, size: usize, picker: Picker) -> Result<Picker> {
    let allowance = size.saturating_mul(4).saturating_add(32 << 20);
    READER.set(Some(Reader::new(picker, allowance)));
    let result = read_documents(text, options(allowance));
    let reader = READER.take().context(NO_READER)?;
    result?;
    Ok(reader.picker)
}

fn read_documents(mut text: impl Read, options: Options) -> Result<()> {
    for document in serde_saphyr::read_with_options(&mut text, options) {
        let Document(picked) = document.map_err(|error| describe(&error))?;
        picked?;
    }
    Ok(())
}

/// The limits on a document's size go, since a dump is one document. Those on depth and on replaying aliases stay.
fn options(allowance: usize) -> Options {
    serde_saphyr::options! {
        budget: serde_saphyr::budget! {
            max_reader_input_bytes: None,
            max_events: usize::MAX,
            max_nodes: usize::MAX,
            max_merge_keys: usize::MAX,
            max_total_scalar_bytes: allowance,
            enforce_alias_anchor_ratio: false,
        },
        // The visitors warn of them.
        duplicate_keys: DuplicateKeyPolicy::PassThrough,
        legacy_octal_numbers: true,
        with_snippet: false,
    }
}

fn describe(error: &serde_saphyr::Error) -> anyhow::Error {
    let at = error.location().map(|at| format!(" at line {}", at.line())).unwrap_or_default();
    match error.budget_breach() {
        Some(BudgetBreach::Depth { .. }) => anyhow!("it is nested too deeply{at}"),
        Some(_) => anyhow!("its aliases expand too far{at}"),
        None if let serde_saphyr::Error::IOError { cause } = error => match cause.kind() {
            ErrorKind::InvalidData => anyhow!(NOT_TEXT),
            _ => anyhow!("{cause}"),
        },
        None => {
            let text = error.render_with_formatter(&UserMessageFormatter);
            // To YAML, `{{ .Values.name }}` is a mapping whose key is a mapping.
            let hint =
                if text.contains("expected string scalar") { " (is a {{ template }} not rendered?)" } else { "" };
            anyhow!("invalid YAML: {text}{hint}")
        }
    }
}
