//! A small real model, fetched once into the cached environment.

use std::{fs, path::PathBuf, sync::LazyLock};

use tests::{pytorch, succeed};

const NAME: &str = "sentence-transformers/all-MiniLM-L6-v2";

const FETCH: &str = "import sys, huggingface_hub; \
    huggingface_hub.snapshot_download(sys.argv[1], local_dir=sys.argv[2], allow_patterns=sys.argv[3:])";

pub static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = pytorch::FOLDER.join("models").join(NAME);
    // Written last, so that an interrupted download is taken up again.
    let receipt = folder.join("pinscope-fetched");
    if !receipt.exists() {
        let mut python = pytorch::command("python");
        python.env("HF_HUB_DISABLE_TELEMETRY", "1").args(["-c", FETCH, NAME]).arg(&folder);
        succeed(python.args(["config.json", "model.safetensors", "tokenizer.json"]));
        fs::write(receipt, "").unwrap();
    }
    folder
});
