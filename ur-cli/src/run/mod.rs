//! `ur run`: runs one WGSL kernel on files and values, and saves its buffers.
//!
//! Inputs and output paths are checked before a device is opened. What the kernel would misread is
//! refused, and a run that fails leaves every file as it was.

mod contents;
mod format;
mod layout;
mod npy;
mod save;
mod texture;
mod values;

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::num::NonZero;
use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context as _, Result, bail};
use clap::builder::{OsStringValueParser, TypedValueParser};
use serde::Serialize;
use unified_runtime::wgsl::{
    Bind, Binding, Cache, Groups, Interface, Module, SamplerBinding, Slot, Texture,
};
use unified_runtime::{Buffer, Context, Queue, Selector, Slice};

use self::contents::{Contents, Loaded};
use self::npy::Array;
use self::save::{Destination, Output};
use self::texture::Texels;
use self::values::Values;
use crate::source::Source;
use crate::{misuse, number, output};

/// A buffer is saved in pieces of this many bytes, so that saving needs little memory.
const PIECE_BYTES: usize = 8 << 20;
/// The bytes that size an indirect launch.
const COUNT_BYTES: usize = 12;

#[derive(clap::Args)]
#[command(after_help = "A SLOT is BINDING, which is in group 0, or GROUP.BINDING.")]
pub(crate) struct Run {
    #[command(flatten)]
    source: Source,

    /// The workgroups in each dimension
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = parse_groups, required_unless_present = "groups_from")]
    groups: Option<[usize; 3]>,

    /// In place of --groups: an indirect launch, sized by the first three u32 of what --bind gives this slot
    #[arg(long, value_name = "SLOT", value_parser = parse_slot, conflicts_with = "groups")]
    groups_from: Option<Slot>,

    /// A buffer: SLOT=FILE, SLOT=FILE.npy, SLOT=bytes:FILE, SLOT=zeros:BYTES or SLOT=u32:1,2,f32:0.5.
    /// A texture: SLOT=FILE.png or SLOT=texture:FORMAT:WxH:DATA, with WxHxD for layers. A sampler: SLOT=sampler:FILTER,ADDRESSING
    #[arg(long, value_name = "SLOT=CONTENTS", value_parser = slot_and(Contents::parse))]
    bind: Vec<(Slot, Contents)>,

    /// The value of the `var<immediate>`, such as u32:1,2,f32:0.5
    #[arg(long, value_name = "VALUES", value_parser = Values::parse)]
    immediate: Option<Values>,

    /// Write a buffer or a texture out afterwards: as a .npy or a .png if FILE is named so, else or with bytes:FILE as raw bytes
    #[arg(long, value_name = "SLOT=FILE", value_parser = slot_and(SaveTo::parse))]
    save: Vec<(Slot, SaveTo)>,

    /// Run N times on the same buffers, and print the median time of one
    #[arg(long, value_name = "N", value_parser = number::count::<NonZero<usize>>)]
    repeat: Option<NonZero<usize>>,
}

/// The part of `--save` after the slot.
#[derive(Clone)]
struct SaveTo {
    path: PathBuf,
    /// Whether `bytes:` asks for raw bytes, whatever the file's name.
    is_raw: bool,
}

/// What `--json` prints.
#[derive(Serialize)]
struct Report {
    device: String,
    entry_point: String,
    runs: usize,
    median_seconds: f64,
}

fn parse_groups(text: &str) -> Result<[usize; 3]> {
    match text.split(',').map(number::count).collect::<Result<Vec<_>>>()?[..] {
        [x] => Ok([x, 1, 1]),
        [x, y] => Ok([x, y, 1]),
        [x, y, z] => Ok([x, y, z]),
        _ => bail!("a grid has at most three dimensions"),
    }
}

/// Splits text that need not be Unicode at the first `separator`, which is an ASCII character.
fn split_once(text: &OsStr, separator: u8) -> Option<(&OsStr, &OsStr)> {
    assert!(separator.is_ascii());
    let bytes = text.as_encoded_bytes();
    let index = bytes.iter().position(|&byte| byte == separator)?;
    // SAFETY: both parts are of an `OsStr`'s bytes, split just before and after an ASCII character.
    let part = |bytes| unsafe { OsStr::from_encoded_bytes_unchecked(bytes) };
    Some((part(&bytes[..index]), part(&bytes[index + 1..])))
}

