// Package history keeps a workspace's changes and the content that they replaced, in the state folder. format_doc.go
// specifies the files there.
//
// Start with [Change], in change.go, and [Store], in store.go. A save calls [Store.Put] with the old content before
// it changes the file, and [Store.Append] with the record afterwards.
//
// Records:
//
//   - line.go: a record as one checksummed line.
//   - journal.go: appending to the journals, and rewriting them.
//   - index.go: finding records by path or actor.
//   - join.go: counting a save of several steps as one change.
//   - operation.go: the record of each remedy.
//
// Content:
//
//   - content.go: storing and reading it, wherever it is.
//   - spool.go: where the daemon puts it first, uncompressed.
//   - moved.go: whole files that were moved here in place of being deleted.
//   - pack.go: where it ends up, compressed.
//   - conflict.go: refused content.
//   - keys.go: encryption.
//
// Staying within the budget:
//
//   - maintenance.go: the background work, and when it runs.
//   - inventory.go, priority.go: what is stored, and how much each content matters.
//   - trim.go: choosing what goes, and dropping it.
//   - usage.go: what `dshfs status` says about that.
//
// forget.go erases a file's content on request, and migrate.go upgrades format 1. lock_*.go and allocate_*.go have
// the system calls.
//
// "The lock", in these files, is Store.mu together with the flock that shuts out other processes. Store.locked takes
// both.
package history
