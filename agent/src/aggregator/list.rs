//! A list of members that people and other aggregators write to as well.
//!
//! Names would not fit in an annotation, so each writer records its members by their fingerprints.

use std::collections::{BTreeSet, HashSet};

use serde_json::{Value, json};

use crate::api::fit::{LeftOut, fit};
use crate::api::{Kind, MLS_CLUSTER, MLS_CONTINUUM};
use crate::cluster::Write;
use crate::cluster::owners::Owners;
use crate::json::{self, items, members};
use crate::text::fingerprint;

const RECORD: &str = "node.mlsysops.eu/members";
/// Starts a record, as its format's version.
const FORMAT: &str = "1:";

pub struct List {
    pub kind: Kind,
    field: &'static str,
    id_field: &'static str,
    record: String,
}

impl List {
    pub fn of_nodes() -> Self {
        Self { kind: MLS_CLUSTER, field: "nodes", id_field: "cluster_id", record: RECORD.into() }
    }

    /// As the aggregator of one cluster keeps it.
    pub fn of_clusters(cluster_id: &str) -> Self {
        let writer: String =
            fingerprint(cluster_id).chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '0' }).collect();
        Self { kind: MLS_CONTINUUM, field: "clusters", id_field: "continuum_id", record: format!("{RECORD}.{writer}") }
    }

    /// The members that are there because we put them there, and those that are there for any other reason.
    pub fn split<'a>(&self, object: &'a Value) -> (BTreeSet<&'a str>, BTreeSet<&'a str>) {
        let recorded = |ours: bool| -> HashSet<&[u8]> {
            let records = members(&object["metadata"]["annotations"])
                .filter(|(key, _)| key.starts_with(RECORD) && (**key == self.record) == ours);
            records
                .filter_map(|(_, text)| text.as_str()?.strip_prefix(FORMAT))
                .flat_map(|text| text.as_bytes().chunks(8))
                .collect()
        };
        let (ours, theirs) = (recorded(true), recorded(false));
        items(&object[self.field]).iter().filter_map(Value::as_str).partition(|name| {
            let print = fingerprint(name);
            ours.contains(print.as_bytes()) && !theirs.contains(print.as_bytes())
        })
    }

    pub fn is_recorded(&self, object: &Value) -> bool {
        json::annotation(object, &self.record).is_some()
    }

    /// The write that makes `ours` our members. `summary` is given the number of all members.
    pub fn next_write(
        &self,
        name: &str,
        current: Option<&Value>,
        ours: &BTreeSet<&str>,
        schema: &Value,
        summary: impl Fn(usize) -> Value,
    ) -> Option<Write> {
        if ours.is_empty() && !current.is_some_and(|object| self.is_recorded(object)) {
            return None;
        }
        let mut object = current.cloned().unwrap_or_else(|| self.kind.object(name, json!({})));
        let all: BTreeSet<&str> =
            current.map(|object| self.split(object).1).into_iter().flatten().chain(ours.iter().copied()).collect();
        let fields =
            json::tidy(json!({"name": name, self.id_field: name, self.field: all, "summary": summary(all.len())}));
        for (key, value) in members(&fit(&fields, schema, &mut LeftOut::new())) {
            let is_ours_to_set = key == self.field || key == "summary" || object[key].is_null();
            if is_ours_to_set {
                object[key] = value.clone();
            }
        }
        let record: String = [FORMAT.to_owned()].into_iter().chain(ours.iter().map(|name| fingerprint(name))).collect();
        object["metadata"]["annotations"][&self.record] = record.into();
        match current {
            Some(current) => (*current != object).then_some(Write::Replace(object)),
            None => Some(Write::Create(object)),
        }
    }

    /// Deletes the object or, if it holds others' values, removes ours.
    pub fn prune(&self, object: &Value) -> Option<Write> {
        let (mut rest, theirs) = (object.clone(), self.split(object).1);
        json::remove(&mut rest, &["metadata", "annotations", &self.record])?;
        let has_other_writers =
            members(&rest["metadata"]["annotations"]).next().is_some() || Owners::of(object).has_others();
        if theirs.is_empty() && !has_other_writers {
            return Some(Write::Delete(rest));
        }
        rest[self.field] = json!(theirs);
        json::remove(&mut rest, &["summary"]);
        Some(Write::Replace(rest))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Clusters hold such records, so every later release must read this one.
    #[test]
    fn format_1_tells_our_members_from_the_others() {
        let object = json!({"metadata": {"annotations": {RECORD: "1:jedPh6dS"}}, "nodes": ["esp32", "pi-4"]});
        assert_eq!(List::of_nodes().split(&object), (["pi-4"].into(), ["esp32"].into()));
    }
}
