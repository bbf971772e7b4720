//! Tests of the variants that no device in CI chooses by itself. `host` runs them, by the description of a GPU, and
//! the tools of `generated` check those of NVIDIA's GPUs, whose subgroups no driver for CPUs has.

use ur_algorithms::{Extreme, Matrix, Operator, Order, f16};
use ur_core::{Architecture, Device, DeviceInfo, DeviceKind, Features, Graph};
use ur_wgsl::Target;

use super::{Fixture, all_checks, matmul};
use crate::Subject;
use crate::case::Checked;
use crate::cases::wgsl::generated;

/// `host`, with the variants for a GPU of this many compute units and a few further changes.
fn gpu(units: u32, change: impl FnOnce(&mut DeviceInfo)) -> Fixture {
    let host = Subject::new(&Device::from_adapter(&ur_host::Host::new()).unwrap()[0], &[]);
    let describe = |device: &mut DeviceInfo| {
        (device.kind, device.compute_units) = (DeviceKind::Gpu, units);
        (device.limits.group_items, device.limits.local_bytes) = (1024, 48 << 10);
        change(device);
    };
    Fixture::new(&host).and_then(|fixture| fixture.described(false, describe)).unwrap()
}

#[test]
fn a_gpu_with_no_subgroups_and_the_least_limits_passes_every_case() {
    let fixture = gpu(8, |device| {
        let limits = &mut device.limits;
        (limits.subgroup_size, limits.group_items, limits.local_bytes) = (None, 128, 16 << 10);
        device.features -= Features::INT64_ATOMICS;
    });
    for (name, check) in all_checks().filter(|(name, _)| !name.starts_with("a_gpus_tiles")) {
        check(&fixture).unwrap_or_else(|stop| panic!("{name}: {stop:?}"));
    }
    for shader in fixture.algorithms.shaders() {
        let interface = shader.interface();
        assert!(
            interface.workgroup_size[0] <= 128 && interface.workgroup_bytes <= 16 << 10,
            "{shader:?}"
        );
    }
}

#[test]
fn the_large_tiles_and_the_cooperative_matrices_of_a_product_are_right() -> Checked {
    let fixture = gpu(1, |device| device.architecture = Architecture::nvidia(90));
    let large = matmul::product([136, 144, 40]);
    large.check::<f32, f32>(&fixture)?;
    large.transposed("A").check::<f16, f32>(&fixture)?;
    matmul::product([61, 70, 35]).transposed("B").check::<f16, f32>(&fixture)?;
    matmul::product([24, 40, 264]).check::<f16, f32>(&fixture)?;
    matmul::matmul_of_i8_is_exact_beyond_the_digits_of_f32(&fixture)
}

#[test]
fn the_kernels_of_an_nvidia_gpu_assemble_and_have_wide_loads() -> Checked {
    let Fixture { algorithms, queue, .. } = gpu(4, |device| {
        (device.limits.subgroup_size, device.architecture) = (Some(32), Architecture::nvidia(90));
    });
    // The graph never runs, as `host` has other subgroups.
    let (graph, context) = (&mut Graph::builder(queue.device()), queue.context());
    let (a, b, one) = (
        context.buffer::<u32>(1 << 16)?,
        context.buffer::<u32>(1 << 16)?,
        context.buffer::<u32>(1)?,
    );
    let (flags, floats, results) = (context.buffer(1 << 16)?, a.cast::<f32>()?, b.cast::<f32>()?);
    algorithms.reduce(&mut *graph, &a, Operator::Sum, &one)?;
    algorithms.locate(&mut *graph, &a.cast::<f16>()?, Extreme::Max, &one)?;
    algorithms.exclusive_scan(&mut *graph, &floats, Operator::Sum, &results)?;
    algorithms.select_flagged(&mut *graph, &a, &flags, &b, &one)?;
    algorithms.histogram(&mut *graph, &floats, 0.0..1.0, b.slice(..256)?)?;
    algorithms.sort_pairs(&mut *graph, &a, &b, Order::Ascending)?;
    let (halves, bytes) = (a.cast::<f16>()?, a.cast::<i8>()?);
    for rows in [1, 256] {
        let c = Matrix::new(&results, [rows, 256]);
        algorithms.matmul(
            &mut *graph,
            Matrix::new(&floats, [rows, 256]),
            Matrix::new(&floats, [256; 2]),
            c,
        )?;
        let b = Matrix::new(&halves, [256; 2]).transposed();
        algorithms.matmul(&mut *graph, Matrix::new(&halves, [rows, 256]), b, c)?;
    }
    let (square, sums) = (Matrix::new(&bytes, [256; 2]), b.cast::<i32>()?);
    algorithms.matmul(&mut *graph, square, square.transposed(), Matrix::new(&sums, [256; 2]))?;

    for shader in algorithms.shaders() {
        let ptx = String::from_utf8(shader.emit(Target::Ptx)?).unwrap();
        let wanted: &[_] = match &*shader.interface().name {
            "clear" => &["st.global"],
            "scan" => &["ld.global.nc.v4", "st.global.v4"],
            "sort_tiles" => &["vote.sync.ballot"],
            // Without `.nc`, the next tile's loads stay before the barrier.
            "product_tiles" => &["ld.global.v4", "ld.shared.v4", "st.global.v4"],
            "product_cooperative" => &["ld.global.v4", "st.shared.v4", "ldmatrix", "mma.sync"],
            _ => &["ld.global.nc.v4"],
        };
        wanted.iter().for_each(|text| assert!(ptx.contains(text), "{shader:?} has no {text}"));
        assert!(!ptx.contains(".local"), "{shader:?} keeps an array in private memory");
        if generated::has_tools() {
            generated::assemble(&shader);
        }
    }
    Ok(())
}
