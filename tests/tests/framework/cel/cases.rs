//! The expressions of `expressions.txt`.

/// An expression, as a rule and a policy write it.
pub struct Case {
    pub in_rule: String,
    pub in_policy: String,
}

/// The value as text, or `None` for an error. Messages differ, and are not compared.
pub type Answer = Option<String>;

pub fn all() -> Vec<Case> {
    let mut values = Vec::new();
    let mut lines = Vec::new();
    for line in include_str!("expressions.txt").lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        match line.strip_prefix("for ") {
            Some(list) => values = list.split(" | ").collect(),
            None => lines.extend(fill(line, "_X_", &values).iter().flat_map(|line| fill(line, "_Y_", &values))),
        }
    }
    let case = |line: &String| {
        let (in_rule, in_policy) = line.split_once(" <=> ").unwrap_or((line, line));
        Case { in_rule: in_rule.into(), in_policy: in_policy.into() }
    };
    lines.iter().map(case).collect()
}

fn fill(line: &str, blank: &str, values: &[&str]) -> Vec<String> {
    if line.contains(blank) {
        values.iter().map(|value| line.replace(blank, value)).collect()
    } else {
        vec![line.into()]
    }
}

/// An expression for the value's text, between `<<` and `>>`. Inside a list, a string is quoted and a double has a point.
pub fn shown(expression: &str) -> String {
    format!("'<<%s>>'.format([[dyn({expression})]])")
}

/// The [`shown`] value in a message, if it has one.
pub fn answer_in(message: &str) -> Answer {
    Some(message.split_once("<<[")?.1.split_once("]>>")?.0.into())
}
