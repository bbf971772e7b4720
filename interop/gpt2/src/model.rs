//! GPT-2 on a device: its weights, and the commands that find the token after a run of tokens.

use std::any::type_name;
use std::sync::Arc;

use anyhow::{Context as _, ensure};
use safetensors::{Dtype, SafeTensors};
use serde::Deserialize;
use unified_runtime::algorithms::{Algorithms, Extreme, Factor, MatmulOptions, Matrix, Number};
use unified_runtime::wgsl::{Bind, Kernel, Module};
use unified_runtime::{Buffer, Commands, Graph, GraphTemplate, Queue, Result};

const GELU: &str =
    "0.5 * value * (1 + tanh(0.7978845608 * (value + 0.044715 * value * value * value)))";

/// The items that share an output of `normalize_and_apply`.
const TEAM: usize = 32;

/// The type of weights and activations. Sums are always `f32`.
pub trait Stored: Factor<Sum = f32> + Number<Wide = f32> + Send + Sync {}

impl<T: Factor<Sum = f32> + Number<Wide = f32> + Send + Sync> Stored for T {}

/// The part of a model's `config.json` that matters here.
#[derive(Clone, Copy, Deserialize)]
pub struct Config {
    pub n_layer: usize,
    pub n_head: usize,
    pub n_embd: usize,
    pub n_positions: usize,
    pub vocab_size: usize,
    pub layer_norm_epsilon: f32,
    pub eos_token_id: u32,
}

/// The weights of a linear layer, as a row for each output, or the gains of a normalisation; and the biases.
struct Weights<T> {
    weight: Buffer<T>,
    bias: Buffer<T>,
}

struct Block<T> {
    before_attention: Weights<T>,
    attention_in: Weights<T>,
    attention_out: Weights<T>,
    before_mlp: Weights<T>,
    mlp_in: Weights<T>,
    mlp_out: Weights<T>,
    /// For each position, its queries, keys and values.
    cache: Buffer<T>,
}

pub struct Model<T> {
    config: Config,
    queue: Queue,
    algorithms: Algorithms,
    embed: Kernel,
    normalize: Kernel,
    /// `normalize_and_apply`, into the cache and through GELU.
    cached_layer: Kernel,
    gelu_layer: Kernel,
    softmax: Kernel,
    attend: Kernel,
    words: Buffer<T>,
    places: Buffer<T>,
    blocks: Vec<Block<T>>,
    last_norm: Weights<T>,
    /// A row for each token: the residual stream, a layer's input, and its widest result.
    stream: Buffer<T>,
    narrow: Buffer<T>,
    wide: Buffer<T>,
    /// For each head, each token's attention to each.
    scores: Buffer<T>,
    logits: Buffer<f32>,
    /// The position of the first token that the commands work on.
    position: Buffer<u32>,
    /// The likeliest token after those.
    pub next: Buffer<u32>,
}

