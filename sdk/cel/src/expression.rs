//! Compiling and evaluating one expression.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use cel::common::ast::{IdedExpr, SourceInfo};
use cel::common::types::CelBool;
use cel::{Context, Env, ExecutionError};

use crate::budget::Budget;
use crate::comparisons::{self, FieldTypes, Mismatch};
use crate::reads::{self, Path, Undeclared};
use crate::tables::{self, Table};
use crate::value::Value;
use crate::{dispatch, library, meter, rewrite};

/// As in Kubernetes.
const MAX_BYTES: usize = 10 << 10;

/// Why an expression cannot be compiled or evaluated, on one line.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(String);

impl std::fmt::Display for Error {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Error {}

impl Error {
    pub(crate) fn of_evaluation(error: &ExecutionError) -> Self {
        Self(match error {
            ExecutionError::Interrupted => "actual cost limit exceeded".into(),
            ExecutionError::NoSuchKey(key) => format!("no such key: {key:.256}"),
            other => format!("{:.512}", other.to_string()),
        })
    }

    pub(crate) fn of_type(wanted: &str, found: &str) -> Self {
        Self(format!("must evaluate to {wanted}, not {found}"))
    }

    /// A fault in one part of the source, after its line and column.
    pub(crate) fn at(expr_id: u64, source: &SourceInfo, fault: &str) -> Self {
        let offset = source.offset_for(expr_id).map_or(0, |(start, _)| start as usize);
        let before = &source.source[..source.source.floor_char_boundary(offset)];
        let line = 1 + before.matches('\n').count();
        let column = 1 + before.rsplit('\n').next().unwrap_or_default().chars().count();
        Self(format!("{line}:{column}: {fault}"))
    }
}

pub(crate) fn environment() -> Arc<Env> {
    dispatch::environment(|| library::environment().expect("no two functions have one signature"))
}

/// The parser and the evaluator have checks of their own that panic.
pub(crate) fn contain<T>(work: impl FnOnce() -> Result<T, Error>) -> Result<T, Error> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| Err(Error("the CEL library cannot handle it".into())))
}

/// Source text whose syntax is right, and whose functions and variables exist.
pub(crate) struct Parsed {
    pub expr: IdedExpr,
    pub source_info: SourceInfo,
    pub reads: Vec<Path>,
}

impl Parsed {
    pub fn new(source: &str, variables: &[&str], lists: &[&str], field_types: FieldTypes) -> Result<Self, Error> {
        if source.len() > MAX_BYTES {
            return Err(Error("it is longer than 10 KiB".into()));
        }
        let env = environment();
        let (mut expr, source_info) = env.parser().parse_with_source_info(source).map_err(|errors| {
            let first = errors.errors.first();
            Error(first.map_or_else(String::new, |it| format!("{}:{}: {:.512}", it.pos.0, it.pos.1, it.msg)))
        })?;
        let reads = reads::find(&expr, variables, lists, &env).map_err(|Undeclared { name, expr_id }| {
            Error::at(expr_id, &source_info, &format!("undeclared reference to '{name}'"))
        })?;
        comparisons::check(&mut expr, variables, field_types)
            .map_err(|Mismatch { expr_id, message }| Error::at(expr_id, &source_info, &message))?;
        Ok(Self { expr, source_info, reads })
    }
}

pub struct Expression {
    metered: IdedExpr,
    tables: Vec<Table>,
    reads: Vec<Path>,
}

impl Expression {
    /// It checks the syntax, and that each function and variable exists. Most types are checked as it runs.
    pub fn compile(source: &str, variables: &[&str], field_types: FieldTypes) -> Result<Self, Error> {
        contain(|| {
            let Parsed { mut expr, reads, .. } = Parsed::new(source, variables, &[], field_types)?;
            rewrite::follow_kubernetes(&mut expr);
            let mut tables = Vec::new();
            tables::take_out(&mut expr, &mut tables);
            for part in tables.iter_mut().map(|table| &mut table.literal).chain([&mut expr]) {
                meter::add_charges(part, &environment());
            }
            Ok(Self { metered: expr, tables, reads })
        })
    }

    /// Nothing outside these parts of its variables can change its result.
    pub fn reads(&self) -> &[Path] {
        &self.reads
    }

    /// Evaluates a condition.
    pub fn holds(&self, variables: Vec<(&str, Value)>, budget: &mut Budget) -> Result<bool, Error> {
        let mut context = Context::with_env(environment());
        for (name, value) in variables {
            context.add_variable_as_val(name, value.into_val());
        }
        let evaluate = || {
            for Table { name, literal } in &self.tables {
                let value = cel::Value::resolve_val(literal, &context).map_err(|it| Error::of_evaluation(&it))?;
                let value = value.into_owned();
                context.add_variable_as_val(name, value);
            }
            let result = cel::Value::resolve_val(&self.metered, &context).map_err(|it| Error::of_evaluation(&it))?;
            let truth = result.downcast_ref::<CelBool>().map(|truth| *truth.inner());
            truth.ok_or_else(|| Error::of_type("bool", result.get_type().name()))
        };
        budget.spend_on(|| contain(evaluate))
    }
}
