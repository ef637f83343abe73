//go:build unix

package identity

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"sync"
)

// RuntimeDir returns this user's private folder for locks and sockets. It does not depend on variables such as
// TMPDIR, because two processes with different values would take different locks for one file.
func RuntimeDir() (string, error) {
	dir := "/tmp/dshfs-" + strconv.Itoa(OuterUID())
	info, err := os.Lstat(dir)
	if errors.Is(err, fs.ErrNotExist) {
		err = os.Mkdir(dir, 0o700)
		if err == nil || errors.Is(err, fs.ErrExist) {
			info, err = os.Lstat(dir)
		}
	}
	if err != nil {
		return "", err
	}
	stat := statOf(info)
	private := int(stat.UID) == os.Geteuid() && stat.Mode.Perm()&0o077 == 0
	if !info.IsDir() || !private {
		return "", fmt.Errorf("%s is not a private folder of this user: remove it", dir)
	}
	return dir, nil
}

// OuterUID returns this user's id outside its user namespace. Inside Cursor's sandbox, for example, the id is 0.
func OuterUID() int {
	uid := os.Geteuid()
	for line := range strings.Lines(uidMap()) {
		var inner, outer, count int
		if _, err := fmt.Sscan(line, &inner, &outer, &count); err == nil && inner <= uid && uid < inner+count {
			return outer + uid - inner
		}
	}
	return uid
}

var uidMap = sync.OnceValue(func() string {
	text, _ := os.ReadFile("/proc/self/uid_map") // a system without it has no such namespaces
	return string(text)
})
