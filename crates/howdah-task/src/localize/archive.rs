//! Unpacks `-archives`.

use std::fs::File;
use std::io::{self, BufReader};
use std::path::Path;

use anyhow::Result;
use flate2::bufread::MultiGzDecoder;

/// The archives that are unpacked.
#[derive(Clone, Copy)]
pub(super) enum ArchiveFormat {
    Tar,
    TarGzip,
    Zip,
}

impl ArchiveFormat {
    /// The format that a file's name tells.
    pub(super) fn of(name: &str) -> Option<Self> {
        let name = name.to_ascii_lowercase();
        let endings = [
            (".tar", Self::Tar),
            (".tar.gz", Self::TarGzip),
            (".tgz", Self::TarGzip),
            (".zip", Self::Zip),
            (".jar", Self::Zip),
        ];
        endings.into_iter().find(|(ending, _)| name.ends_with(ending)).map(|(_, format)| format)
    }

    /// Unpacks `archive` into `folder`. Both crates refuse to write outside it, even by a link.
    pub(super) fn unpack(self, archive: File, folder: &Path) -> Result<()> {
        let archive = BufReader::new(archive);
        match self {
            Self::Tar => tar::Archive::new(archive).unpack(folder)?,
            Self::TarGzip => {
                let mut tar = MultiGzDecoder::new(archive);
                tar::Archive::new(&mut tar).unpack(folder)?;
                // The checksum comes after the last entry.
                io::copy(&mut tar, &mut io::sink())?;
            }
            Self::Zip => zip::ZipArchive::new(archive)?.extract(folder)?,
        }
        Ok(())
    }
}
