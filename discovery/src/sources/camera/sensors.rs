//! Image sensors on I2C, as boards attach them over CSI: one camera for each address.

use std::collections::BTreeMap;

use super::nodes::Node;
use super::{Camera, Stream, StreamType};
use crate::Probe;
use crate::sources::{board, is_i2c_address, slug, starts_with_any};

const DRIVERS: &str = "sys/bus/i2c/drivers";

/// Sensor drivers that are looked for even where the kernel makes no sub-device nodes.
const KNOWN: &[&str] = &["imx219", "imx477", "imx415", "imx708", "imx296", "ov5647"];
const MONOCHROME: &str = "ov9281 ov9282 ov7251";

/// A node in the device tree is not enough: boards list empty slots. A driver binds only to a sensor that answers.
pub(super) fn cameras(probe: &Probe, nodes: &[Node]) -> Vec<Camera> {
    let mut found: BTreeMap<String, (String, Vec<String>)> = BTreeMap::new();
    // Where a sensor has both, the video node is the one that knows frame rates, and it sorts last.
    for (node, (address, name)) in nodes.iter().filter_map(|node| Some((node, node.sensor()?))) {
        found.insert(address.to_owned(), (name.to_owned(), vec![node.node.clone()]));
    }
    for driver in probe.list(DRIVERS).iter().filter(|driver| KNOWN.contains(&driver.as_str())) {
        for address in probe.list(&format!("{DRIVERS}/{driver}")).into_iter().filter(|name| is_i2c_address(name)) {
            found.entry(address).or_insert_with(|| (driver.clone(), Vec::new()));
        }
    }
    let is_pi = || {
        board::compatible(probe).iter().any(|name| name.starts_with("raspberrypi,"))
            || board::tree_model(probe).is_some_and(|model| model.starts_with("Raspberry Pi"))
    };
    let camera = |(address, (name, ask)): (String, (String, _))| {
        let kind = if starts_with_any(&name, MONOCHROME) { StreamType::Monocular } else { StreamType::Rgb };
        Camera {
            bus: format!("i2c:{address}"),
            model: if name == "imx219" && is_pi() { "picamera-v2".into() } else { slug(&name) },
            name: Some(name),
            streams: vec![Stream { kind, modes: Vec::new() }],
            ask,
        }
    };
    found.into_iter().map(camera).collect()
}
