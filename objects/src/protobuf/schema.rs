//! The messages and fields that `schema.txt` lists.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;

pub(super) static SCHEMA: LazyLock<Schema> =
    LazyLock::new(|| Schema::parse(include_str!("schema.txt")).expect("schema.txt is well formed"));

pub(super) struct Schema {
    pub messages: Vec<Vec<Field>>,
    pub names: Vec<&'static str>,
    pub pod: usize,
    pub node: usize,
}

pub(super) struct Field {
    pub number: u32,
    /// `None` for an inlined struct, whose keys sit in its parent's JSON object.
    pub name: Option<&'static str>,
    pub shape: Shape,
    pub kind: Kind,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Shape {
    Always,
    /// Always encoded, but left out of JSON if it is an empty scalar.
    OmitEmpty,
    Optional,
    Repeated,
    Map,
}

#[derive(Clone, Copy)]
pub(super) enum Kind {
    String,
    Bool,
    Int32,
    Int64,
    Quantity,
    Time,
    IntOrString,
    FieldsV1,
    Message(usize),
}

impl Schema {
    fn parse(text: &'static str) -> Option<Self> {
        let lines = text.lines().filter(|line| !line.starts_with('#'));
        let names = Vec::from_iter(lines.clone().filter(|line| !line.starts_with(' ')));
        let index: FxHashMap<&str, usize> = names.iter().copied().zip(0..).collect();

        let mut messages = Vec::new();
        for line in lines {
            if line.starts_with(' ') {
                let fields: &mut Vec<Field> = messages.last_mut()?;
                fields.push(Field::parse(line, &index)?);
            } else {
                messages.push(Vec::new());
            }
        }
        Some(Self { messages, names, pod: *index.get("Pod")?, node: *index.get("Node")? })
    }
}

impl Field {
    fn parse(line: &'static str, index: &FxHashMap<&str, usize>) -> Option<Self> {
        let mut words = line.split_whitespace();
        let number = words.next()?.parse().ok()?;
        let name = match words.next()? {
            "-" => None,
            name => Some(name),
        };
        let (shape, kind) = words.next()?.split_at_checked(1)?;
        let shape = match shape {
            "=" => Shape::Always,
            "!" => Shape::OmitEmpty,
            "?" => Shape::Optional,
            "*" => Shape::Repeated,
            "%" => Shape::Map,
            _ => return None,
        };
        let kind = match kind {
            "string" => Kind::String,
            "bool" => Kind::Bool,
            "int32" => Kind::Int32,
            "int64" => Kind::Int64,
            "Quantity" => Kind::Quantity,
            "Time" => Kind::Time,
            "IntOrString" => Kind::IntOrString,
            "FieldsV1" => Kind::FieldsV1,
            message => Kind::Message(*index.get(message)?),
        };
        Some(Self { number, name, shape, kind })
    }
}
