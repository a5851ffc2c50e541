//! Filter: would the kubelet's `single-numa-node` policy admit the pod?

use berth_sdk::{ContainerKind, Node};

use crate::report::{Report, Zones};
use crate::request::{Need, Request};
use crate::room::Room;

pub fn check(request: &Request, node: Node, room: &Room, scratch: &mut Vec<i64>) -> Result<(), &'static str> {
    let report = room.report;
    if report.pod_scope {
        return first_zone(&request.pod, node, report, &room.available).map(drop).ok_or("cannot align pod");
    }
    scratch.clear();
    scratch.extend_from_slice(&room.available);
    for (kind, needs) in &request.containers {
        let zone = first_zone(needs, node, report, scratch).ok_or(match kind {
            ContainerKind::Init => "cannot align init container",
            ContainerKind::Sidecar => "cannot align sidecar container",
            _ => "cannot align container",
        })?;
        for need in needs.iter().filter(|need| need.is_compared && *kind != ContainerKind::Init) {
            if let Some(row) = report.row(need.resource) {
                scratch[row.start + zone] -= need.millis;
            }
        }
    }
    Ok(())
}

/// The zone with the lowest id that has all of `needs`.
#[inline]
fn first_zone(needs: &[Need], node: Node, report: &Report, available: &[i64]) -> Option<usize> {
    let mut candidates = Zones::MAX;
    for need in needs.iter().filter(|need| need.millis > 0) {
        if let Some(name) = &need.scalar {
            node.allocatable().scalars().iter().find(|scalar| scalar.name() == &**name)?;
        }
        candidates &= match report.row(need.resource) {
            Some(row) if need.is_compared => {
                let amounts = available[row.start..][..report.zones].iter().enumerate();
                amounts.fold(0, |zones, (zone, amount)| zones | Zones::from(*amount >= need.millis) << zone)
            }
            Some(row) => row.listed,
            None if need.is_host_level => continue,
            None => return None,
        };
    }
    (candidates != 0).then(|| candidates.trailing_zeros() as usize)
}
