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
func copyMetadata(to, from *os.File, fromStat identity.Stat) error {
	staged, err := Stat(to)
	if err == nil && (staged.UID != fromStat.UID || staged.GID != fromStat.GID) {
		err = to.Chown(int(fromStat.UID), int(fromStat.GID))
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
			continue // the kernel drops a file's capabilities when it is written, so a save does too
		}
		value, err := readSized(func(into []byte) (int, error) { return unix.Fgetxattr(fromFD, name, into) })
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
	return to.Chmod(fromStat.Mode)
}

func listAttributes(fd int) ([]string, error) {
	list, err := readSized(func(into []byte) (int, error) { return unix.Flistxattr(fd, into) })
	if errors.Is(err, unix.ENOTSUP) {
		return nil, nil
	}
	return strings.FieldsFunc(string(list), func(r rune) bool { return r == 0 }), err
}

// readSized calls get twice, as the calls for extended attributes require: with no buffer to learn the size of the
// answer, and then with a buffer of that size.
func readSized(get func(into []byte) (int, error)) ([]byte, error) {
	size, err := get(nil)
	if size == 0 || err != nil {
		return nil, err
	}
	answer := make([]byte, size)
	size, err = get(answer)
	return answer[:max(size, 0)], err
}
