//! Calling a guest's exports under one deadline.

use std::time::Instant;

use berth_abi::Code;
use berth_module::Module;

use super::host::{Context, Inputs, Process};
use super::imports::Outcome;
use super::output::{MAX_TEXT, text};
use crate::fault::Fault;
use crate::sandbox::Sandbox;

/// kube-scheduler's Pending, a rejection that preemption cannot help with.
const PENDING: u32 = 6;

pub struct Session<'a> {
    context: Context<'a>,
    sandbox: &'a mut Sandbox,
    deadline: Instant,
}

/// An export's result, in its two halves.
#[derive(Clone, Copy, Default)]
pub struct Returned {
    /// A score, Permit's timeout or PostFilter's nominating mode.
    pub value: u32,
    pub status: u32,
}

impl Returned {
    pub fn is_success(self) -> bool {
        self.status == 0
    }

    /// `permit` alone puts its status in the high half.
    pub fn with_halves_swapped(self) -> Self {
        Self { value: self.status, status: self.value }
    }
}

impl<'a> Session<'a> {
    pub fn new(sandbox: &'a mut Sandbox, process: &'a mut Process, inputs: Inputs<'a>, deadline: Instant) -> Self {
        Self { context: Context::new(process, inputs), sandbox, deadline }
    }

    pub fn context(&mut self) -> &mut Context<'a> {
        &mut self.context
    }

    /// Runs the start functions, where a guest reads its config and registers its hooks.
    pub fn start(&mut self, module: &Module) -> Result<(), Fault> {
        match self.run_start_functions(module) {
            // A WASI command exits when `main` returns, and its exports still work.
            Ok(()) | Err(Fault::Exit(0)) => Ok(()),
            Err(fault) => Err(self.explain(fault)),
        }
    }

    fn run_start_functions(&mut self, module: &Module) -> Result<(), Fault> {
        self.sandbox.start(module, &mut self.context, self.deadline)?;
        if module.export("_start").is_some() {
            self.sandbox.invoke("_start", &mut self.context, self.deadline)?;
        }
        Ok(())
    }

    /// Gives `None` if there is no such export.
    pub fn try_run(&mut self, export: &str) -> Result<Option<Returned>, Fault> {
        self.context.begin_export();
        match self.sandbox.invoke(export, &mut self.context, self.deadline) {
            Ok(Some(result)) => Ok(Some(Returned { value: (result >> 32) as u32, status: result as u32 })),
            Ok(None) => Ok(None),
            Err(fault) => Err(self.explain(fault)),
        }
    }

    /// An export that is missing succeeds.
    pub fn run(&mut self, export: &str) -> Result<Returned, Fault> {
        Ok(self.try_run(export)?.unwrap_or_default())
    }

    /// Turns the last export's status into a verdict, with the reason that it set.
    pub fn verdict(&mut self, status: u32) -> Result<i32, Fault> {
        let (code, reason) = match code(status) {
            Some(code) => (code, text(self.context.outcome(Outcome::StatusReason), MAX_TEXT).into_owned()),
            None => (Code::Error, format!("it returned the unknown status code {}", status as i32)),
        };
        self.context.output().verdict(code, &reason)
    }

    /// A guest prints why it is about to trap or exit.
    fn explain(&self, fault: Fault) -> Fault {
        self.context.wasi().explain(fault)
    }
}

pub fn code(status: u32) -> Option<Code> {
    if status == PENDING { Some(Code::UnschedulableAndUnresolvable) } else { Code::from_number(status) }
}
