//! Cooperative matrices, on hardware that has their shape and on any other. No case assumes a subgroup size: the
//! subgroups of a workgroup share out the tiles. All numbers are small and whole, so each result is exact.

use half::f16;

use super::{kernel, launch_bytes};
use crate::case::Checked;
use crate::expect::{During, same};
use crate::{Case, Subject};

/// The side of the matrices, the type of the factors, and the type of the sums.
#[derive(Clone, Copy)]
struct Shape(usize, &'static str, &'static str);

pub(super) fn cases() -> Vec<Case> {
    let shapes = [8, 16].map(|side| {
        [("f16", "f16"), ("f16", "f32"), ("f32", "f32")]
            .map(|(factor, sum)| Shape(side, factor, sum))
    });
    let products = shapes.as_flattened().iter().map(|&shape @ Shape(side, factor, sum)| {
        let name = format!("wgsl/cooperative_{side}x{side}_{factor}_with_{sum}_sums");
        Case::new(name, move |subject| products_in_storage(subject, shape))
    });
    let chains =
        [Shape(8, "f32", "f32"), Shape(16, "f16", "f32")].map(|shape @ Shape(side, factor, _)| {
            let name =
                format!("wgsl/cooperative_{side}x{side}_{factor}_in_a_loop_over_workgroup_memory");
            Case::new(name, move |subject| a_loop_over_workgroup_memory(subject, shape))
        });
    products.chain(chains).collect()
}

impl Shape {
    fn head(self) -> String {
        let Self(side, factor, sum) = self;
        format!(
            "{} enable subgroups; enable wgpu_cooperative_matrix;
            alias Left = coop_mat{side}x{side}<{factor}, A>;
            alias Right = coop_mat{side}x{side}<{factor}, B>;
            alias Sum = coop_mat{side}x{side}<{sum}, C>;
            @group(0) @binding(0) var<storage> a: array<{factor}>;
            @group(0) @binding(1) var<storage> b: array<{factor}>;
            @group(0) @binding(2) var<storage> c: array<{sum}>;
            @group(0) @binding(3) var<storage, read_write> d: array<{sum}>;",
            if factor == "f16" { "enable f16;" } else { "" }
        )
    }

    /// The bytes of the four bindings.
    fn encode(self, arrays: [&[i32]; 4]) -> Vec<Vec<u8>> {
        let bytes = |ty, number: i32| match ty {
            "f16" => f16::from_f32(number as f32).to_le_bytes().to_vec(),
            _ => (number as f32).to_le_bytes().to_vec(),
        };
        let typed = arrays.into_iter().zip([self.1, self.1, self.2, self.2]);
        typed
            .map(|(array, ty)| array.iter().flat_map(|&number| bytes(ty, number)).collect())
            .collect()
    }

    fn expect_sums(self, found: &[u8], expected: &[i32]) -> Checked {
        let found: Vec<f32> = match self.2 {
            "f16" => {
                found.as_chunks().0.iter().map(|&bytes| f16::from_le_bytes(bytes).into()).collect()
            }
            _ => found.as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes)).collect(),
        };
        same("the sums", &found, &expected.iter().map(|&sum| sum as f32).collect::<Vec<_>>())
    }
}

/// Where a matrix lies in its array.
#[derive(Clone, Copy)]
struct Place {
    start: usize,
    stride: usize,
    is_row_major: bool,
}

impl Place {
    fn index(self, row: usize, column: usize) -> usize {
        let (line, along) = if self.is_row_major { (row, column) } else { (column, row) };
        self.start + line * self.stride + along
    }

    fn load(self, array: &[i32], row: usize, column: usize) -> i32 {
        array.get(self.index(row, column)).copied().unwrap_or(0)
    }
}

fn numbers(count: usize, seed: u64) -> Vec<i32> {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..count).map(|_| random.i32(-3..=3)).collect()
}

