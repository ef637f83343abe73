package publish

import (
	"slices"

	"golang.org/x/sys/unix"
)

// matchAccessList removes a list that the staging folder handed down and the
// file did not have. One that it had was copied among its attributes.
func matchAccessList(staged, _ int, attributes []string) error {
	const accessList = "system.posix_acl_access"
	if size, _ := unix.Flistxattr(staged, nil); size > 0 && !slices.Contains(attributes, accessList) {
		_ = unix.Fremovexattr(staged, accessList)
	}
	return nil
}
