//! The parser's state: its place among the tokens, and the locals that are in scope. The grammar is
//! in `declaration`, `statement` and `expression`.

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use super::Name;
use super::token::{Kind, TEMPLATE_END, TEMPLATE_START, Token};
use crate::front::tree::LocalId;
use crate::front::{CompileResult, Diagnostic, Span, fail};
use crate::limits::{NAME_BYTES, NESTING};

const KEYWORDS: &str = "alias break case const const_assert continue continuing default diagnostic \
    discard else enable false fn for if let loop override requires return struct switch true var \
    while";

/// The words that the specification keeps for later use.
const RESERVED: &str = "NULL Self abstract active alignas alignof as asm asm_fragment async \
    attribute auto await become cast catch class co_await co_return co_yield coherent column_major \
    common compile compile_fragment concept const_cast consteval constexpr constinit crate debugger \
    decltype delete demote demote_to_helper do dynamic_cast enum explicit export extends extern \
    external fallthrough filter final finally friend from fxgroup get goto groupshared highp impl \
    implements import inline instanceof interface layout lowp macro macro_rules match mediump meta \
    mod module move mut mutable namespace new nil noexcept noinline nointerpolation non_coherent \
    noncoherent noperspective null nullptr of operator package packoffset partition pass patch \
    pixelfragment precise precision premerge priv protected pub public readonly ref regardless \
    register reinterpret_cast require resource restrict self set shared sizeof smooth snorm static \
    static_assert static_cast std subroutine super target template this thread_local throw trait \
    try type typedef typeid typename typeof union unless unorm unsafe unsized use using varying \
    virtual volatile wgsl where with writeonly yield";

static NOT_NAMES: LazyLock<HashSet<&str>> =
    LazyLock::new(|| KEYWORDS.split(' ').chain(RESERVED.split(' ')).collect());

pub(super) struct Parser<'s> {
    tokens: Vec<Token<'s>>,
    at: usize,
    /// The number of brackets that are open.
    depth: usize,
    /// For each name, the locals in scope that have it, the innermost last.
    locals: HashMap<&'s str, Vec<(LocalId, Span)>>,
    /// The names of the locals in scope, in the order of their declarations.
    declared: Vec<&'s str>,
    /// The first local of the innermost scope.
    scope_start: LocalId,
    /// The number of locals of the current function so far.
    pub(super) local_count: usize,
    /// The names so far in the current declaration that are not those of locals.
    pub(super) mentions: Vec<Name<'s>>,
}

/// A token's text as it stands in the source.
fn spelling(text: &str) -> &str {
    match text {
        TEMPLATE_START => "<",
        TEMPLATE_END => ">",
        _ => text,
    }
}

impl<'s> Parser<'s> {
    pub(super) fn new(tokens: Vec<Token<'s>>) -> Self {
        let (locals, declared, mentions) = Default::default();
        Self { tokens, at: 0, depth: 0, locals, declared, scope_start: 0, local_count: 0, mentions }
    }