fn parse_slot(slot: &str) -> Result<Slot> {
    let (group, binding) = slot.split_once('.').unwrap_or(("0", slot));
    let (Ok(group), Ok(binding)) = (group.parse(), binding.parse()) else {
        bail!("the slot {slot:?} is neither BINDING nor GROUP.BINDING");
    };
    Ok(Slot { group, binding })
}

/// Parses `SLOT=REST`, where the rest may be a path that is not Unicode.
fn slot_and<T: Clone + Send + Sync + 'static>(
    parse_rest: fn(&OsStr) -> Result<T>,
) -> impl TypedValueParser<Value = (Slot, T)> {
    OsStringValueParser::new().try_map(move |text: OsString| {
        let parts = split_once(&text, b'=').filter(|(_, rest)| !rest.is_empty());
        let (slot, rest) = parts.context("it needs a `=` with something after it")?;
        Ok::<_, anyhow::Error>((parse_slot(&slot.to_string_lossy())?, parse_rest(rest)?))
    })
}

impl SaveTo {
    fn parse(text: &OsStr) -> Result<Self> {
        let raw = split_once(text, b':').filter(|(prefix, _)| *prefix == "bytes");
        Ok(Self { path: raw.map_or(text, |(_, path)| path).into(), is_raw: raw.is_some() })
    }

    fn is_png(&self) -> bool {
        !self.is_raw && format::has_extension(&self.path, "png")
    }

    /// `may_be_texture` says whether what is bound to the slot could be saved as a picture.
    fn destination(&self, may_be_texture: bool) -> Result<Destination> {
        let is_known = self.is_raw || self.is_png() && may_be_texture;
        if let Some(format) = format::unsupported_name(&self.path).filter(|_| !is_known) {
            bail!(
                "by its name it is {format}. Name a .npy, or give bytes:{} to write raw bytes there",
                self.path.display()
            );
        }
        Destination::find(&self.path)
    }
}

fn binding_at(interface: &Interface, slot: Slot) -> Option<&Binding> {
    interface.bindings.iter().find(|binding| binding.slot == slot)
}

impl Run {
    fn contents_of(&self, slot: Slot) -> Option<&Contents> {
        self.bind.iter().find(|(bound, _)| *bound == slot).map(|(_, contents)| contents)
    }

    fn check_slots_differ(&self) -> Result<()> {
        for (index, (slot, _)) in self.bind.iter().enumerate() {
            if self.bind[..index].iter().any(|(earlier, _)| earlier == slot) {
                return Err(misuse(format!("slot {slot} is bound twice")));
            }
        }
        Ok(())
    }

    /// Finds the destination of each `--save`, in order.
    fn destinations(&self, json: bool) -> Result<Vec<Destination>> {
        let mut destinations = Vec::<Destination>::new();
        for (slot, target) in &self.save {
            let may_be_texture =
                matches!(self.contents_of(*slot), Some(Contents::Texture(..) | Contents::File(_)));
            let found = target
                .destination(may_be_texture)
                .with_context(|| save::cannot_write(&target.path))?;
            let name = target.path.display();
            if destinations.iter().any(|earlier| earlier.is_same(&found)) {
                return Err(misuse(format!("{name} is saved twice")));
            }
            if json && found.is_same(&Destination::Descriptor(1)) {
                return Err(misuse(format!("{name} is standard output, which --json needs")));
            }
            destinations.push(found);
        }
        Ok(destinations)
    }

