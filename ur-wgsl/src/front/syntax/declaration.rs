//! Parses a module: its directives, its declarations and their attributes.

use super::parser::Parser;
use super::token::{Kind, tokens};
use super::{
    Attribute, Declaration, DeclarationKind, Field, Function, Keyword, Module, Name, Variable,
};
use crate::front::{CompileResult, Sources, fail};
use crate::limits::{DECLARATIONS, PARAMETERS};

/// Parses all sources into one module. Each may begin with directives, which hold for all.
pub(in crate::front) fn parse(sources: &Sources) -> CompileResult<Module<'_>> {
    let mut module = Module::default();
    for (offset, text) in sources.texts() {
        let mut parser = Parser::new(tokens(text, offset)?);
        while parser.directive(&mut module)? {}
        while parser.peek().kind != Kind::End {
            if parser.eat(";") {
                continue;
            }
            if module.declarations.len() == DECLARATIONS {
                fail!(parser.peek().span, "the module has more than {DECLARATIONS} declarations");
            }
            module.declarations.push(parser.declaration()?);
        }
    }
    Ok(module)
}

impl<'s> Parser<'s> {
    /// Parses a directive, if one comes next.
    fn directive(&mut self, module: &mut Module<'s>) -> CompileResult<bool> {
        match self.peek().text {
            "diagnostic" => module.diagnostics.push(self.attribute()?),
            keyword @ ("enable" | "requires") => {
                self.next();
                let names =
                    if keyword == "enable" { &mut module.enables } else { &mut module.requires };
                names.push(self.word()?);
                while self.eat(",") && !self.is_at(";") {
                    names.push(self.word()?);
                }
            }
            _ => return Ok(false),
        }
        self.expect(";").map(|()| true)
    }

    fn declaration(&mut self) -> CompileResult<Declaration<'s>> {
        let attributes = self.attributes()?;
        let kind = match self.peek().text {
            "var" | "const" | "override" => DeclarationKind::Variable(self.variable()?),
            "let" => fail!(self.peek().span, "`let` is only for functions: use `const` here"),
            "enable" | "requires" | "diagnostic" => {
                fail!(self.peek().span, "a directive must come before all declarations")
            }
            _ if self.eat("const_assert") => DeclarationKind::Assert(self.expression()?),
            _ if self.eat("alias") => {
                let name = self.name()?;
                self.expect("=")?;
                DeclarationKind::Alias(name, self.path()?)
            }
            _ if self.eat("struct") => {
                DeclarationKind::Struct(self.name()?, self.list(["{", "}"], Self::field)?)
            }
            _ if self.eat("fn") => DeclarationKind::Function(self.function()?),
            _ => return Err(self.expected("a declaration")),
        };
        if !matches!(kind, DeclarationKind::Struct(..) | DeclarationKind::Function(_)) {
            self.expect(";")?;
        }
        Ok(Declaration { attributes, kind, mentions: std::mem::take(&mut self.mentions) })
    }

    /// Parses a declaration that starts with `var`, `let`, `const` or `override`, up to its `;`.
    pub(super) fn variable(&mut self) -> CompileResult<Variable<'s>> {
        let keyword = match self.next().text {
            "var" => Keyword::Var,
            "let" => Keyword::Let,
            "const" => Keyword::Const,
            _ => Keyword::Override,
        };
        let template = if keyword == Keyword::Var { self.template()? } else { Vec::new() };
        let name = self.name()?;
        let ty = self.eat(":").then(|| self.path()).transpose()?;
        let initialiser = self.eat("=").then(|| self.expression()).transpose()?;
        if initialiser.is_none() && matches!(keyword, Keyword::Let | Keyword::Const) {
            return Err(self.expected("`=` and a value"));
        }
        Ok(Variable { keyword, template, name, ty, initialiser })
    }

    fn field(&mut self) -> CompileResult<Field<'s>> {
        let (attributes, name) = (self.attributes()?, self.name()?);
        self.expect(":")?;
        Ok(Field { attributes, name, ty: self.path()? })
    }

    fn function(&mut self) -> CompileResult<Function<'s>> {
        let (name, parameters) = (self.name()?, self.list(["(", ")"], Self::field)?);
        if let Some(extra) = parameters.get(PARAMETERS) {
            fail!(extra.name.span, "the function has more than {PARAMETERS} parameters");
        }
        let result = self.eat("->").then(|| {
            let name = Name { text: "->", span: self.last() };
            Ok(Field { attributes: self.attributes()?, name, ty: self.path()? })
        });
        let result = result.transpose()?;
        self.local_count = 0;
        let body = self.block_with(
            |parser| parameters.iter().try_for_each(|field| parser.declare(field.name).map(drop)),
            |_| Ok(None),
        )?;
        Ok(Function { name, parameters, result, body, locals: self.local_count })
    }

    pub(super) fn attributes(&mut self) -> CompileResult<Vec<Attribute<'s>>> {
        let mut attributes = Vec::new();
        while self.eat("@") {
            attributes.push(self.attribute()?);
        }
        Ok(attributes)
    }

    /// Parses what follows an `@`.
    fn attribute(&mut self) -> CompileResult<Attribute<'s>> {
        let mut attribute =
            Attribute { name: self.word()?, arguments: Vec::new(), words: Vec::new() };
        match attribute.name.text {
            "builtin" | "interpolate" => attribute.words = self.list(["(", ")"], Self::word)?,
            "diagnostic" => {
                // A rule's name may be two words with a dot between them.
                let parts = self.list(["(", ")"], |parser| {
                    Ok((parser.word()?, parser.eat(".").then(|| parser.word()).transpose()?))
                })?;
                let [(severity, None), (rule, second)] = parts[..] else {
                    fail!(attribute.name.span, "`diagnostic` takes a severity and a rule");
                };
                attribute.words = [severity, rule].into_iter().chain(second).collect();
            }
            _ if self.is_at("(") => {
                attribute.arguments = self.list(["(", ")"], Self::expression)?
            }
            _ => {}
        }
        Ok(attribute)
    }
}
