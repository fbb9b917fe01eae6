//! The benchmark's baseline: crater's `check-only` experiment, without its server.
//!
//! It reads a [`Job`] as JSON on stdin, prints `ready` when its set-up is done, and then prints one
//! [`check::Outcome`] a line.

mod check;

use anyhow::{Context, Result};
use rustwide::cmd::SandboxImage;
use rustwide::{Crate, Toolchain, Workspace, WorkspaceBuilder};
use serde::Deserialize;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::sync::Mutex;
use std::time::Duration;
use std::{fs, io, thread};

#[derive(Deserialize)]
struct Job {
    /// Holds `cargo-home/bin/cargo`, a copy of rustup, and the toolchains in `rustup-home`.
    workspace: PathBuf,
    image: String,
    toolchains: Vec<String>,
    /// Each is `name@version`.
    crates: Vec<String>,
    workers: usize,
    /// Downloads everything and builds nothing.
    fetch_only: bool,
}

fn main() -> Result<()> {
    rustwide::logging::init();
    let job: Job = serde_json::from_reader(io::stdin()).context("read the job")?;
    let workspace = open_workspace(&job)?;
    // Crater's agent does this whenever it is handed another experiment.
    workspace.purge_all_build_dirs()?;
    println!("ready");

    let queue = Mutex::new(job.crates.iter());
    let next = || queue.lock().unwrap().next();
    thread::scope(|scope| {
        let (job, workspace, next) = (&job, &workspace, &next);
        let workers: Vec<_> = (0..job.workers)
            .map(|number| scope.spawn(move || work(job, workspace, number, next)))
            .collect();
        workers.into_iter().try_for_each(|w| w.join().unwrap())
    })
}

/// Opens the workspace with crater's settings, and without asking rustup's server for updates.
fn open_workspace(job: &Job) -> Result<Workspace> {
    let bin = job.workspace.join("cargo-home/bin");
    let (rustup, draft) = (bin.join("rustup"), bin.join("rustup.new"));
    let _ = fs::remove_file(&draft);
    fs::write(&draft, "#!/bin/sh\n")?;
    fs::set_permissions(&draft, fs::Permissions::from_mode(0o755))?;
    fs::rename(&draft, &rustup)?;

    let workspace = WorkspaceBuilder::new(&job.workspace, "cratequake-bench")
        .fast_init(true)
        .command_timeout(Some(Duration::from_secs(15 * 60)))
        .command_no_output_timeout(Some(Duration::from_secs(5 * 60)))
        .sandbox_image(SandboxImage::local(&job.image)?)
        .init()?;

    // Cargo skips rustup's proxy for rustc only when the two are the same size. Leaving the script
    // in place would slow each of the peer's rustc runs.
    fs::hard_link(bin.join("cargo"), &draft)?;
    fs::rename(&draft, &rustup)?;
    Ok(workspace)
}

/// One worker, which has a build folder for each toolchain and takes a crate through all of them.
fn work<'a>(
    job: &Job,
    workspace: &Workspace,
    number: usize,
    next: impl Fn() -> Option<&'a String>,
) -> Result<()> {
    while let Some(subject) = next() {
        let (name, version) = subject.split_once('@').context("want name@version")?;
        let krate = Crate::crates_io(name, version);
        krate
            .fetch(workspace)
            .with_context(|| format!("download {subject}"))?;
        for (side, toolchain) in job.toolchains.iter().enumerate() {
            let mut dir = workspace.build_dir(&format!("worker-{number}-tc{}", side + 1));
            let mut outcome = check::Outcome::new(subject, toolchain);
            let toolchain = Toolchain::dist(toolchain);
            check::run(&mut dir, &toolchain, &krate, job.fetch_only, &mut outcome)
                .with_context(|| format!("prepare {subject} on {toolchain}"))?;
            println!("{}", serde_json::to_string(&outcome)?);
        }
    }
    Ok(())
}
