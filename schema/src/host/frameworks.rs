//! The libraries that show a process to run a model.

/// How their file names start. OpenMP and the devices' drivers are not among them: monitors and much else load those.
const FRAMEWORK_LIBRARIES: [&str; 3] = ["libtorch_cpu.so", "libmindspore_core.so", "libtensorflow_framework.so"];

/// Whether a machine-learning framework is among a process's mapped libraries.
pub fn has_framework(library_paths: &[String]) -> bool {
    let mut names = library_paths.iter().filter_map(|path| path.rsplit('/').next());
    names.any(|name| FRAMEWORK_LIBRARIES.iter().any(|library| name.starts_with(library)))
}
