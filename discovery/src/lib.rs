//! Reads a Linux machine's hardware, live or from a capture.
//!
//! A [`Host`] is the machine, a [`Scanner`] runs [`sources`] on it under deadlines, and an
//! [`Inventory`] holds what they found. Nothing here knows of Kubernetes or of label names.

#[allow(clippy::disallowed_methods, reason = "this is the boundary")]
pub mod host;
mod inventory;
mod parallel;
mod probe;
mod scan;
pub mod sources;
mod units;

pub use host::Host;
pub use inventory::{Fault, State, Status, Update};
pub use probe::Probe;
pub use scan::{Options, Scanner};
pub use sources::{Inventory, SourceId};
pub use units::{Bytes, Hertz};
