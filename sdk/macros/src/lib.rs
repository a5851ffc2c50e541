//! The `plugin` attribute. Use it through `berth-sdk`.

use proc_macro::TokenStream;
use quote::quote;
use syn::{ImplItem, ItemImpl, parse_macro_input, parse_quote};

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
    let methods = Vec::from_iter(block.items.iter().filter_map(|item| match item {
        ImplItem::Fn(function) => Some(function.sig.ident.to_string()),
        _ => None,
    }));
    let types = Vec::from_iter(block.items.iter().filter_map(|item| match item {
        ImplItem::Type(alias) => Some(alias.ident.to_string()),
        _ => None,
    }));
    let has = |name: &str| methods.iter().chain(&types).any(|known| known == name);

    // A per-node method has one caller, the loop over nodes. Unless the method is inlined there, a guest passes
    // each node and status through memory.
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
    // The names are looked up in the table of hooks when the plugin is compiled, so this crate keeps no list.
    block.items.push(parse_quote! {
        const HOOKS: ::berth_sdk::Hooks = ::berth_sdk::Hooks::of_methods(&[#(#methods),*]);
    });
    quote!(#block #export).into()
}
