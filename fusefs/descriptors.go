//go:build linux

package fusefs

import (
	"os"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"
)

// Neither go-fuse nor fsnotify tells its descriptor, so they are found by what they lead to.

func descriptorsOf(target string) (fds []int) {
	entries, _ := os.ReadDir("/proc/self/fd")
	for _, entry := range entries {
		if link, _ := os.Readlink("/proc/self/fd/" + entry.Name()); link == target {
			fd, _ := strconv.Atoi(entry.Name())
			fds = append(fds, fd)
		}
	}
	return fds
}

// openedBy returns the descriptor of target that open leaves, or noFD.
func openedBy(target string, open func()) int {
	before := descriptorsOf(target)
	open()
	return append(slices.DeleteFunc(descriptorsOf(target), func(fd int) bool { return slices.Contains(before, fd) }), noFD)[0]
}

// blockingInotify makes the inotify instance that open starts block its reader. Once that has had
// an event, it no longer waits in Go's poller, and unpoll may take the instance out of there.
// The poller would wake a thread for every event, even while the reader is resting.
func blockingInotify(open func()) (unpoll func()) {
	fd := openedBy("anon_inode:inotify", open)
	if unix.SetNonblock(fd, false) != nil {
		return func() {}
	}
	return func() {
		for _, poller := range descriptorsOf("anon_inode:[eventpoll]") {
			_ = unix.EpollCtl(poller, unix.EPOLL_CTL_DEL, fd, nil) // it is in only one of them
		}
	}
}
