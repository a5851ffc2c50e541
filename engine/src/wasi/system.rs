//! WASI preview 1, with no files, environment or network, and the same time and randomness in
//! every instance.

use super::heap::{Heap, pair};
use crate::fault::Fault;

const SUCCESS: u16 = 0;
const EBADF: u16 = 8;
const EINVAL: u16 = 28;
const ENOSYS: u16 = 52;

/// 2022-01-01, where kube-scheduler-wasm-extension's clock starts too.
const EPOCH_NANOS: u64 = 1_640_995_200_000_000_000;
const TICK_NANOS: u64 = 1_000_000;
/// The deadline is not checked inside an import, so none may take long.
const MAX_VECTORS: u32 = 1024;
const MAX_RANDOM_BYTES: u32 = 1 << 20;
const KEPT_OUTPUT: usize = 4096;

const REALTIME_CLOCK: u32 = 0;
const MONOTONIC_CLOCK: u32 = 1;
const STDOUT: u32 = 1;
const STDERR: u32 = 2;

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
    printed: Vec<u8>,
}

impl Wasi {
    /// A runtime prints its panic before it stops.
    pub fn explain(&self, fault: Fault) -> Fault {
        let printed = String::from_utf8_lossy(&self.printed);
        match fault {
            Fault::Trap(_) | Fault::Exit(_) if !printed.trim().is_empty() => Fault::Panic(printed.trim().into()),
            fault => fault,
        }
    }

    pub fn clear_printed(&mut self) {
        self.printed.clear();
    }

    /// Gives an error number.
    pub fn call(
        &mut self,
        function: Function,
        arguments: [u32; 5],
        args: &[String],
        heap: &mut Heap,
    ) -> Result<u16, Fault> {
        match (function, arguments) {
            (Function::Args, [pointers, text, ..]) => write_args(args, pointers, text, heap),
            (Function::ArgsSizes, [count, size, ..]) => write_sizes(args, count, size, heap),
            (Function::EnvironSizes, [count, size, ..]) => write_sizes(&[], count, size, heap),
            (Function::ClockResolution, [clock, result, ..]) => clock_resolution(clock, result, heap),
            (Function::ClockTime, [clock, _precision, result, ..]) => self.clock_time(clock, result, heap),
            (Function::Random, [buffer, len, ..]) => self.fill_random(buffer, len, heap),
            (Function::Write, [file, vectors, count, result, _]) => self.write(file, vectors, count, result, heap),
            (Function::Exit, [status, ..]) => Err(Fault::Exit(status as i32)),
            (Function::Answer(number), _) => Ok(number),
        }
    }

    fn clock_time(&mut self, clock: u32, result: u32, heap: &mut Heap) -> Result<u16, Fault> {
        let start = match clock {
            REALTIME_CLOCK => EPOCH_NANOS,
            // Go's runtime refuses a monotonic time of zero.
            MONOTONIC_CLOCK => TICK_NANOS,
            _ => return Ok(EINVAL),
        };
        heap.write(result, &start.saturating_add(self.nanos).to_le_bytes())?;
        self.nanos = self.nanos.saturating_add(TICK_NANOS);
        Ok(SUCCESS)
    }

    fn fill_random(&mut self, buffer: u32, len: u32, heap: &mut Heap) -> Result<u16, Fault> {
        if len > MAX_RANDOM_BYTES {
            return Ok(EINVAL);
        }
        for chunk in heap.at(buffer, len as usize)?.chunks_mut(8) {
            chunk.copy_from_slice(&self.next_random().to_le_bytes()[..chunk.len()]);
        }
        Ok(SUCCESS)
    }

    fn write(&mut self, file: u32, vectors: u32, count: u32, result: u32, heap: &mut Heap) -> Result<u16, Fault> {
        if !matches!(file, STDOUT | STDERR) {
            return Ok(EBADF);
        }
        if count > MAX_VECTORS {
            return Ok(EINVAL);
        }
        let mut written = 0_u32;
        for vector in heap.read(vectors, count * 8)?.as_chunks().0.to_vec() {
            let (pointer, len) = pair(vector);
            self.keep(heap.read(pointer, len)?);
            written = written.saturating_add(len);
        }
        heap.write(result, &written.to_le_bytes())?;
        Ok(SUCCESS)
    }

    /// A panic's message comes last, so the start is what goes.
    fn keep(&mut self, bytes: &[u8]) {
        self.printed.extend_from_slice(&bytes[bytes.len().saturating_sub(KEPT_OUTPUT)..]);
        self.printed.drain(..self.printed.len().saturating_sub(KEPT_OUTPUT));
    }

    /// SplitMix64.
    fn next_random(&mut self) -> u64 {
        self.random = self.random.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.random ^ self.random >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ mixed >> 31
    }
}

fn write_args(args: &[String], pointers_at: u32, text_at: u32, heap: &mut Heap) -> Result<u16, Fault> {
    let mut pointers = Vec::new();
    let mut text = Vec::new();
    for arg in args {
        pointers.extend(text_at.wrapping_add(text.len() as u32).to_le_bytes());
        text.extend(arg.bytes());
        text.push(0);
    }
    heap.write(pointers_at, &pointers)?;
    heap.write(text_at, &text)?;
    Ok(SUCCESS)
}

/// How many strings there are, and their size with a NUL after each.
fn write_sizes(strings: &[String], count_at: u32, size_at: u32, heap: &mut Heap) -> Result<u16, Fault> {
    let size: usize = strings.iter().map(|string| string.len() + 1).sum();
    heap.write(count_at, &(strings.len() as u32).to_le_bytes())?;
    heap.write(size_at, &(size as u32).to_le_bytes())?;
    Ok(SUCCESS)
}

fn clock_resolution(clock: u32, result: u32, heap: &mut Heap) -> Result<u16, Fault> {
    if !matches!(clock, REALTIME_CLOCK | MONOTONIC_CLOCK) {
        return Ok(EINVAL);
    }
    heap.write(result, &TICK_NANOS.to_le_bytes())?;
    Ok(SUCCESS)
}
