//! The facts of one process, by name.

use std::collections::BTreeMap;

use schema::bundle::FactValue;

#[derive(Default)]
pub struct Facts(pub BTreeMap<String, FactValue>);

impl Facts {
    pub fn add(&mut self, name: &str, value: Option<FactValue>) {
        self.0.extend(value.map(|value| (name.to_owned(), value)));
    }

    pub fn get(&self, name: &str) -> Option<&FactValue> {
        self.0.get(name)
    }

    pub fn content(&self, name: &str) -> Option<&[u8]> {
        self.get(name)?.content()
    }
}