impl<T: Stored> Model<T> {
    /// A model with these tensors, or else with random ones.
    pub fn new(
        queue: &Queue,
        config: Config,
        tensors: Option<&SafeTensors<'_>>,
    ) -> anyhow::Result<Self> {
        let Config { n_head: heads, n_embd: width, n_positions: positions, vocab_size, .. } =
            config;
        ensure!(
            heads > 0 && width.is_multiple_of(8 * heads),
            "{heads} heads cannot share a width of {width} in multiples of 8"
        );
        let (context, stored) =
            (queue.context(), type_name::<T>().rsplit(':').next().unwrap_or_default());
        let constants = format!(
            "{} alias Stored = {stored}; const WIDTH = {width}u; const HEADS = {heads}u;
            const POSITIONS = {positions}u; const TEAM = {TEAM}u; const EPSILON = {:e};
            fn gelu(value: f32) -> f32 {{ return {GELU}; }}",
            if stored == "f16" { "enable f16;" } else { "" },
            config.layer_norm_epsilon,
        );
        let module = Module::from_sources([
            ("constants", &*constants),
            ("kernels.wgsl", include_str!("kernels.wgsl")),
        ])?;
        let fill = module.kernel(
            context,
            if tensors.is_some() { "transpose_weights" } else { "random_weights" },
        )?;

        // A tensor of this shape in the file. It is taken to have `rows` rows, which become columns.
        let tensor = |name: &str, shape: &[usize], rows: usize| {
            let output = context.buffer::<T>(shape.iter().product())?;
            let floats = context
                .buffer_from(tensors.map_or(Ok(&[][..]), |all| bytes_of(all, name, shape))?)?;
            let rows = rows as u32;
            let binds = [
                Bind::name("floats", &floats),
                Bind::name("output", &output),
                Bind::immediates(&rows),
            ];
            fill.launch(queue, fill.groups([output.len()]), &binds)?;
            anyhow::Ok(output)
        };
        let weights = |name: &str, shape: &[usize]| {
            let rows = if shape.len() == 2 { shape[0] } else { 1 };
            let weight = tensor(&format!("{name}.weight"), shape, rows)?;
            anyhow::Ok(Weights {
                weight,
                bias: tensor(&format!("{name}.bias"), &shape[shape.len() - 1..], 1)?,
            })
        };
        let block = |layer: usize| {
            let part = |name: &str, shape: &[usize]| weights(&format!("h.{layer}.{name}"), shape);
            anyhow::Ok(Block {
                before_attention: part("ln_1", &[width])?,
                attention_in: part("attn.c_attn", &[width, 3 * width])?,
                attention_out: part("attn.c_proj", &[width, width])?,
                before_mlp: part("ln_2", &[width])?,
                mlp_in: part("mlp.c_fc", &[width, 4 * width])?,
                mlp_out: part("mlp.c_proj", &[4 * width, width])?,
                cache: context.buffer(positions * 3 * width)?,
            })
        };
        Ok(Self {
            config,
            queue: queue.clone(),
            algorithms: Algorithms::new(context)?,
            embed: module.kernel(context, "embed")?,
            normalize: module.kernel(context, "normalize_rows")?,
            cached_layer: module
                .compile("normalize_and_apply", &[("IS_CACHED", 1.0)])?
                .build(context)?,
            gelu_layer: module.kernel(context, "normalize_and_apply")?,
            softmax: module.kernel(context, "softmax")?,
            attend: module.kernel(context, "attend")?,
            words: tensor("wte.weight", &[vocab_size, width], 1)?,
            places: tensor("wpe.weight", &[positions, width], 1)?,
            blocks: (0..config.n_layer).map(block).collect::<anyhow::Result<_>>()?,
            last_norm: weights("ln_f", &[width])?,
            stream: context.buffer(positions * width)?,
            narrow: context.buffer(positions * width)?,
            wide: context.buffer(positions * 4 * width)?,
            scores: context.buffer(heads * positions * positions)?,
            logits: context.buffer(vocab_size)?,
            position: context.buffer(1)?,
            next: context.buffer(1)?,
        })
    }

    /// The commands that take the first tokens, and set `next`.
    pub fn prompt(&self, tokens: &Buffer<u32>) -> Result<Graph> {
        let mut graph = Graph::builder(self.queue.device());
        graph.fill(&self.position, 0)?;
        self.forward(&mut graph, tokens)?;
        graph.build()
    }

    /// The commands that take `next` as the token at a position, which is the graph's parameter. So each replay
    /// makes one more token, and nothing comes back to the host in between.
    pub fn step(self: &Arc<Self>) -> Result<GraphTemplate<u32>> {
        let model = Arc::clone(self);
        GraphTemplate::new(self.queue.device())
            .varying(move |graph, &position| graph.fill(&model.position, position))
            .fixed(|graph| self.forward(graph, &self.next))
    }

    fn forward(&self, mut to: impl Commands, tokens: &Buffer<u32>) -> Result<()> {
        let Self { stream, narrow, wide, .. } = self;
        let (count, Config { n_embd: width, n_head: heads, vocab_size, .. }) =
            (tokens.len(), self.config);
        let position = Bind::name("position", &self.position);
        let tables = [Bind::name("words", &self.words), Bind::name("places", &self.places)];
        let binds = [
            position,
            tables[0],
            tables[1],
            Bind::name("tokens", tokens),
            Bind::name("output", stream),
        ];
        self.embed.launch(&mut to, self.embed.groups([width, count]), &binds)?;

        let plain = MatmulOptions::new();
        for block in &self.blocks {
            if count == 1 {
                self.normalize_and_apply(
                    &mut to,
                    &self.cached_layer,
                    [&block.before_attention, &block.attention_in],
                    &block.cache,
                )?;
                let binds =
                    [position, Bind::name("cache", &block.cache), Bind::name("output", narrow)];
                self.attend.launch(&mut to, [heads], &binds)?;
            } else {
                self.normalize(&mut to, stream, count, &block.before_attention)?;
                self.linear(&mut to, narrow, count, &block.attention_in, &block.cache, plain)?;
                self.attend_in_prompt(&mut to, &block.cache, count)?;
            }
            self.linear(&mut to, narrow, count, &block.attention_out, stream, plain.beta(1.0))?;
            if count == 1 {
                self.normalize_and_apply(
                    &mut to,
                    &self.gelu_layer,
                    [&block.before_mlp, &block.mlp_in],
                    wide,
                )?;
            } else {
                self.normalize(&mut to, stream, count, &block.before_mlp)?;
                self.linear(&mut to, narrow, count, &block.mlp_in, wide, plain.epilogue(GELU))?;
            }
            self.linear(&mut to, wide, count, &block.mlp_out, stream, plain.beta(1.0))?;
        }

        self.normalize(&mut to, &stream.view((count - 1) * width..)?, 1, &self.last_norm)?;
        let (last, words) =
            (Matrix::new(narrow, [1, width]), Matrix::new(&self.words, [vocab_size, width]));
        self.algorithms.matmul(
            &mut to,
            last,
            words.transposed(),
            Matrix::new(&self.logits, [1, vocab_size]),
        )?;
        self.algorithms.locate(to, &self.logits, Extreme::Max, &self.next).map(drop)
    }

