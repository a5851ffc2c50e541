//! Recognising a guest of kube-scheduler-wasm-extension, which has no version marker.

use berth_abi::declaration::Declaration;
use berth_abi::{Events, Hook, Hooks};
use wasmparser::{FuncType, ValType};

use crate::{InvalidModule, refuse};

const STATUS: &[ValType] = &[ValType::I32];
const PAIR: &[ValType] = &[ValType::I64];

/// Each export, its results, its hook, and the export without which the peer never calls it.
const EXPORTS: [(&str, &[ValType], Option<Hook>, &str); 15] = [
    ("enqueue", &[], None, "enqueue"),
    ("prefilter", STATUS, Some(Hook::PreFilter), "prefilter"),
    ("filter", STATUS, Some(Hook::Filter), "filter"),
    ("addpod", STATUS, Some(Hook::AddPod), "addpod"),
    ("removepod", STATUS, Some(Hook::RemovePod), "removepod"),
    ("postfilter", PAIR, Some(Hook::PostFilter), "filter"),
    ("prescore", STATUS, Some(Hook::PreScore), "score"),
    ("score", PAIR, Some(Hook::Score), "score"),
    ("normalizescore", STATUS, None, "score"),
    ("reserve", STATUS, Some(Hook::Reserve), "reserve"),
    ("unreserve", &[], Some(Hook::Unreserve), "unreserve"),
    ("permit", PAIR, Some(Hook::Permit), "permit"),
    ("prebind", STATUS, Some(Hook::PreBind), "bind"),
    ("bind", STATUS, Some(Hook::Bind), "bind"),
    ("postbind", &[], Some(Hook::PostBind), "bind"),
];

pub(crate) fn declaration(exports: &[(String, FuncType)]) -> Result<Declaration, InvalidModule> {
    let find = |name: &str| exports.iter().find(|(export, _)| export == name).map(|(_, signature)| signature);
    let mut hooks = Hooks::NONE;
    for (name, results, hook, needs) in EXPORTS {
        let Some(signature) = find(name) else { continue };
        if !signature.params().is_empty() || signature.results() != results {
            return refuse(format!("its export `{name}` has the wrong signature for kube-scheduler-wasm-extension"));
        }
        hooks = hook.filter(|_| find(needs).is_some()).map_or(hooks, |hook| hooks.with(hook));
    }
    if hooks == Hooks::NONE {
        return refuse(
            "it is not a plugin: it has no `berth` section (is the impl marked #[plugin]?) \
             and no hook of kube-scheduler-wasm-extension",
        );
    }
    Ok(Declaration { abi: 0, hooks, events: Events::all(), reads: Vec::new() })
}
