//! The rows that runs share: task kinds and source files. The key of each is a digest of its content.

use super::columns::KindId;
use crate::db::{Table, stored_row};
use crate::model::event::TaskKind;
use crate::store::compression::compress;

/// The BLAKE3 digest of a file's content.
pub type FileDigest = [u8; 32];

stored_row! {
    #[derive(Clone)]
    pub struct KindRow {
        pub id: KindId,
        name: Option<String>,
        action: Option<String>,
        role: Option<String>,
        tags: Option<Vec<String>>,
        path: Option<String>,
        line: Option<u32>,
        handler: bool,
    }
}

impl Table for KindRow {
    const NAME: &str = "task_kinds";
}

/// Stored tasks refer to their kinds by these ids, so the way in which one is computed must not change.
pub fn kind_id(kind: &TaskKind) -> KindId {
    let TaskKind {
        name,
        action,
        role,
        tags,
        path,
        line,
        handler,
    } = kind;
    let json = serde_json::to_vec(&(name, action, role, tags, path, line, handler)).expect("a kind is plain data");
    let digest = blake3::hash(&json);
    let first_bytes = digest.as_bytes().first_chunk().expect("a digest has 32 bytes");
    KindId(i64::from_le_bytes(*first_bytes))
}

impl KindRow {
    pub fn new(id: KindId, kind: TaskKind) -> Self {
        Self {
            id,
            name: kind.name,
            action: kind.action,
            role: kind.role,
            tags: kind.tags,
            path: kind.path,
            line: kind.line,
            handler: kind.handler,
        }
    }

    pub fn into_kind(self) -> TaskKind {
        TaskKind {
            name: self.name,
            action: self.action,
            role: self.role,
            tags: self.tags,
            path: self.path,
            line: self.line,
            handler: self.handler,
        }
    }
}

stored_row! {
    #[derive(Clone)]
    pub struct FileRow {
        pub digest: FileDigest,
        /// The content's length before it was compressed.
        pub size: i64,
        pub data: Vec<u8>,
    }
}

impl Table for FileRow {
    const NAME: &str = "files";
}

impl FileRow {
    pub fn new(content: &str) -> Self {
        Self {
            digest: blake3::hash(content.as_bytes()).into(),
            size: content.len() as i64,
            data: compress(content.as_bytes()),
        }
    }
}
