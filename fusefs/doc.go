//go:build linux

// Package fusefs serves a workspace over FUSE. It mirrors the real files, and asks the guard before each step that
// could destroy something. Mount starts the daemon, and each exported method of filesystem handles one FUSE request.
//
// # One save
//
// Start with the requests that `echo x > f` causes, where f exists:
//
//  1. LOOKUP (lookup.go) finds f's node, unless the kernel has the name cached.
//  2. OPEN with O_TRUNC (open.go) identifies the writer, and waits for any other save of f (contention.go). Then
//     beginSave (saves.go) gets the first verdict and a staging file. The real file is not truncated.
//  3. FLUSH (close.go) comes before any write, because the shell moves the descriptor to its standard output and
//     closes the original. So a FLUSH cannot end a save.
//  4. WRITE (io.go) adds "x\n" to the staging file.
//  5. FLUSH comes again when the shell restores its standard output. It is the last chance to return a refusal.
//  6. RELEASE (close.go) says that no descriptor is left, and the shell does not wait for it. endSave (saves.go) gets
//     the last verdict, and the guard renames the staging file over f. The node moves to the new inode, but keeps its
//     id and its inode number.
//
// The kernel may send GETATTR and GETXATTR in between. If f does not exist, CREATE (create.go) takes the place of OPEN.
// An fsync or a one-second timer can end a save early.
//
// # Files
//
// The requests:
//
//	lookup.go, folders.go        finding names, and listing folders
//	attr.go, xattr.go            stat, chmod and the like; extended attributes
//	open.go, close.go            open; close and fsync
//	io.go, truncate.go           read and write; truncation
//	ranges.go                    fallocate, copy_file_range and lseek
//	create.go, remove.go         new names; unlink and rmdir
//	rename.go, locks.go          rename; flock and fcntl locks
//
// What they share:
//
//	filesystem.go                the locks, errnos, and opening a node's real file
//	tree.go, inodes.go           the nodes that the kernel knows, and their inode numbers
//	handle.go, deferred_open.go  open files, and readers that need no real file yet
//	saves.go, contention.go      when a save begins and ends, and what others do meanwhile
//	replaced.go, deleted.go      writing to a file that has lost its name, and freeing it
//	names.go                     resolving the name that a request creates or removes
//	privileges.go, umask.go      owners and modes that depend on the caller
//	syscalls.go, background.go   system calls on descriptors; work that no request waits for
//	cache.go                     invalidating the kernel's cache
//	watcher.go, inotify.go       noticing changes underneath the mount
//	git.go                       what the git guard needs from the mount
//
// The daemon:
//
//	daemon.go, watchdog.go       starting and stopping; cleaning up after a crash
//	mount.go, system.go          mounting and unmounting, and what that needs from the machine
//	transport.go                 reading requests from /dev/fuse
//	control.go                   how commands such as `dshfs log` reach the daemon
//	processes.go                 finding the processes that use a mount
//
// The real files are those of the folder that the mount covers or mirrors. A change to them that does not go through
// the mount is said to be underneath it.
//
// # Locks
//
// The order is: a node's turn in openQueue, filesystem.pathsMu, node.mu, the guard's locks, tree.mu. Nothing waits for
// another request while it holds pathsMu or node.mu.
//
// "n must be locked" means that the caller holds both of those, as lockNode takes them. "No lock may be held" marks a
// function that can block, or takes them itself. Identifying a caller is one: it reads /proc, which blocks while that
// process is in execve(2), and the execve may be waiting for a request of its own.
package fusefs
