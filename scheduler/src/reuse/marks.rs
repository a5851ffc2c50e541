//! The nodes that a plugin sets apart from their groups.

use std::cmp::Ordering;

use berth_abi::frame::Mark;

/// In order of node index, with one mark for each. A node without one has the amount 0.
#[derive(Default)]
pub struct Marks(Vec<Mark>);

impl Marks {
    pub fn new(mut marks: Vec<Mark>) -> Self {
        if !marks.is_sorted_by(|one, next| one.node_index < next.node_index) {
            marks.sort_by_key(|mark| mark.node_index);
            marks.dedup_by(|later, first| {
                let is_repeat = later.node_index == first.node_index;
                if is_repeat {
                    first.amount = first.amount.wrapping_add(later.amount);
                }
                is_repeat
            });
        }
        Self(marks)
    }

    pub fn amount(&self, node_index: u32) -> i32 {
        let position = self.0.binary_search_by_key(&node_index, |mark| mark.node_index);
        position.map_or(0, |position| self.0[position].amount)
    }

    /// Adds the index of each node whose amount may differ in `other`.
    pub fn find_differences(&self, other: &Self, indexes: &mut Vec<u32>) {
        let mut ours = self.0.as_slice();
        let mut theirs = other.0.as_slice();
        while let (Some(our), Some(their)) = (ours.first(), theirs.first()) {
            let order = our.node_index.cmp(&their.node_index);
            if our != their {
                indexes.push(our.node_index.min(their.node_index));
            }
            if order != Ordering::Greater {
                ours = &ours[1..];
            }
            if order != Ordering::Less {
                theirs = &theirs[1..];
            }
        }
        indexes.extend(ours.iter().chain(theirs).map(|mark| mark.node_index));
    }

    pub fn bytes(&self) -> usize {
        size_of_val(self.0.as_slice())
    }
}
