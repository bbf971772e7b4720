//! Parses expressions. WGSL gives many pairs of operators no precedence, such as `&` and `+`, and
//! those need parentheses. Only brackets make the parser recurse.

use super::parser::Parser;
use super::token::{Kind, TEMPLATE_END, TEMPLATE_START};
use super::{Expr, ExprKind, Path, literal};
use crate::front::builtin::Builtin::{self, *};
use crate::front::constant::Number;
use crate::front::types::Scalar;
use crate::front::{CompileResult, Diagnostic, Span, fail};
use crate::limits::CHAIN;

const PRODUCTS: &[Builtin] = &[Multiply, Divide, Remainder];
const SUMS: &[Builtin] = &[Add, Subtract];
const SHIFTS: &[Builtin] = &[ShiftLeft, ShiftRight];
const COMPARISONS: &[Builtin] = &[Less, LessEqual, Greater, GreaterEqual, Equal, NotEqual];
const BITWISE: &[Builtin] = &[And, Or, Xor];
const LOGICAL: &[Builtin] = &[LogicalAnd, LogicalOr];

pub(super) fn binary_operator(symbol: &str) -> Option<Builtin> {
    let all = [PRODUCTS, SUMS, SHIFTS, COMPARISONS, BITWISE, LOGICAL].into_iter().flatten();
    all.copied().find(|operator| operator.name() == symbol)
}

impl<'s> Expr<'s> {
    fn new(kind: ExprKind<'s>, span: Span) -> CompileResult<Self> {
        let above = |operands: &[Self]| operands.iter().map(|operand| operand.depth + 1).max();
        let depth = match &kind {
            ExprKind::Literal(..) | ExprKind::String(_) => None,
            ExprKind::Path(path) => above(&path.template),
            ExprKind::Call(path, arguments) => above(&path.template).max(above(arguments)),
            ExprKind::Operator(_, operands) => above(operands),
            ExprKind::Index(operands) => above(&**operands),
            ExprKind::AddressOf(operand)
            | ExprKind::Dereference(operand)
            | ExprKind::Member(operand, _) => Some(operand.depth + 1),
        };
        if depth > Some(CHAIN) {
            fail!(span, "this expression chains more than {CHAIN} operators");
        }
        Ok(Self { kind, span, depth: depth.unwrap_or(0) })
    }
}

