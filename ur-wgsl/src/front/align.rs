//! The alignment that `@align` gives a struct. naga 31 forgets it, and so misplaces that struct in another.

use std::collections::HashMap;
use std::ops::Range;

use naga::proc::Layouter;
use naga::{Expression, Literal, Module, Span, TypeInner};

use super::scan::tokens;
use super::{Checked, Fault, fail};

/// Each struct's alignment, by its name. It is empty where naga's own are right.
pub(crate) type Alignments = HashMap<String, u32>;

struct Struct<'a> {
    name: &'a str,
    place: Range<usize>,
    members: Vec<Member>,
}

struct Member {
    /// Where its name starts.
    at: usize,
    /// The argument of its `@align`, with the brackets.
    align: Option<Range<usize>>,
}

/// The structs of a source that naga can parse.
fn structs(text: &str) -> Vec<Struct<'_>> {
    let (tokens, mut found) = (Vec::from_iter(tokens(text)), Vec::new());
    for part in tokens.split_inclusive(|(_, token)| *token == "}") {
        let Some(first) = part.iter().position(|(_, token)| *token == "struct") else { continue };
        let [(start, _), (_, name), body @ .., (end, _)] = &part[first..] else { continue };
        // A colon follows each member's name, and is nowhere else in a struct.
        let members = body.split_inclusive(|(_, token)| *token == ":").filter_map(|tokens| {
            let [before @ .., (at, _), (_, ":")] = tokens else { return None };
            let attribute = before.windows(2).position(|it| (it[0].1, it[1].1) == ("@", "align"));
            Some(Member { at: *at, align: attribute.and_then(|at| bracketed(&before[at + 2..])) })
        });
        found.push(Struct { name, place: *start..end + 1, members: members.collect() });
    }
    found
}

/// From an opening bracket to the one that closes it.
fn bracketed(tokens: &[(usize, &str)]) -> Option<Range<usize>> {
    let mut depth = 0;
    let (end, _) = tokens.iter().find(|(_, token)| {
        depth += i32::from(*token == "(") - i32::from(*token == ")");
        depth == 0
    })?;
    Some(tokens[0].0..end + 1)
}

fn parse_as_it_is(text: &str) -> Checked<Module> {
    naga::front::wgsl::parse_str(text).map_err(|error| Fault::of_parser(&error))
}

fn constant_for(argument: &Range<usize>) -> String {
    format!("alignment_at_byte_{}", argument.start)
}

/// Parses a source as if each member that is such a struct had its `@align` written out.
pub(super) fn parse(text: &str) -> Checked<(Module, Alignments)> {
    let (module, structs) = (parse_as_it_is(text)?, structs(text));
    // naga works out each argument, as a constant that is added to the source.
    let arguments = structs.iter().flat_map(|it| &it.members).flat_map(|it| &it.align);
    let constants =
        arguments.map(|it| format!("\nconst {} = u32{};", constant_for(it), &text[it.clone()]));
    let constants = String::from_iter(constants);
    if constants.is_empty() {
        return Ok((module, Alignments::new()));
    }
    let probed = parse_as_it_is(&(text.to_owned() + &constants))?;
    let values =
        probed.constants.iter().filter_map(|(_, it)| match probed.global_expressions[it.init] {
            Expression::Literal(Literal::U32(value)) => Some((it.name.clone()?, value)),
            _ => None,
        });
    let (values, mut layouter) = (HashMap::<_, _>::from_iter(values), Layouter::default());
    layouter.update(probed.to_ctx()).map_err(|error| Fault::of(Span::UNDEFINED, &error))?;
    let nagas = |ty| layouter[ty].alignment.round_up(1);

    let declared = HashMap::<_, _>::from_iter(structs.iter().map(|it| (it.name, it)));
    let (mut amended, mut right, mut alignments) = (text.to_owned(), Vec::new(), Alignments::new());
    for (handle, ty) in probed.types.iter() {
        let mut alignment = nagas(handle);
        match (&ty.inner, ty.name.as_deref().and_then(|name| declared.get(name))) {
            (TypeInner::Array { base, .. }, _) => alignment = right[base.index()],
            (TypeInner::Struct { members, .. }, Some(Struct { name, place, members: written })) => {
                let mut copy = text[place.clone()].to_owned();
                for (member, Member { at, align }) in members.iter().zip(written).rev() {
                    let least: u32 = right[member.ty.index()];
                    let given = align.as_ref().and_then(|it| values.get(&constant_for(it)));
                    match (align, given) {
                        (Some(argument), Some(&given)) if given < least => {
                            fail!(
                                argument.clone().into(),
                                "this type is aligned to {least} bytes already"
                            )
                        }
                        (None, _) if least > nagas(member.ty) => {
                            copy.insert_str(at - place.start, &format!("@align({least}) "));
                        }
                        _ => {}
                    }
                    alignment = alignment.max(*given.unwrap_or(&least));
                }
                // The longer declaration goes to the end, so that everything else keeps its place.
                if copy.len() > place.len() {
                    amended.replace_range(place.clone(), &" ".repeat(place.len()));
                    amended.extend(["\n", &copy]);
                }
                alignments.insert((*name).to_owned(), alignment);
            }
            _ => {}
        }
        right.push(alignment);
    }
    Ok((if amended.len() > text.len() { parse_as_it_is(&amended)? } else { module }, alignments))
}
