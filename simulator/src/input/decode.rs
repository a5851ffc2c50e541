//! From YAML or JSON to objects. A list's items are taken one at a time, so that it is never a tree.

use std::cell::Cell;
use std::fmt;
use std::io::{BufReader, ErrorKind, Read};
use std::marker::PhantomData;

use anyhow::{Result, anyhow, ensure};
use serde::de::{self, Deserialize, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::Value;
use serde_saphyr::budget::BudgetBreach;
use serde_saphyr::{DuplicateKeyPolicy, UserMessageFormatter};

use super::json::{Fields, text};
use super::object::Object;

pub const NOT_TEXT: &str = "it is not text in UTF-8, or in UTF-16 with a byte-order mark";
/// The most that one object may hold. etcd takes 1.5 MiB unless told otherwise.
const MAX_OBJECT_BYTES: usize = 8 << 20;
/// More objects than a snapshot can hold. Each costs far more memory than its shortest text.
const MAX_ITEMS: usize = 2_000_000;
/// What a value counts for, beside its text.
const VALUE_BYTES: usize = 4;
/// The mappings in which the API server reads a key with no value as an empty string.
const STRING_MAPS: [&str; 4] = ["labels", "annotations", "nodeSelector", "matchLabels"];

/// A document, or an item of a list.
pub struct Entry {
    pub content: Content,
    /// With aliases expanded.
    bytes: usize,
}

pub enum Content {
    Empty,
    Scalar,
    Object(Box<Object>),
    List { api_version: String, kind: String, items: Vec<Entry> },
}

pub fn json(reader: impl Read, mut each: impl FnMut(Entry) -> Result<()>) -> Result<()> {
    let documents = serde_json::Deserializer::from_reader(BufReader::with_capacity(1 << 16, reader));
    let describe = |error: serde_json::Error| {
        // To JSON, a line of dashes is a number that goes wrong at the second one.
        let is_dashes = error.column() == 2 && error.to_string().starts_with("invalid number");
        let hint = if is_dashes { " (is it a ---? Remove it, or give the parts as separate files)" } else { "" };
        anyhow!("invalid JSON: {error}{hint}")
    };
    documents.into_iter().try_for_each(|document| each(document.map_err(describe)?))
}

/// `size` bounds the length of the text.
pub fn yaml(mut reader: impl Read, size: usize, mut each: impl FnMut(Entry) -> Result<()>) -> Result<()> {
    // The limits on a document's size go, since a dump is one document. Those on depth and on
    // replaying aliases stay.
    let mut allowance = size.saturating_mul(4).saturating_add(32 << 20);
    let options = serde_saphyr::options! {
        budget: serde_saphyr::budget! {
            max_reader_input_bytes: None,
            max_events: usize::MAX,
            max_nodes: usize::MAX,
            max_merge_keys: usize::MAX,
            max_total_scalar_bytes: allowance,
            enforce_alias_anchor_ratio: false,
        },
        // The visitors below tell harmless repeats from conflicts.
        duplicate_keys: DuplicateKeyPolicy::PassThrough,
        legacy_octal_numbers: true,
        emit_comments: false,
        with_snippet: false,
    };
    for document in serde_saphyr::read_with_options::<_, Entry>(&mut reader, options) {
        let document = document.map_err(|error| describe(&error))?;
        ensure!(document.bytes <= allowance, "its aliases expand to many times the size of the file");
        allowance -= document.bytes;
        each(document)?;
    }
    Ok(())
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

impl<'de> Deserialize<'de> for Entry {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(EntryVisitor)
    }
}

struct EntryVisitor;

impl Entry {
    fn new(content: Content, own_bytes: usize) -> Self {
        let items = if let Content::List { items, .. } = &content { &items[..] } else { &[] };
        Self { bytes: VALUE_BYTES + own_bytes + items.iter().map(|item| item.bytes).sum::<usize>(), content }
    }
}

macro_rules! scalars {
    ($($visit:ident($type:ty),)*) => {
        $(fn $visit<E>(self, _: $type) -> Result<Entry, E> { Ok(Entry::new(Content::Scalar, 0)) })*
    };
}

impl<'de> Visitor<'de> for EntryVisitor {
    type Value = Entry;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a Kubernetes object")
    }

    scalars!(visit_bool(bool), visit_i64(i64), visit_u64(u64), visit_f64(f64), visit_str(&str),);

    fn visit_unit<E>(self) -> Result<Entry, E> {
        Ok(Entry::new(Content::Empty, 0))
    }

    /// A bare sequence, as `jq .items` leaves it, is a List.
    fn visit_seq<A: SeqAccess<'de>>(self, mut seq: A) -> Result<Entry, A::Error> {
        let items = std::iter::from_fn(|| seq.next_element().transpose());
        let items: Vec<_> = items.take(MAX_ITEMS + 1).collect::<Result<_, _>>()?;
        if items.len() > MAX_ITEMS {
            return Err(de::Error::custom(format!("a list has more than {MAX_ITEMS} items")));
        }
        Ok(Entry::new(Content::List { api_version: "v1".into(), kind: "List".into(), items }, 0))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Entry, A::Error> {
        let used = Cell::new(0);
        let (mut fields, mut items) = (Fields::new(), None);
        // Two objects run together may agree on any one key, so here even an equal repeat is wrong.
        while let Some(key) = map.next_key_seed(Checked(PhantomData, |key: &String| {
            let is_repeat = fields.contains_key(key) || (key == "items" && items.is_some());
            is_repeat.then(|| format!("{key:?} is repeated (is a --- missing between two objects?)"))
        }))? {
            if key == "items" {
                items = Some(map.next_value::<Entry>()?.content);
            } else {
                Tree { used: &used, of_strings: false }.read_field(&mut map, key, &mut fields)?;
            }
        }
        let field = |key| fields.get(key).map_or("", text).to_owned();
        let is_list = field("kind").ends_with("List");
        // A list has no name, so this is an object with a field of its own called `items`.
        let is_named = !is_list && fields.get("metadata").is_some_and(|metadata| metadata["name"].is_string());
        let is_object = |item: &Entry| matches!(&item.content, Content::Object(it) if it.has_metadata);
        let content = match items {
            Some(Content::List { items, .. }) if !is_named || items.iter().any(is_object) => {
                Content::List { api_version: field("apiVersion"), kind: field("kind"), items }
            }
            Some(Content::Empty) if !is_named => Content::Empty,
            Some(Content::Object(_) | Content::Scalar) if is_list => {
                return Err(de::Error::custom("items: it must be a list (is a dash missing?)"));
            }
            _ if fields.is_empty() => Content::Empty,
            _ => Content::Object(Box::new(Object::new(fields))),
        };
        Ok(Entry::new(content, used.get()))
    }
}