impl<'s> Parser<'s> {
    pub(super) fn expression(&mut self) -> CompileResult<Expr<'s>> {
        let first = self.unary()?;
        let whole = if let Some(operator) = self.operator_among(BITWISE) {
            self.chain(first, &[operator], Self::unary)?
        } else {
            let left = self.comparison(first)?;
            match self.operator_among(LOGICAL) {
                Some(operator) => self.chain(left, &[operator], |parser| {
                    let first = parser.unary()?;
                    parser.comparison(first)
                })?,
                None => left,
            }
        };
        let next = self.peek();
        if !matches!(next.text, ";" | "," | ")" | "]") && binary_operator(next.text).is_some() {
            fail!(next.span, "`{}` needs parentheses to follow the operator before it", next.text);
        }
        Ok(whole)
    }

    fn operator_among(&self, operators: &[Builtin]) -> Option<Builtin> {
        operators.iter().copied().find(|operator| self.is_at(operator.name()))
    }

    /// Takes the operator that is next, and its right operand.
    fn apply(
        &mut self,
        left: Expr<'s>,
        operator: Builtin,
        operand: impl Fn(&mut Self) -> CompileResult<Expr<'s>>,
    ) -> CompileResult<Expr<'s>> {
        self.next();
        let right = operand(self)?;
        let span = left.span.to(right.span);
        Expr::new(ExprKind::Operator(operator, vec![left, right]), span)
    }

    /// Parses the rest of a chain of operators that associate to the left.
    fn chain(
        &mut self,
        mut left: Expr<'s>,
        operators: &[Builtin],
        operand: impl Fn(&mut Self) -> CompileResult<Expr<'s>>,
    ) -> CompileResult<Expr<'s>> {
        while let Some(operator) = self.operator_among(operators) {
            left = self.apply(left, operator, &operand)?;
        }
        Ok(left)
    }

    fn comparison(&mut self, first: Expr<'s>) -> CompileResult<Expr<'s>> {
        let left = self.arithmetic(first)?;
        let Some(operator) = self.operator_among(COMPARISONS) else { return Ok(left) };
        self.apply(left, operator, |parser| {
            let first = parser.unary()?;
            parser.arithmetic(first)
        })
    }

    /// Parses the rest of one shift, or of a sum of products.
    fn arithmetic(&mut self, first: Expr<'s>) -> CompileResult<Expr<'s>> {
        if let Some(operator) = self.operator_among(SHIFTS) {
            return self.apply(first, operator, Self::unary);
        }
        let product = self.chain(first, PRODUCTS, Self::unary)?;
        self.chain(product, SUMS, |parser| {
            let first = parser.unary()?;
            parser.chain(first, PRODUCTS, Self::unary)
        })
    }

    pub(super) fn unary(&mut self) -> CompileResult<Expr<'s>> {
        let mut prefixes = Vec::new();
        while matches!(self.peek().text, "-" | "!" | "~" | "*" | "&") {
            prefixes.push(self.next());
        }
        let mut operand = self.primary()?;
        loop {
            let start = operand.span;
            let kind = if self.is_at("[") {
                ExprKind::Index(Box::new([operand, self.between(["[", "]"], Self::expression)?]))
            } else if self.eat(".") {
                ExprKind::Member(Box::new(operand), self.word()?)
            } else {
                break;
            };
            operand = Expr::new(kind, self.since(start))?;
        }
        prefixes.into_iter().try_rfold(operand, |operand, prefix| {
            let kind = match prefix.text {
                "-" => ExprKind::Operator(Negate, vec![operand]),
                "!" => ExprKind::Operator(Not, vec![operand]),
                "~" => ExprKind::Operator(Complement, vec![operand]),
                "*" => ExprKind::Dereference(Box::new(operand)),
                _ => ExprKind::AddressOf(Box::new(operand)),
            };
            Expr::new(kind, self.since(prefix.span))
        })
    }

    fn primary(&mut self) -> CompileResult<Expr<'s>> {
        let token = self.peek();
        let kind = match (token.kind, token.text) {
            (_, "(") => {
                let inner = self.between(["(", ")"], Self::expression)?;
                return Ok(Expr { span: self.since(token.span), ..inner });
            }
            (_, "true" | "false") => {
                ExprKind::Literal(Scalar::Bool, Number::from(self.next().text == "true"))
            }
            (Kind::Number, _) => {
                let (scalar, number) = literal::number(self.next().text)
                    .map_err(|message| Diagnostic::new(token.span, message))?;
                ExprKind::Literal(scalar, number)
            }
            (Kind::String, text) => ExprKind::String(&self.next().text[1..text.len() - 1]),
            (Kind::Word, _) => {
                let path = self.path()?;
                if self.is_at("(") {
                    ExprKind::Call(path, self.list(["(", ")"], Self::expression)?)
                } else {
                    ExprKind::Path(path)
                }
            }
            _ => return Err(self.expected("an expression")),
        };
        Expr::new(kind, self.since(token.span))
    }

    pub(super) fn path(&mut self) -> CompileResult<Path<'s>> {
        let name = self.name()?;
        let (local, template) = (self.resolve(name), self.template()?);
        // A matrix's role is a fixed word, since programs also call their buffers `A`, `B` and `C`.
        if let ("coop_mat8x8" | "coop_mat16x16", [_, role]) = (name.text, &template[..]) {
            self.mentions.pop_if(|mention| mention.span == role.span);
        }
        Ok(Path { name, local, template, span: self.since(name.span) })
    }

    /// Parses a template list, if one comes next.
    pub(super) fn template(&mut self) -> CompileResult<Vec<Expr<'s>>> {
        if !self.is_at(TEMPLATE_START) {
            return Ok(Vec::new());
        }
        let list = self.list([TEMPLATE_START, TEMPLATE_END], Self::expression)?;
        if list.is_empty() {
            fail!(self.last(), "a template list cannot be empty");
        }
        Ok(list)
    }
}
