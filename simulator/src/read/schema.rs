//! Checking new objects against their schemas. Some kinds come in thousands, and in few shapes.

use std::collections::HashSet;

use anyhow::Result;
use berth_objects::BuiltIn;
use serde_json::Value;

use super::object::Object;

/// The kinds whose shapes are worth remembering.
const NUMEROUS_KINDS: [BuiltIn; 4] = [BuiltIn::Node, BuiltIn::Pod, BuiltIn::ResourceClaim, BuiltIn::ResourceSlice];
/// Past so many, a new shape is checked each time.
const MAX_SHAPES: usize = 4096;

#[derive(Default)]
pub struct Schemas {
    /// The shapes of the objects that drew no warning.
    sound_shapes: HashSet<Vec<u8>>,
}

impl Schemas {
    pub fn check(&mut self, object: &Object, tree: &Value, warn: &mut dyn FnMut(String)) -> Result<()> {
        let Some(kind) = object.built_in() else { return Ok(()) };
        if !NUMEROUS_KINDS.contains(&kind) {
            return berth_schema::check(kind, tree, warn);
        }
        let mut shape = kind.name().as_bytes().to_vec();
        write_shape(tree, &mut shape);
        if self.sound_shapes.contains(&shape) {
            return Ok(());
        }
        let mut is_sound = true;
        berth_schema::check(kind, tree, &mut |warning| {
            is_sound = false;
            warn(warning);
        })?;
        if is_sound && self.sound_shapes.len() < MAX_SHAPES {
            self.sound_shapes.insert(shape);
        }
        Ok(())
    }
}

/// Writes all that a schema can object to: the keys, and what type of field each value would suit.
fn write_shape(value: &Value, shape: &mut Vec<u8>) {
    match value {
        Value::Null => shape.push(b'0'),
        Value::Bool(_) => shape.push(b'b'),
        Value::Number(number) => shape.push(match number.as_i64() {
            Some(integer) if i32::try_from(integer).is_ok() => b'i',
            Some(_) => b'l',
            None => b'f',
        }),
        Value::String(text) if is_time(text) => shape.push(b't'),
        Value::String(_) => shape.push(b's'),
        Value::Array(items) => {
            shape.push(b'[');
            for item in items {
                write_shape(item, shape);
            }
            shape.push(b']');
        }
        Value::Object(fields) => {
            shape.push(b'{');
            shape.extend(fields.len().to_le_bytes());
            for (key, field) in fields {
                shape.extend((key.len() as u32).to_le_bytes());
                shape.extend(key.as_bytes());
                write_shape(field, shape);
            }
        }
    }
}

fn is_time(text: &str) -> bool {
    // Failing to parse is slow.
    text.contains(':') && text.starts_with(|c: char| c.is_ascii_digit()) && text.parse::<jiff::Timestamp>().is_ok()
}