    /// Reads the contents of the bindings that the entry point uses, and checks them against their types.
    fn load(&self, interface: &Interface) -> Result<BTreeMap<Slot, Loaded>> {
        let entry_point = &interface.name;
        for (slot, _) in &self.save {
            if self.contents_of(*slot).is_none() {
                bail!("slot {slot} is to be saved, but has no --bind");
            } else if binding_at(interface, *slot).is_none() {
                bail!("slot {slot} is to be saved, but {entry_point:?} does not use it");
            }
        }
        let mut all = BTreeMap::new();
        for binding @ Binding { slot, ty, .. } in &interface.bindings {
            let contents = self.contents_of(*slot).with_context(|| {
                format!(
                    "{entry_point:?} uses the binding {binding}: give it with --bind {slot}=..."
                )
            })?;
            let context = || format!("the binding {binding}");
            if let Some(texture) = binding.texture {
                all.insert(*slot, contents.load_texture(texture).with_context(context)?);
                continue;
            }
            let loaded = contents.load().with_context(context)?;
            contents.check(&loaded, ty).with_context(context)?;
            if (loaded.size as u64) < ty.size {
                bail!(
                    "{} has {} bytes, but its {} needs {}",
                    context(),
                    loaded.size,
                    ty.name,
                    ty.size
                );
            }
            all.insert(*slot, loaded);
        }
        if let Some(slot) = self.groups_from {
            let contents = self.contents_of(slot);
            let contents =
                contents.with_context(|| format!("--groups-from needs --bind {slot}=..."))?;
            let context = || format!("the grid in slot {slot}");
            let size = match all.entry(slot) {
                Entry::Occupied(binding) => binding.get().size,
                Entry::Vacant(entry) => {
                    entry.insert(load_counts(contents).with_context(context)?).size
                }
            };
            if size < COUNT_BYTES {
                bail!("{} has {size} bytes, but its three u32 need {COUNT_BYTES}", context());
            }
        }
        for (slot, target) in self.save.iter().filter(|(_, target)| target.is_png()) {
            let texels = all[slot].texels.with_context(|| format!("slot {slot} is not a texture"));
            texels
                .and_then(Texels::as_picture)
                .with_context(|| save::cannot_write(&target.path))?;
        }
        for sampler @ SamplerBinding { slot, .. } in &interface.samplers {
            if !matches!(self.contents_of(*slot), Some(Contents::Sampler(_))) {
                bail!(
                    "{entry_point:?} uses the binding {sampler}: give it with --bind {slot}=sampler:..."
                );
            }
        }
        if let (Some(variable), Some(values)) = (&interface.immediates, &self.immediate) {
            values
                .check(&variable.ty)
                .with_context(|| format!("the immediate data {:?}", variable.name))?;
        }
        Ok(all)
    }

    /// The `.npy` header for a saved binding, or no bytes if it is saved raw.
    fn header(
        &self,
        binding: &Binding,
        loaded: &Loaded,
        target: &SaveTo,
        destination: &Destination,
    ) -> Result<Vec<u8>> {
        // A `.npy` that is saved over stays one, whatever its name.
        let replaces_array = loaded.array.is_some()
            && matches!(self.contents_of(binding.slot), Some(Contents::File(input)) if destination.is_file_at(input));
        if target.is_raw || !(replaces_array || format::has_extension(&target.path, "npy")) {
            return Ok(Vec::new());
        }
        loaded
            .array
            .clone()
            .or_else(|| loaded.texels.map(Array::of_texels))
            .unwrap_or_else(|| Array::flat(&binding.ty, loaded.size as u64))
            .header()
    }
}

/// Reads contents that only size the grid, and checks them as those of an `array<u32>`.
fn load_counts(contents: &Contents) -> Result<Loaded> {
    const COUNTS: &str = "@group(0) @binding(0) var<storage> counts: array<u32>;
        @compute @workgroup_size(1) fn main() { _ = counts[0]; }";
    let (loaded, shader) = (contents.load()?, Module::new(COUNTS)?.compile("main", &[])?);
    contents.check(&loaded, &shader.interface().bindings[0].ty)?;
    Ok(loaded)
}

/// Moves the contents to a new buffer, and frees their host memory.
fn upload(queue: &Queue, loaded: &mut Loaded) -> Result<Buffer<u8>> {
    // A kernel reads a texture by whole words.
    let size = if loaded.texels.is_some() { loaded.size.next_multiple_of(4) } else { loaded.size };
    let buffer = queue.context().buffer(size)?;
    match loaded.bytes.take() {
        Some(bytes) => queue.write(buffer.slice(..bytes.len())?, &bytes)?,
        // A new buffer is zeroed at its first use, which would be in the timed launch.
        None => queue.fill(&buffer, 0)?,
    }
    Ok(buffer)
}

