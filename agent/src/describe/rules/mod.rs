//! NodeFeatureRules: reads them, and runs them in order on a node's features.

mod expression;
mod rule;
mod sprig;
mod template;
mod term;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use nodescout_discovery::SourceId;
use nodescout_discovery::sources::drop_ins::File;

pub use self::expression::{compile, version};
pub use self::rule::Output;
use self::rule::{Rule, Verdict};
use super::claim::{Origin, RuleId, Sources};
use super::features::{Attributes, Feature, Features};
use crate::api::RULE;
use crate::input::{self, BadInput, FILE_LIMIT, Shape, Yaml};

/// The feature in which a rule finds the labels and vars of those before it.
const MATCHED: &str = "rule.matched";

/// The rules of one object or file.
#[derive(Default)]
pub struct RuleSet {
    rules: Vec<(RuleId, Rule)>,
    /// Those that could not be read.
    pub broken: Vec<RuleId>,
    /// Their words, among which are the keys that they were meant to yield.
    broken_words: BTreeSet<String>,
    /// Where the set itself was read from.
    sources: Sources,
    /// What is wrong with them, and why each of the others is skipped.
    pub problems: Vec<String>,
}

/// NodeFeatureRules by name, which is the order in which they run.
pub type RuleObjects = BTreeMap<String, RuleSet>;

impl RuleSet {
    fn new(name: &str, found_in: &str, rules: &[Yaml], id: fn(std::rc::Rc<str>) -> RuleId) -> Self {
        let mut set = Self::default();
        for yaml in rules {
            let rule_name = yaml.get("name").and_then(Yaml::as_text).unwrap_or("(no name)");
            match Rule::parse(yaml) {
                Ok(rule) => {
                    let flaws = rule.terms().flat_map(term::Term::flaws);
                    set.problems.extend(
                        flaws.map(|flaw| {
                            format!("rule {rule_name:?} of {found_in} has a term that cannot hold: {flaw}")
                        }),
                    );
                    set.rules.push((id(format!("{name}/{}", rule.name).into()), rule));
                }
                Err(flaw) => {
                    set.problems.push(format!("rule {rule_name:?} of {found_in} is skipped: {flaw}"));
                    set.broken.push(id(format!("{name}/{rule_name}").into()));
                    collect_words(yaml, &mut set.broken_words);
                }
            }
        }
        set
    }

    pub fn local(name: &str, file: &str, rules: &[Yaml]) -> Self {
        Self::new(name, file, rules, RuleId::Local)
    }

    /// A NodeFeatureRule and its name. `file` is where it was read, if not from a cluster.
    pub fn object(object: &Yaml, file: Option<&Path>) -> (String, Self) {
        let name = object.at(&["metadata", "name"]).and_then(Yaml::as_text).unwrap_or_default();
        let found_in =
            file.map_or_else(|| format!("{} {name}", RULE.kind), |file| format!("{name} in {}", file.display()));
        let rules = object.at(&["spec", "rules"]).map(Yaml::items).unwrap_or_default();
        (name.to_owned(), Self::new(name, &found_in, rules, RuleId::Cluster))
    }

    /// A file of `custom.d`: a list of rules, or NodeFeatureRules.
    pub fn drop_in(file: &File) -> Result<Self, String> {
        let bytes = file.content.as_ref().ok_or_else(|| format!("{}: the file is larger than 4 MiB", file.path))?;
        let documents = input::documents(bytes).map_err(|flaw| format!("{}: {flaw}", file.path))?;
        let rules =
            input::objects(&documents).flat_map(|object| object.at(&["spec", "rules"]).unwrap_or(object).items());
        let name = file.path.rsplit("custom.d/").next().unwrap_or_default();
        let set = Self::local(name, &file.path, &rules.cloned().collect::<Vec<_>>());
        Ok(Self { sources: Sources::of(&[SourceId::RuleFiles]), ..set })
    }
}

/// The keys that a rule reads in others' output are left out: it does not yield those.
fn collect_words(yaml: &Yaml, words: &mut BTreeSet<String>) {
    let is_separator = |c: char| !(c.is_alphanumeric() || "-_./".contains(c));
    match &yaml.shape {
        Shape::Null => {}
        Shape::Scalar { text, .. } => words.extend(text.split(is_separator).map(str::to_owned)),
        Shape::List(items) => items.iter().for_each(|item| collect_words(item, words)),
        Shape::Map(_) if yaml.get("feature").is_some() && yaml.get("matchExpressions").is_some() => {}
        Shape::Map(pairs) => {
            pairs.iter().flat_map(|(key, value)| [key, value]).for_each(|part| collect_words(part, words))
        }
    }
}

/// Adds the NodeFeatureRules of a file. Other kinds in it are passed over.
pub fn read_objects(path: &Path, into: &mut RuleObjects) -> Result<(), BadInput> {
    input::read(path, FILE_LIMIT, |documents| {
        let objects: Vec<_> =
            input::objects(&documents).filter_map(|object| input::body_of(object, RULE.kind)).collect();
        if objects.is_empty() {
            let place = documents.first().and_then(|document| document.place);
            return Err(input::Flaw { place, cause: format!("expected `kind: {}`", RULE.kind) });
        }
        for object in objects {
            object.at(&["spec", "rules"]).ok_or_else(|| object.flaw("`spec.rules` is missing"))?;
            let (name, set) = RuleSet::object(object, Some(path));
            // Files from several vendors may use one name; in a cluster they could not.
            let same_name = into.entry(name).or_default();
            same_name.rules.extend(set.rules);
            same_name.problems.extend(set.problems);
        }
        Ok(())
    })
}

