//! Which parts of its variables an expression can read, and whether all its names are declared.

use std::collections::BTreeSet;

use cel::Env;
use cel::common::ast::operators::{IN, INDEX, OPT_INDEX, OPT_SELECT};
use cel::common::ast::{CallExpr, ComprehensionExpr, EntryExpr, Expr, IdedExpr, LiteralValue};

use crate::lists::{filter_condition, sized};

/// A variable, and then keys. The expression may read anything below it. Of a variable that is known to be a list, the keys
/// are those of each item.
pub type Path = Vec<String>;

/// What `cel.bind` calls the variable of the loop that it expands to.
pub const BIND_LOOP: &str = "#unused";

/// Under a list, a key that stands for how many items there are.
const LENGTH: &str = "#length";

pub struct Undeclared {
    pub name: String,
    pub expr_id: u64,
}

struct Binding<'a> {
    name: &'a str,
    /// `None` unless it stands for a part of a variable.
    path: Option<Path>,
    /// It stands for some items of a list variable, and `path` for each of those.
    is_list: bool,
}

struct Walk<'a> {
    env: &'a Env,
    scope: Vec<Binding<'a>>,
    paths: BTreeSet<Path>,
}

/// `lists` are the variables that are known to be lists.
pub fn find(expr: &IdedExpr, variables: &[&str], lists: &[&str], env: &Env) -> Result<Vec<Path>, Undeclared> {
    let scope = variables.iter().map(|name| Binding {
        name,
        path: Some(vec![name.to_string()]),
        is_list: lists.contains(name),
    });
    let mut walk = Walk { env, scope: scope.collect(), paths: BTreeSet::new() };
    walk.visit(expr)?;
    Ok(walk.paths.into_iter().collect())
}

fn dotted_name(expr: &IdedExpr) -> Option<String> {
    match &expr.expr {
        Expr::Ident(name) => Some(name.clone()),
        Expr::Select(select) => Some(format!("{}.{}", dotted_name(&select.operand)?, select.field)),
        _ => None,
    }
}

/// Such as `sets.contains`, which is parsed as a method of `sets`.
pub fn qualified_function(call: &CallExpr, env: &Env) -> Option<String> {
    let name = format!("{}.{}", dotted_name(call.target.as_ref()?)?, call.func_name);
    env.function(&name).is_some().then_some(name)
}

pub fn literal_text(expr: &IdedExpr) -> Option<&str> {
    match &expr.expr {
        Expr::Literal(LiteralValue::String(text)) => Some(text),
        _ => None,
    }
}

