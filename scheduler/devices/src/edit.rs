//! One update of a claim.

use std::sync::Arc;

use serde_json::Result;
use serde_json::value::{RawValue, to_raw_value};

use crate::api::{Allocation, Claim, Consumer, RawObject};

/// All that an update changes. The rest of the claim must stay as it is, with the fields that Berth does not know.
pub enum Edit {
    SetFinalizers(Vec<String>),
    /// Sets the allocation, and adds its first consumer.
    Allocate(Arc<Allocation>, Consumer),
    Deallocate,
    AddConsumer(Consumer),
    RemoveConsumer {
        uid: String,
    },
}

impl Edit {
    pub fn is_of_status(&self) -> bool {
        !matches!(self, Self::SetFinalizers(_))
    }

    /// The claim's JSON after the edit.
    pub fn apply_to(&self, claim: &Claim) -> Result<String> {
        let mut object: RawObject = serde_json::from_str(claim.json())?;
        let mut metadata: RawObject = object.take("metadata")?;
        let mut status: RawObject = object.take("status")?;
        // The API server keeps the stored managed fields if an update has none.
        metadata.remove("managedFields");
        match self {
            Self::SetFinalizers(finalizers) => metadata.set("finalizers", finalizers)?,
            Self::Allocate(allocation, consumer) => {
                status.set("allocation", allocation)?;
                add_consumer(&mut status, consumer)?;
            }
            Self::Deallocate => {
                for field in ["allocation", "reservedFor", "devices"] {
                    status.remove(field);
                }
            }
            Self::AddConsumer(consumer) => add_consumer(&mut status, consumer)?,
            Self::RemoveConsumer { uid } => {
                let written: Vec<RawObject> = status.take("reservedFor")?;
                let others = written.iter().zip(claim.reserved_for()).filter(|(_, consumer)| consumer.uid != *uid);
                status.set("reservedFor", &Vec::from_iter(others.map(|(written, _)| written)))?;
            }
        }
        object.set("metadata", &metadata)?;
        object.set("status", &status)?;
        serde_json::to_string(&object)
    }
}

fn add_consumer(status: &mut RawObject, consumer: &Consumer) -> Result<()> {
    let mut consumers: Vec<Box<RawValue>> = status.take("reservedFor")?;
    consumers.push(to_raw_value(consumer)?);
    status.set("reservedFor", &consumers)
}
