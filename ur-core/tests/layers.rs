//! Imports inside the core go one way, from the later modules of these lists to the earlier ones.

use std::fs;
use std::path::{Path, PathBuf};

const LAYERS: [&str; 10] = [
    "types",
    "threads",
    "adapter",
    "engine::driver",
    "engine::work",
    "engine::queue",
    "engine::memory",
    "engine::command",
    "api",
    "handle",
];

fn files_under(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { files_under(&path) } else { vec![path] }).collect()
}

#[test]
fn no_layer_imports_from_a_later_one() {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    for (index, layer) in LAYERS.iter().enumerate() {
        for file in files_under(&source.join(layer.replace("::", "/"))) {
            let text = fs::read_to_string(&file).unwrap();
            let code = text.lines().filter(|line| !line.trim_start().starts_with("//"));
            // A `super` in a layer's `mod.rs` would leave the layer unseen.
            let is_root = file.parent() == Some(&source.join(layer.replace("::", "/")))
                && file.ends_with("mod.rs");
            for line in code {
                assert!(!(is_root && line.starts_with("use super")), "{file:?}: {line}");
                for path in line.split("crate::").skip(1) {
                    let is_allowed =
                        LAYERS[..=index].iter().any(|earlier| path.starts_with(earlier));
                    assert!(is_allowed, "{file:?} imports from outside its layers: {line}");
                }
            }
        }
    }
}
