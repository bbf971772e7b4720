//! Splits a source into tokens, for the parser. It also finds the template lists, by the
//! specification's rule, so that the parser never has to guess what a `<` is.

use crate::front::source::LINE_ENDS;
use crate::front::{CompileResult, Span, fail};

/// The text of the `<` and `>` tokens around a template list. No other token has this text.
pub(super) const TEMPLATE_START: &str = "<:";
pub(super) const TEMPLATE_END: &str = ":>";

/// Each comes before its prefixes. `++` and `--` are two tokens, as `a--b` is a subtraction.
const SYMBOLS: [&str; 44] = [
    "(", ")", ",", ";", ".", "[", "]", "{", "}", ":", "@", "~", "<<=", ">>=", "<<", ">>", "<=",
    ">=", "==", "!=", "&&", "||", "->", "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", "<", ">",
    "=", "!", "&", "|", "^", "+", "-", "*", "/", "%", "_",
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    /// A name or a keyword.
    Word,
    Number,
    /// A string with its quotes.
    String,
    Symbol,
    End,
}

#[derive(Clone, Copy)]
pub(super) struct Token<'s> {
    pub(super) kind: Kind,
    pub(super) text: &'s str,
    pub(super) span: Span,
}

/// The `<` tokens that may yet turn out to start a template list.
#[derive(Default)]
struct Candidates {
    /// The index of each token, and the depth of the brackets around it.
    open: Vec<(usize, usize)>,
    depth: usize,
}

impl Candidates {
    /// Takes the `<` that a `>` would close here.
    fn close(&mut self) -> Option<usize> {
        self.open.pop_if(|(_, depth)| *depth == self.depth).map(|(index, _)| index)
    }

    /// Takes note of `symbol`, which follows `tokens`.
    fn see(&mut self, symbol: &str, tokens: &[Token<'_>]) {
        match symbol {
            "<" if tokens.last().is_some_and(|last| last.kind == Kind::Word) => {
                self.open.push((tokens.len(), self.depth));
            }
            "(" | "[" => self.depth += 1,
            ")" | "]" | "&&" | "||" => {
                while self.close().is_some() {}
                self.depth = self.depth.saturating_sub(usize::from(symbol.len() == 1));
            }
            "==" | "!=" | "<=" | ">=" => {}
            _ if matches!(symbol, ";" | "{" | ":") || symbol.ends_with('=') => {
                self.open.clear();
                self.depth = 0;
            }
            _ => {}
        }
    }
}

/// The tokens of a source that starts at `offset` in the module's text. The last is an `End`.
pub(super) fn tokens(source: &str, offset: usize) -> CompileResult<Vec<Token<'_>>> {
    let (mut tokens, mut candidates) = (Vec::<Token<'_>>::new(), Candidates::default());
    let mut rest = source;
    loop {
        rest = rest.trim_start_matches(is_blank);
        let at = offset + source.len() - rest.len();
        let span = |length: usize| Span::from(at..at + length);
        let Some(first) = rest.chars().next() else {
            // An error at the end of the source points just after the last token.
            let end = tokens.last().map_or(at, |last| last.span.end as usize);
            tokens.push(Token { kind: Kind::End, text: "", span: Span::from(end..end) });
            return Ok(tokens);
        };
        let after_first = &rest[first.len_utf8()..];
        let (kind, length) = if rest.starts_with("//") {
            rest = rest.find(LINE_ENDS).map_or("", |end| &rest[end..]);
            continue;
        } else if rest.starts_with("/*") {
            let Some(length) = block_comment(rest) else {
                fail!(span(2), "this comment has no end")
            };
            rest = &rest[length..];
            continue;
        } else if rest.strip_prefix('.').unwrap_or(rest).starts_with(|c: char| c.is_ascii_digit()) {
            (Kind::Number, number(rest))
        } else if unicode_ident::is_xid_start(first)
            || first == '_' && after_first.starts_with(unicode_ident::is_xid_continue)
        {
            let after = after_first.trim_start_matches(unicode_ident::is_xid_continue);
            (Kind::Word, rest.len() - after.len())
        } else if first == '>'
            && let Some(start) = candidates.close()
        {
            tokens[start].text = TEMPLATE_START;
            tokens.push(Token { kind: Kind::Symbol, text: TEMPLATE_END, span: span(1) });
            rest = after_first;
            continue;
        } else if let Some(symbol) = SYMBOLS.iter().find(|symbol| rest.starts_with(**symbol)) {
            candidates.see(symbol, &tokens);
            (Kind::Symbol, symbol.len())
        } else if first == '"' {
            let Some(length) = string(rest) else {
                fail!(span(1), "this string has no end on its line")
            };
            (Kind::String, length)
        } else if first == '#' {
            fail!(span(1), "WGSL has no preprocessor, so `#` lines must be resolved beforehand");
        } else {
            fail!(span(first.len_utf8()), "the character {first:?} is not allowed here");
        };
        tokens.push(Token { kind, text: &rest[..length], span: span(length) });
        rest = &rest[length..];
    }
}

fn is_blank(character: char) -> bool {
    matches!(character, ' ' | '\t' | '\u{200e}' | '\u{200f}') || LINE_ENDS.contains(&character)
}

/// The length of the block comment at the start of `text`. Such comments nest.
fn block_comment(text: &str) -> Option<usize> {
    let (mut at, mut depth) = (2, 1);
    while depth > 0 {
        (at, depth) = match text.as_bytes().get(at..at + 2)? {
            b"/*" => (at + 2, depth + 1),
            b"*/" => (at + 2, depth - 1),
            _ => (at + 1, depth),
        };
    }
    Some(at)
}

/// The length of the string at the start of `text`, with its quotes.
fn string(text: &str) -> Option<usize> {
    let mut line = text.char_indices().skip(1).take_while(|(_, own)| !LINE_ENDS.contains(own));
    loop {
        match line.next()? {
            (at, '"') => return Some(at + 1),
            (_, '\\') => _ = line.next(),
            _ => {}
        }
    }
}

/// The length of the number at the start of `text`, with any letters after it.
fn number(text: &str) -> usize {
    let bytes = text.as_bytes();
    let exponent = if matches!(bytes, [b'0', b'x' | b'X', ..]) { b'p' } else { b'e' };
    let continues = |at: usize| match bytes[at] {
        b'+' | b'-' => bytes[at - 1].to_ascii_lowercase() == exponent,
        byte => byte == b'.' || byte.is_ascii_alphanumeric(),
    };
    (1..bytes.len()).find(|&at| !continues(at)).unwrap_or(bytes.len())
}
