//! Which fields pods, nodes and namespaces have.

use berth_cel::Shape;

/// Each message's name, and then an indented `NUMBER NAME TYPE` for each of its fields.
const MESSAGES: &str = include_str!("../../../objects/src/protobuf/schema.txt");
/// In the same form.
const NAMESPACE_MESSAGES: &str = "
Namespace
  1 metadata !ObjectMeta
  2 spec !NamespaceSpec
  3 status !NamespaceStatus
NamespaceSpec
  1 finalizers *string
NamespaceStatus
  1 phase !string
  2 conditions *Condition
Condition
  1 type !string
  2 status !string
  4 lastTransitionTime !Time
  5 reason !string
  6 message !string
";
/// The name of a field whose own fields sit in its parent.
const INLINED: &str = "-";

/// A value's type, with the name of a message or a scalar.
#[derive(Clone, Copy)]
pub enum Type {
    One(&'static str),
    ListOf(&'static str),
    MapOf(&'static str),
}

impl Type {
    fn parse(text: &'static str) -> Self {
        match text.split_at(1) {
            ("*", name) => Self::ListOf(name),
            ("%", name) => Self::MapOf(name),
            (_, name) => Self::One(name),
        }
    }
}

/// A scalar has none.
fn fields(message: &str) -> impl Iterator<Item = (&'static str, Type)> {
    let heading = format!("\n{message}\n");
    let found = MESSAGES.split_once(&heading).or_else(|| NAMESPACE_MESSAGES.split_once(&heading));
    let body = found.map_or("", |(_, rest)| rest);
    body.lines().map_while(|line| {
        let (_number, field) = line.strip_prefix("  ")?.split_once(' ')?;
        let (name, type_text) = field.split_once(' ')?;
        Some((name, Type::parse(type_text)))
    })
}

impl Shape for Type {
    fn field(self, wanted: &str) -> Option<Self> {
        match self {
            Self::One("Pod" | "Node" | "Namespace") if ["apiVersion", "kind"].contains(&wanted) => {
                Some(Self::One("string"))
            }
            Self::One(message) => fields(message).find_map(|(name, field)| match name {
                INLINED => field.field(wanted),
                _ => (name == wanted).then_some(field),
            }),
            Self::MapOf(value) => Some(Self::One(value)),
            Self::ListOf(_) => None,
        }
    }

    fn element(self) -> Option<Self> {
        match self {
            Self::ListOf(element) | Self::MapOf(element) => Some(Self::One(element)),
            Self::One(_) => None,
        }
    }

    fn is_list(self) -> bool {
        matches!(self, Self::ListOf(_))
    }
}
