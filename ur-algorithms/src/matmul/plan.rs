//! Chooses the kernel of a matrix product, its tiles, the width of its loads and the splits of `k`, by the device's
//! description and the product's shape.

use half::f16;
use ur_core::Slice;

use super::matrix::Layout;
use crate::number::{NumberType, Sealed};
use crate::source::{Source, wgsl};
use crate::tuning::{Parts, Tuning};

/// With at most this many rows, each is multiplied by itself, and B is read once for each.
const FEW_ROWS: usize = 4;
/// What the length of a split is a multiple of, which every chunk divides.
const SPLIT_STEP: usize = 64;
/// The least of `k` that repays a split's stores and the launch that adds them; and that where a team reads along `k`.
const LEAST_SPLIT: usize = 256;
const LEAST_ROW_SPLIT: usize = 4096;
/// The workgroup memory that the largest and the deepest tiles need.
const LARGE_TILE_BYTES: usize = 44 << 10;

/// What an operand is an array of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cells {
    F32,
    F16,
    /// Words of four `i8` along `k`.
    PackedI8,
}

impl Cells {
    fn ty(self) -> NumberType {
        match self {
            Self::F32 => f32::TYPE,
            Self::F16 => f16::TYPE,
            Self::PackedI8 => u32::TYPE,
        }
    }
}

#[derive(Clone, Copy)]
enum Route {
    /// `team` of the `items` share a column's `k`.
    Vector {
        items: usize,
        team: usize,
    },
    /// Each item has this many rows and columns of sums.
    Tiles {
        sums: [usize; 2],
        run: usize,
    },
    Cooperative {
        side: usize,
        subgroups: usize,
    },
}

/// What a workgroup computes: these rows and columns, from `depth` of `k` at a time.
#[derive(Clone, Copy)]
struct Tile {
    route: Route,
    size: [usize; 2],
    depth: usize,
}

/// An operand, with its outer index first and `k` second.
#[derive(Clone, Copy)]
struct Operand<'a> {
    layout: Layout<'a>,
    is_along_k: bool,
    /// The cells in one load.
    chunk: usize,
}

impl<'a> Operand<'a> {
    fn new(layout: Layout<'a>, tuning: &Tuning, cell_bytes: usize) -> Self {
        let widest = tuning.chunk(cell_bytes);
        let ([outer, k], [outer_step, k_step]) = (layout.shape, layout.steps);
        let mut operand = Self { layout, is_along_k: k_step == 1 || outer_step != 1, chunk: 1 };
        let line = if operand.is_along_k { k } else { outer };
        let start = (layout.bytes.offset_bytes() / cell_bytes as u64) as usize;
        let sizes = [start, line, operand.pitch(), layout.batch_pitch];
        if sizes.iter().all(|size| size.is_multiple_of(widest)) {
            operand.chunk = widest;
        }
        operand
    }

    /// Declares its constants and types, with the letter of its `side` in their names.
    fn define(&self, source: Source, side: char, cells: Cells) -> Source {
        let has_pairs = cells == Cells::F16 && self.chunk > 1;
        let (pack, pack_len) = if has_pairs { ("vec2h", 2) } else { ("array<Cell, 1>", 1) };
        let name = |stem: &str| format!("{stem}_{side}");
        let binding = usize::from(side == 'b');
        source
            .line(format_args!("alias Pack_{side} = {pack};"))
            .constants([
                (&*name("BINDING"), binding),
                (&name("CHUNK"), self.chunk),
                (&name("PACK"), pack_len),
            ])
            .flag(&name("ALONG_K"), self.is_along_k)
    }

    /// The cells from one line to the next.
    fn pitch(&self) -> usize {
        let axis = usize::from(!self.is_along_k);
        if self.layout.shape[axis] > 1 { self.layout.steps[axis] } else { 0 }
    }
}

