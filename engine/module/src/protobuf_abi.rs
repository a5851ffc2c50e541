//! Recognising a guest of kube-scheduler-wasm-extension, which has no version marker.

use berth_abi::declaration::Declaration;
use berth_abi::{Events, Hook, Hooks};
use wasmparser::{FuncType, ValType};

use crate::error::{InvalidModule, refuse};

const STATUS: &[ValType] = &[ValType::I32];
const PAIR: &[ValType] = &[ValType::I64];

struct Export {
    name: &'static str,
    results: &'static [ValType],
    hook: Option<Hook>,
    /// The export without which kube-scheduler-wasm-extension never calls this export.
    needs: &'static str,
}

const EXPORTS: [Export; 15] = [
    Export { name: "enqueue", results: &[], hook: None, needs: "enqueue" },
    Export { name: "prefilter", results: STATUS, hook: Some(Hook::PreFilter), needs: "prefilter" },
    Export { name: "filter", results: STATUS, hook: Some(Hook::Filter), needs: "filter" },
    Export { name: "addpod", results: STATUS, hook: Some(Hook::AddPod), needs: "addpod" },
    Export { name: "removepod", results: STATUS, hook: Some(Hook::RemovePod), needs: "removepod" },
    Export { name: "postfilter", results: PAIR, hook: Some(Hook::PostFilter), needs: "filter" },
    Export { name: "prescore", results: STATUS, hook: Some(Hook::PreScore), needs: "score" },
    Export { name: "score", results: PAIR, hook: Some(Hook::Score), needs: "score" },
    Export { name: "normalizescore", results: STATUS, hook: None, needs: "score" },
    Export { name: "reserve", results: STATUS, hook: Some(Hook::Reserve), needs: "reserve" },
    Export { name: "unreserve", results: &[], hook: Some(Hook::Unreserve), needs: "unreserve" },
    Export { name: "permit", results: PAIR, hook: Some(Hook::Permit), needs: "permit" },
    Export { name: "prebind", results: STATUS, hook: Some(Hook::PreBind), needs: "bind" },
    Export { name: "bind", results: STATUS, hook: Some(Hook::Bind), needs: "bind" },
    Export { name: "postbind", results: &[], hook: Some(Hook::PostBind), needs: "bind" },
];

pub(crate) fn declaration(exports: &[(String, FuncType)]) -> Result<Declaration, InvalidModule> {
    let find = |name: &str| exports.iter().find(|(export, _)| export == name).map(|(_, signature)| signature);
    let mut hooks = Hooks::NONE;
    for Export { name, results, hook, needs } in EXPORTS {
        let Some(signature) = find(name) else { continue };
        if !signature.params().is_empty() || signature.results() != results {
            return refuse(format!("its export `{name}` has the wrong signature for kube-scheduler-wasm-extension"));
        }
        if let Some(hook) = hook
            && find(needs).is_some()
        {
            hooks = hooks.with(hook);
        }
    }
    if hooks == Hooks::NONE {
        return refuse(
            "it is not a plugin: it has no `berth` section (is the impl marked #[plugin]?) \
             and no hook of kube-scheduler-wasm-extension",
        );
    }
    Ok(Declaration { abi: 0, hooks, events: Events::all(), ..Declaration::default() })
}
