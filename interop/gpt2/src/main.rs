//! GPT-2 on any backend: it continues a prompt with the likeliest tokens, or times a model with random weights.

mod model;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result, anyhow, ensure};
use clap::Parser;
use safetensors::SafeTensors;
use tokenizers::{DecodeOptions, EncodeOptions};
use unified_runtime::Queue;
use unified_runtime::algorithms::f16;

use crate::model::{Config, Model, Stored};

/// Continues a prompt with GPT-2, on the device that UR_BACKEND selects
#[derive(Parser)]
struct Arguments {
    /// The text to continue
    #[arg(required_unless_present = "bench")]
    prompt: Option<String>,
    /// A model on the Hugging Face Hub, or a folder with config.json, tokenizer.json and model.safetensors
    #[arg(long, default_value = "openai-community/gpt2")]
    model: String,
    /// The most tokens to add
    #[arg(long, default_value_t = 32)]
    tokens: usize,
    /// Keep weights and activations in f16
    #[arg(long)]
    f16: bool,
    /// Print the ids of the prompt's tokens and of the new ones, in place of the text
    #[arg(long)]
    ids: bool,
    /// Time GPT-2 small with random weights: a prompt of 512 tokens, and then single tokens
    #[arg(long, conflicts_with_all = ["prompt", "model", "ids"])]
    bench: bool,
}

fn main() -> Result<()> {
    let arguments = Arguments::parse();
    let queue = unified_runtime::default_context()?.queue()?;
    match (&arguments.prompt, arguments.f16) {
        (Some(prompt), false) => continue_prompt::<f32>(&queue, prompt, &arguments),
        (Some(prompt), true) => continue_prompt::<f16>(&queue, prompt, &arguments),
        (None, false) => bench::<f32>(&queue, arguments.tokens),
        (None, true) => bench::<f16>(&queue, arguments.tokens),
    }
}

/// The path of one of a model's files, which is downloaded to the hub's cache unless the model is a folder.
fn model_file(model: &str, name: &str) -> Result<PathBuf> {
    if Path::new(model).is_dir() {
        return Ok(Path::new(model).join(name));
    }
    let (owner, repository) = hf_hub::split_id(model);
    let file =
        hf_hub::HFClientSync::new()?.model(owner, repository).download_file().filename(name).send();
    file.with_context(|| format!("{model} is no folder, and the hub did not give its {name}"))
}

fn continue_prompt<T: Stored>(queue: &Queue, prompt: &str, arguments: &Arguments) -> Result<()> {
    let read = |name| {
        let path = model_file(&arguments.model, name)?;
        fs::read(&path).with_context(|| format!("cannot read {}", path.display()))
    };
    let config: Config =
        serde_json::from_slice(&read("config.json")?).context("config.json is not GPT-2's")?;
    let tokenizer = tokenizers::from_bytes(read("tokenizer.json")?)
        .map_err(|error| anyhow!("tokenizer.json: {error}"))?;
    let encodings = tokenizer
        .encode(prompt, &EncodeOptions::default())
        .wait()
        .map_err(|error| anyhow!(error))?;
    let given = encodings[0].ids();
    ensure!(!given.is_empty(), "the prompt is empty");
    ensure!(
        arguments.tokens <= config.n_positions.saturating_sub(given.len())
            && given.len() <= config.n_positions,
        "the prompt has {} tokens, and {} more would pass the model's {}",
        given.len(),
        arguments.tokens,
        config.n_positions,
    );

    let file = read("model.safetensors")?;
    let tensors = SafeTensors::deserialize(&file).context("model.safetensors is damaged")?;
    let model = Arc::new(Model::<T>::new(queue, config, Some(&tensors))?);
    let (first, step) = (model.prompt(&queue.context().buffer_from(given)?)?, model.step()?);
    let mut added = Vec::new();
    while added.len() < arguments.tokens && added.last() != Some(&config.eos_token_id) {
        match added.len() {
            0 => queue.replay(&first)?,
            count => queue.replay(&step.with(&((given.len() + count - 1) as u32))?)?,
        }
        added.extend(queue.read_vec(&model.next)?);
    }
    if arguments.ids {
        println!("{given:?}\n{added:?}");
    } else {
        println!(
            "{}",
            tokenizer.decode(&added, &DecodeOptions::default()).map_err(|error| anyhow!(error))?
        );
    }
    Ok(())
}

fn bench<T: Stored>(queue: &Queue, steps: usize) -> Result<()> {
    const PROMPT: u32 = 512;
    const SMALL: Config = Config {
        n_layer: 12,
        n_head: 12,
        n_embd: 768,
        n_positions: 1024,
        vocab_size: 50_257,
        layer_norm_epsilon: 1e-5,
        eos_token_id: 50_256,
    };
    ensure!((1..=512).contains(&steps), "--tokens must be from 1 to 512");
    let model = Arc::new(Model::<T>::new(queue, SMALL, None)?);
    let tokens = queue.context().buffer_from(&(0..PROMPT).map(|at| at * 97).collect::<Vec<_>>())?;
    let (prompt, step) = (model.prompt(&tokens)?, model.step()?);
    // The mean time of this many replays, after one that is not timed.
    let seconds = |count: usize, replay: &dyn Fn(u32) -> unified_runtime::Result<()>| {
        replay(0)?;
        queue.finish()?;
        let start = Instant::now();
        (0..count as u32).try_for_each(replay)?;
        queue.finish().map(|()| start.elapsed().as_secs_f64() / count as f64)
    };
    let prompt = seconds(steps.min(10), &|_| queue.replay(&prompt))?;
    let step = seconds(steps, &|count| queue.replay(&step.with(&(PROMPT + count))?))?;
    println!(
        "{}: a prompt of {PROMPT} in {:.2} ms, and {:.0} tokens a second",
        queue.device(),
        1e3 * prompt,
        1.0 / step
    );
    Ok(())
}
