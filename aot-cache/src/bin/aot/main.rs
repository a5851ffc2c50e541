fn main() {
    let _ = wasmer::sys::LLVM::new();
}
