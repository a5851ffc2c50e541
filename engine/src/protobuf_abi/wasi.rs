//! WASI preview 1, with no files, environment or network, and the same time and randomness in
//! every instance.

use super::heap::{Heap, pair};
use crate::Fault;

const EBADF: u16 = 8;
const EINVAL: u16 = 28;
const ENOSYS: u16 = 52;

/// 2022-01-01, where the peer's clock starts too.
const EPOCH_NANOS: u64 = 1_640_995_200_000_000_000;
const TICK_NANOS: u64 = 1_000_000;
/// The deadline is not checked inside an import, so none may take long.
const MAX_VECTORS: u32 = 1024;
const MAX_RANDOM_BYTES: u32 = 1 << 20;
const KEPT_OUTPUT: usize = 4096;

#[derive(Clone, Copy)]
pub enum Function {
    Args,
    ArgsSizes,
    EnvironSizes,
    ClockResolution,
    ClockTime,
    Random,
    Write,
    Exit,
    /// Does nothing, and gives this error number.
    Answer(u16),
}

/// A function and its signature.
pub fn find(name: &str) -> Option<(Function, &'static str)> {
    let no_file = |signature| (Function::Answer(EBADF), signature);
    Some(match name {
        "args_get" => (Function::Args, "ii:i"),
        "args_sizes_get" => (Function::ArgsSizes, "ii:i"),
        "environ_get" => (Function::Answer(0), "ii:i"),
        "environ_sizes_get" => (Function::EnvironSizes, "ii:i"),
        "clock_res_get" => (Function::ClockResolution, "ii:i"),
        "clock_time_get" => (Function::ClockTime, "iIi:i"),
        "random_get" => (Function::Random, "ii:i"),
        "fd_write" => (Function::Write, "iiii:i"),
        "proc_exit" => (Function::Exit, "i:"),
        "sched_yield" => (Function::Answer(0), ":i"),
        "poll_oneoff" => (Function::Answer(ENOSYS), "iiii:i"),
        "proc_raise" => (Function::Answer(ENOSYS), "i:i"),
        "fd_close" | "fd_datasync" | "fd_sync" => no_file("i:i"),
        "fd_fdstat_get" | "fd_fdstat_set_flags" | "fd_filestat_get" | "fd_prestat_get" => no_file("ii:i"),
        "fd_renumber" | "fd_tell" | "sock_shutdown" => no_file("ii:i"),
        "fd_prestat_dir_name" | "sock_accept" => no_file("iii:i"),
        "path_create_directory" | "path_remove_directory" | "path_unlink_file" => no_file("iii:i"),
        "fd_read" => no_file("iiii:i"),
        "path_filestat_get" | "path_symlink" | "sock_send" => no_file("iiiii:i"),
        "path_readlink" | "path_rename" | "sock_recv" => no_file("iiiiii:i"),
        "path_link" => no_file("iiiiiii:i"),
        "fd_filestat_set_size" => no_file("iI:i"),
        "fd_allocate" | "fd_fdstat_set_rights" => no_file("iII:i"),
        "fd_advise" | "fd_filestat_set_times" => no_file("iIIi:i"),
        "fd_seek" => no_file("iIii:i"),
        "fd_pread" | "fd_pwrite" | "fd_readdir" => no_file("iiiIi:i"),
        "path_filestat_set_times" => no_file("iiiiIIi:i"),
        "path_open" => no_file("iiiiiIIii:i"),
        _ => return None,
    })
}

/// One instance's view of the system.
#[derive(Default)]
pub struct Wasi {
    nanos: u64,
    random: u64,
    /// The end of what the running export wrote to standard output and standard error.
    pub output: Vec<u8>,
}

impl Wasi {
    /// Gives an error number.
    pub fn call(
        &mut self,
        function: Function,
        [a, b, c, d, _]: [u32; 5],
        args: &[String],
        heap: &mut Heap,
    ) -> Result<u16, Fault> {
        match function {
            Function::Args => {
                let (mut pointers, mut text) = (Vec::new(), Vec::new());
                for arg in args {
                    pointers.extend(b.wrapping_add(text.len() as u32).to_le_bytes());
                    text.extend(arg.bytes().chain([0]));
                }
                heap.write(a, &pointers)?;
                heap.write(b, &text)?;
            }
            Function::ArgsSizes => {
                heap.write(a, &(args.len() as u32).to_le_bytes())?;
                heap.write(b, &(args.iter().map(|arg| arg.len() + 1).sum::<usize>() as u32).to_le_bytes())?;
            }
            Function::EnvironSizes => {
                heap.write(a, &[0; 4])?;
                heap.write(b, &[0; 4])?;
            }
            Function::ClockResolution | Function::ClockTime if a > 1 => return Ok(EINVAL),
            Function::ClockResolution => heap.write(b, &TICK_NANOS.to_le_bytes())?,
            Function::ClockTime => {
                // Go's runtime refuses a monotonic time of zero.
                let start = if a == 0 { EPOCH_NANOS } else { TICK_NANOS };
                heap.write(c, &start.saturating_add(self.nanos).to_le_bytes())?;
                self.nanos = self.nanos.saturating_add(TICK_NANOS);
            }
            Function::Random if b > MAX_RANDOM_BYTES => return Ok(EINVAL),
            Function::Random => {
                for chunk in heap.at(a, b as usize)?.chunks_mut(8) {
                    chunk.copy_from_slice(&self.next_random().to_le_bytes()[..chunk.len()]);
                }
            }
            Function::Write if !matches!(a, 1 | 2) => return Ok(EBADF),
            Function::Write if c > MAX_VECTORS => return Ok(EINVAL),
            Function::Write => {
                let mut written = 0_u32;
                for vector in heap.read(b, c * 8)?.as_chunks().0.to_vec() {
                    let (pointer, len) = pair(vector);
                    self.keep(heap.read(pointer, len)?);
                    written = written.saturating_add(len);
                }
                heap.write(d, &written.to_le_bytes())?;
            }
            Function::Exit => return Err(Fault::Exit(a as i32)),
            Function::Answer(number) => return Ok(number),
        }
        Ok(0)
    }

    /// A panic's message comes last, so the start is what goes.
    fn keep(&mut self, bytes: &[u8]) {
        self.output.extend_from_slice(&bytes[bytes.len().saturating_sub(KEPT_OUTPUT)..]);
        self.output.drain(..self.output.len().saturating_sub(KEPT_OUTPUT));
    }

    /// SplitMix64.
    fn next_random(&mut self) -> u64 {
        self.random = self.random.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.random ^ self.random >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ mixed >> 31
    }
}
