// Package publish puts new content in place atomically. The content is written to a private staged file, which then
// becomes the target in one step, so a reader or a crash never finds half of it.
//
// Start with [Pending], in pending.go. The files are:
//
//   - pending.go: staging a file, and publishing or discarding it.
//   - publish_*.go: the link or rename that publishes it on each system.
//   - copy.go: overwriting the old file, where a rename would lose something.
//   - metadata_*.go: giving a staged file the owner, mode and attributes of the one that it replaces.
//   - version.go: making sure that a published file has a version of its own.
//   - step.go: the names of the disk steps, for error messages and for tests.
//   - root*.go: [Root], an open folder that no symlink can lead out of. Every path here is relative to one.
//   - space_*.go: free space and sparse files.
package publish
