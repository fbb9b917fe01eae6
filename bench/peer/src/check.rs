//! One crate on one toolchain, with crater's commands, environment and limits.

use anyhow::Result;
use rustwide::cmd::{CommandError, ProcessLinesActions, SandboxBuilder};
use rustwide::logging::{self, LogStorage};
use rustwide::{Build, BuildDirectory, Crate, Toolchain};
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;

const MEMORY_LIMIT: usize = 1536 << 20;
const LINT_CAP: &str = "--cap-lints=forbid";

#[derive(Default, Serialize)]
pub struct Outcome {
    subject: String,
    toolchain: String,
    passed: bool,
    /// Artifacts that were not fresh, and compilations that failed.
    rustc_runs: usize,
    /// The output file of each dependency unit compiled. Its name holds cargo's hash of the unit.
    compiled: Vec<String>,
    /// Every registry package that the build used, as `name@version`.
    dependencies: BTreeSet<String>,
}

#[derive(Deserialize)]
struct Artifact {
    package_id: String,
    filenames: Vec<String>,
    fresh: bool,
}

impl Outcome {
    pub fn new(subject: &str, toolchain: &str) -> Self {
        Self {
            subject: subject.into(),
            toolchain: toolchain.into(),
            ..Self::default()
        }
    }

    fn note(&mut self, line: &str) {
        if line.starts_with("error: could not compile `") {
            self.rustc_runs += 1;
        }
        let Ok(artifact) = serde_json::from_str::<Artifact>(line) else {
            return;
        };
        self.rustc_runs += usize::from(!artifact.fresh);
        if let Some((source, package)) = artifact.package_id.rsplit_once('#')
            && source.starts_with("registry+")
        {
            self.dependencies.insert(package.into());
            if !artifact.fresh {
                self.compiled.extend(artifact.filenames.into_iter().next());
            }
        }
    }
}

/// A crate that does not compile is an outcome. Any other failure would spoil the timing, and is an error.
pub fn run(
    dir: &mut BuildDirectory,
    toolchain: &Toolchain,
    krate: &Crate,
    fetch_only: bool,
    outcome: &mut Outcome,
) -> Result<()> {
    let sandbox = SandboxBuilder::new()
        .memory_limit(Some(MEMORY_LIMIT))
        .enable_networking(false);
    logging::capture(&LogStorage::new(log::LevelFilter::Info), || {
        dir.build(toolchain, krate, sandbox).run(|build| {
            if fetch_only {
                return Ok(());
            }
            check(build, outcome)
        })
    })
}

fn check(build: &Build, outcome: &mut Outcome) -> Result<()> {
    // Crater lists the workspace's members in a container of its own before each build.
    build
        .cargo()
        .args(&["metadata", "--no-deps", "--format-version=1"])
        .log_output(false)
        .run_capture()?;

    let ended = build
        .cargo()
        .args(&["check", "--frozen", "--all", "--all-targets"])
        .args(&["--message-format=json"])
        .env("CARGO_INCREMENTAL", "0")
        .env("RUST_BACKTRACE", "full")
        .env("RUSTFLAGS", LINT_CAP)
        .env("RUSTDOCFLAGS", LINT_CAP)
        .process_lines(&mut |line: &str, actions: &mut ProcessLinesActions| {
            outcome.note(line);
            if line.starts_with('{') {
                actions.remove_line();
            }
        })
        .run();
    match ended {
        Ok(()) => outcome.passed = true,
        Err(CommandError::ExecutionFailed { .. }) => {}
        Err(other) => return Err(other.into()),
    }
    Ok(())
}
