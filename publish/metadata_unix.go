//go:build unix

package publish

import (
	"errors"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/dshfs/dshfs/identity"
)

// copyMetadata gives a staged file the owner, extended attributes and mode of from.
func copyMetadata(to, from *os.File, like identity.Stat) error {
	staged, err := Stat(to)
	if err == nil && (staged.UID != like.UID || staged.GID != like.GID) {
		err = to.Chown(int(like.UID), int(like.GID))
	}
	if err != nil {
		return err
	}
	fromFD, toFD := int(from.Fd()), int(to.Fd())
	names, err := listAttributes(fromFD)
	if err != nil {
		return err
	}
	for _, name := range names {
		if name == "security.capability" {
			continue // a write drops it on a plain disk too
		}
		value, err := sized(func(into []byte) (int, error) { return unix.Fgetxattr(fromFD, name, into) })
		if err == nil {
			err = unix.Fsetxattr(toFD, name, value, 0)
		}
		if err != nil {
			return err
		}
	}
	if err := matchAccessList(toFD, fromFD, names); err != nil {
		return err
	}
	return to.Chmod(like.Mode)
}

func listAttributes(fd int) ([]string, error) {
	list, err := sized(func(into []byte) (int, error) { return unix.Flistxattr(fd, into) })
	if errors.Is(err, unix.ENOTSUP) {
		return nil, nil
	}
	return strings.FieldsFunc(string(list), func(r rune) bool { return r == 0 }), err
}

// sized makes a call that gives the size of its answer when it has no buffer.
func sized(get func(into []byte) (int, error)) ([]byte, error) {
	size, err := get(nil)
	if size == 0 || err != nil {
		return nil, err
	}
	answer := make([]byte, size)
	size, err = get(answer)
	return answer[:max(size, 0)], err
}
