//! The call frame, spoken by hand.
#![allow(unsafe_code)]

use std::cell::RefCell;
use std::slice;

use berth_abi::Hook;
use berth_abi::frame::{self, Header, Tag};
use prost::Message;

use super::logic::{Format, REASONS, filter, score};
use super::{archived, json, messages, wire};
use crate::shared::{Amounts, NODE_HEAD, PodNeeds};

#[used]
#[unsafe(link_section = "berth")]
static DECLARATION: [u8; 44] = *b"abi 1\nhook PreFilter\nhook Filter\nhook Score\n";

/// Takes a hook's input and fills its results.
type Strategy = fn(&mut Guest, Hook, &[u8], &mut [i32]);

#[derive(Default)]
struct Guest {
    strategy: Option<Strategy>,
    needs: PodNeeds,
    /// This cycle's nodes, in the order that Filter saw them; `None` for one that it rejected.
    decoded: Vec<Option<(messages::Node, Amounts)>>,
    reasons: Vec<u8>,
}

thread_local!(static GUEST: RefCell<Guest> = RefCell::default());

fn nodes(mut input: &[u8]) -> impl Iterator<Item = (Amounts, &[u8])> {
    std::iter::from_fn(move || {
        let head = input.split_off(..NODE_HEAD)?.as_chunks().0;
        let [len, cpu, memory, pods] = [0, 1, 2, 3].map(|at| i64::from_le_bytes(head[at]));
        let bytes = input.split_off(..(len as usize).next_multiple_of(8))?;
        Some((Amounts { cpu, memory, pods }, &bytes[..len as usize]))
    })
}

impl Guest {
    fn configure(&mut self, name: &[u8]) {
        self.strategy = Some(match name {
            b"rkyv" => Self::per_call::<archived::Rkyv>,
            b"protobuf" => Self::per_call::<messages::Whole>,
            b"protobuf-lazy" => Self::per_call::<wire::Lazy>,
            b"protobuf-cached" => Self::cached,
            b"json" => Self::per_call::<json::Json>,
            _ => panic!("no such strategy"),
        });
        for reason in REASONS {
            frame::put_record(&mut self.reasons, Tag::Reason, &[reason.as_bytes()]);
        }
    }

    fn per_call<F: Format>(&mut self, hook: Hook, input: &[u8], results: &mut [i32]) {
        let nodes = nodes(input).zip(results);
        match hook {
            Hook::PreFilter => self.needs = F::pod(input),
            Hook::Filter => {
                for ((used, node), result) in nodes {
                    *result = filter(&self.needs, &F::node(node), used);
                }
            }
            Hook::Score => {
                for ((used, node), result) in nodes {
                    *result = score(&self.needs, &F::node(node), used);
                }
            }
            _ => {}
        }
    }

    /// Score's input is each node's position in Filter's, as 32 bits.
    fn cached(&mut self, hook: Hook, input: &[u8], results: &mut [i32]) {
        match hook {
            Hook::PreFilter => self.needs = wire::Lazy::pod(input),
            Hook::Filter => {
                for ((used, bytes), result) in nodes(input).zip(results) {
                    let node = messages::Node::decode(bytes).unwrap();
                    *result = filter(&self.needs, &node, used);
                    self.decoded.push((*result == 0).then_some((node, used)));
                }
            }
            Hook::Score => {
                for (position, result) in input.as_chunks().0.iter().zip(results) {
                    let (node, used) = self.decoded[u32::from_le_bytes(*position) as usize].as_ref().unwrap();
                    *result = score(&self.needs, node, *used);
                }
            }
            _ => self.decoded.clear(),
        }
    }
}

/// # Safety
/// `header` is a frame that the host has just filled.
#[unsafe(no_mangle)]
unsafe extern "C" fn berth_call(header: &mut Header) {
    // SAFETY: the host gives aligned, disjoint ranges outside the guest's heap.
    let input: &[u8] = unsafe { slice::from_raw_parts(header.input as _, header.input_len as usize) };
    // SAFETY: as above.
    let results: &mut [i32] = unsafe { slice::from_raw_parts_mut(header.results as _, header.node_count as usize) };
    // SAFETY: as above.
    let output: &mut [u8] = unsafe { slice::from_raw_parts_mut(header.output as _, header.output_capacity as usize) };
    let hook = Hook::from_number(header.hook).unwrap();
    GUEST.with_borrow_mut(|guest| {
        match guest.strategy {
            Some(strategy) => strategy(guest, hook, input, results),
            None => guest.configure(frame::records(input).flatten().next().unwrap().fields[0]),
        }
        if hook == Hook::Filter {
            output[..guest.reasons.len()].copy_from_slice(&guest.reasons);
            header.output_len = guest.reasons.len() as u32;
        }
    });
}