fn products_in_storage(subject: &Subject, shape: Shape) -> Checked {
    // Whether a, b, c and d are row-major, in each of the products that one launch makes.
    const LAYOUTS: [[bool; 4]; 3] = [[true; 4], [false; 4], [true, false, false, true]];
    let products = LAYOUTS.iter().enumerate().map(|(at, layouts)| {
        let [a, b, c, d] = layouts.map(|is_row_major| if is_row_major { "T" } else { "" });
        format!(
            "if subgroup == {at} % subgroups {{
                let left = coopLoad{a}<Left>(&a[given.start], given.stride);
                let right = coopLoad{b}<Right>(&b[given.start], given.stride);
                let sum = coopMultiplyAdd(left, right, coopLoad{c}<Sum>(&c[given.start], given.stride));
                coopStore{d}(sum, &d[given.out_start + {at} * given.out_step], given.out_stride);
            }}\n"
        )
    });
    let source = format!(
        "{}
        struct Given {{ start: u32, stride: u32, out_start: u32, out_stride: u32, out_step: u32 }}
        var<immediate> given: Given;
        @compute @workgroup_size(64) fn main(@builtin(subgroup_id) subgroup: u32, @builtin(num_subgroups) subgroups: u32) {{
            {}
        }}",
        shape.head(),
        products.collect::<String>()
    );
    let (queue, kernel) = kernel(subject, &source)?;
    let (n, all) = (shape.0, 2000);
    // The bindings' offset in bytes; the inputs' start, stride and length; and the same for the result.
    let launches = [
        ("packed", 0, [0, n, n * n], [0, n, 3 * n * n]),
        ("with wide rows", 0, [16, n + 8, all], [8, n + 16, all]),
        ("with odd starts and strides", 0, [3, n + 1, all], [5, n + 3, all]),
        ("at an odd offset", 4, [0, n, all], [0, n, all]),
        ("with rows that overlap", 0, [0, 2, all], [0, n, all]),
        ("with one row for all", 0, [0, 0, all], [0, n, all]),
        ("an element short", 0, [0, n, n * n - 1], [0, n, 3 * n * n - 1]),
        ("mostly out of bounds", 0, [8, n, 2 * n + 3], [0, n, n * n + n + 1]),
        ("from beyond the end", 0, [all, n, all], [0, n, all]),
        ("with a stride that wraps round", 0, [0, 1 << 31, all], [0, n, all]),
        ("to beyond the end", 0, [0, n, all], [1 << 30, n, all]),
    ];
    for (step, offset, [start, stride, length], [out_start, out_stride, out_length]) in launches {
        let ([a, b, c], blank) =
            ([1, 2, 3].map(|seed| numbers(length, seed)), vec![777; out_length]);
        let (mut expected, out_step) = (blank.clone(), n * out_stride);
        for (at, layouts) in LAYOUTS.into_iter().enumerate() {
            let [in_a, in_b, in_c, _] =
                layouts.map(|is_row_major| Place { start, stride, is_row_major });
            let in_d = Place {
                start: out_start + at * out_step,
                stride: out_stride,
                is_row_major: layouts[3],
            };
            for (row, column) in (0..n * n).map(|at| (at / n, at % n)) {
                let product: i32 =
                    (0..n).map(|k| in_a.load(&a, row, k) * in_b.load(&b, k, column)).sum();
                if let Some(cell) = expected.get_mut(in_d.index(row, column)) {
                    *cell = product + in_c.load(&c, row, column);
                }
            }
        }
        let given = [start, stride, out_start, out_stride, out_step].map(|number| number as u32);
        let contents = shape.encode([&a, &b, &c, &blank]);
        let outcome =
            launch_bytes(&queue, &kernel, [1; 3], offset, &contents, bytemuck::bytes_of(&given));
        outcome.and_then(|results| shape.expect_sums(&results[3], &expected)).during(step)?;
    }
    Ok(())
}

/// Sums that start as zeros, pass through a loop and a function, and are scaled and added. The last factors lie
/// partly beyond the end of their array in workgroup memory.
fn a_loop_over_workgroup_memory(subject: &Subject, shape: Shape) -> Checked {
    let Shape(n, factor, sum) = shape;
    let (tile, length) = (n * n, 3 * n * n - 5);
    let source = format!(
        "{}
        var<workgroup> tile_a: array<{factor}, {length}>;
        var<workgroup> tile_b: array<{factor}, {length}>;
        var<workgroup> tile_d: array<{sum}, 3 * {tile}>;
        fn accumulate(total: Sum, left: u32, right: u32) -> Sum {{
            return coopMultiplyAdd(coopLoadT<Left>(&tile_a[left * {tile}]), coopLoad<Right>(&tile_b[right * {tile}]), total);
        }}
        @compute @workgroup_size(64) fn main(
            @builtin(local_invocation_index) i: u32, @builtin(subgroup_id) subgroup: u32, @builtin(num_subgroups) subgroups: u32,
        ) {{
            for (var k = i; k < {length}; k += 64) {{ tile_a[k] = a[k]; tile_b[k] = b[k]; }}
            workgroupBarrier();
            for (var at = subgroup; at < 3; at += subgroups) {{
                var total: Sum;
                for (var k = 0u; k <= at; k++) {{ total = accumulate(total, k, at); }}
                let more = coopLoadT<Sum>(&c[0]);
                coopStoreT(total * {sum}(2) + more - total * {sum}(5), &tile_d[at * {tile}]);
            }}
            workgroupBarrier();
            for (var k = i; k < 3 * {tile}; k += 64) {{ d[k] = tile_d[k]; }}
        }}",
        shape.head()
    );
    let [a, b, c] = [1, 2, 3].map(|seed| numbers(length, seed));
    let expected = (0..3 * tile).map(|index| {
        let (at, row, column) = (index / tile, index / n % n, index % n);
        let in_b = Place { start: at * tile, stride: n, is_row_major: false };
        let terms = (0..(at + 1) * n).map(|k| {
            let in_a = Place { start: k / n * tile, stride: n, is_row_major: true };
            in_a.load(&a, row, k % n) * in_b.load(&b, k % n, column)
        });
        c[index % tile] - 3 * terms.sum::<i32>()
    });
    let (queue, kernel) = kernel(subject, &source)?;
    let contents = shape.encode([&a, &b, &c, &vec![777; 3 * tile]]);
    let results = launch_bytes(&queue, &kernel, [1; 3], 0, &contents, &[])?;
    shape.expect_sums(&results[3], &expected.collect::<Vec<_>>())
}