fn download(queue: &Queue, buffer: Slice<'_, u8>, file: &mut dyn Write) -> Result<()> {
    for start in (0..buffer.len()).step_by(PIECE_BYTES) {
        let end = buffer.len().min(start + PIECE_BYTES);
        file.write_all(&queue.read_vec(buffer.slice(start..end)?)?)?;
    }
    Ok(())
}

pub(crate) fn run(selector: &Selector, arguments: &Run, json: bool) -> Result<()> {
    arguments.check_slots_differ()?;
    let destinations = arguments.destinations(json)?;
    let (source, module) =
        (&arguments.source, arguments.source.module()?.with_cache(Cache::user()));
    let overrides = module.overrides();
    let shader = module.compile(source.entry_point(&module)?, &source.constants(&overrides))?;
    let interface = shader.interface();
    let mut loaded = arguments.load(interface)?;

    let context = Context::new([&selector.device()?])?;
    let (queue, kernel) = (context.queue()?, shader.build(&context)?);
    let mut buffers = BTreeMap::new();
    for (&slot, loaded) in &mut loaded {
        buffers.insert(slot, upload(&queue, loaded).with_context(|| format!("slot {slot}"))?);
    }
    let immediates = arguments.immediate.as_ref().map(Values::bytes);
    let mut binds: Vec<_> = immediates.as_deref().map(Bind::immediate_bytes).into_iter().collect();
    for (&slot, buffer) in &buffers {
        binds.push(match loaded[&slot].texels {
            Some(Texels { format, size }) => Bind::texture(
                slot,
                Texture::new(buffer, format, size).with_context(|| format!("slot {slot}"))?,
            ),
            None => Bind::slot(slot.group, slot.binding, buffer),
        });
    }
    binds.extend(arguments.bind.iter().filter_map(|(slot, contents)| match contents {
        Contents::Sampler(sampler) => Some(Bind::sampler(*slot, *sampler)),
        _ => None,
    }));
    // The counts get a buffer of their own, so that the kernel may write the slot that they come from.
    let counts = context.buffer::<u32>(3)?;
    let groups = arguments.groups.map_or((&counts).into(), Groups::from);
    if let Some(slot) = arguments.groups_from {
        queue.copy(buffers[&slot].slice(..COUNT_BYTES)?, counts.bytes())?;
    }
    queue.finish()?;

    let (runs, mut times) = (arguments.repeat.map_or(1, NonZero::get), Vec::new());
    for _ in 0..runs {
        let start = Instant::now();
        kernel.launch(&queue, groups, &binds)?;
        queue.finish()?;
        times.push(start.elapsed());
    }
    times.sort();
    let median_seconds = (times[runs / 2] + times[(runs - 1) / 2]).as_secs_f64() / 2.0;

    let mut outputs = Vec::new();
    for ((slot, target), destination) in arguments.save.iter().zip(&destinations) {
        let binding = binding_at(interface, *slot).expect("`load` refuses to save an unused slot");
        let header = arguments.header(binding, &loaded[slot], target, destination)?;
        let (queue, buffer) = (&queue, buffers[slot].slice(..loaded[slot].size)?);
        let picture = loaded[slot].texels.filter(|_| target.is_png());
        let contents = Box::new(move |file: &mut dyn Write| {
            if let Some(texels) = picture {
                return texels.write_png(&queue.read_vec(buffer)?, file);
            }
            file.write_all(&header)?;
            download(queue, buffer, file)
        });
        outputs.push(Output { name: &target.path, destination, contents });
    }
    let device = context.device().id().to_string();
    let report = Report { device, entry_point: interface.name.clone(), runs, median_seconds };
    save::all(&outputs, || output::print(&report, json, |_| Vec::new()))?;
    if arguments.repeat.is_some() {
        let (device, milliseconds) = (report.device, 1e3 * median_seconds);
        output::remark(format_args!("median of {runs} runs on {device}: {milliseconds:.4} ms"));
    }
    Ok(())
}