    /// The attention of the first `count` tokens in the cache, into `narrow`. Each head is a batch of two products.
    fn attend_in_prompt(
        &self,
        mut to: impl Commands,
        cache: &Buffer<T>,
        count: usize,
    ) -> Result<()> {
        let Config { n_embd: width, n_head: heads, .. } = self.config;
        let (shape, rows) = ([count, width / heads], count as u32);
        let by_heads =
            |slice, pitch| Matrix::new(slice, shape).row_pitch(pitch).batches(heads, shape[1]);
        let part =
            |index: usize| cache.slice(index * width..).map(|slice| by_heads(slice, 3 * width));
        let (queries, keys, values) = (part(0)?, part(1)?, part(2)?);
        let scores = Matrix::new(&self.scores, [count; 2]).batches(heads, count * count);
        let scaled = MatmulOptions::new().alpha((shape[1] as f32).sqrt().recip());
        self.algorithms.matmul_with(&mut to, queries, keys.transposed(), scores, scaled)?;
        let binds = [Bind::name("output", &self.scores), Bind::immediates(&rows)];
        self.softmax.launch(&mut to, [count, heads], &binds)?;
        self.algorithms
            .matmul(to, scores, values, by_heads(self.narrow.as_slice(), width))
            .map(drop)
    }

    /// Normalises the first rows of `input` into `narrow`.
    fn normalize(
        &self,
        to: impl Commands,
        input: &Buffer<T>,
        rows: usize,
        weights: &Weights<T>,
    ) -> Result<()> {
        let named = [
            ("input", input),
            ("output", &self.narrow),
            ("gain", &weights.weight),
            ("bias", &weights.bias),
        ];
        self.normalize
            .launch(to, [rows], &named.map(|(name, buffer)| Bind::name(name, buffer)))
            .map(drop)
    }

    /// Normalises the first row of `stream`, and applies a linear layer to it.
    fn normalize_and_apply(
        &self,
        to: impl Commands,
        kernel: &Kernel,
        [norm, layer]: [&Weights<T>; 2],
        output: &Buffer<T>,
    ) -> Result<()> {
        let named = [
            ("token", &self.stream),
            ("gain_chunks", &norm.weight),
            ("bias_chunks", &norm.bias),
            ("layer", &layer.weight),
            ("layer_bias", &layer.bias),
            ("output", output),
        ];
        let mut binds = Vec::from(named.map(|(name, buffer)| Bind::name(name, buffer)));
        binds.push(Bind::name("position", &self.position));
        kernel.launch(to, kernel.groups([TEAM * layer.bias.len()]), &binds).map(drop)
    }

    fn linear<'a>(
        &self,
        to: impl Commands,
        input: &Buffer<T>,
        rows: usize,
        Weights { weight, bias }: &'a Weights<T>,
        output: &Buffer<T>,
        options: MatmulOptions<'a, T>,
    ) -> Result<()> {
        let (outputs, inputs) = (bias.len(), weight.len() / bias.len());
        let (a, b) = (Matrix::new(input, [rows, inputs]), Matrix::new(weight, [outputs, inputs]));
        let c = Matrix::new(output, [rows, outputs]);
        self.algorithms.matmul_with(to, a, b.transposed(), c, options.bias(bias)).map(drop)
    }
}

/// The bytes of a tensor of `f32`. Some files put `transformer.` before each name.
fn bytes_of<'a>(
    tensors: &SafeTensors<'a>,
    name: &str,
    shape: &[usize],
) -> anyhow::Result<&'a [u8]> {
    let found = tensors.tensor(name).or_else(|_| tensors.tensor(&format!("transformer.{name}")));
    let tensor = found.with_context(|| format!("the model has no tensor {name}"))?;
    ensure!(
        tensor.dtype() == Dtype::F32 && tensor.shape() == shape,
        "the tensor {name} is {:?} of the shape {:?}, not F32 of {shape:?}",
        tensor.dtype(),
        tensor.shape(),
    );
    Ok(tensor.data())
}
