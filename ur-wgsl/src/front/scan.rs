//! A scan of the source's tokens before naga parses it. naga's passes recurse as deep as a source
//! nests, so the limits on size and nesting are checked here, without recursion. The text that is
//! passed on keeps every token at its offset.

use naga::Span;

use super::{CompileResult, fail};
use crate::limits::{CHAIN, DECLARATIONS, NESTING, SOURCE_BYTES};

/// The words and single punctuation characters of a source, each with its offset. Comments are
/// skipped.
pub(super) fn tokens(source: &str) -> impl Iterator<Item = (usize, &str)> {
    const LINE_ENDS: [char; 7] = ['\n', '\x0b', '\x0c', '\r', '\u{85}', '\u{2028}', '\u{2029}'];
    let (mut rest, mut comments) = (source, 0);
    std::iter::from_fn(move || {
        loop {
            let (first, at) = (rest.chars().next()?, source.len() - rest.len());
            let is_word = |character: char| {
                is_in_name(character) || character == '.' && first.is_ascii_digit()
            };
            let length = match rest.get(..2) {
                Some("/*") => 2,
                Some("*/") if comments > 0 => 2,
                Some("//") if comments == 0 => rest.find(LINE_ENDS).unwrap_or(rest.len()),
                _ if is_word(first) => {
                    rest.find(|character| !is_word(character)).unwrap_or(rest.len())
                }
                _ => first.len_utf8(),
            };
            let token;
            (token, rest) = rest.split_at(length);
            match token {
                "/*" => comments += 1,
                "*/" => comments -= 1,
                _ if comments > 0 || token.starts_with("//") || is_blank(first) => {}
                _ => return Some((at, token)),
            }
        }
    })
}

fn is_blank(character: char) -> bool {
    character.is_whitespace() || matches!(character, '\u{200e}' | '\u{200f}')
}

/// Whether a character can be part of a name. Outside ASCII this accepts more than WGSL does, and
/// the parser refuses the rest.
fn is_in_name(character: char) -> bool {
    character.is_ascii_alphanumeric()
        || character == '_'
        || !character.is_ascii() && !is_blank(character)
}

/// The counts for the text between one pair of brackets.
#[derive(Default)]
struct Level {
    /// Operators so far in the current expression.
    operators: usize,
    /// The longest chain of operators inside the brackets of the current expression.
    inner: usize,
    /// The longest chain of operators in the earlier expressions.
    longest: usize,
    /// The `else if` arms so far of the current `if`.
    arms: usize,
}

/// Checks the limits, and returns the text for naga, in which every token keeps its offset.
pub(super) fn prepare(source: &str) -> CompileResult<String> {
    if source.len() > SOURCE_BYTES {
        fail!(
            Span::UNDEFINED,
            "the source has {} bytes, but may have {SOURCE_BYTES}",
            source.len()
        );
    }
    let (mut outer, mut level) = (Vec::<Level>::new(), Level::default());
    let (mut declarations, mut previous) = (0, "");
    for (at, token) in tokens(source) {
        let span = Span::from(at..at + token.len());
        match token {
            "fn" | "var" | "const" | "override" | "struct" | "alias" if outer.is_empty() => {
                declarations += 1
            }
            "if" => level.arms = if previous == "else" { level.arms + 1 } else { 0 },
            "(" | "[" | "{" => {
                level.operators = if token == "{" { 0 } else { level.operators + 1 };
                outer.push(std::mem::take(&mut level));
            }
            ")" | "]" | "}" => {
                let chain = level.longest.max(level.operators + level.inner);
                level = outer.pop().unwrap_or_default();
                level.inner = if token == "}" { 0 } else { level.inner.max(chain) };
            }
            "," | ";" => {
                level.longest = level.longest.max(level.operators + level.inner);
                (level.operators, level.inner) = (0, 0);
            }
            _ if "+-*/%&|^<>=!~.".contains(token) => level.operators += 1,
            _ => {}
        }
        if declarations > DECLARATIONS {
            fail!(span, "the source has more than {DECLARATIONS} declarations");
        } else if outer.len() > NESTING {
            fail!(span, "brackets nest more than {NESTING} deep");
        } else if level.operators + level.inner > CHAIN {
            fail!(span, "this expression chains more than {CHAIN} operators");
        } else if token == "if"
            && outer.iter().fold(level.arms, |all, enclosing| all + enclosing.arms) > CHAIN
        {
            fail!(span, "this `if` is the last of more than {CHAIN} arms");
        }
        previous = token;
    }
    Ok(without_subgroups_directive(source))
}

/// Blanks out `enable subgroups;`, which WGSL requires. naga has the built-ins, but refuses the
/// directive.
fn without_subgroups_directive(source: &str) -> String {
    let (mut text, tokens) = (source.to_owned(), tokens(source).collect::<Vec<_>>());
    for directive in tokens.split_inclusive(|(_, token)| *token == ";") {
        let [(_, "enable"), list @ .., (_, ";")] = directive else { continue };
        let items = list.split_inclusive(|(_, token)| *token == ",");
        let is_subgroups = |item: &&[(usize, &str)]| {
            matches!(item, [(_, "subgroups")] | [(_, "subgroups"), (_, ",")])
        };
        let blanked = match !list.is_empty() && items.clone().all(|item| is_subgroups(&item)) {
            true => directive.iter().collect::<Vec<_>>(),
            false => items.filter(is_subgroups).flatten().collect(),
        };
        for (at, token) in blanked {
            text.replace_range(*at..at + token.len(), &" ".repeat(token.len()));
        }
    }
    text
}

/// The span of the name in this function's declaration. naga keeps no span for an entry point.
pub(crate) fn declaration(source: &str, function: &str) -> Span {
    let found = tokens(source)
        .zip(tokens(source).skip(1))
        .find(|(first, second)| (first.1, second.1) == ("fn", function));
    found.map_or(Span::UNDEFINED, |(_, (at, _))| Span::from(at..at + function.len()))
}
