//! Calling a guest's exports under one deadline.

use std::time::Instant;

use berth_abi::Code;
use berth_module::{Abi, Module};

use super::host::Context;
use super::imports::Outcome;
use super::output::{MAX_TEXT, text};
use crate::Fault;
use crate::sandbox::Sandbox;

/// kube-scheduler's Pending, a rejection that preemption cannot help with.
const PENDING: u32 = 6;

pub struct Session<'a> {
    pub sandbox: &'a mut Sandbox,
    pub context: Context<'a>,
    pub deadline: Instant,
}

impl Session<'_> {
    /// Runs the start functions, where a guest reads its config and registers its hooks.
    pub fn start(&mut self, module: &Module) -> Result<(), Fault> {
        let started = self.sandbox.start(module, &mut self.context, self.deadline);
        let started = started.and_then(|()| match module.export("_start") {
            Some(_) => self.sandbox.invoke("_start", &mut self.context, self.deadline).map(drop),
            None => Ok(()),
        });
        match started {
            // A WASI command exits when `main` returns, and its exports still work.
            Ok(()) | Err(Fault::Exit(0)) => Ok(()),
            Err(fault) => Err(self.last_words(fault)),
        }
    }

    /// Gives the high and low halves of the export's result, or `None` if there is no such export.
    pub fn try_run(&mut self, export: &str) -> Result<Option<(u32, u32)>, Fault> {
        // The sandbox looks at the clock only in exports that run long, and many short ones add up.
        if Instant::now() > self.deadline {
            return Err(Fault::Timeout(self.context.process.settings.timeout_for(Abi::Protobuf)));
        }
        self.context.begin_export();
        let result = self.sandbox.invoke(export, &mut self.context, self.deadline);
        Ok(result.map_err(|fault| self.last_words(fault))?.map(|value| ((value >> 32) as u32, value as u32)))
    }

    /// An export that is missing succeeds.
    pub fn run(&mut self, export: &str) -> Result<(u32, u32), Fault> {
        Ok(self.try_run(export)?.unwrap_or_default())
    }

    /// Turns the last export's status into a verdict, with the reason that it set.
    pub fn verdict(&mut self, status: u32) -> Result<i32, Fault> {
        let (code, reason) = match code(status) {
            Some(code) => (code, text(self.context.outcome(Outcome::StatusReason), MAX_TEXT).into_owned()),
            None => (Code::Error, format!("it returned the unknown status code {}", status as i32)),
        };
        self.context.output.verdict(code, &reason)
    }

    /// A guest prints why it is about to trap or exit.
    fn last_words(&self, fault: Fault) -> Fault {
        let words = String::from_utf8_lossy(&self.context.process.wasi.output);
        match fault {
            Fault::Trap(_) | Fault::Exit(_) if !words.trim().is_empty() => Fault::Panic(words.trim().into()),
            fault => fault,
        }
    }
}

pub fn code(status: u32) -> Option<Code> {
    if status == PENDING { Some(Code::UnschedulableAndUnresolvable) } else { Code::from_number(status) }
}
