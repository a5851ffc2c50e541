//! Translating a pattern from RE2's syntax, which Kubernetes uses, to that of the `regex` crates.

use std::str::Chars;

const MAX_REPEATS: u32 = 1000;

pub fn translate(pattern: &str) -> Result<String, String> {
    let mut translated = String::new();
    let mut rest = pattern.chars();
    let mut last_was_repeat = false;
    while let Some(c) = rest.next() {
        let repeat = match c {
            '*' | '+' | '?' => Some(c.to_string()),
            '{' => counted_repeat(&mut rest)?,
            _ => None,
        };
        if last_was_repeat && repeat.is_some() {
            return Err("invalid nested repetition operator".into());
        }
        last_was_repeat = repeat.is_some();
        translated += &match (c, repeat) {
            (_, Some(repeat)) => repeat + if skip(&mut rest, "?") { "?" } else { "" },
            ('(', _) => group_opening(&mut rest)?,
            ('[', _) => class(&mut rest)?,
            ('\\', _) => escape_outside_class(&mut rest)?,
            ('{' | '}', _) => literal(c),
            _ => c.into(),
        };
    }
    Ok(translated)
}

fn literal(c: char) -> String {
    format!("\\x{{{:x}}}", u32::from(c))
}

fn skip(rest: &mut Chars, prefix: &str) -> bool {
    rest.as_str().strip_prefix(prefix).map(|after| *rest = after.chars()).is_some()
}

/// Consumes the text up to `end`, and `end` too.
fn take_until<'a>(rest: &mut Chars<'a>, end: &str) -> Option<&'a str> {
    let (taken, after) = rest.as_str().split_once(end)?;
    *rest = after.chars();
    Some(taken)
}

/// `None` if the brace stands for itself.
fn counted_repeat(rest: &mut Chars) -> Result<Option<String>, String> {
    let text = rest.as_str();
    let counts = &text[..text.find(|c: char| !c.is_ascii_digit() && c != ',').unwrap_or(text.len())];
    let is_repeat = counts.starts_with(|c: char| c.is_ascii_digit()) && counts.matches(',').count() <= 1;
    if !is_repeat || !skip(rest, &format!("{counts}}}")) {
        return Ok(None);
    }
    if counts.split(',').any(|count| count.parse().is_ok_and(|count: u32| count > MAX_REPEATS)) {
        return Err("invalid repeat count".into());
    }
    Ok(Some(format!("{{{counts}}}")))
}

/// No function shows a group, so a name is dropped.
fn group_opening(rest: &mut Chars) -> Result<String, String> {
    if skip(rest, "?P<") || skip(rest, "?<") {
        let is_name = |name: &&str| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        take_until(rest, ">").filter(is_name).ok_or("invalid named capture")?;
    } else if skip(rest, "?") {
        if !rest.as_str().trim_start_matches(['i', 'm', 's', 'U', '-']).starts_with([':', ')']) {
            return Err("invalid or unsupported Perl syntax".into());
        }
        return Ok("(?".into());
    }
    Ok("(?:".into())
}

/// In RE2 classes do not nest, and `&&`, `--` and `~~` mean nothing special.
fn class(rest: &mut Chars) -> Result<String, String> {
    let mut members = String::new();
    let negation = if skip(rest, "^") { "^" } else { "" };
    while members.is_empty() || !skip(rest, "]") {
        if rest.as_str().contains(":]") && skip(rest, "[:") {
            members += &format!("[:{}:]", take_until(rest, ":]").unwrap_or_default());
            continue;
        }
        let member = class_member(rest)?;
        let is_one_character = member.starts_with("\\x");
        members += &member;
        if is_one_character && !rest.as_str().starts_with("-]") && skip(rest, "-") {
            members += &format!("-{}", class_member(rest)?);
        }
    }
    Ok(format!("[{negation}{members}]"))
}

fn class_member(rest: &mut Chars) -> Result<String, String> {
    match rest.next().ok_or("missing closing ]")? {
        '\\' => escape(rest),
        c => Ok(literal(c)),
    }
}

fn escape_outside_class(rest: &mut Chars) -> Result<String, String> {
    if skip(rest, "Q") {
        let quoted = take_until(rest, "\\E").unwrap_or_else(|| std::mem::replace(rest, "".chars()).as_str());
        return Ok(quoted.chars().map(literal).collect());
    }
    match ["A", "z", "b", "B"].into_iter().find(|anchor| skip(rest, anchor)) {
        Some(anchor) => Ok(format!("(?-u:\\{anchor})")),
        None => escape(rest),
    }
}

/// What follows a backslash. RE2's `\d`, `\s` and `\w` know only ASCII.
fn escape(rest: &mut Chars) -> Result<String, String> {
    let c = rest.next().ok_or("trailing backslash")?;
    let invalid = || format!("invalid escape sequence: \\{c}");
    let negation = if c.is_ascii_uppercase() { "^" } else { "" };
    Ok(match c {
        'd' | 'D' => format!("[{negation}0-9]"),
        's' | 'S' => format!("[{negation}\\t\\n\\f\\r ]"),
        'w' | 'W' => format!("[{negation}0-9A-Za-z_]"),
        'p' | 'P' => match argument(rest, 1).ok_or_else(invalid)? {
            name if name.starts_with('^') => format!("[^\\{c}{{{}}}]", &name[1..]),
            name => format!("\\{c}{{{name}}}"),
        },
        'x' => format!("\\x{{{}}}", argument(rest, 2).ok_or_else(invalid)?),
        '0'..='7' => {
            let more = String::from_iter(rest.clone().take(2).take_while(|digit| digit.is_digit(8)));
            skip(rest, &more);
            // A lone digit would be a backreference.
            let code = u32::from_str_radix(&format!("{c}{more}"), 8).ok().filter(|_| c == '0' || !more.is_empty());
            literal(code.and_then(char::from_u32).ok_or_else(invalid)?)
        }
        'a' => literal('\x07'),
        'f' => literal('\x0c'),
        'n' => literal('\n'),
        'r' => literal('\r'),
        't' => literal('\t'),
        'v' => literal('\x0b'),
        _ if c.is_ascii() && !c.is_ascii_alphanumeric() => literal(c),
        _ => return Err(invalid()),
    })
}

/// Any text in braces, or else so many bytes.
fn argument<'a>(rest: &mut Chars<'a>, length: usize) -> Option<&'a str> {
    if skip(rest, "{") {
        return take_until(rest, "}");
    }
    let argument = rest.as_str().get(..length)?;
    skip(rest, argument);
    Some(argument)
}
