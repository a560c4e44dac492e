//! Feeds mutated files through everything between their bytes and a report.
//!
//! `VIGIL_FUZZ_CASES` sets how many, and `VIGIL_FUZZ_SEED` the seed of the first. A failure names its own seed.

use clap::ValueEnum;
use eks_vigil_core::{History, Policy, Report, evaluate};
use eks_vigil_reports::Format;
use eks_vigil_testbed::Cluster;
use fastrand::Rng;
use jiff::Timestamp;
use serde::de::IgnoredAny;

use super::Recognised;
use super::files::{self, Input, Route};
use super::text::{Piece, Pieces};

const TOKENS: &[&str] = &[
    "{",
    "}",
    "[",
    "]",
    ",",
    ":",
    "\"",
    "\\",
    "'",
    "\n",
    "\r",
    "\t",
    " ",
    "  ",
    "- ",
    "? ",
    "# ",
    "|\n",
    ">-\n",
    "---\n",
    "...\n",
    "&a ",
    "*a",
    "<<: *labels\n",
    "<<: ",
    "!!binary ",
    "null",
    "true",
    "-1",
    "1e999",
    "99999999999999999999",
    "1.65535",
    "é",
    "\u{a0}",
    "\u{2028}",
    "\u{feff}",
    "\u{1b}[31m",
    "\\ud800",
    "\\u001b",
    "\0",
    "\"nextToken\":\"x\",",
    "\"items\":",
    "kind: List\n",
    "\"9999-12-30T00:00:00Z\"",
    "NAME STATUS ROLES AGE VERSION\n",
    "Error from server\n",
];

fn corpus() -> Vec<Vec<u8>> {
    let cluster = Cluster::new("prod").with(|cluster| cluster.pools.iter_mut().for_each(|pool| pool.nodes = 1));
    let documents = cluster.saved_documents();
    let small = documents.iter().filter(|(name, _)| !name.contains("addon-versions"));
    let folder = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/saved");
    let fixture = |name: &str| std::fs::read_to_string(folder.join(name)).unwrap();
    let mut corpus = vec![
        fixture("session.txt"),
        fixture("bare-metal.yaml"),
        fixture("snapshot-v1/prod.us-east-1.123456789012.snapshot.json"),
        small.clone().map(|(_, document)| format!("{document}\n")).collect(),
        small.map(|(_, document)| serde_saphyr::to_string(document).unwrap() + "---\n").collect(),
    ];
    corpus.extend(documents.iter().map(|(_, document)| document.to_string()));
    corpus.into_iter().map(String::into_bytes).collect()
}

fn mutated(corpus: &[Vec<u8>], rng: &mut Rng) -> Vec<u8> {
    // The first five are whole clusters, which reach the rules.
    let mut bytes = corpus[if rng.u8(..4) > 0 { rng.usize(..5) } else { rng.usize(..corpus.len()) }].clone();
    for _ in 0..rng.usize(1..6) {
        let start = rng.usize(..=bytes.len());
        let end = bytes.len().min(start + rng.choice([0, 1, 2, 8, 60, 600]).unwrap());
        let donor = &corpus[rng.usize(..corpus.len())];
        let replacement: Vec<u8> = match rng.u8(..12) {
            0 => {
                bytes.truncate(start);
                continue;
            }
            1 => Vec::new(),
            2 => vec![rng.u8(..)],
            3 => bytes[start..end].repeat(rng.usize(2..5)),
            4 | 5 => donor.iter().skip(rng.usize(..donor.len())).take(rng.usize(..300)).copied().collect(),
            6 => rng.choice(TOKENS).unwrap().repeat(rng.usize(..300)).into_bytes(),
            _ => rng.choice(TOKENS).unwrap().as_bytes().to_vec(),
        };
        bytes.splice(start..end, replacement);
    }
    if rng.u8(..20) == 0 {
        bytes = String::from_utf8_lossy(&bytes).encode_utf16().flat_map(u16::to_le_bytes).collect();
    }
    bytes
}

/// Returns whether a cluster was judged.
fn run(bytes: &[u8], format: Format) -> bool {
    let Some(text) = files::decode(bytes.to_vec()) else { return false };
    for (piece, _) in Pieces::new(&text).flatten() {
        if let Piece::Data(json, damage) = piece {
            let is_valid = json.is_empty() || serde_json::from_str::<IgnoredAny>(&json).is_ok();
            assert!(is_valid, "a piece with damage {damage:?} is not JSON: {json}");
        }
    }
    let input = Input { label: "file".into(), place: "/saved/file".into(), route: Route::Argument };
    let mut gathered = Recognised::default();
    let Ok(saved) = gathered.add(&input, Some(&text)).and_then(|()| gathered.finish()) else { return false };
    let now = Timestamp::constant(1_772_323_200, 0);
    let judged =
        saved.snapshots.iter().map(|snapshot| evaluate(snapshot, &Policy::default(), &History::default(), now));
    let report = Report::new(now, judged.collect(), saved.errors);
    let rendered = format.render(&report, eks_vigil_reports::Layout::FILE).unwrap();
    let is_stray_control = |c: char| c.is_control() && !['\n', '\r'].contains(&c);
    assert!(format == Format::Table || !rendered.contains(is_stray_control), "{format:?} holds a control character");
    !report.clusters.is_empty()
}

#[test]
fn no_file_crashes_the_reader_or_escapes_a_report() {
    let setting = |name, default| std::env::var(name).map_or(default, |value| value.parse::<u64>().unwrap());
    let (first, cases) = (setting("VIGIL_FUZZ_SEED", 0), setting("VIGIL_FUZZ_CASES", 400));
    let corpus = corpus();
    let mut judged = 0;
    for seed in first..first + cases {
        let mut rng = Rng::with_seed(seed);
        let (bytes, format) = (mutated(&corpus, &mut rng), *rng.choice(Format::value_variants()).unwrap());
        let outcome = std::panic::catch_unwind(|| run(&bytes, format));
        judged += u64::from(outcome.unwrap_or_else(|_| panic!("failed with VIGIL_FUZZ_SEED={seed}")));
    }
    assert!(judged >= cases / 4, "only {judged} of {cases} cases got as far as a report");
}
