//! What `ur run --save` does to files: links, owners and permissions stay, and a run that fails or is
//! interrupted changes nothing.

use std::fs::{self, File, Permissions};
use std::io::Read;
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown, symlink};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, Stdio};
use std::time::Duration;
use std::{io, mem, thread};

use super::{Folder, RUN, floats};
use crate::run;

/// The arguments of a run whose slot 1.2 ends as `floats(&[9.0])`.
fn saving(saves: &str) -> String {
    format!("{RUN} --bind 1.2=f32:1 {saves}")
}

impl Folder {
    fn names(&self) -> Vec<String> {
        let name = |entry: io::Result<fs::DirEntry>| entry.unwrap().file_name().into_string();
        let mut names: Vec<_> = fs::read_dir(&self.0).unwrap().flat_map(name).collect();
        names.sort();
        names
    }

    /// Makes `plain`, and `linked` with its second name `twin`.
    fn with_old_files() -> Self {
        let folder = Self::new();
        for name in ["plain", "linked"] {
            folder.put(name, "the old contents");
            fs::set_permissions(folder.path(name), Permissions::from_mode(0o600)).unwrap();
        }
        fs::hard_link(folder.path("linked"), folder.path("twin")).unwrap();
        folder
    }

    #[track_caller]
    fn assert_unchanged(&self) {
        assert_eq!(self.names(), ["linked", "plain", "scale.wgsl", "twin"]);
        for (name, links) in [("plain", 1), ("linked", 2), ("twin", 2)] {
            assert_eq!(self.get(name), b"the old contents", "{name}");
            assert_eq!(fs::metadata(self.path(name)).unwrap().nlink(), links, "{name}");
        }
    }
}

const SAVE_ALL: &str = "--save 1.2=linked --save 1.2=plain --save 1.2=new";

#[test]
fn a_symbolic_link_stays_and_its_target_is_written() {
    let folder = Folder::new();
    fs::create_dir(folder.path("inner")).unwrap();
    symlink("inner/second", folder.path("first")).unwrap();
    symlink("target", folder.path("inner/second")).unwrap();
    // The target exists only the second time.
    for _ in 0..2 {
        folder.succeeds(&saving("--save 1.2=first"));
        assert!(folder.path("first").is_symlink() && folder.path("inner/second").is_symlink());
        assert_eq!(folder.get("inner/target"), floats(&[9.0]));
    }
    folder.fails(&saving("--save 1.2=first --save 0=inner/target"), 2, "saved twice");
    symlink("loop", folder.path("loop")).unwrap();
    folder.fails(&saving("--save 1.2=loop"), 1, "loop");
}

#[test]
fn standard_output_is_written_as_the_shell_opened_it() {
    let folder = Folder::new();
    symlink("/dev/stdout", folder.path("link")).unwrap();
    let piped = folder.command(&saving("--save 1.2=link")).output().unwrap();
    assert_eq!(piped.stdout, floats(&[9.0]));

    folder.put("log", "start");
    let log = File::options().append(true).open(folder.path("log")).unwrap();
    assert_eq!(run(folder.command(&saving("--save 1.2=link")).stdout(log)).status, 0);
    assert_eq!(folder.get("log"), [b"start".to_vec(), floats(&[9.0])].concat());
    assert!(folder.path("link").is_symlink());
    folder.fails(&saving("--save 1.2=link --json"), 2, "standard output");
}

#[test]
fn hard_links_owners_and_permissions_stay() {
    let folder = Folder::with_old_files();
    // Only root can give a file away. For anyone else the owner must simply stay.
    let _ = chown(folder.path("plain"), Some(12345), Some(54321));
    fs::set_permissions(folder.path("plain"), Permissions::from_mode(0o640)).unwrap();
    let attributes = |name| {
        let file = fs::metadata(folder.path(name)).unwrap();
        (file.uid(), file.gid(), file.mode(), file.nlink())
    };
    let before = ["plain", "linked", "scale.wgsl"].map(attributes);
    folder.succeeds(&saving(SAVE_ALL));
    assert_eq!(["plain", "linked", "new"].map(attributes), before);
    assert_eq!(
        ["plain", "twin", "new"].map(|name| folder.get(name)),
        [9.0; 3].map(|value| floats(&[value]))
    );
    assert_eq!(folder.names(), ["linked", "new", "plain", "scale.wgsl", "twin"]);
    folder.fails(&saving("--save 1.2=linked --save 0=twin"), 2, "saved twice");
}

#[test]
fn a_later_failure_leaves_every_file_as_it_was() {
    let folder = Folder::with_old_files();
    for last in ["missing/", "missing/.", "missing/file", "plain/", ".", "/dev/full"] {
        folder.fails(&saving(&format!("{SAVE_ALL} --save 0={last}")), 1, "cannot write");
        folder.assert_unchanged();
    }
    let full = File::options().write(true).open("/dev/full").unwrap();
    let failed = run(folder.command(&saving(&format!("{SAVE_ALL} --json"))).stdout(full));
    assert!(failed.status == 1 && failed.stderr.contains("standard output"), "{}", failed.stderr);
    folder.assert_unchanged();
}

