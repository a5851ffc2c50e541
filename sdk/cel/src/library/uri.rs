//! URLs as Go reads them. The `url` crate reads them as browsers do, and so repairs and normalizes them.

use std::net::Ipv6Addr;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, percent_encode};

/// Besides letters and digits, each part may hold these characters.
const IN_USER: &str = "-._:~!$&'()*+,;=%@";
const IN_HOST: &str = "-._:~!$&'()*+,;=%[]<>\"";
const IN_PATH: &str = "-._:~!$&'()*+,;=%[]@/";
const ESCAPED_IN_PATH: &AsciiSet = &{
    let (mut escaped, mut kept) = (NON_ALPHANUMERIC.remove(b'/'), b"-._:~$&+,;=@".as_slice());
    while let [byte, rest @ ..] = kept {
        (escaped, kept) = (escaped.remove(*byte), rest);
    }
    escaped
};

type Fault = &'static str;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Uri {
    scheme: String,
    user: String,
    host: String,
    escaped_path: String,
    /// What follows the scheme, if that is no absolute path, as in `mailto:me`.
    opaque: String,
    query: String,
    fragment: String,
}

impl Uri {
    /// An absolute URL or an absolute path, as in an HTTP request, where `#` is nothing special.
    pub fn of_request(text: &str) -> Result<Self, Fault> {
        Self::read(text, false)
    }

    /// Accepts no more than [`of_request`](Self::of_request), but knows a fragment.
    pub fn parse(text: &str) -> Result<Self, Fault> {
        Self::of_request(text)?;
        let (text, fragment) = text.split_once('#').unwrap_or((text, ""));
        unescape(fragment)?;
        let has_authority = text.starts_with("//") && !text.starts_with("///");
        Ok(Self { fragment: fragment.into(), ..Self::read(text, has_authority)? })
    }

    /// After a scheme, `//` always begins an authority.
    fn read(text: &str, has_authority: bool) -> Result<Self, Fault> {
        if text.contains(|c: char| c.is_ascii_control()) {
            return Err("invalid control character in URL");
        }
        let is_scheme = |name: &str| name.starts_with(|c: char| c.is_ascii_alphabetic()) && is_made_of(name, "+-.");
        let (scheme, rest) = text.split_once(':').filter(|(name, _)| is_scheme(name)).unwrap_or(("", text));
        let (mut rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        let mut uri = Self { scheme: scheme.to_ascii_lowercase(), query: query.into(), ..Self::default() };
        if text == "*" {
            return Ok(Self { escaped_path: text.into(), ..uri });
        }
        if !rest.starts_with('/') {
            return if scheme.is_empty() {
                Err("invalid URI for request")
            } else {
                Ok(Self { opaque: rest.into(), ..uri })
            };
        }
        if let Some(after) = rest.strip_prefix("//").filter(|_| has_authority || !scheme.is_empty()) {
            let (authority, path) = after.split_at(after.find('/').unwrap_or(after.len()));
            let (user, host) = authority.rsplit_once('@').unwrap_or(("", authority));
            if !is_made_of(user, IN_USER) {
                return Err("invalid userinfo");
            }
            uri.user = unescape_text(user)?;
            uri.host = read_host(host)?;
            rest = path;
        }
        let path = unescape(rest)?;
        uri.escaped_path =
            if is_made_of(rest, IN_PATH) { rest.into() } else { percent_encode(&path, ESCAPED_IN_PATH).to_string() };
        Ok(uri)
    }

    pub fn scheme(&self) -> &str {
        &self.scheme
    }

    /// With its port, if it has one.
    pub fn host(&self) -> &str {
        &self.host
    }

    pub fn hostname(&self) -> &str {
        let (name, _) = split_port(&self.host);
        in_brackets(name).unwrap_or(name)
    }

    pub fn port(&self) -> &str {
        split_port(&self.host).1
    }

    pub fn escaped_path(&self) -> &str {
        &self.escaped_path
    }

    /// A malformed pair is left out.
    pub fn query_pairs(&self) -> impl Iterator<Item = (String, String)> {
        let decode = |text: &str| unescape_text(&text.replace('+', " ")).ok();
        self.query.split('&').filter(|pair| !pair.is_empty() && !pair.contains(';')).filter_map(move |pair| {
            let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
            decode(key).zip(decode(value))
        })
    }
}

fn is_made_of(text: &str, punctuation: &str) -> bool {
    text.chars().all(|c| c.is_ascii_alphanumeric() || punctuation.contains(c))
}

fn in_brackets(name: &str) -> Option<&str> {
    name.strip_prefix('[')?.strip_suffix(']')
}

fn split_port(host: &str) -> (&str, &str) {
    host.rsplit_once(':').filter(|(_, port)| port.bytes().all(|byte| byte.is_ascii_digit())).unwrap_or((host, ""))
}

fn read_host(host: &str) -> Result<String, Fault> {
    let (name, _) = split_port(host);
    if name.contains('[') {
        let address = in_brackets(name).and_then(|address| address.split("%25").next());
        address.and_then(|address| address.parse::<Ipv6Addr>().ok()).ok_or("invalid IPv6 host")?;
    } else if name == host && host.contains(':') {
        return Err("invalid port after host");
    }
    let escapes_ascii = |after: &str| after.starts_with(|c| c < '8') && !after.starts_with("25");
    if !is_made_of(&host.replace(|c: char| !c.is_ascii(), ""), IN_HOST) || host.split('%').skip(1).any(escapes_ascii) {
        return Err("invalid character in host name");
    }
    unescape_text(host)
}

fn unescape(text: &str) -> Result<Vec<u8>, Fault> {
    let is_escape = |after: &str| after.bytes().take(2).filter(u8::is_ascii_hexdigit).count() == 2;
    if text.split('%').skip(1).all(is_escape) {
        Ok(percent_decode_str(text).collect())
    } else {
        Err("invalid URL escape")
    }
}

fn unescape_text(text: &str) -> Result<String, Fault> {
    Ok(String::from_utf8_lossy(&unescape(text)?).into_owned())
}
