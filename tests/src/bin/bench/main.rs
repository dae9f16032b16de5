//! Measures the release build, beside NFD where there is one. Run it through `tests/bench`.

mod agent;
mod commands;
mod fleet;

use std::time::Duration;

use nodescout_tests::nfd::Nfd;

type Part = fn(Option<&Nfd>);

fn main() {
    let asked: Vec<String> = std::env::args().skip(1).collect();
    let nfd = Nfd::find();
    let parts: [(_, Part); 4] = [
        ("agent", agent::measure),
        ("rest", agent::at_rest),
        ("fleet", fleet::measure),
        ("commands", commands::measure),
    ];
    for (name, measure) in
        parts.into_iter().filter(|(name, _)| asked.is_empty() || asked.iter().any(|part| part == name))
    {
        let columns = if name == "commands" {
            "Command | Usual | Ten times that |\n|---"
        } else {
            "Measure | nodescout | NFD | Ratio |\n|---|---"
        };
        println!("\n| {columns}|---|---|");
        measure(nfd.as_ref());
    }
}

fn row(measure: &str, unit: &str, ours: f64, theirs: Option<f64>) {
    let (theirs, ratio) = theirs
        .map(|theirs| {
            (format!("{theirs:.1} {unit}"), if ours > 0.0 { format!("{:.1}x", theirs / ours) } else { String::new() })
        })
        .unwrap_or_default();
    println!("| {measure} | {ours:.1} {unit} | {theirs} | {ratio} |");
}

/// In milliseconds.
fn median(runs: usize, run: impl FnMut(usize) -> Duration) -> f64 {
    let mut times: Vec<Duration> = (0..runs).map(run).collect();
    times.sort();
    times[runs / 2].as_secs_f64() * 1e3
}