/// Finds fault with a key or value while the parser is still on its line.
struct Checked<S, F>(S, F);

impl<'de, S: DeserializeSeed<'de>, F: FnOnce(&S::Value) -> Option<String>> DeserializeSeed<'de> for Checked<S, F> {
    type Value = S::Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<S::Value, D::Error> {
        let value = self.0.deserialize(deserializer)?;
        self.1(&value).map_or(Ok(value), |fault| Err(de::Error::custom(fault)))
    }
}

/// Builds a value as kubectl and the API server would read it, without nulls.
#[derive(Clone, Copy)]
struct Tree<'a> {
    used: &'a Cell<usize>,
    of_strings: bool,
}

impl Tree<'_> {
    fn spend<E: de::Error>(self, bytes: usize) -> Result<(), E> {
        self.used.set(self.used.get().saturating_add(bytes));
        if self.used.get() <= MAX_OBJECT_BYTES {
            return Ok(());
        }
        Err(E::custom("an object is larger than 8 MiB, with any aliases expanded"))
    }

    fn read_field<'de, A: MapAccess<'de>>(self, map: &mut A, key: String, fields: &mut Fields) -> Result<(), A::Error> {
        self.spend(key.len())?;
        let tree = Self { of_strings: STRING_MAPS.contains(&&*key), ..self };
        // Templates often repeat a label, harmlessly.
        let conflict = |value: &Value| {
            let differs = fields.get(&key).is_some_and(|earlier| earlier != value);
            differs.then(|| format!("{key:?} is given twice, with different values"))
        };
        let value = match map.next_value_seed(Checked(tree, conflict))? {
            Value::Null if self.of_strings => Value::from(""),
            Value::Null => return Ok(()),
            value => value,
        };
        fields.insert(key, value);
        Ok(())
    }
}

impl<'de> DeserializeSeed<'de> for Tree<'_> {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        self.spend(VALUE_BYTES)?;
        // To kubectl, a commit hash like 1234e567 is too large for a number and so is text, which it
        // prints unquoted. The YAML reader gives that text back only in its error.
        deserializer.deserialize_any(self).or_else(|error| {
            let message = error.to_string();
            let rest = message.strip_prefix("non-finite float `").and_then(|rest| rest.split_once('`'));
            rest.map(|(written, _)| written.into()).ok_or(error)
        })
    }
}

impl<'de> Visitor<'de> for Tree<'_> {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value that JSON can hold")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_i64<E>(self, value: i64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_u64<E>(self, value: u64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_i128<E>(self, value: i128) -> Result<Value, E> {
        Ok((value as f64).into())
    }

    fn visit_u128<E>(self, value: u128) -> Result<Value, E> {
        Ok((value as f64).into())
    }

    /// kubectl sends `2.0` and `1e3` as integers.
    fn visit_f64<E>(self, value: f64) -> Result<Value, E> {
        Ok(if value.fract() == 0.0 && value.abs() < 1e15 { (value as i64).into() } else { value.into() })
    }

    fn visit_str<E: de::Error>(self, value: &str) -> Result<Value, E> {
        self.spend(value.len()).map(|()| value.into())
    }

    fn visit_string<E: de::Error>(self, value: String) -> Result<Value, E> {
        self.spend(value.len()).map(|()| value.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut seq: A) -> Result<Value, A::Error> {
        let items = std::iter::from_fn(|| seq.next_element_seed(Self { of_strings: false, ..self }).transpose());
        items.filter(|item| !matches!(item, Ok(Value::Null))).collect()
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Value, A::Error> {
        let mut fields = Fields::new();
        while let Some(key) = map.next_key()? {
            self.read_field(&mut map, key, &mut fields)?;
        }
        Ok(fields.into())
    }
}