    pub(super) fn peek(&self) -> Token<'s> {
        self.tokens[self.at]
    }

    pub(super) fn peek_second(&self) -> Token<'s> {
        self.tokens[(self.at + 1).min(self.tokens.len() - 1)]
    }

    pub(super) fn next(&mut self) -> Token<'s> {
        let token = self.peek();
        self.at += usize::from(token.kind != Kind::End);
        token
    }

    pub(super) fn is_at(&self, text: &str) -> bool {
        self.peek().text == text
    }

    /// Takes the next token if it has this text.
    pub(super) fn eat(&mut self, text: &str) -> bool {
        let found = self.is_at(text);
        self.at += usize::from(found);
        found
    }

    pub(super) fn expect(&mut self, text: &str) -> CompileResult {
        if self.eat(text) { Ok(()) } else { Err(self.expected(&format!("`{}`", spelling(text)))) }
    }

    /// An error at the next token, which is not `what` the grammar needs.
    pub(super) fn expected(&self, what: &str) -> Diagnostic {
        let Token { kind, text, span } = self.peek();
        let found = match kind {
            Kind::End => "the end of the source".to_owned(),
            _ => format!("`{:.100}`", spelling(text)),
        };
        Diagnostic::new(span, format!("expected {what}, but found {found}"))
    }

    /// The span from `start` to the last token that was taken.
    pub(super) fn since(&self, start: Span) -> Span {
        start.to(self.last())
    }

    pub(super) fn last(&self) -> Span {
        self.tokens[self.at.saturating_sub(1)].span
    }

    /// Takes a name or a keyword.
    pub(super) fn word(&mut self) -> CompileResult<Name<'s>> {
        if self.peek().kind != Kind::Word {
            return Err(self.expected("a name"));
        }
        let Token { text, span, .. } = self.next();
        Ok(Name { text, span })
    }

    pub(super) fn name(&mut self) -> CompileResult<Name<'s>> {
        let name @ Name { text, span } = self.word()?;
        if NOT_NAMES.contains(text) {
            let is_keyword = KEYWORDS.split(' ').any(|keyword| keyword == text);
            let what = if is_keyword { "keyword" } else { "reserved word" };
            fail!(span, "`{text}` is a {what}, and cannot be a name");
        } else if text.starts_with("__") {
            fail!(span, "a name cannot start with two underscores");
        } else if text.len() > NAME_BYTES {
            fail!(span, "this name has more than {NAME_BYTES} bytes");
        }
        Ok(name)
    }

    /// Parses what stands between a pair of brackets. All recursion of the parser passes through
    /// here.
    pub(super) fn between<T>(
        &mut self,
        [open, close]: [&str; 2],
        inside: impl FnOnce(&mut Self) -> CompileResult<T>,
    ) -> CompileResult<T> {
        self.expect(open)?;
        self.depth += 1;
        if self.depth > NESTING {
            fail!(self.last(), "brackets nest more than {NESTING} deep");
        }
        let result = inside(self)?;
        self.depth -= 1;
        self.expect(close).map(|()| result)
    }

    /// Parses items between brackets, with a comma between them and perhaps after the last.
    pub(super) fn list<T>(
        &mut self,
        brackets @ [_, close]: [&str; 2],
        mut item: impl FnMut(&mut Self) -> CompileResult<T>,
    ) -> CompileResult<Vec<T>> {
        self.between(brackets, |parser| {
            let mut items = Vec::new();
            while !parser.is_at(close) {
                items.push(item(parser)?);
                if !parser.eat(",") && !parser.is_at(close) {
                    return Err(parser.expected(&format!("`,` or `{}`", spelling(close))));
                }
            }
            Ok(items)
        })
    }

    /// Parses with a new scope, whose locals end with it.
    pub(super) fn scope<T>(&mut self, inside: impl FnOnce(&mut Self) -> T) -> T {
        let (outer, kept) = (self.scope_start, self.declared.len());
        self.scope_start = self.local_count;
        let result = inside(self);
        for name in self.declared.drain(kept..) {
            self.locals.get_mut(name).and_then(Vec::pop);
        }
        self.scope_start = outer;
        result
    }

    pub(super) fn declare(&mut self, name: Name<'s>) -> CompileResult<LocalId> {
        let (id, same_name) = (self.local_count, self.locals.entry(name.text).or_default());
        if let Some(&(_, first)) = same_name.last().filter(|(id, _)| *id >= self.scope_start) {
            return Err(name.declared_twice(first));
        }
        same_name.push((id, name.span));
        self.declared.push(name.text);
        self.local_count += 1;
        Ok(id)
    }

    /// Finds the local with this name. If there is none, the name is noted as a mention.
    pub(super) fn resolve(&mut self, name: Name<'s>) -> Option<LocalId> {
        let found = self.locals.get(name.text).and_then(|same_name| same_name.last());
        if found.is_none() {
            self.mentions.push(name);
        }
        found.map(|&(id, _)| id)
    }
}

impl Name<'_> {
    pub(in crate::front) fn declared_twice(self, first: Span) -> Diagnostic {
        Diagnostic::new(self.span, format!("`{}` is declared twice", self.text))
            .with_label(first, "the first declaration")
    }
}
