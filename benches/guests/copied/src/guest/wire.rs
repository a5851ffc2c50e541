//! Protobuf at its cheapest: no generated types and no allocation. Each question walks the wire
//! bytes to its field, by Kubernetes' numbers, and steps over the rest.

use super::logic::{Format, Node};
use crate::shared::{Amounts, PodNeeds, Toleration};

pub struct Lazy;

#[inline]
fn varint(bytes: &mut &[u8]) -> Option<usize> {
    let mut value = 0_u64;
    for shift in (0..64).step_by(7) {
        let byte = *bytes.split_off_first()?;
        value |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            break;
        }
    }
    Some(value as usize)
}

/// Each occurrence of a field. Pods and nodes hold only varints and delimited values, in order.
fn repeated(mut message: &[u8], number: usize) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        loop {
            let key = varint(&mut message).filter(|key| key >> 3 <= number)?;
            let start = message;
            let len = varint(&mut message)?;
            let value = if key & 7 == 2 { message.split_off(..len)? } else { &start[..start.len() - message.len()] };
            if key >> 3 == number {
                return Some(value);
            }
        }
    })
}

fn field(message: &[u8], number: usize) -> &[u8] {
    repeated(message, number).next().unwrap_or_default()
}

fn text(message: &[u8], number: usize) -> &str {
    str::from_utf8(field(message, number)).unwrap()
}

fn add_resources(amounts: &mut Amounts, message: &[u8], number: usize) {
    for entry in repeated(message, number) {
        amounts.add(field(entry, 1), field(field(entry, 2), 1));
    }
}

impl Format for Lazy {
    fn pod(bytes: &[u8]) -> PodNeeds {
        let spec = field(bytes, 2);
        let mut requests = Amounts::default();
        for container in repeated(spec, 2) {
            add_resources(&mut requests, field(container, 8), 2);
        }
        let toleration = |it| Toleration::new(text(it, 1), text(it, 2), text(it, 3), text(it, 4));
        PodNeeds {
            selector: repeated(spec, 7).map(|entry| (text(entry, 1).into(), text(entry, 2).into())).collect(),
            tolerations: repeated(spec, 22).map(toleration).collect(),
            requests,
        }
    }

    fn node(bytes: &[u8]) -> impl Node {
        Parts { metadata: field(bytes, 1), spec: field(bytes, 2), status: field(bytes, 3) }
    }
}

struct Parts<'a> {
    metadata: &'a [u8],
    spec: &'a [u8],
    status: &'a [u8],
}

impl Node for Parts<'_> {
    fn is_unschedulable(&self) -> bool {
        field(self.spec, 4) == [1]
    }

    fn label(&self, key: &str) -> Option<&[u8]> {
        repeated(self.metadata, 11).find(|entry| field(entry, 1) == key.as_bytes()).map(|entry| field(entry, 2))
    }

    fn taints(&self) -> impl Iterator<Item = [&[u8]; 3]> {
        repeated(self.spec, 5).map(|taint| [1, 2, 3].map(|number| field(taint, number)))
    }

    fn allocatable(&self) -> Amounts {
        let mut all = Amounts::default();
        add_resources(&mut all, self.status, 2);
        all
    }
}
