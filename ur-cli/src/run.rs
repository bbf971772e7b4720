//! `ur run`.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context as _, Result, bail};
use clap::builder::{OsStringValueParser, TypedValueParser};
use serde::Serialize;
use unified_runtime::wgsl::{Bind, Interface, Slot};
use unified_runtime::{Buffer, Context, Queue, Selector};

use crate::contents::{self, Contents, Loaded};
use crate::npy::{self, Array};
use crate::source::Source;
use crate::{misuse, output, save};

#[derive(clap::Args)]
#[command(after_help = "A SLOT is BINDING, which is in group 0, or GROUP.BINDING.")]
pub(crate) struct Run {
    #[command(flatten)]
    source: Source,

    /// The workgroups in each dimension
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = groups)]
    groups: [usize; 3],

    /// A buffer: SLOT=FILE, SLOT=FILE.npy, SLOT=zeros:BYTES or SLOT=u32:1,2,f32:0.5
    #[arg(long, value_name = "SLOT=CONTENTS", value_parser = slot_and(Contents::parse))]
    bind: Vec<(Slot, Contents)>,

    /// The value of the `var<immediate>`, such as u32:1,2,f32:0.5
    #[arg(long, value_name = "VALUES", value_parser = |list: &str| contents::values(list).map(Vec::into_boxed_slice))]
    immediate: Option<Box<[u8]>>,

    /// Write a buffer out afterwards, as bytes or as a .npy
    #[arg(long, value_name = "SLOT=FILE", value_parser = slot_and(|path| Ok(PathBuf::from(path))))]
    save: Vec<(Slot, PathBuf)>,

    /// Run N times on the same buffers, and print the median time of one
    #[arg(long, value_name = "N")]
    repeat: Option<NonZero<usize>>,
}

#[derive(Serialize)]
struct Findings {
    device: String,
    entry_point: String,
    runs: usize,
    median_seconds: f64,
}

fn groups(text: &str) -> Result<[usize; 3]> {
    let counts =
        text.split(',').map(|it| it.trim().parse().with_context(|| format!("{it:?} is no count")));
    match counts.collect::<Result<Vec<_>>>()?[..] {
        [x] => Ok([x, 1, 1]),
        [x, y] => Ok([x, y, 1]),
        [x, y, z] => Ok([x, y, z]),
        _ => bail!("a grid has at most three dimensions"),
    }
}

/// Parses `SLOT=REST`, where the rest may be a path that is not Unicode.
fn slot_and<T: Clone + Send + Sync + 'static>(
    rest: fn(&OsStr) -> Result<T>,
) -> impl TypedValueParser<Value = (Slot, T)> {
    OsStringValueParser::new().try_map(move |text: OsString| {
        let bytes = text.as_encoded_bytes();
        let at = bytes.iter().position(|&it| it == b'=').filter(|at| at + 1 < bytes.len());
        let (slot, value) = bytes.split_at(at.context("it needs a `=` with something after it")?);
        let slot = String::from_utf8_lossy(slot);
        let (group, binding) = slot.split_once('.').unwrap_or(("0", &slot));
        let (Ok(group), Ok(binding)) = (group.parse(), binding.parse()) else {
            bail!("the slot {slot:?} is neither BINDING nor GROUP.BINDING");
        };
        // SAFETY: the bytes are those of an `OsStr` from just after an ASCII character.
        Ok((
            Slot(group, binding),
            rest(unsafe { OsStr::from_encoded_bytes_unchecked(&value[1..]) })?,
        ))
    })
}

impl Run {
    fn check_usage(&self) -> Result<()> {
        for (at, (slot, _)) in self.bind.iter().enumerate() {
            if self.bind[..at].iter().any(|(earlier, _)| earlier == slot) {
                return Err(misuse(format!("slot {slot} is bound twice")));
            }
        }
        for (at, (_, path)) in self.save.iter().enumerate() {
            if self.save[..at].iter().any(|(_, earlier)| place_of(earlier) == place_of(path)) {
                return Err(misuse(format!("{} is saved twice", path.display())));
            }
        }
        Ok(())
    }

