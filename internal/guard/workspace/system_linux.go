package workspace

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/dshfs/dshfs/identity"
)

const noFollow = unix.O_NOFOLLOW

// The daemon answers some requests with errors that no disk gives for them.
const (
	// ErrnoForeign is what another user gets for SocketAttribute.
	ErrnoForeign = unix.EREMOTE
	// ErrnoProved says that a proof has arrived. See ProofPrefix.
	ErrnoProved = unix.ECANCELED
)

func isFUSE(dir string) bool {
	var filesystem unix.Statfs_t
	return unix.Statfs(dir, &filesystem) == nil && filesystem.Type == unix.FUSE_SUPER_MAGIC
}

func attribute(dir, name string) string {
	value, _ := readAttribute(dir, name)
	return value
}

func readAttribute(dir, name string) (string, error) {
	value := make([]byte, unix.PathMax)
	n, err := unix.Getxattr(dir, name, value)
	return string(value[:max(n, 0)]), err
}

// socketOf asks the mount at dir for its control socket. The daemon also says whether it is another user's. The mount's
// owner would not tell, since a sandbox may show this user under another id.
func socketOf(dir string) (socket string, foreign bool) {
	socket, err := readAttribute(dir, SocketAttribute)
	return socket, errors.Is(err, ErrnoForeign)
}

func offerProof(name string) error {
	err := unix.Mknod(name, unix.S_IFREG|0o600, 0)
	switch {
	case errors.Is(err, ErrnoProved):
		return nil
	case err == nil: // an older daemon has taken it for a file
		_ = os.Remove(name)
		return errOtherVersion
	case errors.Is(err, unix.EROFS), errors.Is(err, os.ErrPermission):
		return fmt.Errorf("this sandbox forbids writing to %s (%s): run the command where that is allowed",
			identity.Quote(filepath.Dir(name)), err.Error())
	}
	return fmt.Errorf("lost the daemon (%s): check `dshfs status`", err.Error())
}

type mountEntry struct {
	point   string
	options []string
}

// mounts lists the dshfs mounts. It leaves out bind mounts of a subfolder, such as the read-only .git in Codex's
// sandbox.
func mounts() (entries []mountEntry) {
	table, _ := os.ReadFile("/proc/self/mountinfo")
	unescape := strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`)
	for line := range strings.Lines(string(table)) {
		mount, filesystem, ours := strings.Cut(strings.TrimSuffix(line, "\n"), " - fuse.dshfs ")
		if fields := strings.Split(mount, " "); ours && len(fields) > 4 && fields[3] == "/" {
			_, options, _ := strings.Cut(filesystem, " ")
			entries = append(entries, mountEntry{unescape.Replace(fields[4]), strings.Split(options, ",")})
		}
	}
	return entries
}

// Mountpoints lists the dshfs mounts, dead ones included. It touches none of them.
func Mountpoints() (mountpoints []string) {
	for _, entry := range mounts() {
		if !slices.Contains(mountpoints, entry.point) {
			mountpoints = append(mountpoints, entry.point)
		}
	}
	return mountpoints
}

// mountedByUs reports whether this user has made the mount. It asks the kernel, since the filesystem could lie.
func mountedByUs(mountpoint string) bool {
	return slices.ContainsFunc(mounts(), func(entry mountEntry) bool {
		by := func(uid int) bool { return slices.Contains(entry.options, fmt.Sprint("user_id=", uid)) }
		return entry.point == mountpoint && (by(os.Geteuid()) || by(identity.OuterUID()))
	})
}
