//! nodescout tells a Kubernetes cluster what hardware each node has.
//!
//! Data flows one way: host, inventory, [`describe`], [`publish`].

mod admin;
mod aggregator;
mod api;
mod cli;
mod cluster;
mod config;
mod describe;
mod input;
mod json;
mod placement;
mod publish;
mod service;
mod text;

fn main() -> std::process::ExitCode {
    cli::main()
}
