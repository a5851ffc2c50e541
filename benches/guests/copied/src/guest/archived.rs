//! rkyv, read in place without validation.
#![allow(unsafe_code)]

use super::logic::{Format, Node};
use crate::shared::{Amounts, ArchivedNodeRecord, ArchivedPodNeeds, PodNeeds};

pub struct Rkyv;

impl Format for Rkyv {
    fn pod(bytes: &[u8]) -> PodNeeds {
        // SAFETY: the host archived this type, and the frame's input is aligned.
        let archived = unsafe { rkyv::access_unchecked::<ArchivedPodNeeds>(bytes) };
        rkyv::deserialize::<PodNeeds, rkyv::rancor::Panic>(archived).unwrap()
    }

    fn node(bytes: &[u8]) -> impl Node {
        // SAFETY: as above, and `put_node` keeps each record aligned.
        unsafe { rkyv::access_unchecked::<ArchivedNodeRecord>(bytes) }
    }
}

impl Node for &ArchivedNodeRecord {
    fn is_unschedulable(&self) -> bool {
        self.unschedulable
    }

    fn label(&self, key: &str) -> Option<&[u8]> {
        self.labels.iter().find(|pair| pair.0 == key).map(|pair| pair.1.as_bytes())
    }

    fn taints(&self) -> impl Iterator<Item = [&[u8]; 3]> {
        self.taints.iter().map(|taint| taint.each_ref().map(|text| text.as_bytes()))
    }

    fn allocatable(&self) -> Amounts {
        let all = &self.allocatable;
        Amounts { cpu: all.cpu.into(), memory: all.memory.into(), pods: all.pods.into() }
    }
}
