#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Here and not in the library, so that a new commit recompiles only this file.
const VERSION: &str = git_version::git_version!(
    args = ["--always", "--abbrev=12", "--exclude=*"],
    prefix = concat!(env!("CARGO_PKG_VERSION"), " ("),
    suffix = ")",
    fallback = concat!(env!("CARGO_PKG_VERSION"), " (unknown commit)"),
);

fn main() -> std::process::ExitCode {
    scheduler_shim::cli::main(VERSION)
}