impl<'a> Walk<'a> {
    fn binding(&self, name: &str) -> Option<&Binding<'a>> {
        self.scope.iter().rfind(|binding| binding.name == name)
    }

    /// If the expression only looks up one fixed part of a variable.
    fn path_of(&self, expr: &IdedExpr) -> Option<Path> {
        let (parent, key) = match &expr.expr {
            Expr::Ident(name) => return self.binding(name).filter(|binding| !binding.is_list)?.path.clone(),
            Expr::Select(select) => (&*select.operand, select.field.as_str()),
            Expr::Call(call) => match (call.func_name.as_str(), &call.args[..]) {
                (INDEX | OPT_INDEX | OPT_SELECT, [parent, key]) | (IN, [key, parent]) => (parent, literal_text(key)?),
                _ => return None,
            },
            _ => return None,
        };
        let mut path = self.path_of(parent)?;
        path.push(key.into());
        Some(path)
    }

    /// If the expression gives some items of a list variable: notes what choosing those reads, and gives their path.
    fn visit_items(&mut self, expr: &'a IdedExpr) -> Result<Option<Path>, Undeclared> {
        match &expr.expr {
            Expr::Ident(name) => {
                let path =
                    self.binding(name).filter(|binding| binding.is_list).and_then(|binding| binding.path.clone());
                self.paths.extend(path.iter().map(|path| [&path[..], &[LENGTH.into()]].concat()));
                Ok(path)
            }
            Expr::Comprehension(comprehension) => {
                let Some(condition) = filter_condition(comprehension) else { return Ok(None) };
                let Some(path) = self.visit_items(&comprehension.iter_range)? else { return Ok(None) };
                self.scope.push(Binding { name: &comprehension.iter_var, path: Some(path.clone()), is_list: false });
                self.visit(condition)?;
                self.scope.pop();
                Ok(Some(path))
            }
            _ => Ok(None),
        }
    }

    fn visit(&mut self, expr: &'a IdedExpr) -> Result<(), Undeclared> {
        if let Some(operand) = sized(expr)
            && self.visit_items(operand)?.is_some()
        {
            return Ok(());
        }
        if let Some(path) = self.visit_items(expr)? {
            self.paths.insert(path);
            return Ok(());
        }
        if let Some(path) = self.path_of(expr) {
            self.paths.insert(path);
            return Ok(());
        }
        if dotted_name(expr).is_some_and(|name| self.env.types().find_type(&name).is_some()) {
            return Ok(());
        }
        let undeclared = |name: &str| Err(Undeclared { name: name.into(), expr_id: expr.id });
        match &expr.expr {
            Expr::Ident(name) if self.binding(name).is_none() => undeclared(name),
            Expr::Struct(message) => undeclared(&message.type_name),
            Expr::Call(call) if !self.is_declared(call) => undeclared(&call.func_name),
            Expr::Call(call) => {
                let target = call.target.as_deref().filter(|_| qualified_function(call, self.env).is_none());
                self.visit_all(target.into_iter().chain(&call.args))
            }
            Expr::Comprehension(comprehension) if comprehension.iter_var == BIND_LOOP => self.visit_bind(comprehension),
            Expr::Comprehension(comprehension) => self.visit_loop(comprehension),
            Expr::List(list) => self.visit_all(&list.elements),
            Expr::Map(map) => {
                for entry in &map.entries {
                    if let EntryExpr::MapEntry(entry) = &entry.expr {
                        self.visit_all([&entry.key, &entry.value])?;
                    }
                }
                Ok(())
            }
            Expr::Select(select) => self.visit(&select.operand),
            Expr::Ident(_) | Expr::Literal(_) | Expr::Unspecified => Ok(()),
        }
    }

    fn visit_all(&mut self, exprs: impl IntoIterator<Item = &'a IdedExpr>) -> Result<(), Undeclared> {
        for expr in exprs {
            self.visit(expr)?;
        }
        Ok(())
    }

    fn is_declared(&self, call: &CallExpr) -> bool {
        let is_operator = !call.func_name.starts_with(|c: char| c.is_ascii_alphabetic());
        is_operator || self.env.function(&call.func_name).is_some() || qualified_function(call, self.env).is_some()
    }

    fn visit_bind(&mut self, bind: &'a ComprehensionExpr) -> Result<(), Undeclared> {
        let items = self.visit_items(&bind.accu_init)?;
        let is_list = items.is_some();
        let path = items.or_else(|| self.path_of(&bind.accu_init));
        if path.is_none() {
            self.visit(&bind.accu_init)?;
        }
        self.scope.push(Binding { name: &bind.accu_var, path: path.clone(), is_list });
        self.visit(&bind.result)?;
        self.scope.pop();
        // Even if the name is not used, looking the value up may fail.
        if let Some(path) = path.filter(|path| !self.paths.iter().any(|read| read.starts_with(path))) {
            self.paths.insert(path);
        }
        Ok(())
    }

    fn visit_loop(&mut self, comprehension: &'a ComprehensionExpr) -> Result<(), Undeclared> {
        let ComprehensionExpr { iter_range, iter_var, iter_var2, accu_var, accu_init, loop_cond, loop_step, result } =
            comprehension;
        let items = self.visit_items(iter_range)?;
        if items.is_none() {
            self.visit(iter_range)?;
        }
        self.visit(accu_init)?;
        let outer = self.scope.len();
        self.scope.extend([accu_var, iter_var].map(|name| Binding { name, path: None, is_list: false }));
        // Of two variables, the second is the item.
        self.scope.push(Binding { name: iter_var2.as_ref().unwrap_or(iter_var), path: items, is_list: false });
        self.visit_all([loop_cond, loop_step, result])?;
        self.scope.truncate(outer);
        Ok(())
    }
}
