//! The guest's side of the call frame. Not a stable interface.
#![allow(unsafe_code)]

use std::cell::{Cell, RefCell};
use std::slice;

use berth_abi::declaration::{self, Needs};
pub use berth_abi::frame::Header;
use berth_abi::frame::{self, Call, Tag};
use berth_abi::{Cluster, Code, Hook, PodId};

use crate::plugin::Plugin;
use crate::runner::{self, Dispatch, Runner};

thread_local! {
    static HEADER: Cell<*mut Header> = const { Cell::new(std::ptr::null_mut()) };
    static RUNNER: RefCell<Option<Box<dyn Dispatch>>> = const { RefCell::new(None) };
    static OUTPUT: Cell<Vec<u8>> = const { Cell::new(Vec::new()) };
}

pub const fn declare<P: Plugin, const N: usize>() -> ([u8; N], usize) {
    let needs = Needs {
        optional_reads: P::OPTIONAL_READS,
        writes: P::WRITES,
        abilities: P::USES,
        evict_any_priority: P::EVICTS_ANY_PRIORITY,
        pod_document: P::READS_POD_DOCUMENT,
        devices: P::READS_DEVICES,
    };
    declaration::encode(P::HOOKS, P::EVENTS, P::READS, needs)
}

/// # Safety
/// `header` is a frame that the host has just filled.
pub unsafe fn serve<P: Plugin>(header: *mut Header) {
    HEADER.set(header);
    // SAFETY: passed on to the caller.
    let frame = unsafe { *header };
    let Some(hook) = Hook::from_number(frame.hook) else { return };
    // SAFETY: the snapshot stays unchanged for the call, which none of these four borrows outlives.
    let cluster = unsafe { Cluster::mapped_at(frame.snapshot as _) };
    // SAFETY: the host gives aligned, disjoint ranges outside the guest's heap.
    let nodes = unsafe { slice::from_raw_parts(frame.nodes as _, frame.node_count as usize) };
    // SAFETY: as above.
    let results = unsafe { slice::from_raw_parts_mut(frame.results as _, frame.node_count as usize) };
    // SAFETY: as above.
    let input = unsafe { slice::from_raw_parts(frame.input as _, frame.input_len as usize) };
    // SAFETY: the ids go only into `call`, which no plugin sees.
    let [pod, other_pod] = [frame.pod, frame.other_pod].map(|offset| unsafe { PodId::from_frame(offset) });
    let Header { cycle, source_cycle, now, queued_at, store, .. } = frame;
    let call = Call { hook, cycle, source_cycle, now, queued_at, pod, other_pod, store, nodes, input };
    let mut output = OUTPUT.take();
    output.clear();
    let (status, values) = RUNNER.with_borrow_mut(|runner| match runner {
        Some(runner) => runner.call(cluster, &call, results, &mut output),
        None => (configure::<P>(runner, &call, &mut output), [0; 4]),
    });
    reply(status, values, &output);
    OUTPUT.set(output);
}

fn configure<P: Plugin>(slot: &mut Option<Box<dyn Dispatch>>, call: &Call, output: &mut Vec<u8>) -> i32 {
    std::panic::set_hook(Box::new(|panic| {
        let mut output = Vec::new();
        frame::put_record(&mut output, Tag::Panic, &[format!("{:.4096}", panic.to_string()).as_bytes()]);
        reply(Code::Error as i32, [0; 4], &output);
    }));
    match Runner::<P>::new(runner::input(call, Tag::Config).unwrap_or_default()) {
        Ok(runner) => {
            runner.interests().put(output);
            *slot = Some(Box::new(runner));
            Code::Success as i32
        }
        Err(reason) => {
            frame::put_record(output, Tag::Reason, &[reason.as_bytes()]);
            frame::verdict(Code::Error as u32, 1)
        }
    }
}

fn reply(status: i32, values: [i64; 4], output: &[u8]) {
    // SAFETY: `serve` set the header for this call, and holds no reference to it.
    let header = unsafe { &mut *HEADER.get() };
    header.status = status;
    header.values = values;
    // A length past the capacity tells the host that the output did not fit.
    header.output_len = output.len() as u32;
    if header.output_len <= header.output_capacity {
        // SAFETY: the host set that many bytes aside, outside the guest's heap.
        unsafe { slice::from_raw_parts_mut(header.output as *mut u8, output.len()) }.copy_from_slice(output);
    }
}
