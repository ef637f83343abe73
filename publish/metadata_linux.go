package publish

import (
	"errors"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/dshfs/dshfs/identity"
)

// noAccessTime keeps the guard's reading of a staged file from showing in its times.
const noAccessTime = unix.O_NOATIME

// copyMetadata gives a staged file the owner, extended attributes and mode of from.
func copyMetadata(to, from *os.File, like identity.Stat) error {
	if err := to.Chown(int(like.UID), int(like.GID)); err != nil {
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
		value := make([]byte, 64<<10)
		n, err := unix.Fgetxattr(fromFD, name, value)
		if err == nil {
			err = unix.Fsetxattr(toFD, name, value[:n], 0)
		}
		if err != nil {
			return err
		}
	}
	// The staging folder may have handed down an access list that the file did not have.
	const accessList = "system.posix_acl_access"
	if !slices.Contains(names, accessList) {
		_ = unix.Fremovexattr(toFD, accessList)
	}
	return to.Chmod(like.Mode)
}

func listAttributes(fd int) ([]string, error) {
	size, err := unix.Flistxattr(fd, nil)
	if size == 0 || errors.Is(err, unix.ENOTSUP) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	list := make([]byte, size)
	if size, err = unix.Flistxattr(fd, list); err != nil {
		return nil, err
	}
	return strings.FieldsFunc(string(list[:size]), func(r rune) bool { return r == 0 }), nil
}
