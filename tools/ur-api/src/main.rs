//! Prints the public API that a JSON file of rustdoc's describes, one item on each line.

use std::env;
use std::io::{self, Write};

use anyhow::{Context, Result};

fn main() -> Result<()> {
    let file = env::args_os().nth(1).context("usage: ur-api FILE.json")?;
    let api = public_api::Builder::from_rustdoc_json(&file)
        .omit_blanket_impls(true)
        .build()
        .with_context(|| {
            format!("{file:?} cannot be read, or is of another Rust version's format")
        })?;
    Ok(write!(io::stdout(), "{api}")?)
}
