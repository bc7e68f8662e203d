//! One launch, recorded in three ways at once.

use std::{env, fs, path::PathBuf, process::Command};

use serde_json::Value;
use tests::{program, succeed};

use crate::{job::Job, site::Site, truth::Truth};

#[derive(Clone, Copy, Debug)]
pub enum Way {
    Wrapped,
    Pid,
    Unnamed,
}

impl Way {
    pub const ALL: [Self; 3] = [Self::Wrapped, Self::Pid, Self::Unnamed];

    fn file_name(self) -> String {
        format!("{self:?}.pinscope").to_lowercase()
    }
}

pub fn recorder(site: &Site, way: Way) -> Command {
    let mut recorder = site.command(program("recorder"));
    recorder.args(["-i", "500ms", "-o", &way.file_name()]);
    recorder
}

pub struct Recordings {
    pub truth: Truth,
    folder: PathBuf,
}

impl Recordings {
    /// `job` is wrapped already. What `start_load` gives is kept while the other two record.
    pub fn take<Load>(name: &str, site: &Site, job: Job, start_load: impl FnOnce() -> Load) -> Self {
        if job.truth.parts.iter().any(|part| part.device.is_some()) {
            site.show_devices(&job.truth.parts);
        }
        let load = start_load();
        let launcher = job.truth.launcher.to_string();
        let recorders = [(Way::Pid, &["--pid", &launcher][..]), (Way::Unnamed, &[])].map(|(way, naming)| {
            site.log("recorders", recorder(site, way).args(["--count", "13"]).args(naming)).spawn().unwrap()
        });
        let statuses = recorders.map(|mut recorder| recorder.wait().unwrap());
        drop(load);
        assert!(statuses.iter().all(|status| status.success()), "{statuses:?}\n{}", site.logs());

        let recordings = Self { truth: job.finish(site), folder: site.path("") };
        keep_truth(name, &recordings.truth);
        for way in Way::ALL {
            if let Some(kept) = kept_path(&format!("{name}-{}", way.file_name())) {
                fs::copy(site.path(&way.file_name()), kept).unwrap();
            }
        }
        recordings
    }

    pub fn ask(&self, way: Way, arguments: &[&str]) -> Value {
        let mut analyzer = tests::analyzer();
        analyzer.args(arguments).args(["--format", "json"]).arg(self.folder.join(way.file_name()));
        serde_json::from_slice(&succeed(&mut analyzer)).unwrap()
    }

    pub fn assert_parts(&self) {
        for way in Way::ALL {
            self.truth.assert_is_all_of(&self.ask(way, &["pstree"]), way);
        }
    }
}

pub fn keep_truth(name: &str, truth: &Truth) {
    if let Some(kept) = kept_path(&format!("{name}.json")) {
        fs::write(kept, serde_json::to_string_pretty(truth).unwrap()).unwrap();
    }
}

fn kept_path(file_name: &str) -> Option<PathBuf> {
    let folder = PathBuf::from(env::var_os("PINSCOPE_KEEP")?);
    fs::create_dir_all(&folder).unwrap();
    Some(folder.join(file_name))
}