/// Where a kernel stores its results.
#[derive(Clone, Copy)]
pub(super) struct Results {
    /// The elements from one row, one column and one batch to the next.
    steps: [usize; 3],
    /// The results in one store.
    chunk: usize,
    /// Whether the kernel computes the transpose, to make few columns few rows.
    is_transposed: bool,
}

impl Results {
    fn new(steps: [usize; 3], columns: usize, run: usize, is_transposed: bool) -> Self {
        let [down, across, batch] = steps;
        let has_runs =
            across == 1 && [columns, down, batch].iter().all(|size| size.is_multiple_of(run));
        Self { steps, chunk: if has_runs { run } else { 1 }, is_transposed }
    }

    pub(super) fn one_by_one(self) -> Self {
        Self { chunk: 1, ..self }
    }

    pub(super) fn define(self, source: Source) -> Source {
        let source = source.file(wgsl!("store_result")).constants([("CHUNK_c", self.chunk)]);
        source.flag("IS_TRANSPOSED", self.is_transposed)
    }

    fn steps_in_chunks(self) -> [usize; 3] {
        let [down, across, batch] = self.steps;
        [down / self.chunk, across, batch / self.chunk]
    }
}

pub(super) struct Plan<'a> {
    cells: Cells,
    operands: [Operand<'a>; 2],
    c: Layout<'a>,
    pub(super) results: Results,
    tile: Tile,
    pub(super) splits: Parts,
}

