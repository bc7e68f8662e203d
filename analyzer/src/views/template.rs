//! Fills an HTML template. Every value is escaped, so recorded text stays text.

use anyhow::Result;
use language::{Language, translate};
use minijinja::{
    Environment, Error, UndefinedBehavior, Value,
    value::{Kwargs, Serde},
};
use serde::Serialize;

/// For the pages that have no script.
pub const PLAIN_STYLE: &str = include_str!("plain.css");

pub fn render(template: &str, style: &str, page: &impl Serialize) -> Result<String> {
    let mut environment = Environment::new();
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.add_global("style", Value::from_safe_string(style.to_owned()));
    environment.add_global("version", env!("CARGO_PKG_VERSION"));
    add_translation(&mut environment);
    // The names' ending turns escaping on.
    environment.add_template("plain.html", include_str!("plain.html"))?;

    environment.add_template("prose.html", include_str!("prose.html"))?;
    Ok(environment.render_named_str("page.html", template, Serde(page))?)
}

/// Gives templates `t`, `tn` and `lang`. What they return is escaped like any other value.
fn add_translation(environment: &mut Environment) {
    environment.add_global("lang", Language::current().tag());
    environment.add_function("t", |text: String, named: Kwargs| -> Result<String, Error> {
        Ok(translate(&text, &text, &values(&named)?))
    });
    environment.add_function("tn", |count: u64, one: String, many: String, named: Kwargs| -> Result<String, Error> {
        let mut values = values(&named)?;
        values.push(("count", count.to_string()));
        Ok(translate(&many, if count == 1 { &one } else { &many }, &values))
    });
}

fn values(named: &Kwargs) -> Result<Vec<(&str, String)>, Error> {
    named.args().map(|name| Ok((name, named.get::<Value>(name)?.to_string()))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_template_translates_and_still_escapes() {
        let template =
            r#"{{ lang }} {{ t("driver {version}", version="<b>") }} {{ tn(1, "{count} thread", "{count} threads") }}"#;
        let page = || {
            let mut environment = minijinja::Environment::new();
            add_translation(&mut environment);
            environment.render_named_str("page.html", template, ()).unwrap()
        };
        assert_eq!(page(), "en driver &lt;b&gt; 1 thread");
        assert_eq!(Language::Chinese.during(page), "zh-CN 驱动 &lt;b&gt; 1 个线程");
    }
}
