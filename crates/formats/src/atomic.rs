//! Saving so that a full disk or a crash leaves the old file or the new one, whole.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use cinetik_core::{Error, Result};
use tempfile::NamedTempFile;

/// Replaces the file at `path` with what `fill` writes, making its folder if need be.
pub fn write(path: impl AsRef<Path>, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let path = path.as_ref();
    if fs::metadata(path).is_ok_and(|found| !found.is_file()) {
        // A pipe or a device is written to, never replaced.
        return File::create(path).and_then(|file| buffered(&file, fill)).map_err(Error::io(path));
    }
    Staged::new(path, fill)?.commit()
}

/// A file that is whole and on the disk, but not yet under its name. Dropping it removes it.
pub struct Staged {
    file: NamedTempFile,
    path: PathBuf,
}

impl Staged {
    /// Writes the file that is to replace `path`, beside it.
    pub fn new(path: impl AsRef<Path>, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<Self> {
        let path = path.as_ref();
        Self::stage(path, fill).map_err(Error::io(path))
    }

    fn stage(path: &Path, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<Self> {
        // A link stays a link: what it points to is replaced.
        let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
        fs::create_dir_all(folder(&path))?;
        let create = |name: &Path| File::create_new(name);
        let file = tempfile::Builder::new().prefix(".saving-").make_in(folder(&path), create)?;
        if let Ok(old) = fs::metadata(&path) {
            file.as_file().set_permissions(old.permissions())?;
        }
        buffered(file.as_file(), fill)?;
        file.as_file().sync_all()?;
        Ok(Self { file, path })
    }

    /// Gives the file its name, durably.
    pub fn commit(self) -> Result<()> {
        self.file.persist(&self.path).map_err(|failure| Error::io(&self.path)(failure.error))?;
        sync_folder(&self.path)
    }
}

/// Makes the renames and removals in the folder of `path` durable.
pub fn sync_folder(path: &Path) -> Result<()> {
    // Windows cannot open a folder, and journals renames anyway.
    if cfg!(unix) {
        std::path::absolute(path).and_then(|path| File::open(folder(&path))?.sync_all()).map_err(Error::io(path))?;
    }
    Ok(())
}

fn folder(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

fn buffered(file: &File, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    let mut out = BufWriter::new(file);
    fill(&mut out)?;
    out.flush()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failed_save_leaves_the_old_file_and_nothing_else() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("new/model");
        write(&path, |out| out.write_all(b"old")).unwrap();
        let error = write(&path, |out| out.write_all(b"half").and(Err(io::ErrorKind::StorageFull.into()))).unwrap_err();
        assert!(error.to_string().contains("model"));
        assert_eq!(fs::read(&path).unwrap(), b"old");
        assert_eq!(fs::read_dir(path.parent().unwrap()).unwrap().count(), 1);
    }

    #[cfg(unix)]
    #[test]
    fn links_and_permissions_survive() {
        use std::os::unix::fs::{PermissionsExt, symlink};
        let folder = tempfile::tempdir().unwrap();
        let (path, link) = (folder.path().join("model"), folder.path().join("latest"));
        write(&path, |out| out.write_all(b"old")).unwrap();
        fs::set_permissions(&path, fs::Permissions::from_mode(0o640)).unwrap();
        symlink(&path, &link).unwrap();
        write(&link, |out| out.write_all(b"new")).unwrap();
        assert!(link.is_symlink());
        assert_eq!(fs::read(&path).unwrap(), b"new");
        assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o777, 0o640);
    }
}