impl<'a> Plan<'a> {
    /// The operands are A and the transpose of B. C is not empty.
    pub(super) fn new(
        tuning: &Tuning,
        cells: Cells,
        mut operands: [Layout<'a>; 2],
        mut c: Layout<'a>,
    ) -> Self {
        let is_transposed = c.shape[1] <= FEW_ROWS && c.shape[1] < c.shape[0];
        if is_transposed {
            operands.reverse();
            c = c.transposed();
        }
        let k = operands[0].shape[1];
        let [mut a, mut b] = operands.map(|layout| Operand::new(layout, tuning, cells.ty().bytes));
        let groups = |tile: &Tile| {
            c.batches * c.shape[0].div_ceil(tile.size[0]) * c.shape[1].div_ceil(tile.size[1])
        };
        let (tile, splits) = if c.shape[0] <= FEW_ROWS {
            if !(a.is_along_k && b.is_along_k && b.chunk > 1) {
                a.chunk = 1;
            }
            let tile = Tile::for_vector(tuning, &b);
            // A GPU needs many workgroups for enough loads in flight.
            let wanted = if tuning.is_serial { 2 } else { 8 } * tuning.units / groups(&tile);
            (tile, wanted.min(k / if b.is_along_k { LEAST_ROW_SPLIT } else { LEAST_SPLIT }))
        } else {
            let is_wide = a.chunk > 1 && b.chunk > 1;
            let results = c.batches * c.shape[0] * c.shape[1];
            // A long product with about one small tile for each unit is split, into three tiles for each.
            let is_sparse = !tuning.is_serial
                && k >= 8 * LEAST_SPLIT
                && (tuning.units << 11..tuning.units << 12).contains(&(results - 1));
            // With few workgroups on a compute unit, the time is that of its loads, one after the other.
            let is_long = k > 256 && results <= (tuning.units << 13) && !is_sparse;
            let [large, small] = Tile::large_and_small(tuning, cells, is_wide, is_long);
            let is_filled = (0..2).all(|axis| c.shape[axis] > small.size[axis]);
            let tile = if is_filled && groups(&large) >= 2 * tuning.units { large } else { small };
            // Each item loads at least one chunk of each tile.
            for (operand, size) in [&mut a, &mut b].into_iter().zip(tile.size) {
                operand.chunk = operand.chunk.min(size * tile.depth / tile.items(tuning));
            }
            let wanted = match 2 * groups(&tile) <= tuning.units {
                true => 2 * tuning.units,
                false => usize::from(is_sparse) * 3 * tuning.units,
            };
            (tile, (wanted / groups(&tile)).min(k / LEAST_SPLIT))
        };
        let splits = Parts::new(k, tile.depth.max(SPLIT_STEP), splits);
        let steps = [c.steps[0], c.steps[1], c.batch_pitch];
        let results = Results::new(steps, c.shape[1], tile.run(), is_transposed);
        Self { cells, operands: [a, b], c, results, tile, splits }
    }

    /// The results in scratch memory, with a tightly packed matrix for each layer of the grid.
    pub(super) fn results_of_splits(&self) -> Results {
        let [rows, columns] = self.c.shape;
        Results::new([columns, 1, rows * columns], columns, self.tile.run(), false)
    }

    pub(super) fn groups(&self) -> [usize; 3] {
        let [down, across] = [0, 1].map(|axis| self.c.shape[axis].div_ceil(self.tile.size[axis]));
        [across, down, self.c.batches * self.splits.count]
    }

    pub(super) fn bindings(&self) -> [(&'static str, Slice<'a, u8>); 2] {
        [("operand_a", self.operands[0].layout.bytes), ("operand_b", self.operands[1].layout.bytes)]
    }

    /// `Own` of `product.wgsl`, with these bits of `alpha` and `beta`.
    pub(super) fn own(&self, results: Results, factors: [u32; 2]) -> Vec<u32> {
        let Self { c, splits, operands, .. } = self;
        let sizes = [c.shape[0], c.shape[1], operands[0].layout.shape[1], splits.count, splits.len];
        let pitches = operands
            .iter()
            .flat_map(|own| [own.pitch() / own.chunk, own.layout.batch_pitch / own.chunk]);
        let numbers = sizes.into_iter().chain(pitches).chain(results.steps_in_chunks());
        numbers.map(|number| number as u32).chain(factors).collect()
    }

    /// The source, still without what finishes a result.
    pub(super) fn source(&self, tuning: &Tuning, results: Results) -> Source {
        let (Tile { route, size, depth }, [a, b]) = (self.tile, self.operands);
        let tiled = |file| {
            let constants = [("TILE_a", size[0]), ("TILE_b", size[1]), ("DEPTH", depth)];
            Source::new(file).file(wgsl!("operand_tile")).constants(constants)
        };
        let source = match route {
            Route::Vector { items, team } => Source::new(wgsl!("product_vector")).constants([
                ("ITEMS", items),
                ("TEAM", team),
                ("LOADS", if tuning.is_serial { 8 } else { tuning.most_rows(4) }),
            ]),
            Route::Tiles { sums: [rows, columns], .. } => tiled(wgsl!("product_tiles"))
                .constants([("ITEM_ROWS", rows), ("ITEM_COLUMNS", columns)]),
            Route::Cooperative { side, subgroups } => tiled(wgsl!("product_cooperative"))
                .directive("wgpu_cooperative_matrix")
                .constants([("SIDE", side), ("SUBGROUPS", subgroups), ("LANES", tuning.lanes)])
                .line(format_args!(
                    "alias Left = coop_mat{side}x{side}<f16, A>;
                    alias Right = coop_mat{side}x{side}<f16, B>;
                    alias Sums = coop_mat{side}x{side}<f32, C>;"
                )),
        };
        let source = match (route, self.cells) {
            (Route::Cooperative { .. }, Cells::PackedI8) => {
                source.directive("f16").file(wgsl!("bytes_as_halves"))
            }
            (Route::Cooperative { .. }, _) => staged_whole(source, f16::TYPE),
            (_, Cells::PackedI8) => staged_whole(source, u32::TYPE)
                .line("fn multiply(a: u32, b: u32) -> i32 { return dot4I8Packed(a, b); }"),
            _ => staged_whole(source, f32::TYPE)
                .line("fn multiply(a: f32, b: f32) -> f32 { return a * b; }"),
        };
        let source = b.define(a.define(source, 'a', self.cells), 'b', self.cells);
        results
            .define(source)
            .file(wgsl!("product"))
            .file(wgsl!("operand"))
            .alias("Cell", self.cells.ty())
            .constants([("RUN", self.tile.run())])
            .flag("IS_SERIAL", tuning.is_serial)
    }
}

/// Declares that each cell is staged as one number of this type.
fn staged_whole(source: Source, ty: NumberType) -> Source {
    let source = source.alias("Staged", ty).constants([("CELL_PARTS", 1)]);
    source.line("fn staged_parts(cell: Cell) -> array<Staged, 1> { return array(Staged(cell)); }")
}

impl Tile {
    /// The sums that an item has side by side in a row.
    fn run(&self) -> usize {
        match self.route {
            Route::Vector { .. } => 1,
            Route::Tiles { run, .. } => run,
            Route::Cooperative { .. } => 4,
        }
    }

