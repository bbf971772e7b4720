//! The WGSL file that `ur check` and `ur run` take, with its entry point and override constants.
//!
//! Both commands flatten these options into their own. A source is decoded by its byte-order mark, and
//! is otherwise UTF-8.

use std::fs::File;
use std::io::Read;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use unified_runtime::wgsl::{Module, Override, limits};

use crate::number;

#[derive(clap::Args)]
pub(crate) struct Source {
    /// The WGSL source
    #[arg(value_name = "FILE.wgsl")]
    file: PathBuf,

    /// The entry point, where the file has several
    #[arg(long, value_name = "NAME")]
    entry: Option<String>,

    /// An override constant, by its name or its @id: a number, true or false
    #[arg(long, value_name = "NAME=VALUE", value_parser = Constant::parse)]
    set: Vec<Constant>,
}

/// One `--set`.
#[derive(Clone)]
struct Constant {
    /// The constant's name, or its `@id`.
    key: String,
    value: f64,
}

impl Constant {
    fn parse(argument: &str) -> Result<Self> {
        let (key, text) = argument.split_once('=').context("there is no `=` in it")?;
        let value = match text.trim() {
            "true" => 1.0,
            "false" => 0.0,
            text => number::real(text).context("a constant is a number, true or false")?,
        };
        Ok(Self { key: key.trim().to_owned(), value })
    }

    /// The name and value, as the compiler takes them. The compiler refuses an unknown name.
    fn resolve<'a>(&'a self, overrides: &'a [Override]) -> (&'a str, f64) {
        let id = self.key.parse::<u16>().ok();
        let is_meant =
            |constant: &&Override| constant.name == self.key || id.is_some() && constant.id == id;
        (overrides.iter().find(is_meant).map_or(&self.key, |constant| &constant.name), self.value)
    }
}

impl Source {
    /// Reads, parses and validates the file.
    pub(crate) fn module(&self) -> Result<Module> {
        // UTF-16 takes up to twice the bytes. Reading stops there, as the file may have no end.
        let (name, limit, mut bytes) =
            (self.file.display(), 2 * limits::SOURCE_BYTES + 2, Vec::new());
        let read = File::open(&self.file)
            .and_then(|file| file.take(limit as u64 + 1).read_to_end(&mut bytes));
        if read.with_context(|| format!("cannot read {name}"))? > limit {
            bail!("{name}: a source may have only {} bytes", limits::SOURCE_BYTES);
        }
        let (text, encoding, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
        if is_malformed {
            let line = text.lines().position(|line| line.contains(char::REPLACEMENT_CHARACTER));
            bail!("{name}:{}: this line is not {}", line.unwrap_or(0) + 1, encoding.name());
        }
        Ok(Module::named(name.to_string(), &text)?)
    }

    /// The values of `--set`, by the names of the module's `overrides`.
    pub(crate) fn constants<'a>(&'a self, overrides: &'a [Override]) -> Vec<(&'a str, f64)> {
        self.set.iter().map(|constant| constant.resolve(overrides)).collect()
    }

    /// The entry point of `--entry`, or else all of the module's. It is an error if there is none.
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

    /// The entry point of `--entry`, or else the module's only one.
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
