//! A workaround for naga 31, which forgets the alignment that an `@align` member gives its struct,
//! and so misplaces that struct inside another. `front::parse` comes through here. The source is
//! parsed again with the missing attributes added, and every span still points into the original
//! text.

use std::collections::HashMap;
use std::ops::Range;

use naga::proc::Layouter;
use naga::{Expression, Literal, Module, Span, TypeInner};

use super::scan::tokens;
use super::{CompileResult, Diagnostic, fail};

/// Each struct's alignment, by the struct's name. The map is empty if naga's own alignments are
/// right.
pub(crate) type Alignments = HashMap<String, u32>;

struct Struct<'a> {
    name: &'a str,
    range: Range<usize>,
    members: Vec<Member>,
}

struct Member {
    /// Offset of the member's name in the source.
    at: usize,
    /// The range of the argument of the member's `@align`, with its brackets.
    align: Option<Range<usize>>,
}

/// Finds the struct declarations of a source that naga has parsed without an error.
fn structs(text: &str) -> Vec<Struct<'_>> {
    let (tokens, mut found) = (tokens(text).collect::<Vec<_>>(), Vec::new());
    for part in tokens.split_inclusive(|(_, token)| *token == "}") {
        let Some(first) = part.iter().position(|(_, token)| *token == "struct") else { continue };
        let [(start, _), (_, name), body @ .., (end, _)] = &part[first..] else { continue };
        // A colon follows each member's name, and is nowhere else in a struct.
        let members = body.split_inclusive(|(_, token)| *token == ":").filter_map(|tokens| {
            let [before @ .., (at, _), (_, ":")] = tokens else { return None };
            let attribute =
                before.windows(2).position(|pair| (pair[0].1, pair[1].1) == ("@", "align"));
            Some(Member { at: *at, align: attribute.and_then(|at| bracketed(&before[at + 2..])) })
        });
        found.push(Struct { name, range: *start..end + 1, members: members.collect() });
    }
    found
}

/// The range from the opening bracket that `tokens` starts with to the bracket that closes it.
fn bracketed(tokens: &[(usize, &str)]) -> Option<Range<usize>> {
    let mut depth = 0;
    let (end, _) = tokens.iter().find(|(_, token)| {
        depth += i32::from(*token == "(") - i32::from(*token == ")");
        depth == 0
    })?;
    Some(tokens[0].0..end + 1)
}

fn parse_unchanged(text: &str) -> CompileResult<Module> {
    naga::front::wgsl::parse_str(text).map_err(|error| Diagnostic::from_parser(&error))
}

fn constant_for(argument: &Range<usize>) -> String {
    format!("alignment_at_byte_{}", argument.start)
}

/// Parses a source as if each member whose type has an `@align` inside had that alignment as its
/// own attribute.
pub(super) fn parse(text: &str) -> CompileResult<(Module, Alignments)> {
    let (module, structs) = (parse_unchanged(text)?, structs(text));
    // To have naga evaluate each argument, add it to the source as a constant.
    let arguments =
        structs.iter().flat_map(|declared| &declared.members).flat_map(|member| &member.align);
    let constants = arguments.map(|argument| {
        format!("\nconst {} = u32{};", constant_for(argument), &text[argument.clone()])
    });
    let constants: String = constants.collect();
    if constants.is_empty() {
        return Ok((module, Alignments::new()));
    }
    let with_constants = parse_unchanged(&(text.to_owned() + &constants))?;
    let values = with_constants.constants.iter().filter_map(|(_, constant)| {
        match with_constants.global_expressions[constant.init] {
            Expression::Literal(Literal::U32(value)) => Some((constant.name.clone()?, value)),
            _ => None,
        }
    });
    let (values, mut layouter) = (values.collect::<HashMap<_, _>>(), Layouter::default());
    layouter
        .update(with_constants.to_ctx())
        .map_err(|error| Diagnostic::from_error(Span::UNDEFINED, &error))?;
    let naga_alignment = |ty| layouter[ty].alignment.round_up(1);

    let declared: HashMap<_, _> =
        structs.iter().map(|declared| (declared.name, declared)).collect();
    let (mut amended, mut type_alignments, mut alignments) =
        (text.to_owned(), Vec::new(), Alignments::new());
    for (handle, ty) in with_constants.types.iter() {
        let mut alignment = naga_alignment(handle);
        match (&ty.inner, ty.name.as_deref().and_then(|name| declared.get(name))) {
            (TypeInner::Array { base, .. }, _) => alignment = type_alignments[base.index()],
            (TypeInner::Struct { members, .. }, Some(Struct { name, range, members: written })) => {
                let mut copy = text[range.clone()].to_owned();
                for (member, Member { at, align }) in members.iter().zip(written).rev() {
                    let least: u32 = type_alignments[member.ty.index()];
                    let given =
                        align.as_ref().and_then(|argument| values.get(&constant_for(argument)));
                    match (align, given) {
                        (Some(argument), Some(&given)) if given < least => {
                            fail!(
                                argument.clone().into(),
                                "this type is aligned to {least} bytes already"
                            )
                        }
                        (None, _) if least > naga_alignment(member.ty) => {
                            copy.insert_str(at - range.start, &format!("@align({least}) "));
                        }
                        _ => {}
                    }
                    alignment = alignment.max(*given.unwrap_or(&least));
                }
                // The longer declaration moves to the end of the source, so that all other spans
                // stay valid.
                if copy.len() > range.len() {
                    amended.replace_range(range.clone(), &" ".repeat(range.len()));
                    amended.extend(["\n", &copy]);
                }
                alignments.insert((*name).to_owned(), alignment);
            }
            _ => {}
        }
        type_alignments.push(alignment);
    }
    Ok((if amended.len() > text.len() { parse_unchanged(&amended)? } else { module }, alignments))
}
