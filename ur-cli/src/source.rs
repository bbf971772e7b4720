//! The WGSL file that `ur check` and `ur run` take.

use std::fs::File;
use std::io::Read;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use unified_runtime::wgsl::{Module, limits};

#[derive(clap::Args)]
pub(crate) struct Source {
    /// The WGSL source
    #[arg(value_name = "FILE.wgsl")]
    file: PathBuf,

    /// The entry point, where the file has several
    #[arg(long, value_name = "NAME")]
    entry: Option<String>,

    /// An override constant: a number, true or false
    #[arg(long, value_name = "NAME=VALUE", value_parser = constant)]
    set: Vec<(String, f64)>,
}

/// A decimal number, or a whole one in hexadecimal.
pub(crate) fn number(text: &str) -> Option<f64> {
    match text.strip_prefix("0x") {
        Some(digits) => u32::from_str_radix(digits, 16).ok().map(f64::from),
        None => text.parse().ok(),
    }
}

fn constant(text: &str) -> Result<(String, f64)> {
    let (name, value) = text.split_once('=').context("there is no `=` in it")?;
    let value = match value.trim() {
        "true" => 1.0,
        "false" => 0.0,
        text => number(text).with_context(|| format!("{text:?} is not a number, true or false"))?,
    };
    Ok((name.trim().to_owned(), value))
}

impl Source {
    pub(crate) fn module(&self) -> Result<Module> {
        // UTF-16 takes up to twice the bytes. Reading stops there, as the file may have no end.
        let (name, most, mut bytes) =
            (self.file.display(), 2 * limits::SOURCE_BYTES + 2, Vec::new());
        let read = File::open(&self.file)
            .and_then(|file| file.take(most as u64 + 1).read_to_end(&mut bytes));
        if read.with_context(|| format!("cannot read {name}"))? > most {
            bail!("{name}: a source may have only {} bytes", limits::SOURCE_BYTES);
        }
        let (text, encoding, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
        if is_malformed {
            let line = text.lines().position(|line| line.contains(char::REPLACEMENT_CHARACTER));
            bail!("{name}:{}: this line is not {}", line.unwrap_or(0) + 1, encoding.name());
        }
        Ok(Module::named(name.to_string(), &text)?)
    }

    pub(crate) fn constants(&self) -> Vec<(&str, f64)> {
        self.set.iter().map(|(name, value)| (name.as_str(), *value)).collect()
    }

    /// The one that is named, or else all that the module has, which is at least one.
    pub(crate) fn entry_points<'a>(&'a self, module: &'a Module) -> Result<Vec<&'a str>> {
        let names = self
            .entry
            .as_deref()
            .map_or_else(|| module.entry_points().collect(), |name| vec![name]);
        if names.is_empty() {
            bail!("{} has no compute entry point", self.file.display());
        }
        Ok(names)
    }

    pub(crate) fn entry_point<'a>(&'a self, module: &'a Module) -> Result<&'a str> {
        match self.entry_points(module)?[..] {
            [only] => Ok(only),
            ref several => {
                let (file, names) = (self.file.display(), several.join(", "));
                Err(crate::misuse(format!(
                    "{file} has several entry points: choose one of {names} with --entry"
                )))
            }
        }
    }
}
