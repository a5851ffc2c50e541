//! The comparisons that a selector can make.

use crate::byte_enum::byte_enum;

byte_enum! {
    /// How a [`Requirement`](crate::Requirement) compares a label. `Gt` and `Lt` occur in node selectors only.
    Operator { In, NotIn, Exists, DoesNotExist, Gt, Lt }
}

impl Operator {
    /// The operator that Kubernetes spells so.
    pub fn from_name(name: &str) -> Option<Self> {
        match name {
            "In" => Some(Self::In),
            "NotIn" => Some(Self::NotIn),
            "Exists" => Some(Self::Exists),
            "DoesNotExist" => Some(Self::DoesNotExist),
            "Gt" => Some(Self::Gt),
            "Lt" => Some(Self::Lt),
            _ => None,
        }
    }

    /// Whether a label with this value, or its absence, meets a requirement on `values`.
    pub fn matches<'v>(self, label: Option<&str>, mut values: impl Iterator<Item = &'v str>) -> bool {
        match self {
            Self::In => values.any(|value| Some(value) == label),
            Self::NotIn => values.all(|value| Some(value) != label),
            Self::Exists => label.is_some(),
            Self::DoesNotExist => label.is_none(),
            Self::Gt => compare_integers(label, values.next()).is_some_and(|order| order.is_gt()),
            Self::Lt => compare_integers(label, values.next()).is_some_and(|order| order.is_lt()),
        }
    }
}

fn compare_integers(label: Option<&str>, bound: Option<&str>) -> Option<std::cmp::Ordering> {
    let label: i64 = label?.parse().ok()?;
    let bound: i64 = bound?.parse().ok()?;
    Some(label.cmp(&bound))
}
