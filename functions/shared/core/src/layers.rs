//! Holds each folder to those before it.

use std::{fs, path::Path};

const LAYERS: [&str; 8] = ["model", "snapshot", "inventory", "fix", "rules", "verdict", "fleet", "alert"];
/// The types of a result and its fix.
const OPEN_TO_ALL: [&str; 4] = ["Verdict", "Outcome", "verdict::Outage", "fix::Fix"];

fn paths(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && !"_:".contains(c)).filter(|word| !word.is_empty())
}

/// A name at the crate's root belongs to the folder that it is exported from.
fn layer_of(path: &str) -> Option<usize> {
    let first = path.split("::").next()?;
    let exports = include_str!("lib.rs").split("pub use ").skip(1);
    let export =
        exports.into_iter().find(|names| names.split(|c: char| !c.is_alphanumeric()).any(|name| name == first));
    let folder = if LAYERS.contains(&first) { first } else { export?.split("::").next()? };
    LAYERS.iter().position(|layer| *layer == folder)
}

fn used_from_below(path: &Path, layer: usize) -> Vec<String> {
    if path.to_string_lossy().ends_with("tests.rs") || path.file_stem().is_some_and(|name| name == "fixtures") {
        return Vec::new();
    }
    if path.is_dir() {
        return fs::read_dir(path).unwrap().flat_map(|entry| used_from_below(&entry.unwrap().path(), layer)).collect();
    }
    let text = fs::read_to_string(path).unwrap();
    let code = text.split("mod tests {").next().unwrap();
    let used = code.split("crate::").skip(1).flat_map(|rest| match rest.strip_prefix('{') {
        Some(list) => paths(list.split(';').next().unwrap()).collect(),
        None => Vec::from_iter(paths(rest).next()),
    });
    let wrong = used.filter(|name| !OPEN_TO_ALL.contains(name) && layer_of(name) > Some(layer));
    wrong.map(|name| format!("{}: {name}", path.display())).collect()
}

#[test]
fn each_folder_uses_only_those_before_it() {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let wrong = LAYERS.iter().enumerate().flat_map(|(layer, name)| used_from_below(&source.join(name), layer));
    assert_eq!(wrong.collect::<Vec<_>>(), Vec::<String>::new());
    assert!(layer_of("Report") > layer_of("inventory::addons"));
}