impl std::fmt::Display for RuleId {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (Self::Cluster(name) | Self::Local(name)) = self;
        write!(f, "rule {name}")
    }
}

/// How one rule fared.
pub struct Outcome {
    pub origin: Origin,
    pub id: RuleId,
    /// Whether it reads what a broken rule would have yielded.
    pub lacks_input: bool,
    /// Its output, or why it did not match.
    pub result: Result<Output, String>,
}

/// Runs rules in order. Why one did not match is worked out only if `explain` is set.
pub fn run<'a>(
    sets: impl Iterator<Item = &'a RuleSet>,
    features: &Features,
    explain: bool,
    problems: &mut Vec<String>,
) -> Vec<Outcome> {
    let mut outcomes = Vec::new();
    let mut earlier = Earlier::default();
    for set in sets {
        problems.extend(set.problems.iter().cloned());
        earlier.unknown.extend(set.broken_words.iter().map(String::as_str));
        for (id, rule) in &set.rules {
            let mut sources = rule.terms().fold(set.sources, |sources, term| sources | earlier.sources(term, features));
            let feature = |name: &str| if name == MATCHED { earlier.matched.as_ref() } else { features.get(name) };
            let result = match rule.evaluate(&feature) {
                Ok(Verdict::Matched(output)) => Ok(output),
                Ok(Verdict::Missed(terms)) => {
                    let reasons = terms.iter().filter(|_| explain).map(|term| term.explain(feature(&term.feature)));
                    Err(reasons.collect::<Vec<_>>().join("; and "))
                }
                Err(cause) => {
                    problems.push(format!("{id} is skipped: {cause}"));
                    Err(cause)
                }
            };
            let lacks_input = earlier.lacks_input_of(rule);
            if lacks_input {
                earlier.unknown.extend(rule.fixed_keys().map(String::as_str));
            }
            earlier.add(rule, result.as_ref().ok(), sources);
            let result = result.map(|mut output| {
                for values in [&mut output.labels, &mut output.resources] {
                    sources =
                        sources | resolve(values, features, &earlier, |cause| problems.push(format!("{id}: {cause}")));
                }
                output
            });
            outcomes.push(Outcome {
                origin: Origin { sources, rule: Some(id.clone()) },
                id: id.clone(),
                lacks_input,
                result,
            });
        }
    }
    outcomes
}

/// What the rules so far have yielded, and the sources that they depend on even where they did not match.
#[derive(Default)]
struct Earlier<'a> {
    matched: Option<Feature>,
    /// Keys that a broken rule may have yielded.
    unknown: BTreeSet<&'a str>,
    by_key: BTreeMap<String, Sources>,
    of_templates: Sources,
    of_all: Sources,
}

impl Earlier<'_> {
    fn lacks_input_of(&self, rule: &Rule) -> bool {
        let tests = rule.terms().filter(|term| term.feature == MATCHED).flat_map(|term| &term.expressions);
        let references = [&rule.fixed.labels, &rule.fixed.resources].into_iter().flat_map(BTreeMap::values);
        tests
            .flat_map(BTreeMap::keys)
            .map(String::as_str)
            .chain(references.filter_map(|value| value.strip_prefix("@rule.matched.")))
            .any(|key| self.unknown.contains(key))
    }

    fn add(&mut self, rule: &Rule, output: Option<&Output>, sources: Sources) {
        let matched = self.matched.get_or_insert_default().attributes.get_or_insert_default();
        matched
            .extend(output.into_iter().flat_map(|output| output.labels.clone().into_iter().chain(output.vars.clone())));
        for key in rule.fixed_keys() {
            let known = self.by_key.entry(key.clone()).or_default();
            *known = *known | sources;
        }
        self.of_all = self.of_all | sources;
        if rule.has_template() {
            self.of_templates = self.of_templates | sources;
        }
    }

    fn sources(&self, term: &term::Term, features: &Features) -> Sources {
        let keys = term.expressions.iter().flat_map(BTreeMap::keys);
        match term.feature.as_str() {
            MATCHED if term.name.is_some() => self.of_all,
            MATCHED => {
                keys.filter_map(|key| self.by_key.get(key)).fold(self.of_templates, |all, &sources| all | sources)
            }
            feature => features.sources(feature),
        }
    }
}

/// Replaces each `@domain.feature.element` by that attribute, and returns the sources that this involves.
fn resolve(
    values: &mut Attributes,
    features: &Features,
    earlier: &Earlier,
    mut complain: impl FnMut(String),
) -> Sources {
    let mut sources = Sources::default();
    values.retain(|key, value| {
        let Some(reference) = value.strip_prefix('@') else { return true };
        let split = reference.match_indices('.').nth(1).map(|(at, _)| (&reference[..at], &reference[at + 1..]));
        let (name, element) = split.unwrap_or((reference, ""));
        let (feature, needs) = if name == MATCHED {
            (earlier.matched.as_ref(), earlier.of_all)
        } else {
            (features.get(name), features.sources(name))
        };
        sources = sources | needs;
        let found = feature.and_then(|feature| feature.attributes.as_ref()?.get(element)).cloned();
        if found.is_none() {
            complain(format!("{key} is left out: this machine has no {reference}"));
        }
        found.map(|found| *value = found).is_some()
    });
    sources
}
