package publish

import (
	"slices"

	"golang.org/x/sys/unix"
)

// matchAccessList removes the access list that the staged file has inherited from its folder, if the old file had
// none. If the old file had one, it has been copied with the other attributes.
func matchAccessList(staged, _ int, attributes []string) error {
	const accessList = "system.posix_acl_access"
	if size, _ := unix.Flistxattr(staged, nil); size > 0 && !slices.Contains(attributes, accessList) {
		_ = unix.Fremovexattr(staged, accessList)
	}
	return nil
}
