//! Java's regular expressions, where the `regex` crate would read them differently.

use howdah::{Result, usage_error};
use regex::bytes::Regex;

/// A quoted stretch, a named class, or any other escape.
const ESCAPE: &str = r"(?s)\\Q(?<quoted>.*?)(?:\\E|$)|\\[pP]\{(?<class>[^}]*)\}|\\.";

const ASCII_CLASSES: [&str; 13] = [
    "ASCII", "Alnum", "Alpha", "Blank", "Cntrl", "Digit", "Graph", "Lower", "Print", "Punct",
    "Space", "Upper", "XDigit",
];

/// Refuses what needs backtracking: look-around, back-references and possessive quantifiers.
pub(super) fn compile(pattern: &str) -> Result<Regex> {
    let refuse = |why: &str| usage_error(format!("cannot use the regex {pattern}: {why}"));
    let escapes = regex::Regex::new(ESCAPE)?;
    let unescaped = escapes.replace_all(pattern, "x");
    let operators = regex::Regex::new(r"\[[^\]]*\]")?.replace_all(&unescaped, "x");
    if ["*+", "++", "?+", "}+"].iter().any(|possessive| operators.contains(possessive)) {
        return Err(refuse("possessive quantifiers are not supported"));
    }
    Regex::new(&escapes.replace_all(pattern, translate)).map_err(|why| refuse(&why.to_string()))
}

fn translate(escape: &regex::Captures) -> String {
    if let Some(quoted) = escape.name("quoted") {
        return regex::escape(quoted.as_str());
    }
    let class = match (&escape[0], escape.name("class")) {
        (r"\d" | r"\D", _) => "digit",
        (r"\s" | r"\S", _) => "space",
        (r"\w" | r"\W", _) => "word",
        (_, Some(class)) if ASCII_CLASSES.contains(&class.as_str()) => class.as_str(),
        (literal @ (r"\<" | r"\>"), _) => return literal[1..].to_owned(),
        (other, _) => return other.to_owned(),
    };
    let not = if escape[0].as_bytes()[1].is_ascii_uppercase() { "^" } else { "" };
    format!("[{not}[:{}:]]", class.to_ascii_lowercase())
}
