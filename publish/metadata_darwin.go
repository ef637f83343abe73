package publish

import (
	"errors"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// matchAccessList fails if either file has an access list, so that the save is made in place. On macOS such a list
// is not an extended attribute, so it has not been copied.
func matchAccessList(staged, old int, _ []string) error {
	if mayHaveAccessList(old) || mayHaveAccessList(staged) {
		return errors.ErrUnsupported
	}
	return nil
}

func mayHaveAccessList(fd int) bool {
	request := unix.Attrlist{Bitmapcount: unix.ATTR_BIT_MAP_COUNT, Commonattr: unix.ATTR_CMN_EXTENDED_SECURITY}
	var reply struct {
		size, listOffset, listSize uint32
		_                          [4096]byte // room for the longest list
	}
	_, _, errno := syscall.Syscall6(syscall.SYS_FGETATTRLIST, uintptr(fd),
		uintptr(unsafe.Pointer(&request)), uintptr(unsafe.Pointer(&reply)), unsafe.Sizeof(reply), 0, 0)
	return errno != 0 || reply.listSize > 0
}
