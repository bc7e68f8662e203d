//! Size, free space and rotation.

use std::{fs, path::PathBuf};

use rustix::process::Signal;

use super::NOISY_JOB;
use crate::harness::{Scene, stderr, wait_until};

/// In order of age.
fn segments(scene: &Scene) -> Vec<PathBuf> {
    let entries = fs::read_dir(scene.path("b.pinscope")).into_iter().flatten();
    let mut paths: Vec<PathBuf> = entries.map(|entry| entry.unwrap().path()).collect();
    paths.retain(|path| path.extension().is_some_and(|ending| ending == "pinscope") && !path.ends_with("a.pinscope"));
    paths.sort();
    paths
}

fn numbers(scene: &Scene) -> Vec<u32> {
    let number = |path: &PathBuf| path.file_stem()?.to_str()?.rsplit('-').next()?.parse().ok();
    segments(scene).iter().filter_map(number).collect()
}

/// A tree without processes, so that the bundle's size does not depend on what else runs here.
fn scene_with_empty_host() -> Scene {
    let scene = Scene::new();
    scene.write("tree/sys/devices/system/cpu/online", "0-1\n");
    scene.write("job", format!("sleep 1; {NOISY_JOB}; {NOISY_JOB}; exit 7"));
    scene
}

#[test]
fn max_size_ends_the_recording_and_not_the_job() {
    let scene = scene_with_empty_host();
    let output = scene.shell("recorder --root tree -o b.pinscope -i 100ms --max-size 120KB -- sh job");
    assert!(output.status.code() == Some(7) && stderr(&output).contains("exceed --max-size"), "{output:?}");
    assert!(scene.path("b.pinscope").metadata().unwrap().len() <= 120_000);
    let info = scene.json("info");
    assert!(info["complete"] == true && info["recorder"]["stopped_by"] == "--max-size", "{info:#}");
}

#[test]
fn with_rotation_max_size_drops_the_oldest_segments() {
    let scene = scene_with_empty_host();
    let output = scene.shell("recorder --root tree -o b.pinscope -i 100ms --rotate 500ms --max-size 300KB -- sh job");
    assert_eq!(output.status.code(), Some(7), "{output:?}");
    let size_bytes: u64 = segments(&scene).iter().map(|path| path.metadata().unwrap().len()).sum();
    assert!(size_bytes <= 300_000 && numbers(&scene)[0] > 1, "{size_bytes} bytes in {:?}", numbers(&scene));
    assert_eq!(scene.json("info")["recorder"]["stopped_by"], "the command's end");
}

#[test]
fn below_the_floor_nothing_is_written_and_the_job_still_runs() {
    let scene = Scene::new();
    let flags = "-o b.pinscope --min-free 900000GB";
    assert!(scene.refused(&format!("recorder {flags}")).contains("nearly full"));
    let output = scene.shell(&format!("recorder {flags} -- sh -c 'exit 7'"));
    assert!(output.status.code() == Some(7) && stderr(&output).contains("runs unrecorded"), "{output:?}");
    assert!(!scene.path("b.pinscope").exists());
}

#[test]
fn rotation_keeps_the_latest_an_incident_and_the_files_of_others() {
    let scene = Scene::new();
    scene.write("b.pinscope/a.pinscope", "");
    let recorder = scene.spawn_recorder("-o b.pinscope -i 100ms --rotate 500ms --keep 2");
    wait_until(|| numbers(&scene).last() >= Some(&3));
    recorder.signal(Signal::USR1);
    let is_kept = |path: &PathBuf| path.with_extension("pinscope.keep").exists();
    wait_until(|| segments(&scene).iter().filter(|path| is_kept(path)).count() == 2);
    let kept: Vec<PathBuf> = segments(&scene).into_iter().filter(is_kept).collect();
    let newest = *numbers(&scene).last().unwrap();
    wait_until(|| numbers(&scene).last() > Some(&(newest + 3)));
    recorder.stop();

    let left = segments(&scene);
    assert!(left.len() == 4 && left[..2] == kept && scene.path("b.pinscope/a.pinscope").exists(), "{left:?}");
    assert_eq!(scene.json("info")["segments"], 4);
}

#[test]
fn force_spares_the_old_file_where_no_new_one_fits() {
    let scene = Scene::new();
    scene.write("old", "a recording");
    assert!(scene.refused("recorder --force -o old --count 1 --min-free 999999GB").contains("nearly full"));
    assert_eq!(scene.read("old"), "a recording");
}
