//! Tells from a file's first bytes which archive or compression it is, and what a user can do if it is not opened.

/// A tar archive begins with a file's name, and has its own mark further on.
const TAR_MARK_OFFSET: usize = 257;
const TAR_MARKS: [&[u8]; 2] = [b"ustar\x0000", b"ustar  \0"];

#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum Packing {
    #[error("it is gzipped twice, and playlog opens only one layer. Use: zcat FILE | playlog import -")]
    Gzip,
    #[error(
        "it is a zip archive inside another, which playlog does not open. Unpack the outer one, and import the folder"
    )]
    Zip,
    #[error("it is compressed with xz, which playlog does not open. Import what `xz -dk FILE` makes")]
    Xz,
    #[error("it is compressed with zstd, which playlog does not open. Import what `zstd -d FILE` makes")]
    Zstd,
    #[error("it is compressed with bzip2, which playlog does not open. Import what `bzip2 -dk FILE` makes")]
    Bzip2,
    #[error("it is a 7z archive, which playlog does not open. Unpack it with `7z x FILE`, and import the files")]
    SevenZip,
    #[error("it is a tar archive, which playlog does not open. Unpack it with `tar -xf FILE`, and import the files")]
    Tar,
}

impl Packing {
    pub fn of(head: &[u8]) -> Option<Self> {
        match head {
            _ if is_gzip(head) => Some(Self::Gzip),
            // An archive with no files begins with its closing record.
            [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..] => Some(Self::Zip),
            [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => Some(Self::Xz),
            // The second form is a frame that decoders skip, with which pzstd begins.
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Some(Self::Zstd),
            [b'B', b'Z', b'h', b'1'..=b'9', block @ ..] if block.starts_with(b"1AY&SY") => Some(Self::Bzip2),
            [b'7', b'z', 0xbc, 0xaf, 0x27, 0x1c, ..] => Some(Self::SevenZip),
            _ if is_tar(head) => Some(Self::Tar),
            _ => None,
        }
    }
}

fn is_tar(head: &[u8]) -> bool {
    let rest = head.get(TAR_MARK_OFFSET..).unwrap_or_default();
    TAR_MARKS.iter().any(|mark| rest.starts_with(mark))
}

pub fn is_gzip(head: &[u8]) -> bool {
    head.starts_with(b"\x1f\x8b")
}
