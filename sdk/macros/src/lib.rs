//! The `plugin` attribute. Use it through `berth-sdk`.

use proc_macro::TokenStream;
use quote::{format_ident, quote};
use syn::{ImplItem, ItemImpl, parse_macro_input, parse_quote};

const HOOKS: [(&str, &str); 21] = [
    ("pre_enqueue", "PreEnqueue"),
    ("sort_key", "QueueSort"),
    ("pre_filter", "PreFilter"),
    ("filter", "Filter"),
    ("add_pod", "AddPod"),
    ("remove_pod", "RemovePod"),
    ("post_filter", "PostFilter"),
    ("pre_score", "PreScore"),
    ("score", "Score"),
    ("reserve", "Reserve"),
    ("unreserve", "Unreserve"),
    ("permit", "Permit"),
    ("pre_bind", "PreBind"),
    ("bind", "Bind"),
    ("post_bind", "PostBind"),
    ("sign", "Sign"),
    ("node_group", "NodeGroup"),
    ("choose_devices", "ChooseDevices"),
    ("form_group", "FormGroup"),
    ("choose_victims", "ChooseVictims"),
    ("queue_share", "QueueShare"),
];

/// Turns an `impl Plugin` into a plugin: declares the hooks that it has, and exports it.
///
/// What the `impl` leaves out is filled in. `State` is `()`. Without `Config`, the plugin takes
/// none and is made by `Default`. Without `new`, it is made from its `Config` by `From`, so
/// `type Config = Self` works.
///
/// `#[plugin(library)]` does not export, for a crate with several plugins; see `export!`.
#[proc_macro_attribute]
pub fn plugin(arguments: TokenStream, item: TokenStream) -> TokenStream {
    let mut block = parse_macro_input!(item as ItemImpl);
    let plugin = block.self_ty.clone();
    let export = match arguments.to_string().as_str() {
        "" => quote!(::berth_sdk::export!(#plugin);),
        "library" => quote!(),
        _ => quote!(compile_error!("the one argument of #[plugin] is `library`");),
    };
    let names = Vec::from_iter(block.items.iter().filter_map(|item| match item {
        ImplItem::Fn(function) => Some(function.sig.ident.to_string()),
        ImplItem::Type(alias) => Some(alias.ident.to_string()),
        _ => None,
    }));
    let has = |name: &str| names.iter().any(|known| known == name);

    // Each has one caller, the loop over nodes. In a guest, a call passes the node and the status through memory.
    for item in &mut block.items {
        if let ImplItem::Fn(function) = item
            && ["filter", "score", "node_group"].iter().any(|name| function.sig.ident == name)
            && !function.attrs.iter().any(|attribute| attribute.path().is_ident("inline"))
        {
            function.attrs.push(parse_quote!(#[inline(always)]));
        }
    }
    if !has("State") {
        block.items.push(parse_quote!(
            type State = ();
        ));
    }
    if !has("Config") {
        block.items.push(parse_quote!(
            type Config = ::berth_sdk::NoConfig;
        ));
    }
    if !has("new") {
        let make = if has("Config") { quote!(From::from(_config)) } else { quote!(Default::default()) };
        block.items.push(parse_quote! {
            fn new(_config: Self::Config) -> ::core::result::Result<Self, ::std::string::String> {
                ::core::result::Result::Ok(#make)
            }
        });
    }
    let hooks = HOOKS.iter().filter(|(method, _)| has(method)).map(|(_, hook)| format_ident!("{hook}"));
    block.items.push(parse_quote! {
        const HOOKS: ::berth_sdk::Hooks = ::berth_sdk::Hooks::NONE #(.with(::berth_sdk::Hook::#hooks))*;
    });
    quote!(#block #export).into()
}