    /// Reads the contents, and finds what it can before a device is opened.
    fn load(&self, interface: &Interface) -> Result<BTreeMap<Slot, Loaded>> {
        let loaded = self
            .bind
            .iter()
            .map(|(slot, it)| Ok((*slot, it.load().with_context(|| format!("slot {slot}"))?)));
        let loaded = loaded.collect::<Result<BTreeMap<_, _>>>()?;
        for binding in &interface.bindings {
            let Some(Loaded { size, array, .. }) = loaded.get(&binding.slot) else {
                bail!(
                    "{:?} uses the binding {binding}: give it with --bind {}=...",
                    interface.name,
                    binding.slot
                );
            };
            array
                .iter()
                .try_for_each(|it| it.check(&binding.ty))
                .with_context(|| format!("the binding {binding}"))?;
            if *size == 0 {
                bail!(
                    "the binding {binding} is empty, but its {} needs {} bytes",
                    binding.ty.name,
                    binding.ty.size
                );
            }
        }
        if let Some((slot, _)) = self.save.iter().find(|(slot, _)| !loaded.contains_key(slot)) {
            bail!("slot {slot} is to be saved, but has no --bind");
        }
        Ok(loaded)
    }
}

fn upload(queue: &Queue, loaded: &mut Loaded) -> Result<Buffer<u8>> {
    let buffer = queue.context().buffer(loaded.size)?;
    match loaded.bytes.take() {
        Some(bytes) => queue.write(&buffer, &bytes)?,
        // Now, so that it is not timed.
        None => queue.fill(&buffer, 0)?,
    }
    Ok(buffer)
}

pub(crate) fn run(selector: &Selector, arguments: &Run, json: bool) -> Result<()> {
    arguments.check_usage()?;
    let module = arguments.source.module()?;
    let shader =
        module.compile(arguments.source.entry_point(&module)?, &arguments.source.constants())?;
    let interface = shader.interface();
    let mut loaded = arguments.load(interface)?;
    let context = Context::new([&selector.device()?])?;
    let (queue, kernel) = (context.queue()?, shader.build(&context)?);
    let mut buffers = BTreeMap::new();
    for (&slot, loaded) in loaded.iter_mut().filter(|(_, it)| it.size > 0) {
        buffers.insert(slot, upload(&queue, loaded).with_context(|| format!("slot {slot}"))?);
    }
    let binds =
        buffers.iter().map(|(&Slot(group, binding), buffer)| Bind::slot(group, binding, buffer));
    let binds =
        Vec::from_iter(binds.chain(arguments.immediate.as_deref().map(Bind::immediate_bytes)));
    queue.finish()?;

    let once = |_| {
        let start = Instant::now();
        kernel.launch(&queue, arguments.groups, &binds)?;
        queue.finish().map(|()| start.elapsed())
    };
    let mut times =
        (0..arguments.repeat.map_or(1, NonZero::get)).map(once).collect::<Result<Vec<_>, _>>()?;
    times.sort();
    let (runs, device) = (times.len(), context.device().id().to_string());
    let median_seconds = (times[runs / 2] + times[(runs - 1) / 2]).as_secs_f64() / 2.0;

    let file = |(slot, path): &'_ (Slot, PathBuf)| {
        let bytes = buffers.get(slot).map_or(Ok(Vec::new()), |buffer| queue.read_vec(buffer))?;
        if !npy::is_named(path) {
            return Ok(bytes);
        }
        let ty = interface.bindings.iter().find(|it| it.slot == *slot).map(|it| &*it.ty);
        let array = loaded[slot].array.clone().map_or_else(|| Array::flat(ty, bytes.len()), Ok)?;
        anyhow::Ok([array.header(), bytes].concat())
    };
    save::all(
        &arguments.save.iter().map(|it| Ok((&*it.1, file(it)?))).collect::<Result<Vec<_>>>()?,
    )?;
    if arguments.repeat.is_some() {
        output::remark(format_args!(
            "median of {runs} runs on {device}: {:.4} ms",
            1e3 * median_seconds
        ));
    }
    let findings = Findings { device, entry_point: interface.name.clone(), runs, median_seconds };
    output::print(&findings, json, |_| Vec::new())
}

/// The same for all the ways to name a file, which need not exist yet.
fn place_of(path: &Path) -> PathBuf {
    let in_real_folder = || {
        let whole = std::path::absolute(path).ok()?;
        Some(whole.parent()?.canonicalize().ok()?.join(whole.file_name()?))
    };
    path.canonicalize().ok().or_else(in_real_folder).unwrap_or_else(|| path.into())
}
