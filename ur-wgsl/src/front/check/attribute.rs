//! Checks attributes: that each is known, is in its place and has its arguments. It also reads
//! `diagnostic` directives and attributes.

use std::collections::HashMap;
use std::ops::RangeInclusive;

use super::Checker;
use crate::front::syntax::{Attribute, Name};
use crate::front::{CompileResult, fail};

/// Each attribute, and how many arguments it takes.
const ATTRIBUTES: [(&str, RangeInclusive<usize>); 16] = [
    ("align", 1..=1),
    ("binding", 1..=1),
    ("blend_src", 1..=1),
    ("builtin", 1..=1),
    ("compute", 0..=0),
    ("diagnostic", 2..=3),
    ("fragment", 0..=0),
    ("group", 1..=1),
    ("id", 1..=1),
    ("interpolate", 1..=2),
    ("invariant", 0..=0),
    ("location", 1..=1),
    ("must_use", 0..=0),
    ("size", 1..=1),
    ("vertex", 0..=0),
    ("workgroup_size", 1..=3),
];

/// Checks the attributes of `what`, which may have those in `allowed`.
pub(super) fn allow(attributes: &[Attribute<'_>], allowed: &[&str], what: &str) -> CompileResult {
    let mut seen = Vec::new();
    for Attribute { name: Name { text, span }, arguments, words } in attributes {
        let Some((_, counts)) = ATTRIBUTES.iter().find(|(known, _)| known == text) else {
            fail!(*span, "there is no attribute `@{text}`");
        };
        if !allowed.contains(text) {
            fail!(*span, "`@{text}` cannot stand on {what}");
        } else if !counts.contains(&(arguments.len() + words.len())) {
            let (least, most) = (counts.start(), counts.end());
            let count =
                if least == most { format!("{most}") } else { format!("{least} to {most}") };
            fail!(*span, "`@{text}` takes {count} argument{}", if *most == 1 { "" } else { "s" });
        } else if seen.contains(text) {
            fail!(*span, "`@{text}` is given twice");
        } else if *text != "diagnostic" {
            seen.push(*text);
        }
    }
    Ok(())
}

pub(super) fn find<'a, 's>(
    attributes: &'a [Attribute<'s>],
    name: &str,
) -> Option<&'a Attribute<'s>> {
    attributes.iter().find(|attribute| attribute.name.text == name)
}

/// Whether these `diagnostic`s stop the rule `subgroup_uniformity` from being an error, if they
/// mention it. No other rule applies to a compute shader.
pub(super) fn may_diverge(attributes: &[Attribute<'_>]) -> CompileResult<Option<bool>> {
    let mut severities = HashMap::new();
    for attribute in attributes.iter().filter(|attribute| attribute.name.text == "diagnostic") {
        let [severity, rule @ ..] = &attribute.words[..] else { continue };
        if !matches!(severity.text, "error" | "warning" | "info" | "off") {
            fail!(severity.span, "a severity is `error`, `warning`, `info` or `off`");
        }
        let rule = rule.iter().map(|word| word.text).collect::<Vec<_>>().join(".");
        if severities.insert(rule, severity.text).is_some_and(|first| first != severity.text) {
            fail!(severity.span, "this rule has been given another severity");
        }
    }
    Ok(severities.get("subgroup_uniformity").map(|&severity| severity != "error"))
}

impl Checker<'_> {
    /// The value of the attribute with this name, if there is one.
    pub(super) fn number_in(
        &mut self,
        attributes: &[Attribute<'_>],
        name: &str,
    ) -> CompileResult<Option<u32>> {
        let Some(argument) = find(attributes, name).and_then(|found| found.arguments.first())
        else {
            return Ok(None);
        };
        let value = self.value(argument)?;
        let value = self.constant(value, &format!("the argument of `@{name}`"))?;
        self.count(&value, &format!("`@{name}`"), 0)
    }

    /// Checks a statement or a block that has these attributes.
    pub(super) fn with_diagnostics<T>(
        &mut self,
        attributes: &[Attribute<'_>],
        inside: impl FnOnce(&mut Self) -> CompileResult<T>,
    ) -> CompileResult<T> {
        if attributes.is_empty() {
            return inside(self);
        }
        allow(attributes, &["diagnostic"], "a statement")?;
        let outer = self.may_diverge;
        self.may_diverge = may_diverge(attributes)?.unwrap_or(outer);
        let result = inside(self);
        self.may_diverge = outer;
        result
    }
}
