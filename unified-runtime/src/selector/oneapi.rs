//! The grammar of oneAPI's `ONEAPI_DEVICE_SELECTOR`: terms joined by `;`, each
//! `[!]backend:device[,device...]`.

use ur_core::{DeviceKind, Result};

use super::{Selector, Term, Which, parse};
use crate::backends::Backend;

pub(super) const VARIABLE: &str = "ONEAPI_DEVICE_SELECTOR";

/// oneAPI's backends that this runtime does not have. They are valid, and match nothing unless the
/// program registers an adapter of that name.
const ABSENT_BACKENDS: [&str; 2] = ["hip", "offload"];

pub(super) fn selector(text: &str) -> Result<Selector> {
    let origin = format!("{VARIABLE} {text:?}");
    let (accepted, excluded) =
        terms(&text.to_lowercase()).map_err(|problem| parse::malformed(&origin, &problem))?;
    Ok(Selector { origin, groups: vec![accepted], excluded })
}

/// The terms that add devices, and those that remove them.
fn terms(text: &str) -> Result<(Vec<Term>, Vec<Term>), String> {
    let (mut accepted, mut excluded, mut seen) = (Vec::new(), Vec::new(), Vec::new());
    for term in text.split(';').map(str::trim) {
        let (removes, rest) = term.strip_prefix('!').map_or((false, term), |rest| (true, rest));
        let (name, devices) =
            rest.split_once(':').ok_or_else(|| format!("{term:?} has no colon"))?;
        let name = name.trim();
        let is_absent = ABSENT_BACKENDS.contains(&name) && Backend::named(name).is_none();
        let backend = (!is_absent).then(|| parse::backend(name)).transpose()?;
        let name = backend.flatten().map_or(name, |backend| backend.name());
        if seen.contains(&(removes, name)) {
            return Err(format!("{name:?} has two terms of the same sign"));
        }
        seen.push((removes, name));
        for text in devices.split(',') {
            if let (Some(which), Some(backend)) = (device(text.trim())?, backend) {
                if removes { &mut excluded } else { &mut accepted }.push(Term { backend, which });
            }
        }
    }
    if seen.iter().all(|&(removes, _)| removes) {
        accepted.push(Term::EVERYTHING);
    }
    Ok((accepted, excluded))
}

/// The devices that `text` names. There are none if it names sub-devices, which no device has here.
fn device(text: &str) -> Result<Option<Which>, String> {
    let mut parts = text.split('.');
    let root = match parts.next().unwrap_or_default() {
        "fpga" => Which::Kind(DeviceKind::Accelerator),
        word => parse::which(word)
            .ok_or_else(|| format!("{word:?} is no device; use an index, gpu, cpu, fpga or *"))?,
    };
    let mut parent = root;
    for (level, part) in parts.enumerate() {
        parent = match (parent, parse::which(part)) {
            _ if level == 2 => {
                return Err(format!("{text:?} has more than two levels of sub-device"));
            }
            (Which::All, Some(Which::Index(_))) => {
                return Err(format!("{text:?} has an index after *"));
            }
            (_, Some(which @ (Which::All | Which::Index(_)))) => which,
            _ => return Err(format!("{part:?} is no sub-device; use an index or *")),
        };
    }
    Ok((!text.contains('.')).then_some(root))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn terms_add_and_remove_devices() {
        let opencl = |which| Term { backend: Some(Backend::OpenCl), which };
        assert_eq!(
            terms("!opencl:1;opencl:gpu,0,2.*;hip:*").unwrap(),
            (
                vec![opencl(Which::Kind(DeviceKind::Gpu)), opencl(Which::Index(0))],
                vec![opencl(Which::Index(1))]
            )
        );
        assert_eq!(terms("!opencl:*").unwrap(), (vec![Term::EVERYTHING], vec![opencl(Which::All)]));
        assert_eq!(terms("hip:*").unwrap(), (vec![], vec![]));
    }

    #[test]
    fn malformed_terms_are_refused_with_the_cause() {
        for (text, cause) in [
            ("opencl", "has no colon"),
            ("metal:*", "is no backend"),
            ("opencl:", "is no device"),
            ("opencl:gpus", "is no device"),
            ("opencl:0.", "is no sub-device"),
            ("opencl:0;opencl:1", "two terms of the same sign"),
            ("opencl:0.0.0.0", "more than two levels"),
            ("opencl:*.0", "an index after *"),
        ] {
            assert!(terms(text).unwrap_err().contains(cause), "{text}");
        }
    }
}
