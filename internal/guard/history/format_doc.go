package history

// This file specifies the state folder, format 2. docs/history.md says what a user needs to know of it.
//
// # Files
//
// `.dshfs/` is at the root of the workspace. It has mode 0700, ignores itself in git, and is invisible through the
// mount. Deleting it while unmounted loses history and nothing else.
//
// `git clean -x` spares only other repositories. So in a checkout, `history/` and `conflicts/` each get an empty
// `.git`, and `.git/info/exclude` gets the line `.dshfs/`. The other files are made again if they are missing.
//
//   - `format`: The number 2, which is the version of everything here. dshfs refuses a later format, and leaves it
//     untouched.
//   - `lock`: flocked by whoever appends. Several processes may share the folder.
//   - `history/N.journal`: The records of changes.
//   - `history/N.blobs`, `N.index`: A pack of content, and where each content is in it. Packs and journals are
//     numbered apart.
//   - `history/spooled`, `history/moved/`: Content, and whole files, that are not in a pack yet.
//   - `history/keys/`: The workspace's key.
//   - `history/budget`: JSON for `status`: the last copies that were dropped, and what is kept over the budget.
//   - `history/generation`: Its length grows when a file is added, replaced or removed, so that other processes look
//     again.
//   - `conflicts/ID`: One refused content that is waiting.
//   - `history/operations/ID`: One remedy. See "Remedies" below.
//   - `guarded`: Left by `dshfs init`.
//   - `sessions/names`: A line of JSON, with `version` 1, each time that an agent's session gets a name or a title.
//     Titles are encrypted.
//   - `sessions/*.seen`, `index`, `calls`, `buffers/`: Hashes of what each agent was shown, the last scan without a
//     mount, open calls, and which files have unsaved text. `calls` is encrypted. Each is gob with a version, and is
//     started afresh if it cannot be read.
//   - `staging/`: Saves that are not published yet.
//   - `saves`, `observations`: The daemon's open saves and observations, for recovery.
//   - `taken`, `taken-files/`: Work that git has removed and that is not back yet.
//   - `daemon`, `daemon.log`: The daemon's lock, with its mountpoint, and its warnings.
//
// # Lines
//
// The journal, `saves`, `observations` and `taken` consist of lines: a CRC-32 (IEEE) of the payload in 8 hex digits,
// a tab, the payload, and a newline. A line that is torn or fails its checksum is skipped, and `status` counts those
// of the journal.
//
// A journal payload has five fields, separated by tabs: the operation, the actor, the path, the other end of a
// rename, and a JSON object. Both paths are quoted as Go strings, so they can hold any bytes.
//
//	write	api	"a.go"	""	{"time":"…","program":"sed","pid":812,"command":"5d059384","before":{…},…}
//
//   - `create`, `write`, `delete`: `before` and `after` each have `version`, `hash` (SHA-256, if known) and `mode`
//     (Go's `fs.FileMode`). A missing side is a missing file. A symlink's content is its target.
//   - `append`: The earlier bytes are still in the file, so they are not stored.
//   - `move-out`, `move-in`: The two ends of a rename. One that replaces a file is a `write` there. A folder's rename
//     is one pair for each file.
//   - `rmdir`: Keeps a folder's mode.
//   - `chmod`: A file was made executable, or not.
//   - `refuse`: `before` is what the writer had seen, and `after` what was there. Adds `code`, `reason`, `against`
//     (each author's `actor` and `program`; in format 1, the text "A (vim)"), `conflict` (an id) and `since` (the
//     first unseen change, in Unix nanoseconds). A notice about git has `files`.
//
// `restores` marks a change by a program that brings old content back, so that its lines keep their authors. `undoes`
// names the actor whose changes an undo took back, so that neither they nor the undo are in a later `commit --by`.
// `operation` is the id of the remedy that made the change, and `reverts` that of the one which it takes back. A
// `move-in` continues the history of its file if the name has none, or if it has `bringsPast`. `rejoins` makes one
// save of a creation and the removal before it. `setsAside` marks git's taking uncommitted work out of a file, and
// `formats` a formatter's change. `tools` names the tools that wrote the file without reading it. `losses` has, for
// each `actor` who lost uncommitted lines, their `count`, and in `encrypted` the first 20 as a JSON array. `ignored`
// marks a file that git ignores.
//
// # Content
//
// What a change replaces is stored before the change is made, and room for the record is reserved. The record is
// appended afterwards. A crash in between leaves a whole file whose last change is credited to user or outside.
//
//   - A file that was read for the verdict (up to `max_file`): Its bytes go from memory to the spool or, without a
//     daemon, to a pack.
//   - A file that was not read, or the disk is full; and it is removed or replaced whole: Its inode moves to
//     `moved/KEY`, which needs no free space. It is packed a second later, or at once if a program has it open to
//     write.
//   - Such a file, if it has another hard link or is on another disk: It is copied to a pack.
//   - A file that was not read, and is changed in place: It is not kept, and `status` names it.
//
// Content is stored under a key: its SHA-256 or, if nobody has read it, the SHA-256 of `version ` and its version. A
// moved file is stored in parts of 4 MiB. Part 0 has the key itself, and part N the SHA-256 of the key followed by N
// (8 bytes).
//
// A pack is a run of frames: zstd, then encrypted. Its index has a row of 44 bytes for each: the first 16 bytes of
// the key, 16 zero bytes, and the frame's offset (8 bytes) and length (4). Numbers are little-endian. A pack or a
// journal ends at a sixteenth of `max_size`.
//
// A spool entry is the key, a length (4 bytes), and that many bytes: the content, encrypted but not compressed. After
// 100 ms with no new content the daemon moves all of it to the newest pack. The spool holds at most 64 MiB, or a
// pack's size if that is less; past that, content goes straight to the pack. Readers stop at a torn entry.
//
// # The budget
//
// `max_size` counts every file in `.dshfs/`. History also shrinks to leave a sixteenth of the disk free, or 1 GiB if
// that is less, but keeps a quarter of that amount for itself. On a disk that full, a removed file over that quarter
// is not kept.
//
// When history is too large, content is dropped until a quarter of the budget is free. It is kept in this order, and
// within a class, by the least size times age:
//
//   - First: The eighth of the budget that was stored last, which verdicts compare with.
//   - Second: Last copies: a deleted file, a version from which someone lost lines, a file as it was before its first
//     recorded change, what a remedy replaced, and a discarded conflict. `status` names those that are dropped, for a
//     week.
//   - Third: Other earlier versions, conflicts whose retry has landed, and an ignored file over 256 KiB that has been
//     removed again since.
//   - Last: What `HEAD` has, or had when git replaced it, a tool's earlier output, and content that no record names.
//
// If one command's last copies take over half of `max_size`, as after `rm -r data`, they are kept on top of the
// budget for 24 hours if the disk has room, and `status` says so. That holds for the latest such command only.
// Waiting conflicts count, but are never dropped.
//
// A pack is shrunk by copying what stays to the newest pack, syncing that, and removing the old one. Journals that
// take over a quarter of the budget lose their oldest records, those of last copies last. Whatever is older than
// `max_age` goes unannounced.
//
// # Encryption
//
// A copy of the checkout must not carry the earlier versions of a file that was left out of it, such as `.env`. So
// content, conflicts and quoted lines are encrypted, with AES-256-GCM: a random nonce of 12 bytes, then the sealed
// data. A frame's additional data is the 16 bytes of its key, and a spool entry's the whole key.
//
// The workspace's key is in `history/keys/`, encrypted with the user's key, which is `~/.local/state/dshfs/key`.
// History therefore moves with the checkout, and can be read wherever that file can. Back it up with the checkout,
// and keep it in a container whose home folder is made anew. Without it the log can be read, but no content; new
// content gets a new key, and `status` says so. If the user's key cannot be made, the workspace's key is stored as it
// is until a later run can encrypt it. So it is, for good, in a workspace that contains the home folder.
//
// Paths, authors, times and hashes are not encrypted, so a copy lets someone confirm a guess of a whole file. Neither
// are `moved/`, `staging/` and `taken-files/`, which an unmount empties unless git is halfway or the disk has no room
// to pack.
//
// `dshfs forget PATH` erases the content of a file or folder: its versions under any name, its conflicts, and the
// hashes and lines in its records. It rewrites the packs and journals that had them, and does not overwrite the
// disk's free blocks.
//
// # Conflicts
//
// A conflict is its `refuse` line, followed by one encrypted zstd frame: the length of the base in decimal (-1 if
// unknown), a newline, the base, and the refused content. It waits until it is resolved, its change is found to be in
// the file, or its writer's retry lands. A retry is a later save by the same actor that has the refused lines, or
// comes from the same process or, for an agent, the same program. The line and the frame's content then go to a pack,
// under the SHA-256 of `resolved ID` or `landed ID`.
//
// # Format 1
//
// Format 1 encrypted nothing, had `lines` in `losses`, and named its files `N.pack`, `N.table` and `spool`. The first
// command that opens it writes the new `format`, and then replaces one file at a time with its encrypted form. Both
// forms can be read, so after a kill or on a full disk the next command goes on from there.
//
// # Recovery
//
// `saves` and `observations` start with a line that holds the boot id. After a reboot the observations are void.
//
// `saves` has a JSON line when a save begins (`id`, and `path` and `staged` in base64, `created`, `time`, `actor`,
// `program`, `old`) and one with the `id` alone when it ends. Recovery turns each unfinished save into a conflict,
// and takes away a half-made new file if nothing has touched it since.
//
// An observation has these fields, separated by spaces: pid (0 for a named actor), start time, actor, five flags (`t`
// or `f`: gone, read, own, trusted, partial), then version, time and hash of the copy that was last opened and of the
// one from which changes are unseen, and the quoted path. With an empty path, that second time is when the agent
// started. Later lines replace earlier ones.
//
// `taken` has a JSON line for each file: `path` in base64, the `actor` who ran git, the `authors`, and states as in
// the journal. `base` is the committed file and `with` is that with their work; `found` and `saved` are the file
// before and after what was saved while git ran. `last` is its latest record, `head` the commit of that moment, and
// `origin` the path that it was renamed from. `overlaps` marks work between conflict markers, `setsMode` says that
// the mode is part of the work, and `commit` names a commit that holds it. A symlink, or a file too large for
// history, is kept whole in `taken-files/`, named by `link`. `partial` lists the file with the work of the first
// author alone, of the first two, and so on, so that each keeps their lines if git renames it.
//
// # Remedies
//
// Each remedy has a file `history/operations/ID` in the state folder, until `max_age`. It is written before the first
// change and again after the last, and holds no content. It has two checksummed lines of JSON:
//
//   - Line 1: `version` (1), `id`, `time`, `actor`, `title`; `reverts`, the remedy that it takes back; `subject`, the
//     turn that it undoes
//   - Line 2: `files`, each with `path` in base64, `before` and `after`; the folders `made` and `removed`; the
//     conflicts `settled` and `reopened`