    fn for_vector(tuning: &Tuning, b: &Operand<'_>) -> Self {
        let (items, team) = match (tuning.is_serial, b.is_along_k) {
            (true, true) => (16, 16),
            (true, false) => (tuning.items, 1),
            (false, true) => {
                // Where columns are few, a larger team has all its loads in flight at once.
                let [columns, k] = b.layout.shape;
                let wanted = (k / (4 * b.chunk)).min(1024 * tuning.units / columns);
                (tuning.items, wanted.next_power_of_two().clamp(32, 128).min(tuning.items))
            }
            (false, false) => (tuning.items, tuning.items.div_ceil(16)),
        };
        let columns = items / team * if b.is_along_k { 1 } else { b.chunk };
        Self { route: Route::Vector { items, team }, size: [1, columns], depth: 1 }
    }

    /// The tile that is fastest if a product has enough of them, and the one for other products.
    /// `is_wide` says that both operands have wide loads, and `is_long` that a deep tile pays.
    fn large_and_small(tuning: &Tuning, cells: Cells, is_wide: bool, is_long: bool) -> [Self; 2] {
        if tuning.is_serial {
            return [Self {
                route: Route::Tiles { sums: [6, 1], run: 1 },
                size: [48, 32],
                depth: 32,
            }; 2];
        }
        let suits = cells == Cells::F16 || cells == Cells::PackedI8 && tuning.has_exact_matrix_sums;
        let side = tuning.matrix_side.filter(|_| suits && 4 * tuning.lanes <= tuning.most_items);
        let has_room = LARGE_TILE_BYTES <= tuning.local_bytes;
        let [large, small] = match side {
            Some(side) => {
                let has_bytes = cells == Cells::PackedI8;
                // Each takes a side, subgroups and a depth, in matrices.
                let tile = |size: usize, subgroups, depth: usize| Self {
                    route: Route::Cooperative { side, subgroups },
                    size: [size * side; 2],
                    depth: depth * side / if has_bytes { 4 } else { 1 },
                };
                // Narrow loads take a register for each cell, and `i8` a second one for each sum.
                match (is_wide && has_room, has_bytes) {
                    (false, false) if 8 * tuning.lanes <= tuning.items => {
                        [tile(8, 8, 2), tile(4, 8, 2)]
                    }
                    (false, _) => [tile(8, 8, 2), tile(4, 4, 2)],
                    (true, true) => [tile(8, 8, 4), tile(4, 4, 4)],
                    (true, false) => [tile(8, 4, 2), tile(4, 4, if is_long { 8 } else { 4 })],
                }
            }
            None => [([8, 8], 128), ([8, 4], 64)].map(|(sums, side)| Self {
                route: Route::Tiles { sums, run: 4 },
                size: [side; 2],
                depth: tuning.most_rows(16),
            }),
        };
        [if has_room && large.items(tuning) <= tuning.most_items { large } else { small }, small]
    }

    fn items(&self, tuning: &Tuning) -> usize {
        match self.route {
            Route::Vector { items, .. } => items,
            Route::Tiles { sums, .. } => self.size[0] / sums[0] * (self.size[1] / sums[1]),
            Route::Cooperative { subgroups, .. } => subgroups * tuning.lanes,
        }
    }
}
