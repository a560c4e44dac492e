//! The report as JSON.

use std::iter::once;

use eks_vigil_core::Report;
use serde::Serialize;

use super::Pieces;

/// No text can look like this, since a line break in one is escaped.
const NO_CLUSTERS: &str = "\n  \"clusters\": []";

pub(super) fn pieces(report: &Report) -> Pieces<'_> {
    let mut head = match pretty(&report.without_clusters()) {
        Ok(frame) => frame + "\n",
        Err(error) => return Box::new(once(Err(error))),
    };
    let tail = head.split_off(head.find(NO_CLUSTERS).map_or(0, |at| at + NO_CLUSTERS.len() - 1));
    let clusters = report.clusters.iter().enumerate().map(|(position, cluster)| {
        let comma = if position + 1 < report.clusters.len() { "," } else { "\n  " };
        Ok(format!("\n{}", pretty(&cluster.whole())?).replace('\n', "\n    ") + comma)
    });
    Box::new(once(Ok(head)).chain(clusters).chain(once(Ok(tail))))
}

/// serde escapes only the controls that JSON requires, which leaves some that a terminal obeys.
fn pretty(value: &impl Serialize) -> anyhow::Result<String> {
    let json = serde_json::to_string_pretty(value)?;
    let is_control = |character| matches!(character, '\u{7f}'..='\u{9f}');
    if !json.contains(is_control) {
        return Ok(json);
    }
    Ok(json.chars().map(|it| if is_control(it) { format!("\\u{:04x}", u32::from(it)) } else { it.into() }).collect())
}

#[cfg(test)]
mod tests {
    use eks_vigil_core::{ClusterId, Sample};

    use super::*;
    use crate::{Format, Layout};

    fn fleet(size: usize) -> Report {
        let cluster = |number| {
            let id = ClusterId::new("aws", "111122223333", "us-east-1", &format!("c{number}")).unwrap();
            Sample::new(id, "1.34".parse().unwrap()).unmanage("coredns").tag("note", NO_CLUSTERS).assess()
        };
        Report::new(Sample::TODAY, (0..size).map(cluster).collect(), Vec::new())
    }

    #[test]
    fn the_pieces_join_to_what_serde_would_write_at_once() {
        for report in [0, 1, 3].map(fleet) {
            let whole = serde_json::to_string_pretty(&report).unwrap() + "\n";
            assert_eq!(Format::Json.render(&report, Layout::FILE).unwrap(), whole);
        }
    }

    #[test]
    fn packed_clusters_give_the_same_files() {
        let (whole, mut packed) = (fleet(3), fleet(3));
        packed.clusters = packed.clusters.into_iter().map(|it| it.packed()).collect();
        for format in [Format::Json, Format::Csv, Format::Html] {
            assert_eq!(format.render(&packed, Layout::FILE).unwrap(), format.render(&whole, Layout::FILE).unwrap());
        }
    }
}
