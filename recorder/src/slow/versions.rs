//! The versions of CANN and the frameworks that a process has loaded, where a path or a file gives them.

use std::{
    collections::BTreeSet,
    io::{BufRead, BufReader},
    path::Path,
};

use schema::bundle::{FactValue, keys::process as key};

use super::facts::Facts;
use crate::host_files::{HostFiles, fact};

#[rustfmt::skip]
const LIBRARIES: &[&str] = &[
    "libascendcl.so", "libhccl.so", "libascend_hal.so", "libtorch_npu.so", "libtorch_cpu.so", "libmindspore_core.so",
    "libtensorflow_framework.so", "libcuda.so", "libcudart.so", "libnccl.so", "libamdhip64.so", "libgomp", "libiomp5.so", "libomp.so",
];

#[rustfmt::skip]
const PACKAGES: &[&str] = &[
    "torch", "torch_npu", "vllm", "vllm_ascend", "sglang", "mindspore", "mindspeed", "mindie_llm", "deepspeed", "megatron_core",
    "tensorflow", "ray", "verl",
];

pub fn read(files: &HostFiles, pid: u32, facts: &mut Facts) {
    let libraries = match files.reader(&format!("proc/{pid}/maps")) {
        Ok(maps) => mapped_libraries(BufReader::with_capacity(64 << 10, maps)),
        Err(error) => return facts.add(key::LIBRARIES, fact(Err(error))),
    };
    // Paths are the process's own, so they are looked up under its root.
    let in_root = |path: &Path| format!("proc/{pid}/root{}", path.display());
    let mut package_folders = BTreeSet::new();
    for library in libraries.iter().map(Path::new) {
        package_folders.extend(
            library.ancestors().find(|folder| folder.ends_with("site-packages") || folder.ends_with("dist-packages")),
        );
        if library.ends_with("libascendcl.so") {
            let candidates = library
                .ancestors()
                .skip(2)
                .take(3)
                .flat_map(|folder| ["version.cfg", "version.info"].map(|name| folder.join(name)));
            for path in candidates {
                let name = format!("{}{}", key::VERSION, path.display().to_string().trim_start_matches('/'));
                facts.add(&name, files.content_fact(&in_root(&path), <[u8]>::to_vec));
            }
        }
    }
    let installed = package_folders.into_iter().flat_map(|folder| files.list(&in_root(folder)).unwrap_or_default());
    let packages: Vec<String> = installed.filter_map(|name| framework_release(&name).map(str::to_owned)).collect();
    facts.add(key::PACKAGES, (!packages.is_empty()).then_some(FactValue::Listing(packages)));
    facts.add(key::LIBRARIES, Some(FactValue::Listing(libraries.into_iter().collect())));
}

fn mapped_libraries(maps: impl BufRead) -> BTreeSet<String> {
    let wanted_path = |line: Vec<u8>| {
        let path = str::from_utf8(&line[memchr::memchr(b'/', &line)?..]).ok()?;
        let name = path.rsplit('/').next()?;
        LIBRARIES.iter().any(|library| name.starts_with(library)).then(|| path.to_owned())
    };
    maps.split(b'\n').map_while(Result::ok).filter_map(wanted_path).collect()
}

/// `torch_npu-2.7.1` of `torch_npu-2.7.1.dist-info`.
fn framework_release(folder_name: &str) -> Option<&str> {
    let release = folder_name.strip_suffix(".dist-info").or(folder_name.strip_suffix(".egg-info"))?;
    PACKAGES.contains(&release.split_once('-')?.0).then_some(release)
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn versions_are_found_inside_the_process_s_own_root() {
        let root = tempfile::tempdir().unwrap();
        let maps = "1-2 r-xp 0 8:1 5  /opt/cann/8.2/aarch64-linux/lib64/libascendcl.so\n\
                    3-4 r-xp 0 8:1 6  /env/site-packages/torch_npu/lib/libtorch_npu.so\n5-6 r--p 0 8:1 7  /data/secret.bin\n";
        for (path, content) in [
            ("maps", maps),
            ("root/opt/cann/8.2/version.cfg", "runtime=8.2.RC1"),
            ("root/env/site-packages/torch_npu-2.7.1.dist-info/METADATA", ""),
            ("root/env/site-packages/private-1.0.dist-info/METADATA", ""),
        ] {
            let path = root.path().join("proc/9").join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, content).unwrap();
        }
        let mut facts = Facts::default();
        read(&HostFiles::open(Some(root.path())).unwrap(), 9, &mut facts);
        assert_eq!(facts.get("version/opt/cann/8.2/version.cfg"), Some(&FactValue::Content("runtime=8.2.RC1".into())));
        assert_eq!(facts.get(key::PACKAGES), Some(&FactValue::Listing(vec!["torch_npu-2.7.1".into()])));
        assert!(matches!(facts.get(key::LIBRARIES), Some(FactValue::Listing(paths)) if paths.len() == 2));
    }
}
