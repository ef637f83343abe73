//go:build linux

package fusefs

import (
	"io/fs"
	"slices"
	"syscall"
	"testing"

	"github.com/hanwen/go-fuse/v2/fuse"
)

func TestKernelsOwnErrnosAreNotSentBack(t *testing.T) {
	for errno, want := range map[syscall.Errno]fuse.Status{syscall.ENOENT: fuse.ENOENT, 512: fuse.EIO, 524: fuse.ENOTSUP, 528: fuse.EIO} {
		if got := new(filesystem).status(&fs.PathError{Err: errno}); got != want {
			t.Errorf("errno %d is answered with %v, want %v", errno, got, want)
		}
	}
}

func TestOpenSavesAreEndedInTheOrderOfTheirOpens(t *testing.T) {
	f := &filesystem{saving: map[*node]*openSave{}}
	opened := make([]*node, 100)
	for i := range opened {
		opened[i] = new(node)
		f.saving[opened[i]] = &openSave{handle: &handle{id: uint64(i + 1)}}
	}
	if !slices.Equal(f.savingNodes(), opened) {
		t.Error("history would list them shuffled")
	}
}
