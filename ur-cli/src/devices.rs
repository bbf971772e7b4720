//! `ur devices`, which lists the selected devices and says why each other backend has none. The structs
//! here are its JSON document, so their fields are never renamed or removed.

use anyhow::Result;
use serde::Serialize;
use unified_runtime::{Context, Device, Selector};

use crate::output;
use crate::table::Align::{Left, Right};
use crate::table::table;

#[derive(Serialize)]
struct Listing {
    devices: Vec<Entry>,
    unavailable: Vec<Missing>,
}

#[derive(Serialize)]
struct Entry {
    id: String,
    backend: &'static str,
    name: String,
    driver: String,
    kind: String,
    memory_bytes: u64,
    compute_units: u32,
    features: Vec<String>,
    limits: Limits,
    architecture: Architecture,
}

#[derive(Serialize)]
struct Architecture {
    instructions: Vec<String>,
    compute_capability: Option<u32>,
    matrix_shapes: Vec<String>,
    push_constant_bytes: u32,
    quirks: Vec<String>,
}

#[derive(Serialize)]
struct Limits {
    buffer_bytes: u64,
    binding_bytes: u64,
    slice_alignment: u64,
    group_items: u32,
    group_size: [u32; 3],
    groups: [u32; 3],
    local_bytes: u64,
    subgroup_size: Option<u32>,
}

#[derive(Serialize)]
struct Missing {
    backend: &'static str,
    reason: String,
}

pub(crate) fn run(selector: &Selector, json: bool) -> Result<()> {
    let selection = selector.select()?;
    let unavailable = selection.unavailable.into_iter();
    let listing = Listing {
        devices: selection.devices.iter().map(entry).collect(),
        unavailable: unavailable
            .map(|missing| Missing { backend: missing.backend, reason: missing.reason })
            .collect(),
    };
    output::print(&listing, json, text)?;
    // An empty selection is a failure, but only after the reasons have been printed.
    selector.devices()?;
    Ok(())
}

/// The devices to work on. A setting that would fail every load or benchmark is reported here, once.
pub(crate) fn usable(selector: &Selector) -> Result<Vec<Device>> {
    let devices = selector.devices()?;
    Context::new(&devices)?;
    Ok(devices)
}

fn entry(device: &Device) -> Entry {
    let info = device.info();
    let unified_runtime::Limits {
        buffer_bytes,
        binding_bytes,
        slice_alignment,
        group_items,
        group_size,
        groups,
        local_bytes,
        subgroup_size,
        ..
    } = info.limits;
    let architecture = &info.architecture;
    Entry {
        id: device.id().to_string(),
        backend: device.id().backend,
        name: info.name.clone(),
        driver: info.driver.clone(),
        kind: info.kind.to_string(),
        memory_bytes: info.memory_bytes,
        compute_units: info.compute_units,
        features: info.features.names().collect(),
        limits: Limits {
            buffer_bytes,
            binding_bytes,
            slice_alignment,
            group_items,
            group_size,
            groups,
            local_bytes,
            subgroup_size,
        },
        architecture: Architecture {
            instructions: architecture.instructions.names().collect(),
            compute_capability: architecture.compute_capability,
            matrix_shapes: architecture.matrix_shapes.iter().map(ToString::to_string).collect(),
            push_constant_bytes: architecture.push_constant_bytes,
            quirks: architecture.quirks.names().collect(),
        },
    }
}

fn text(listing: &Listing) -> Vec<String> {
    let columns = [
        ("device", Left),
        ("kind", Left),
        ("memory", Right),
        ("largest buffer", Right),
        ("name", Left),
    ];
    let rows = listing.devices.iter().flat_map(|device| {
        let (memory, buffer) = (size(device.memory_bytes), size(device.limits.buffer_bytes));
        let first = [device.id.clone(), device.kind.clone(), memory, buffer, device.name.clone()];
        let features = device.features.chunks(4).map(|names| names.join(", "));
        let details = [device.driver.clone()]
            .into_iter()
            .chain(features)
            .chain(architecture(device))
            .filter(|detail| !detail.is_empty())
            .map(|detail| {
                [String::new(), String::new(), String::new(), String::new(), format!("  {detail}")]
            });
        [first].into_iter().chain(details)
    });
    let missing =
        listing.unavailable.iter().map(|missing| (missing.backend.to_owned(), &*missing.reason));
    vec![table(&columns, rows), output::reasons("Unavailable", missing)]
}

/// The lines that describe the device to a kernel's author.
fn architecture(Entry { architecture, limits, .. }: &Entry) -> Vec<String> {
    let numbers = [
        architecture.compute_capability.map(|number| format!("sm_{number}")),
        limits.subgroup_size.map(|size| format!("subgroups of {size}")),
        (!architecture.quirks.is_empty())
            .then(|| format!("quirks: {}", architecture.quirks.join(", "))),
    ];
    let instructions = architecture.instructions.chunks(3);
    let instructions = instructions.map(|names| format!("instructions: {}", names.join(", ")));
    let shapes = architecture.matrix_shapes.chunks(2);
    let shapes = shapes.map(|shapes| format!("matrices: {}", shapes.join(", ")));
    let numbers = numbers.into_iter().flatten().collect::<Vec<_>>().join(", ");
    [numbers].into_iter().chain(instructions).chain(shapes).collect()
}

fn size(bytes: u64) -> String {
    let mebibytes = bytes as f64 / f64::from(1 << 20);
    if mebibytes < 1024.0 {
        format!("{mebibytes:.0} MiB")
    } else {
        format!("{:.1} GiB", mebibytes / 1024.0)
    }
}
