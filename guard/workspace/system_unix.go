//go:build unix

package workspace

import "golang.org/x/sys/unix"

const noFollow = unix.O_NOFOLLOW

func attribute(dir, name string) string {
	value := make([]byte, unix.PathMax)
	n, _ := unix.Getxattr(dir, name, value)
	return string(value[:max(n, 0)])
}
