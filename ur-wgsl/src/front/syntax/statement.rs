//! Parses statements, and opens and closes the scopes of their locals.

use super::expression::binary_operator;
use super::parser::Parser;
use super::token::Kind;
use super::{Attribute, Block, Clause, ExprKind, For, Stmt, StmtKind};
use crate::front::builtin::Builtin;
use crate::front::{CompileResult, fail};

impl<'s> Parser<'s> {
    fn block(&mut self) -> CompileResult<Block<'s>> {
        self.block_with(|_| Ok(()), |_| Ok(None))
    }

    /// Parses a block. In its scope, `start` runs before the statements, and `end` after them: at
    /// the closing brace, a `continuing` or a `break if`.
    pub(super) fn block_with(
        &mut self,
        start: impl FnOnce(&mut Self) -> CompileResult,
        end: impl FnOnce(&mut Self) -> CompileResult<Option<Stmt<'s>>>,
    ) -> CompileResult<Block<'s>> {
        let attributes = self.attributes()?;
        let statements = self.scope(|parser| {
            parser.between(["{", "}"], |parser| {
                start(parser)?;
                let mut statements = Vec::new();
                loop {
                    match (parser.peek().text, parser.peek_second().text) {
                        ("}" | "continuing" | "", _) | ("break", "if") => break,
                        _ if parser.eat(";") => {}
                        _ => statements.push(parser.statement()?),
                    }
                }
                statements.extend(end(parser)?);
                Ok(statements)
            })
        })?;
        Ok(Block { attributes, statements, end: self.last() })
    }

    fn statement(&mut self) -> CompileResult<Stmt<'s>> {
        let attributes = self.attributes()?;
        let span = self.peek().span;
        let kind = match self.peek().text {
            "{" => StmtKind::Block(self.block()?),
            _ if self.eat("if") => self.branches()?,
            _ if self.eat("switch") => {
                let (selector, attributes) = (self.expression()?, self.attributes()?);
                StmtKind::Switch(selector, attributes, self.between(["{", "}"], Self::clauses)?)
            }
            _ if self.eat("loop") => self.loop_statement()?,
            _ if self.eat("for") => self.scope(Self::for_statement)?,
            _ if self.eat("while") => {
                let (condition, body) = (Some(self.expression()?), self.block()?);
                StmtKind::For(Box::new(For { first: None, condition, update: None, body }))
            }
            _ => return self.statement_with_semicolon(&attributes),
        };
        Ok(Stmt { attributes, kind, span })
    }

    fn statement_with_semicolon(
        &mut self,
        attributes: &[Attribute<'s>],
    ) -> CompileResult<Stmt<'s>> {
        if let Some(attribute) = attributes.first() {
            fail!(attribute.name.span, "this kind of statement takes no attributes");
        }
        let statement = self.spanned(|parser| {
            Ok(match parser.peek().text {
                "var" | "let" | "const" => parser.local()?,
                _ if parser.eat("break") => StmtKind::Break,
                _ if parser.eat("continue") => StmtKind::Continue,
                _ if parser.eat("discard") => StmtKind::Discard,
                _ if parser.eat("const_assert") => StmtKind::Assert(parser.expression()?),
                _ if parser.eat("return") => {
                    StmtKind::Return((!parser.is_at(";")).then(|| parser.expression()).transpose()?)
                }
                _ => parser.update()?,
            })
        })?;
        self.expect(";").map(|()| statement)
    }

    fn spanned(
        &mut self,
        kind: impl FnOnce(&mut Self) -> CompileResult<StmtKind<'s>>,
    ) -> CompileResult<Stmt<'s>> {
        let start = self.peek().span;
        Ok(Stmt { attributes: Vec::new(), kind: kind(self)?, span: self.since(start) })
    }

    fn local(&mut self) -> CompileResult<StmtKind<'s>> {
        let variable = self.variable()?;
        Ok(StmtKind::Declare(self.declare(variable.name)?, variable))
    }

    /// Parses an assignment, an increment, a decrement or a call.
    fn update(&mut self) -> CompileResult<StmtKind<'s>> {
        if self.eat("_") {
            self.expect("=")?;
            return Ok(StmtKind::Ignore(self.expression()?));
        }
        let first = self.peek();
        if first.kind != Kind::Word && !matches!(first.text, "(" | "*" | "&") {
            return Err(self.expected("a statement"));
        }
        let target = self.unary()?;
        if first.kind == Kind::Word && matches!(target.kind, ExprKind::Call(..)) {
            return Ok(StmtKind::Call(target));
        }
        let (token, second) = (self.peek(), self.peek_second());
        let operator = match token.text {
            "+" | "-" if second.text == token.text && second.span.start == token.span.end => {
                let operator = if token.text == "+" { Builtin::Add } else { Builtin::Subtract };
                self.next();
                self.next();
                return Ok(StmtKind::Step(target, operator));
            }
            "=" => None,
            "+=" | "-=" | "*=" | "/=" | "%=" | "&=" | "|=" | "^=" | "<<=" | ">>=" => {
                binary_operator(token.text.trim_end_matches('='))
            }
            _ => return Err(self.expected("an assignment or a call")),
        };
        self.next();
        Ok(StmtKind::Assign(target, operator, self.expression()?))
    }

    /// Parses what follows an `if`. A chain of `else if` is a list, so it may be of any length.
    fn branches(&mut self) -> CompileResult<StmtKind<'s>> {
        let mut arms = Vec::new();
        loop {
            arms.push((self.expression()?, self.block()?));
            if !self.eat("else") {
                return Ok(StmtKind::If(arms, Block::default()));
            } else if !self.eat("if") {
                return Ok(StmtKind::If(arms, self.block()?));
            }
        }
    }

    fn clauses(&mut self) -> CompileResult<Vec<Clause<'s>>> {
        let mut clauses = Vec::new();
        while !self.is_at("}") {
            let (mut values, mut defaults) = (Vec::new(), Vec::new());
            if self.eat("default") {
                defaults.push(self.last());
            } else if self.eat("case") {
                loop {
                    if self.eat("default") {
                        defaults.push(self.last());
                    } else {
                        values.push(self.expression()?);
                    }
                    if !self.eat(",") || matches!(self.peek().text, ":" | "{" | "@") {
                        break;
                    }
                }
            } else {
                return Err(self.expected("`case` or `default`"));
            }
            self.eat(":");
            clauses.push(Clause { values, defaults, body: self.block()? });
        }
        Ok(clauses)
    }

    fn loop_statement(&mut self) -> CompileResult<StmtKind<'s>> {
        let break_if = |parser: &mut Self| {
            if !parser.is_at("break") {
                return Ok(None);
            }
            let statement = parser.spanned(|parser| {
                parser.expect("break")?;
                parser.expect("if")?;
                parser.expression().map(StmtKind::BreakIf)
            })?;
            parser.expect(";").map(|()| Some(statement))
        };
        let mut continuing = Block::default();
        let body = self.block_with(
            |_| Ok(()),
            |parser| {
                if parser.eat("continuing") {
                    continuing = parser.block_with(|_| Ok(()), break_if)?;
                }
                Ok(None)
            },
        )?;
        Ok(StmtKind::Loop(body, continuing))
    }

    fn for_statement(&mut self) -> CompileResult<StmtKind<'s>> {
        let (first, condition, update) = self.between(["(", ")"], |parser| {
            let first = match parser.peek().text {
                ";" => None,
                "var" | "let" | "const" => Some(parser.spanned(Self::local)?),
                _ => Some(parser.spanned(Self::update)?),
            };
            parser.expect(";")?;
            let condition = (!parser.is_at(";")).then(|| parser.expression()).transpose()?;
            parser.expect(";")?;
            let update = (!parser.is_at(")")).then(|| parser.spanned(Self::update)).transpose()?;
            Ok((first, condition, update))
        })?;
        Ok(StmtKind::For(Box::new(For { first, condition, update, body: self.block()? })))
    }
}