#[test]
fn a_file_that_is_written_in_place_is_put_back_if_the_disk_refuses() {
    let folder = Folder::with_old_files();
    let mut command =
        folder.command(&format!("{RUN} --bind 1.2=zeros:8192 --save 0=plain --save 1.2=linked"));
    // SAFETY: `setrlimit` may be called between `fork` and `exec`, and is given a valid limit.
    unsafe {
        command.pre_exec(|| {
            libc::setrlimit(libc::RLIMIT_FSIZE, &libc::rlimit { rlim_cur: 4096, rlim_max: 4096 });
            Ok(())
        })
    };
    let failed = run(&mut command);
    assert!(failed.status == 1 && failed.stderr.contains("linked"), "{}", failed.stderr);
    folder.assert_unchanged();
}

/// Starts a command for which Ctrl-C is not ignored, as it is in a shell's background jobs.
fn spawn_interruptible(command: &mut Command) -> Child {
    // SAFETY: `signal` may be called between `fork` and `exec`.
    unsafe {
        command.pre_exec(|| {
            libc::signal(libc::SIGINT, libc::SIG_DFL);
            Ok(())
        })
    };
    command.spawn().unwrap()
}

fn signal(child: &Child, signal: i32) {
    // SAFETY: `kill` takes no pointer, and the child has not been waited for, so the id is still its.
    unsafe { libc::kill(child.id().cast_signed(), signal) };
}

#[test]
fn ctrl_c_while_saving_leaves_nothing_behind_and_no_one_else_could_read_it() {
    let folder = Folder::with_old_files();
    let arguments = format!("{RUN} --bind 1.2=zeros:33554432 --save 1.2=plain --save 1.2=linked");
    // The signal has to arrive while files are being written, which a busy machine can make us miss.
    for _ in 0..100 {
        let mut child = spawn_interruptible(&mut folder.command(&arguments));
        let mut temporary = None;
        while temporary.is_none() && child.try_wait().unwrap().is_none() {
            let name = folder.names().into_iter().find(|name| name.starts_with('.'));
            temporary = name.and_then(|name| fs::metadata(folder.path(&name)).ok());
            thread::sleep(Duration::from_millis(1));
        }
        if let Some(temporary) = temporary {
            signal(&child, libc::SIGINT);
            assert_eq!(temporary.mode() & 0o077, 0);
        }
        let status = child.wait().unwrap();
        if !folder.get("plain").starts_with(b"the old") {
            assert!(status.code().is_none_or(|code| code == 0), "{status}");
            assert_eq!(folder.names(), ["linked", "plain", "scale.wgsl", "twin"]);
            assert_eq!(folder.get("twin").len(), 33_554_432);
            ["plain", "linked"].into_iter().for_each(|name| folder.put(name, "the old contents"));
            continue;
        }
        assert_eq!(status.signal(), Some(libc::SIGINT));
        return folder.assert_unchanged();
    }
    panic!("no signal has stopped the saving");
}

#[test]
fn ctrl_c_ends_the_wait_for_a_reader() {
    let folder = Folder::with_old_files();
    let arguments = format!("{RUN} --bind 1.2=zeros:4194304 {SAVE_ALL} --save 1.2=/dev/stdout");
    let mut child = spawn_interruptible(folder.command(&arguments).stdout(Stdio::piped()));
    child.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    signal(&child, libc::SIGINT);
    assert_eq!(child.wait().unwrap().signal(), Some(libc::SIGINT));
    folder.assert_unchanged();
}

#[test]
fn saving_an_array_makes_no_copy_of_it_in_memory() {
    const SIZE: i64 = 96 << 20;
    let folder = Folder::new();
    symlink("/dev/null", folder.path("out.npy")).unwrap();
    let peak_bytes = |saves: &str| {
        #[expect(clippy::zombie_processes, reason = "wait4 reaps it")]
        let child =
            folder.command(&format!("{RUN} --bind 1.2=zeros:{SIZE} {saves}")).spawn().unwrap();
        // SAFETY: `rusage` consists of integers, for which zero is valid.
        let (mut status, mut usage) = (-1, unsafe { mem::zeroed::<libc::rusage>() });
        // SAFETY: both pointers are to live values of the right type.
        unsafe { libc::wait4(child.id().cast_signed(), &mut status, 0, &mut usage) };
        assert_eq!(status, 0);
        usage.ru_maxrss << 10
    };
    // The buffer itself is in host memory too.
    let (without, with) = (peak_bytes(""), peak_bytes("--save 1.2=out.npy"));
    assert!(with < without + SIZE / 2, "{with} bytes, against {without} without saving");
}
